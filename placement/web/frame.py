"""What every page has around it: who is looking, the time, and what is wrong with the whole installation."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response

from placement.api.discretion import discreet_text
from placement.api.injected import AppServices, CurrentCaller
from placement.service import overview
from placement.service.access import Caller
from placement.service.overview import Alarms
from placement.web.rendering import render


@dataclass(frozen=True, slots=True)
class Frame:
    viewer: Caller
    alarms: Alarms
    query: dict[str, str]

    def render(self, template: str, **values: Any) -> Response:
        """A template passes each message about a binding through `discreet`."""
        discreet = partial(discreet_text, namespaces=self.viewer.namespaces)
        around = {"viewer": self.viewer, "alarms": self.alarms, "now": self.alarms.now, "query": self.query}
        return render(template, **around, link=self.link, discreet=discreet, **values)

    def link(self, **changes: object) -> str:
        """To the same page with these parameters changed. One that is empty, zero or false is left out."""
        return "?" + urlencode({name: value for name, value in (self.query | changes).items() if value})


def _frame(request: Request, services: AppServices, caller: CurrentCaller) -> Frame:
    return Frame(caller, overview.alarms(services.store), dict(request.query_params))


PageFrame = Annotated[Frame, Depends(_frame)]
