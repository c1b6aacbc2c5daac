"""Finds the stored objects that a command line names or selects."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from placement.cli.naming import Kinds, ResourceName, as_resource, kinds_called, meanings, namespaced_among, not_found
from placement.cli.session import checked_namespace
from placement.model.errors import InputError, NotFoundError
from placement.model.kinds import CLUSTER, KINDS, RESOURCE_BINDING

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.model.meta import Key
    from placement.model.objects import Object
    from placement.store.db.database import Store

CLUSTERS: Kinds = kinds_called(CLUSTER.noun)
BINDINGS: Kinds = kinds_called(RESOURCE_BINDING.noun)

_MOST_KEYS_TO_SUGGEST_FROM = 1000


def find(store: "Store", kinds: Kinds, text: str, namespace: str | None = None) -> "Object":
    """The object that NAME or NAMESPACE/NAME means. If there is none, the error suggests what was meant."""
    from placement.service import objects

    possible = meanings(kinds, text, namespace)
    for kind, key in possible:
        with suppress(NotFoundError):
            return objects.get(store, kind.name, key)
    likeliest = possible[0]
    raise not_found(likeliest, _keys_near(store, kinds, likeliest.key))


def find_binding(store: "Store", text: str, namespace: str | None = None) -> "Object":
    """As `find`, for a command that takes no TYPE. What means nothing as NAMESPACE/NAME is read as KIND/NAME."""
    from placement.service import objects

    resource = as_resource(text)
    try:
        return find(store, BINDINGS, text, namespace)
    except (InputError, NotFoundError) as error:
        if resource is None:
            raise
        found = binding_of(resource, objects.bindings_of_resource(store, checked_namespace(namespace), resource.name))
        if found:
            return found
        elsewhere = objects.page(store, RESOURCE_BINDING.name, name=resource.usual_binding_name, limit=1).items
        if elsewhere:
            raise NotFoundError(f"binding {text} not found; did you mean {elsewhere[0][0]}?") from None
        if isinstance(error, InputError):
            raise InputError(f"{error}; nor is it KIND/NAME of a resource that has a binding there") from None
        raise


def binding_of(wanted: ResourceName, candidates: Iterable["Binding"]) -> "Binding | None":
    """The one of these that is the resource's, if any. Raises InputError if several may be."""
    namesakes = [each for each in candidates if each.spec.resource.name == wanted.name]
    found = [each for each in namesakes if wanted.may_mean(each.spec.resource.api_version, each.spec.resource.kind)]
    if len(found) > 1:
        choices = ", ".join(f"{each.key} ({each.spec.resource.api_version})" for each in found)
        raise InputError(f"{wanted} may mean several bindings: {choices}; name the binding, or write KIND.GROUP")
    return found[0] if found else None


def _keys_near(store: "Store", kinds: Kinds, wanted: "Key") -> list["Key"]:
    """The keys with the same name in any namespace, and those with any name in the same namespace."""
    from placement.service import objects

    keys = []
    for kind in kinds:
        namespace = wanted.namespace if kind.namespaced else None
        same_name = objects.page(store, kind.name, name=wanted.name, limit=_MOST_KEYS_TO_SUGGEST_FROM)
        same_namespace = objects.page(store, kind.name, namespace=namespace, limit=_MOST_KEYS_TO_SUGGEST_FROM)
        keys += [key for key, _document in same_name.items + same_namespace.items]
    return keys


def select(
    store: "Store",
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
        return _matching(store, kinds, namespace, all_namespaces, selector)
    if selector is not None:
        raise InputError("give names or -l, not both")
    noun_has_namespaces = bool(namespaced_among(kinds_called(kinds[0].noun)))
    if all_namespaces and noun_has_namespaces:
        raise InputError("a name needs its namespace: use -n or NAMESPACE/NAME, not -A")
    if or_resources:
        return each_once([find_binding(store, name, namespace) for name in names])
    return each_once([find(store, kinds, name, namespace) for name in names])


def of_resources(
    store: "Store",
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
    return each_once([_of_resource(store, resource, checked_namespace(namespace)) for resource in resources])


def _of_resource(store: "Store", wanted: ResourceName, namespace: str) -> "Object":
    from placement.service import objects

    found = binding_of(wanted, objects.bindings_of_resource(store, namespace, wanted.name))
    if found is None:
        raise NotFoundError(
            f"binding of {wanted} not found in namespace {namespace}; "
            "TYPE is clusters, bindings, quotas, or the kind of a resource that has a binding"
        )
    return found


def in_set(store: "Store", kinds: Kinds, name: str, namespace: str | None, selector: str | None) -> list["Object"]:
    """The bindings of a set that the selector matches. No namespace means all of them."""
    from placement.model.selectors import parse_label_selector
    from placement.service import sets

    if kinds[0] not in BINDINGS:
        raise InputError(f"{kinds[0].noun}s belong to no set; --set is for bindings")
    members = sets.bindings_of(store, name, namespace and checked_namespace(namespace))
    labels = parse_label_selector(selector or "")
    return [each for each in members if KINDS[each.kind] in kinds and labels.matches(each.metadata.labels)]


def _matching(
    store: "Store", kinds: Kinds, namespace: str | None, all_namespaces: bool, selector: str | None
) -> list["Object"]:
    from placement.model.selectors import parse_label_selector
    from placement.service import objects

    labels = parse_label_selector(selector) if selector else None
    only_namespace = None if all_namespaces else checked_namespace(namespace)
    if namespace and not all_namespaces:
        # `delete bindings --all -n shop` must not reach the cluster-scoped ones.
        kinds = namespaced_among(kinds) or kinds
    found = []
    for kind in kinds:
        page = objects.page(store, kind.name, namespace=only_namespace if kind.namespaced else None, selector=labels)
        found += page.objects()
    return found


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
