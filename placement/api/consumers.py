"""The routes that Argo CD's plugin generator and Flux's ExternalService call.

To both tools a missing entry is an order to delete. So a reply is either the whole list or an error status, on which
they keep what they have.
"""

from typing import Annotated, Any, Literal

import orjson
from fastapi import Query, Response
from pydantic import ConfigDict

from placement.api.bodies import RequestBody
from placement.api.injected import AppServices, CurrentCaller, Services
from placement.api.queries import selectors_within_limits
from placement.api.replies import reply
from placement.api.status import ApiError
from placement.model.base import DnsLabel, Document, Model, Name
from placement.model.errors import InputError, Problem
from placement.model.meta import Key
from placement.model.objects import validate
from placement.model.selectors import LabelSelector
from placement.service.access import Caller
from placement.service.consumers import ListedTarget, listed_targets
from placement.service.selected_targets import selected_targets

ARGO_PATH = "/api/v1/getparams.execute"
FLUX_DEFAULT_LIMIT = 100
"""How many entries Flux keeps unless its provider says otherwise."""
FLUX_MAX_BYTES = 900 * 1024
"""How much of a reply Flux reads."""

_NOTHING_ASKED = "is required, unless labelSelector is given"


class _IgnoresUnknownFields(Model):
    # A generator may carry parameters for its own templates, and Argo CD may add fields.
    model_config = ConfigDict(extra="ignore")


class ArgoParameters(_IgnoresUnknownFields):
    """Give `binding` or `labelSelector`. With no namespace, the first names a ClusterResourceBinding."""

    namespace: DnsLabel | Literal[""] = ""
    """That of the binding or, with `labelSelector`, the only one to look in."""
    binding: Name | None = None
    """The name of one binding."""
    label_selector: Any = None
    """Beside `binding` it is ignored, like any other parameter that a generator carries for its templates."""


class ArgoInput(_IgnoresUnknownFields):
    """The generator's `input`."""

    parameters: ArgoParameters
    """Which bindings to list."""


class ArgoRequest(_IgnoresUnknownFields):
    """What Argo CD's plugin generator posts."""

    input: ArgoInput
    """The `input` of the ApplicationSet's generator."""


def argo_parameters(services: AppServices, caller: CurrentCaller, body: RequestBody) -> Response:
    """The targets of one binding or of several, as `output.parameters`. Never empty or partial: that is an error."""
    asked = validate(ArgoRequest, body.document()).input.parameters
    if asked.binding is None and asked.label_selector is None:
        raise InputError([Problem(_NOTHING_ASKED, "input.parameters.binding")])
    entries = _entries(services, caller, asked.namespace, asked.binding, asked.label_selector)
    return reply({"output": {"parameters": entries}})


def flux_inputs(
    services: AppServices,
    caller: CurrentCaller,
    binding: Annotated[Name | None, Query(description="The binding's name.")] = None,
    label_selector: Annotated[str | None, Query(alias="labelSelector", description="In place of `binding`.")] = None,
    namespace: Annotated[DnsLabel | Literal[""], Query(description="None for a ClusterResourceBinding.")] = "",
    limit: Annotated[int, Query(ge=1, description="The provider's `spec.filter.limit`.")] = FLUX_DEFAULT_LIMIT,
) -> Response:
    """The targets of one binding or of several, as `inputs`. Never empty or partial: that is an error."""
    entries = _entries(services, caller, namespace, binding, label_selector)
    # Flux cuts a longer list without a word, and then deletes what it had made for the rest.
    if len(entries) > limit:
        raise ApiError(
            422,
            f"there are {len(entries)} targets and Flux would keep {limit}; "
            "raise the provider's spec.filter.limit, and give the same number as limit in its URL",
        )
    inputs = [{"id": _flux_id(entry), **entry} for entry in entries]
    content = orjson.dumps({"inputs": inputs})
    if len(content) > FLUX_MAX_BYTES:
        raise ApiError(413, f"the {len(entries)} targets take {len(content)} bytes, and Flux reads {FLUX_MAX_BYTES}")
    return reply(content)


def _flux_id(entry: Document) -> str:
    """No name has a slash."""
    return "/".join(entry[field] for field in ("namespace", "binding", "cluster") if entry.get(field))


def _entries(services: Services, caller: Caller, namespace: str, name: str | None, selector: object) -> list[Document]:
    caller.require_read(namespace)
    store, linger, kinds = services.store, services.settings.grace_period_seconds, services.settings.workload_kinds
    if name:
        return [_entry(target) for target in listed_targets(store, Key(namespace, name), linger, kinds)]
    return [
        {"namespace": binding.key.namespace, "binding": binding.key.name, "workload": binding.spec.resource.name}
        | _entry(target)
        for binding, targets in selected_targets(store, namespace or None, _labels(selector), linger, kinds)
        for target in targets
    ]


def _labels(selector: object) -> LabelSelector:
    """An empty one would deploy every binding, and is more likely a template's unset value."""
    if selector is None:
        raise InputError([Problem(_NOTHING_ASKED, "binding")])
    if not isinstance(selector, str) or not selector.strip():
        raise InputError([Problem("must be text such as team=shop", "labelSelector")])
    return selectors_within_limits(selector)[0]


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
