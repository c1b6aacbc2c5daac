"""The routes that Argo CD's plugin generator and Flux's ExternalService call.

To both tools a missing entry is an order to delete. So a reply is either the whole list or an error status, on which
they keep what they have.
"""

from typing import Annotated, Literal

import orjson
from fastapi import Query, Response
from pydantic import ConfigDict

from placement.api.access import Caller
from placement.api.bodies import RequestBody
from placement.api.injected import AppServices, CurrentCaller, Services
from placement.api.replies import reply
from placement.api.status import ApiError
from placement.model.base import DnsLabel, Document, Model, Name
from placement.model.meta import Key
from placement.model.objects import validate
from placement.service.consumers import ListedTarget, listed_targets

ARGO_PATH = "/api/v1/getparams.execute"
FLUX_DEFAULT_LIMIT = 100
"""How many entries Flux keeps unless its provider says otherwise."""
FLUX_MAX_BYTES = 900 * 1024
"""How much of a reply Flux reads."""


class _IgnoresUnknownFields(Model):
    # A generator may carry parameters for its own templates, and Argo CD may add fields.
    model_config = ConfigDict(extra="ignore")


class ArgoParameters(_IgnoresUnknownFields):
    """Names a binding. With no namespace, a ClusterResourceBinding."""

    namespace: DnsLabel | Literal[""] = ""
    binding: Name


class ArgoInput(_IgnoresUnknownFields):
    """The generator's `input`."""

    parameters: ArgoParameters


class ArgoRequest(_IgnoresUnknownFields):
    """What Argo CD's plugin generator posts."""

    input: ArgoInput


def argo_parameters(services: AppServices, caller: CurrentCaller, body: RequestBody) -> Response:
    """A binding's targets, as `output.parameters` for an ApplicationSet. Never empty or partial: that is an error."""
    asked = validate(ArgoRequest, body.document()).input.parameters
    entries = _entries(services, caller, Key(asked.namespace, asked.binding))
    return reply({"output": {"parameters": entries}})


def flux_inputs(
    services: AppServices,
    caller: CurrentCaller,
    binding: Annotated[Name, Query(description="The binding's name.")],
    namespace: Annotated[DnsLabel | Literal[""], Query(description="None for a ClusterResourceBinding.")] = "",
    limit: Annotated[int, Query(ge=1, description="The provider's `spec.filter.limit`.")] = FLUX_DEFAULT_LIMIT,
) -> Response:
    """A binding's targets, as `inputs` for a ResourceSet. Never empty or partial: that is an error."""
    entries = _entries(services, caller, Key(namespace, binding))
    # Flux cuts a longer list without a word, and then deletes what it had made for the rest.
    if len(entries) > limit:
        raise ApiError(
            422,
            f"the binding has {len(entries)} targets and Flux would keep {limit}; "
            "raise the provider's spec.filter.limit, and give the same number as limit in its URL",
        )
    inputs = [{"id": entry["cluster"], **entry} for entry in entries]
    content = orjson.dumps({"inputs": inputs})
    if len(content) > FLUX_MAX_BYTES:
        raise ApiError(413, f"the {len(entries)} targets take {len(content)} bytes, and Flux reads {FLUX_MAX_BYTES}")
    return reply(content)


def _entries(services: Services, caller: Caller, key: Key) -> list[Document]:
    caller.require_read(key.namespace)
    settings = services.settings
    targets = listed_targets(services.store, key, settings.grace_period_seconds, settings.workload_kinds)
    return [_entry(target) for target in targets]


def _entry(target: ListedTarget) -> Document:
    entry: Document = {
        "cluster": target.cluster,
        "apiEndpoint": target.api_endpoint,
        "provider": target.provider,
        "region": target.region,
        "labels": target.labels,
        "state": target.state,
        "apiVersion": target.api_version,
        "kind": target.kind,
    }
    optional = {
        "replicasPath": target.replicas_path,
        "replicas": target.replicas,
        "desiredReplicas": target.desired_replicas,
        "minReplicas": target.min_replicas,
        "completions": target.completions,
    }
    # A null would be written into the tool's template as a value.
    return entry | {field: value for field, value in optional.items() if value is not None}
