"""Routes that say what would be decided, and store nothing."""

from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from placement.api.bodies import Body, RequestBody, name_in
from placement.api.discretion import discreet_result
from placement.api.explanations import explanation_document
from placement.api.injected import AppServices, CurrentCaller, PathKey
from placement.api.replies import reply
from placement.api.status import ApiError, invalid_object
from placement.model.base import DnsLabel
from placement.model.binding import Binding
from placement.model.errors import InputError
from placement.model.kinds import RESOURCE_BINDING
from placement.model.objects import parse_object
from placement.model.reports import Explanation
from placement.service.access import Caller


async def explain(services: AppServices, caller: CurrentCaller, key: PathKey) -> Response:
    """What would be decided for this binding now, cluster by cluster."""
    caller.require_read(key.namespace)
    explanation = await services.previews.explain(caller, key)
    return _explained(explanation, caller)


async def decide(
    services: AppServices,
    caller: CurrentCaller,
    body: RequestBody,
    namespace: Annotated[DnsLabel, Query(description="For a ResourceBinding that names none.")] = "default",
) -> Response:
    """Decide the posted ResourceBinding or ClusterResourceBinding against the live fleet, without storing it."""
    binding = await run_in_threadpool(_posted_binding, body, namespace)
    caller.require_read(binding.key.namespace)
    caller.require_content(None, binding)
    explanation = await services.previews.decide(caller, binding)
    return _explained(explanation, caller)


def _explained(explanation: Explanation, caller: Caller) -> Response:
    return reply(discreet_result(explanation_document(explanation), caller.namespaces))


def _posted_binding(body: Body, namespace: str) -> Binding:
    """The binding in a body. Parsing a large one would hold up the event loop, so this runs on a thread."""
    document = body.document()
    try:
        binding = parse_object(document, namespace)
    except InputError as error:
        raise invalid_object(RESOURCE_BINDING, name_in(document), error.problems) from None
    if not isinstance(binding, Binding):
        raise ApiError(400, "kind: must be ResourceBinding or ClusterResourceBinding")
    return binding
