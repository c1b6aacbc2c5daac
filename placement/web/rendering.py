"""Turns a template and its values into a reply, and holds the helpers that templates call."""

from datetime import datetime
from functools import cache, partial
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Response
from fastapi.responses import HTMLResponse

from placement.api.discretion import discreet_text
from placement.api.wording import age, in_reading_unit, notable_conditions
from placement.model.demand import Demand, PodSet
from placement.model.dependencies import parent_key
from placement.service.overview import PAGE, ResourceTotals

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
    """A template passes each message about a binding through `discreet`."""
    discreet = partial(discreet_text, namespaces=values["viewer"].namespaces if values.get("viewer") else ())
    return HTMLResponse(_environment().get_template(template).render(values | {"discreet": discreet}), headers=_HEADERS)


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
        "viewer": None,  # A failure's page may have no caller.
        "query": _query_string,
        "bar_widths": _bar_widths,
        "demand_of": Demand.of,
        "parent_key": parent_key,
        "notable_conditions": notable_conditions,
    }
    environment.filters |= {"ago": _time_since, "amount": _rounded_amount, "number": "{:,}".format}
    environment.filters["component"] = _component
    return environment


def _component(component: PodSet) -> str:
    """As `worker: 4 of cpu 2, memory 1Gi`."""
    request = ", ".join(f"{name} {units}" for name, units in component.requirements.resource_request.items())
    return f"{component.name}: {component.pods:,} of {request or 'no requests'}"


def _query_string(**parameters: Any) -> str:
    """The query of a link to the same page. Parameters that are empty, zero or false are left out."""
    return "?" + urlencode({name: value for name, value in parameters.items() if value})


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
        return 0, 0
    used = min(100 * totals.used / totals.allocatable, 100)
    reserved = min(100 * totals.reserved / totals.allocatable, 100 - used)
    return round(used, 1), round(reserved, 1)
