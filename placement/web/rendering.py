"""Turns a template and its values into a reply, and holds the helpers that templates call."""

from datetime import datetime
from functools import cache
from typing import Any

import jinja2
from fastapi import Response
from fastapi.responses import HTMLResponse

from placement.api import wording
from placement.api.wording import age, in_reading_unit
from placement.engine.attempt import PLACED
from placement.model.demand import Demand, PodSet
from placement.service.binding_overview import MOST_HISTORY
from placement.service.cluster_overview import ResourceTotals
from placement.web import states
from placement.web.listing import PAGE

REFRESH_SECONDS = 3

# Pages show users' text. It is escaped, and should that ever fail, the browser still runs and fetches nothing.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def render(template: str, **values: Any) -> Response:
    return HTMLResponse(_environment().get_template(template).render(values), headers=_HEADERS)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("placement.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {
        "PAGE": PAGE,
        "REFRESH_SECONDS": REFRESH_SECONDS,
        "MOST_HISTORY": MOST_HISTORY,
        "PLACED": PLACED,
        "viewer": None,  # A failure's page has neither of these two.
        "alarms": None,
        "bar_widths": _bar_widths,
        "demand_of": Demand.of,
        "count_troubled": states.count_troubled,
        "remark_on_state": states.remark_on_state,
        "tone_of_state": states.tone_of_state,
        "tone_of_verdict": states.tone_of_verdict,
        "failure_of": wording.failure_of,
        "finding_in_words": wording.finding_in_words,
        "notable_conditions": wording.notable_conditions,
        "target_changes": wording.target_changes,
        "verdict_in_words": wording.verdict_in_words,
    }
    environment.filters |= {"ago": _time_since, "amount": _rounded_amount, "number": "{:,}".format}
    environment.filters["component"] = _component
    return environment


def _component(component: PodSet) -> str:
    """As `worker: 4 of cpu 2, memory 1Gi`."""
    request = ", ".join(f"{name} {units}" for name, units in component.requirements.resource_request.items())
    return f"{component.name}: {component.pods:,} of {request or 'no requests'}"


def _time_since(moment: datetime, now: datetime) -> str:
    return age((now - moment).total_seconds())


def _rounded_amount(units: int, resource: str) -> str:
    """As `1.25 Gi` or `1,200`: a whole number from 100 up, and three digits below that."""
    value, suffix = in_reading_unit(resource, units)
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {suffix}".rstrip()


def _bar_widths(totals: ResourceTotals) -> tuple[float, float]:
    """The used and the reserved part of a bar, in percent. An overcommitted cluster's bar is cut off at 100."""
    if not totals.allocatable:
        return 100, 0
    used = min(100 * totals.used / totals.allocatable, 100)
    reserved = min(100 * totals.reserved / totals.allocatable, 100 - used)
    return round(used, 1), round(reserved, 1)
