"""What a route is given: the process's shared parts, the caller, and the key in the path."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from placement.api.access import Caller
from placement.api.feed import Feed
from placement.api.previews import Previews
from placement.api.status import ApiError
from placement.model.base import check_dns_label, check_name
from placement.model.meta import Key
from placement.settings import Settings
from placement.store.db.database import Store


@dataclass(frozen=True, slots=True)
class Services:
    store: Store
    settings: Settings
    previews: Previews
    feed: Feed


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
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


Shared = Annotated[Services, Depends(_services)]
Calling = Annotated[Caller, Depends(_caller)]
PathKey = Annotated[Key, Depends(_key)]
"""Each part is empty where the path has none."""
