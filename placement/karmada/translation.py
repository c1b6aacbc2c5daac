"""Turns a binding of Karmada's into one of ours, and says whose it is to decide."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, cast

from placement.karmada import annotations
from placement.karmada.remote import RemoteBinding
from placement.model import kinds
from placement.model.base import Document
from placement.model.binding import Binding, BindingSpec
from placement.model.errors import InputError, Problem
from placement.model.exports import APPLIED_PLACEMENT, with_omitted_zeros
from placement.model.extensions import BindingExtensions
from placement.model.mirrored_objects import policy_of
from placement.model.mirroring import Role
from placement.model.objects import InvalidObjectError, Path, format_path, validate
from placement.model.placement import Placement, Strategy
from placement.model.resource_checks import too_many_resources
from placement.store.salvage import valid_part

_NOT_MIRRORED = ("gracefulEvictionTasks", "conflictResolution", "preserveResourcesOnDeletion", "extensions")
"""Fields of the spec that only Karmada's delivery reads."""

_WRITTEN_BY_US = (APPLIED_PLACEMENT, annotations.MOVE, annotations.PINNED)
_NOT_IN_A_POLICY = ("attached", "dependencies", "completions", "mirrored")
"""Karmada itself distributes dependencies and divides a Job's completions."""

_MOST_PROBLEMS_NAMED = 3
_SPLIT_SET = (
    "its components are on several clusters, and Divided would keep them on one. "
    "Make the policy Duplicated, or give it a spread constraint by cluster with maxGroups 1"
)


class Translated(NamedTuple):
    """`binding` has Karmada's `spec.clusters` and no status. It is None if not even its resource can be read."""

    binding: Binding | None
    problem: str = ""
    """Why it cannot be decided, although it is ours."""
    ignored: tuple[str, ...] = ()
    """The fields that we do not know, and that are no part of its placement."""


def translate(remote: RemoteBinding, wanted_role: Role, extensions: str | BindingExtensions) -> Translated:
    """`extensions` is the text of its policy's annotation, or those that it had when the policy was last seen."""
    model = kinds.of_binding(remote.key).model
    document = _document(remote, wanted_role)
    try:
        binding, ignored = _validated(model, document)
    except InvalidObjectError as error:
        # Dropping only the part at fault would leave a placement that says something else.
        document["spec"].pop("placement", None)
        salvaged = cast(Binding | None, valid_part(model, document))
        problem = _listed(error.problems) if wanted_role != "ReadOnly" else ""
        return Translated(salvaged and _in_role(with_omitted_zeros(salvaged), "ReadOnly"), problem)

    binding = _as_karmada_means_it(binding)
    if wanted_role == "ReadOnly":
        return Translated(_in_role(binding, "ReadOnly"), "", ignored)
    try:
        extended = _with_extensions(binding, extensions)
    except InputError as error:
        problem = f"annotation {annotations.EXTENSIONS} of {policy_of(binding)}: {_listed(error.problems)}"
        return Translated(_in_role(binding, "ReadOnly"), problem, ignored)
    if _would_lose_copies(remote, extended):
        return Translated(_in_role(binding, "ReadOnly"), _SPLIT_SET, ignored)
    return Translated(_in_role(extended, wanted_role), "", ignored)


def was_decided_by_its_placement(remote: RemoteBinding, placement: Placement) -> bool:
    """As for Karmada's scheduler, only the fallback group in use counts. With no record, the targets are trusted."""
    if remote.applied_placement is None:
        return True
    try:
        applied = validate(Placement, remote.applied_placement)
    except InvalidObjectError:
        return False
    return _in_group(applied, remote.affinity_name) == _in_group(placement, remote.affinity_name)


def _in_group(placement: Placement, name: str) -> Placement:
    in_use = tuple(term for term in placement.cluster_affinities if term.affinity_name == name)
    return placement.replace(cluster_affinities=in_use) if in_use else placement


def _document(remote: RemoteBinding, role: Role) -> Document:
    """A new copy, with what is mirrored of it."""
    kind, copy = kinds.of_binding(remote.key), remote.copy.document()
    kept = ("name", "namespace", "uid", "creationTimestamp", "labels")
    metadata = {field: value for field, value in copy["metadata"].items() if field in kept}
    metadata["annotations"] = {key: text for key, text in remote.annotations.items() if key not in _WRITTEN_BY_US}
    spec = {field: value for field, value in (copy.get("spec") or {}).items() if field not in _NOT_MIRRORED}
    spec.get("resource", {}).pop("resourceVersion", None)  # It changes with each edit of the workload.
    if role != "ReadOnly":
        spec.pop("requiredBy", None)  # Karmada adds those clusters by itself.
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def _validated(model: type[Any], document: Document) -> tuple[Binding, tuple[str, ...]]:
    """With the unknown fields that were left out. Raises InvalidObjectError for one within the placement."""
    unknown: list[Path] = []
    try:
        binding = validate(model, document)
    except InvalidObjectError as error:
        faults = zip(error.paths, error.problems, strict=True)
        unknown = [path for path, problem in faults if _can_be_ignored(path, problem)]
        for path in unknown:
            _remove(document, path)
        binding = validate(model, document)
    past_limits = too_many_resources(binding)
    if past_limits:
        raise InvalidObjectError(past_limits)
    return binding, tuple(format_path(tuple(step for step in path if isinstance(step, str))) for path in unknown)


def _can_be_ignored(path: Path, problem: Problem) -> bool:
    return problem.message.startswith("unknown field") and path[:2] != ("spec", "placement")


def _remove(document: Any, path: Path) -> None:
    for step in path[:-1]:
        document = document[step]
    del document[path[-1]]


def _as_karmada_means_it(binding: Binding) -> Binding:
    spec = binding.spec
    failover = spec.failover
    if failover and failover.application and failover.application.purge_mode == "Never":
        # Karmada keeps such a copy until a user lets it go, and only its own eviction task can say that.
        spec = spec.replace(failover=failover.replace(application=None))
    if spec.components and not spec.replicas and not spec.is_indivisible:
        # Karmada delivers such a manifest whole, whatever count a target gives.
        spec = validate(BindingSpec, spec.document() | {"extensions": {"indivisible": True}})
    return with_omitted_zeros(binding.replace(spec=spec))


def _with_extensions(binding: Binding, given: str | BindingExtensions) -> Binding:
    """Raises InputError. One policy may select workloads and plain resources, which get nothing about pods."""
    spec = binding.spec
    if given == "" and spec.resource.kind != "StatefulSet":
        return binding
    if isinstance(given, str):
        given = annotations.read_extensions(BindingExtensions, given, _NOT_IN_A_POLICY) if given else spec.extensions
    if not spec.is_workload:
        given = given.replace(pods=(), volume_claims=()).updated(indivisible=False)
    # A binding does not show whether a StatefulSet has claims, and most do.
    may_hold_data = spec.resource.kind == "StatefulSet" and "holds_data" not in given.model_fields_set
    extensions = given.updated(
        holds_data=given.holds_data or may_hold_data, indivisible=given.indivisible or spec.extensions.indivisible
    )
    if extensions == spec.extensions:
        return binding
    return binding.replace(spec=validate(BindingSpec, spec.document() | {"extensions": extensions.document()}))


def _would_lose_copies(remote: RemoteBinding, binding: Binding) -> bool:
    """Karmada's scheduler may put a whole set of components on every cluster. Taking over must not end those."""
    spec = binding.spec
    is_split = spec.is_indivisible and len(spec.clusters) > 1 and spec.rules.strategy is not Strategy.DUPLICATED
    return is_split and annotations.MOVE not in remote.annotations and was_decided_by_its_placement(remote, spec.rules)


def _in_role(binding: Binding, role: Role) -> Binding:
    spec = binding.spec
    return binding.replace(spec=spec.replace(extensions=_with_role(spec.extensions, role)))


@lru_cache(maxsize=4096)  # Bindings that share the result also share the work of comparing and encoding it.
def _with_role(extensions: BindingExtensions, role: Role) -> BindingExtensions:
    return extensions.replace(mirrored=role)


def _listed(problems: Iterable[Problem]) -> str:
    return "; ".join(list(map(str, problems))[:_MOST_PROBLEMS_NAMED])
