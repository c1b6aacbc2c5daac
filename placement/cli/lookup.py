"""Finds the objects that a command line names, by kubectl's conventions."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from placement.cli.session import checked_namespace
from placement.model.errors import InputError, NotFoundError

if TYPE_CHECKING:
    from placement.model.meta import Key
    from placement.model.objects import Object
    from placement.store.db.database import Store

Kinds = tuple[str, ...]

CLUSTERS: Kinds = ("Cluster",)
BINDINGS: Kinds = ("ResourceBinding", "ClusterResourceBinding")
_WORDS: dict[str, Kinds] = {
    "cluster": CLUSTERS,
    "binding": BINDINGS,
    "resourcebinding": ("ResourceBinding",),
    "rb": ("ResourceBinding",),
    "clusterresourcebinding": ("ClusterResourceBinding",),
    "crb": ("ClusterResourceBinding",),
}


def kinds_and_names(word: str, names: Sequence[str] | None) -> tuple[Kinds, list[str]]:
    """Read `TYPE NAME...` or `TYPE/NAME...`. A type may be plural, in any case, and have its group after a dot."""
    word, slash, first = word.partition("/")
    kinds = _kinds(word)
    if not slash:
        return kinds, list(names or ())
    others = [name.partition("/") for name in names or ()]
    if not all(slash and _kinds(other) == kinds for other, slash, _ in others):
        raise InputError("write either TYPE NAME NAME, or TYPE/NAME TYPE/NAME with one type")
    return kinds, [first, *(name for _, _, name in others)]


def _kinds(word: str) -> Kinds:
    name, _, group = word.lower().partition(".")
    kinds = _WORDS.get(name.removesuffix("s"))
    if kinds is None or (group and not group.endswith("karmada.io")):
        raise InputError(f"unknown type {word[:80]!r}; use clusters, bindings, rb or crb")
    return kinds


def label(each: "Object") -> str:
    """As `resourcebinding shop/web-deployment`."""
    return f"{each.kind.lower()} {each.key}"


def candidates(kinds: Kinds, text: str, namespace: str | None) -> list[tuple[str, "Key"]]:
    """What NAME or NAMESPACE/NAME may mean, likeliest first."""
    from placement.model.base import check_name
    from placement.model.meta import Key

    prefix, slash, name = text.rpartition("/")
    try:
        check_name(name)
        if slash and "ResourceBinding" in kinds:
            check_name(prefix)
    except ValueError as error:
        raise InputError(f"name: {error}") from None
    if not slash:
        namespace = checked_namespace(namespace)
        return [(kind, Key(namespace if kind == "ResourceBinding" else "", name)) for kind in kinds]
    if "ResourceBinding" not in kinds:
        raise InputError(f"{text!r}: a {kinds[0]} has no namespace")
    if namespace and namespace != prefix:
        raise InputError(f"{text} is not in namespace {namespace}, which -n names")
    return [("ResourceBinding", Key(prefix, name))]


def find(store: "Store", kinds: Kinds, text: str, namespace: str | None = None) -> "Object":
    from placement.service import objects

    meanings = candidates(kinds, text, namespace)
    for kind, key in meanings:
        try:
            return objects.get(store, kind, key)
        except NotFoundError:
            continue
    wanted = meanings[0][1]
    nearby = [
        key
        for kind in kinds
        for scope in ({"name": wanted.name}, {"namespace": wanted.namespace if kind == "ResourceBinding" else None})
        for key, _ in objects.page(store, kind, limit=1000, **scope).items
    ]
    raise not_found("cluster" if kinds == CLUSTERS else "binding", wanted, nearby)


def not_found(noun: str, wanted: "Key", known: Iterable["Key"]) -> NotFoundError:
    """Suggests the same name in another namespace, the binding of a workload with that name, or a near miss."""
    keys = list(known)
    close = difflib.get_close_matches(wanted.name, {key.name for key in keys}, n=1, cutoff=0.8)
    likely = (
        [key for key in keys if key.name == wanted.name]
        or [key for key in keys if key.name.rpartition("-")[0] == wanted.name]
        or [key for key in keys if key.name in close]
    )
    hint = f"; did you mean {' or '.join(map(str, list(dict.fromkeys(likely))[:3]))}?" if likely else ""
    return NotFoundError(f"{noun} {wanted} not found{hint}")


def select(
    store: "Store",
    kinds: Kinds,
    names: Sequence[str] = (),
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    selector: str | None = None,
) -> list["Object"]:
    """The named objects or, with no names, those in scope that the selector matches."""
    from placement.model.selectors import parse_label_selector
    from placement.service import objects

    if names and selector is not None:
        raise InputError("give names or -l, not both")
    if names and all_namespaces and kinds != CLUSTERS:
        raise InputError("a name needs its namespace: use -n or NAMESPACE/NAME, not -A")
    if names:
        found = [find(store, kinds, name, namespace) for name in names]
        return list({(each.kind, each.key): each for each in found}.values())
    labels = parse_label_selector(selector) if selector else None
    scope = None if all_namespaces else checked_namespace(namespace)
    if namespace and not all_namespaces and kinds == BINDINGS:
        kinds = ("ResourceBinding",)
    return [
        each
        for kind in kinds
        for each in objects.page(
            store, kind, namespace=scope if kind == "ResourceBinding" else None, selector=labels
        ).objects()
    ]


def require_choice(names: Sequence[str], selector: str | None, everything: bool) -> None:
    """For commands that change things: an empty selector, as from an unset variable, must not mean all."""
    if everything and (names or selector):
        raise InputError("give names, -l or --all, and only one of them")
    if not (names or (selector and selector.strip()) or everything):
        raise InputError("give names, -l LABELS or --all")
