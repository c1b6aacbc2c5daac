"""Routes that say what would be decided, and store nothing."""

from typing import Annotated

from fastapi import Query, Response
from starlette.concurrency import run_in_threadpool

from placement.api.access import Caller
from placement.api.bodies import Body, RequestBody, name_in
from placement.api.discretion import discreet_document, discreet_text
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


async def explain(services: AppServices, caller: CurrentCaller, key: PathKey) -> Response:
    """What would be decided for this binding now, cluster by cluster."""
    caller.require_read(key.namespace)
    explanation = await services.previews.explain(key)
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
    explanation = await services.previews.decide(binding)
    return _explained(explanation, caller)


def _explained(explanation: Explanation, caller: Caller) -> Response:
    document = explanation_document(explanation)
    discreet_document(document["binding"], caller.namespaces)
    return reply(document | {"message": discreet_text(explanation.message, caller.namespaces)})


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
