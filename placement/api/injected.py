"""What FastAPI hands to a route: the process's shared parts, the caller, and the key in the path.

A route asks for one by annotating a parameter with it. The functions are `async` although they wait for nothing,
because FastAPI would run a plain function on a worker thread.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from fastapi import Depends, Request

from placement.api.feed import LogFeed
from placement.api.limits import REQUESTS_OF_ONE_CALLER
from placement.api.previews import Previews
from placement.api.status import ApiError
from placement.api.turns import OpenRequests, Turns
from placement.model.base import check_dns_label, check_name
from placement.model.meta import Key
from placement.operations.base import Cost
from placement.service.access import Caller
from placement.service.preview import Preview
from placement.settings import Settings
from placement.store.db.database import Store


@dataclass(frozen=True, slots=True)
class Services:
    """The parts that all requests to one server share."""

    store: Store
    settings: Settings
    previews: Previews
    feed: LogFeed
    turns: Mapping[Cost, Turns]
    """The line in which the operations of each cost wait. Light ones have none."""
    open_requests: OpenRequests

    @classmethod
    def on(cls, store: Store, settings: Settings) -> Self:
        """The parts for a server of this database. Nothing is read until a request needs it."""
        previews, feed = Previews(Preview(store, settings)), LogFeed(store, settings.max_watchers)
        turns = {
            Cost.EXPLAINING: previews.turns,
            Cost.READS_MANY: Turns(),
            Cost.WRITES_MANY: Turns(),
            Cost.HEAVY: Turns(),
        }
        return cls(store, settings, previews, feed, turns, OpenRequests(REQUESTS_OF_ONE_CALLER))


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller  # The gate put it there.
    return caller


async def _key(request: Request) -> Key:
    key = Key(request.path_params.get("namespace", ""), request.path_params.get("name", ""))
    try:
        if key.namespace:
            check_dns_label(key.namespace)
        if key.name:
            check_name(key.name)
    except ValueError as error:
        # kubectl asks for an object before it creates it. A 404 lets it go on to the 422 that names the field.
        raise ApiError(404, f"not found, since {error}") from None
    return key


AppServices = Annotated[Services, Depends(_services)]
CurrentCaller = Annotated[Caller, Depends(_caller)]
PathKey = Annotated[Key, Depends(_key)]
"""The namespace and the name in the path. Each is empty where the path has none."""
