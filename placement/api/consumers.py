"""The routes that Argo CD's plugin generator and Flux's ExternalService call."""

from typing import Annotated, Literal

import orjson
from fastapi import Query, Response
from pydantic import ConfigDict

from placement.api.access import Caller
from placement.api.bodies import Posted
from placement.api.context import Calling, Services, Shared
from placement.api.status import ApiError, reply
from placement.model.base import DnsLabel, Document, Model, Name
from placement.model.meta import Key
from placement.model.objects import validate
from placement.service import consumers

ARGO_PATH = "/api/v1/getparams.execute"
FLUX_DEFAULT_LIMIT = 100
FLUX_MAX_BYTES = 900 * 1024


class _Open(Model):
    # A generator may carry parameters for its own templates, and Argo CD may add fields.
    model_config = ConfigDict(extra="ignore")


class ArgoParameters(_Open):
    """Names a binding. With no namespace, a ClusterResourceBinding."""

    namespace: DnsLabel | Literal[""] = ""
    binding: Name


class ArgoInput(_Open):
    """The generator's `input`."""

    parameters: ArgoParameters


class ArgoRequest(_Open):
    """What Argo CD's plugin generator posts."""

    input: ArgoInput


def argo_parameters(services: Shared, caller: Calling, body: Posted) -> Response:
    """A binding's targets, as `output.parameters` for an ApplicationSet. Never empty or partial: that is an error."""
    asked = validate(ArgoRequest, body.document()).input.parameters
    return reply({"output": {"parameters": _entries(services, caller, Key(asked.namespace, asked.binding))}})


def flux_inputs(
    services: Shared,
    caller: Calling,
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
    content = orjson.dumps({"inputs": [{"id": entry["cluster"]} | entry for entry in entries]})
    if len(content) > FLUX_MAX_BYTES:
        raise ApiError(413, f"the {len(entries)} targets take {len(content)} bytes, and Flux reads {FLUX_MAX_BYTES}")
    return reply(content)


def _entries(services: Services, caller: Caller, key: Key) -> list[Document]:
    caller.require_read(key.namespace)
    return [
        {
            "cluster": each.cluster,
            "apiEndpoint": each.api_endpoint,
            "provider": each.provider,
            "region": each.region,
            "labels": each.labels,
            "state": each.state,
        }
        | ({} if each.replicas is None else {"replicas": each.replicas})
        for each in consumers.listed_targets(services.store, key)
    ]
