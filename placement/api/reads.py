"""The routes that get, list and watch objects of any kind."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query, Request, Response

from placement.api.forms import DiscreetForm, Form, form_asked_for
from placement.api.injected import AppServices, CurrentCaller, PathKey
from placement.api.lists import list_response
from placement.api.queries import GetQuery, ListQuery
from placement.api.replies import reply
from placement.api.watch import WatchRequest, WatchResponse
from placement.model.kinds import StoredKind
from placement.service import objects
from placement.service.access import Caller

_GetQuery = Annotated[GetQuery, Query()]
_ListQuery = Annotated[ListQuery, Query()]


@dataclass(frozen=True, slots=True)
class ReadRoutes:
    """The reading routes of one kind."""

    kind: StoredKind

    def get(
        self, request: Request, services: AppServices, caller: CurrentCaller, key: PathKey, query: _GetQuery
    ) -> Response:
        """Read one object."""
        caller.require_read(key.namespace)
        found = objects.get(services.store, self.kind.name, key)
        return reply(self._form(request, caller, query).encode_object(found.encode().decode()))

    def list(
        self, request: Request, services: AppServices, caller: CurrentCaller, key: PathKey, query: _ListQuery
    ) -> Response:
        """List objects, or watch them."""
        caller.require_read(key.namespace)
        wanted = query.wanted(self.kind.name, key.namespace)
        form = self._form(request, caller, query)
        if query.watch:
            return WatchResponse(services, caller, WatchRequest.of(query, wanted, form))
        return list_response(services.store, query, wanted, form)

    def _form(self, request: Request, caller: Caller, query: GetQuery) -> Form:
        form = form_asked_for(request.headers.get("accept", ""), self.kind, query.include_object)
        return DiscreetForm(form, caller.namespaces) if caller.namespaces else form
