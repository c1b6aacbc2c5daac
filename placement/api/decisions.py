"""Routes that say what would be decided, and store nothing."""

from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from placement.api.bodies import Body, Posted, name_in
from placement.api.context import Calling, PathKey, Shared
from placement.api.explanations import explanation_document
from placement.api.kinds import BY_KIND
from placement.api.status import ApiError, invalid, reply
from placement.model.base import DnsLabel
from placement.model.binding import Binding
from placement.model.errors import InputError
from placement.model.objects import parse_object


async def explain(services: Shared, caller: Calling, key: PathKey) -> Response:
    """What would be decided for this binding now, cluster by cluster."""
    caller.require_read(key.namespace)
    return reply(explanation_document(await services.previews.explain(key)))


async def decide(
    services: Shared,
    caller: Calling,
    body: Posted,
    namespace: Annotated[DnsLabel, Query(description="For a ResourceBinding that names none.")] = "default",
) -> Response:
    """Decide the posted ResourceBinding or ClusterResourceBinding against the live fleet, without storing it."""
    binding = await run_in_threadpool(_binding, body, namespace)
    caller.require_read(binding.key.namespace)
    caller.require_content(None, binding)
    return reply(explanation_document(await services.previews.decide(binding)))


def _binding(body: Body, namespace: str) -> Binding:
    document = body.document()
    try:
        binding = parse_object(document, namespace)
    except InputError as error:
        raise invalid(BY_KIND["ResourceBinding"], name_in(document), error.problems) from None
    if not isinstance(binding, Binding):
        raise ApiError(400, "kind: must be ResourceBinding or ClusterResourceBinding")
    return binding
