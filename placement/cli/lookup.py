"""Finds the stored objects that a command line names or selects."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from placement.cli.hub import Hub
from placement.cli.naming import (
    Kinds,
    ObjectName,
    ResourceName,
    as_resource,
    kinds_called,
    meanings,
    namespaced_among,
    not_found,
)
from placement.cli.session import checked_namespace
from placement.model.errors import ForbiddenError, InputError, NotFoundError
from placement.model.kinds import BINDING_KINDS, CLUSTER, KINDS, RESOURCE_BINDING

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.model.meta import Key
    from placement.model.objects import Object

CLUSTERS: Kinds = kinds_called(CLUSTER.noun)
BINDINGS: Kinds = BINDING_KINDS

_MOST_KEYS_TO_SUGGEST_FROM = 1000


def find(hub: Hub, kinds: Kinds, text: str, namespace: str | None = None) -> "Object":
    """The object that NAME or NAMESPACE/NAME means. If there is none, the error suggests what was meant."""
    possible = meanings(kinds, text, namespace)
    for kind, key in within_reach(hub, possible):
        with suppress(NotFoundError):
            return hub.get(kind, key)
    likeliest = possible[0]
    raise not_found(likeliest, _keys_near(hub, kinds, likeliest.key))


def within_reach(hub: Hub, possible: Sequence[ObjectName]) -> Sequence[ObjectName]:
    """Those that the token may read or, if it may read none, the likeliest: the server's refusal then says why."""
    return [each for each in possible if hub.reaches(each.key.namespace)] or possible[:1]


def namesakes(hub: Hub, resource: ResourceName, namespace: str | None) -> list["Binding"]:
    """The bindings of any resource with this one's name, in the namespace of -n or cluster-scoped."""
    from placement.operations.reading import FindByResource

    return hub.ask(FindByResource(checked_namespace(namespace), resource.name))


def find_binding(hub: Hub, text: str, namespace: str | None = None) -> "Object":
    """As `find`, for a command that takes no TYPE. What means nothing as NAMESPACE/NAME is read as KIND/NAME."""
    resource = as_resource(text)
    try:
        return find(hub, BINDINGS, text, namespace)
    except (InputError, NotFoundError, ForbiddenError) as error:
        if resource is None or not hub.reaches(checked_namespace(namespace)):
            raise
        found = binding_of(resource, namesakes(hub, resource, namespace))
        if found:
            return found
        elsewhere = hub.keys(RESOURCE_BINDING, None, resource.usual_binding_name, 1)
        if elsewhere:
            raise NotFoundError(f"binding {text} not found; did you mean {elsewhere[0]}?") from None
        if isinstance(error, InputError):
            raise InputError(f"{error}; nor is it KIND/NAME of a resource that has a binding there") from None
        raise


def binding_of(wanted: ResourceName, candidates: Iterable["Binding"]) -> "Binding | None":
    """The one of these that is the resource's, if any. Raises InputError if several may be."""
    same_name = [each for each in candidates if each.spec.resource.name == wanted.name]
    found = [each for each in same_name if wanted.may_mean(each.spec.resource.api_version, each.spec.resource.kind)]
    if len(found) > 1:
        choices = ", ".join(f"{each.key} ({each.spec.resource.api_version})" for each in found)
        raise InputError(f"{wanted} may mean several bindings: {choices}; name the binding, or write KIND.GROUP")
    return found[0] if found else None


def _keys_near(hub: Hub, kinds: Kinds, wanted: "Key") -> list["Key"]:
    """The keys with the same name in any namespace, and those with any name in the same namespace."""
    keys = []
    for kind in kinds:
        namespace = wanted.namespace if kind.namespaced else None
        keys += hub.keys(kind, None, wanted.name, _MOST_KEYS_TO_SUGGEST_FROM)
        keys += hub.keys(kind, namespace, None, _MOST_KEYS_TO_SUGGEST_FROM)
    return keys


def select(
    hub: Hub,
    kinds: Kinds,
    names: Sequence[str] = (),
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
    or_resources: bool = False,
) -> list["Object"]:
    """The named objects, each once. With no names, those that -n or -A reaches and that the selector matches.

    With `or_resources`, the names are those of bindings, and are read as by `find_binding`.
    """
    if not names:
        return _matching(hub, kinds, namespace, all_namespaces, selector)
    if selector is not None:
        raise InputError("give names or -l, not both")
    noun_has_namespaces = bool(namespaced_among(kinds_called(kinds[0].noun)))
    if all_namespaces and noun_has_namespaces:
        raise InputError("a name needs its namespace: use -n or NAMESPACE/NAME, not -A")
    if or_resources:
        return each_once([find_binding(hub, name, namespace) for name in names])
    return each_once([find(hub, kinds, name, namespace) for name in names])


def of_resources(
    hub: Hub,
    resources: Sequence[ResourceName],
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
) -> list["Object"]:
    """The binding of each of these resources, once."""
    if selector is not None:
        raise InputError("give names or -l, not both")
    if all_namespaces:
        raise InputError("a name needs its namespace: use -n, not -A")
    return each_once([_of_resource(hub, resource, checked_namespace(namespace)) for resource in resources])


def _of_resource(hub: Hub, wanted: ResourceName, namespace: str) -> "Object":
    found = binding_of(wanted, namesakes(hub, wanted, namespace))
    if found is None:
        raise NotFoundError(
            f"binding of {wanted} not found in namespace {namespace}; "
            "TYPE is clusters, bindings, quotas, or the kind of a resource that has a binding"
        )
    return found


def in_set(hub: Hub, kinds: Kinds, name: str, namespace: str | None, selector: str | None) -> list["Object"]:
    """The bindings of a set that the selector matches. No namespace means all of them."""
    from placement.model.selectors import parse_label_selector
    from placement.operations.reading import ReadSet

    if kinds[0] not in BINDINGS:
        raise InputError(f"{kinds[0].noun}s belong to no set; --set is for bindings")
    members = hub.ask(ReadSet(name, checked_namespace(namespace) if namespace else None))
    labels = parse_label_selector(selector or "")
    return [each for each in members if KINDS[each.kind] in kinds and labels.matches(each.metadata.labels)]


def _matching(
    hub: Hub, kinds: Kinds, namespace: str | None, all_namespaces: bool, selector: str | None
) -> list["Object"]:
    only_namespace = None if all_namespaces else checked_namespace(namespace)
    if (namespace or hub.namespaces) and not all_namespaces:
        # `delete bindings --all -n shop` must not reach the cluster-scoped ones.
        kinds = namespaced_among(kinds) or kinds
    return [
        each for kind in kinds for each in hub.matching(kind, only_namespace if kind.namespaced else None, selector)
    ]


def each_once(objects: Sequence["Object"]) -> list["Object"]:
    """Without repeats, in the order in which each first appears."""
    return list({(each.kind, each.key): each for each in objects}.values())


def require_choice(names: Sequence[str], selector: str | None, everything: bool) -> None:
    """Require a command that changes objects to say which: by names, by -l or by --all."""
    if everything and (names or selector):
        raise InputError("give names, -l or --all, and only one of them")
    if not (names or has_tests(selector) or everything):
        raise InputError("give names, -l LABELS or --all")


def has_tests(selector: str | None) -> bool:
    """An empty selector matches everything. It mostly comes from an unset variable, so it is not taken for a choice."""
    return selector is not None and selector.strip() != ""
