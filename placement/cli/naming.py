"""Reads the TYPE and NAME arguments by kubectl's conventions, and names objects in messages."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from placement.cli.session import checked_namespace
from placement.model.errors import InputError, NotFoundError
from placement.model.kinds import KINDS, StoredKind, label

if TYPE_CHECKING:
    from placement.model.meta import Key
    from placement.model.objects import Object

Kinds = tuple[StoredKind, ...]
"""What a TYPE stands for: one kind, or all that share a noun, as `bindings` does."""

_MOST_SUGGESTIONS = 3
_SHORT_KINDS = {
    "cj": "cronjob",
    "cm": "configmap",
    "crd": "customresourcedefinition",
    "deploy": "deployment",
    "ds": "daemonset",
    "hpa": "horizontalpodautoscaler",
    "ing": "ingress",
    "netpol": "networkpolicy",
    "ns": "namespace",
    "pdb": "poddisruptionbudget",
    "po": "pod",
    "pvc": "persistentvolumeclaim",
    "rc": "replicationcontroller",
    "rs": "replicaset",
    "sa": "serviceaccount",
    "sts": "statefulset",
    "svc": "service",
}


class ObjectName(NamedTuple):
    """Names one stored object in full."""

    kind: StoredKind
    key: "Key"


class ResourceName(NamedTuple):
    """Names the resource of a binding as kubectl would: `deployment web`, `deploy web` or `deployments.apps web`."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def usual_binding_name(self) -> str:
        """A guess, for where there is no binding to ask. A plural, or a name that had to be changed, defeats it."""
        spelling = self.type.lower().partition(".")[0]
        return f"{self.name}-{_SHORT_KINDS.get(spelling, spelling)}"

    def may_mean(self, api_version: str, kind: str) -> bool:
        """`service.` and `service.v1.` mean the core group, where plain `service` means any."""
        spelling, dot, group = self.type.lower().partition(".")
        own_group, _, version = api_version.rpartition("/")
        singular = kind.lower()
        spellings = (singular, f"{singular}s", f"{singular}es", f"{singular.removesuffix('y')}ies")
        is_of_group = not dot or group in (own_group, f"{version}.{own_group}")
        return is_of_group and _SHORT_KINDS.get(spelling, spelling) in spellings


def kinds_called(noun: str) -> Kinds:
    return tuple(kind for kind in KINDS.values() if kind.noun == noun)


def namespaced_among(kinds: Kinds) -> Kinds:
    return tuple(kind for kind in kinds if kind.namespaced)


def outcome_line(stored: "Object", verb: str, dry_run: bool) -> str:
    """What became of an object, as in `cluster east deleted`."""
    line = f"{label(stored)} {verb}"
    return f"{line} (dry run)" if dry_run else line


def parse_resources(first: str, rest: Sequence[str] | None) -> list[ResourceName]:
    """Read the arguments `KIND NAME...` or `KIND/NAME...`. There are none if TYPE is one of our own, or has no name."""
    type_word, slash, _ = first.partition("/")
    if _stored_kinds(type_word):
        return []
    if not slash:
        return [ResourceName(type_word, name) for name in rest or ()]
    if not all("/" in argument for argument in rest or ()):
        raise InputError("write either KIND NAME NAME, or KIND/NAME KIND/NAME")
    return [ResourceName(*argument.split("/", 1)) for argument in (first, *(rest or ()))]


def as_resource(text: str) -> ResourceName | None:
    """The text read as KIND/NAME, if it has that form. NAMESPACE/NAME has it too, and must be tried first."""
    type_word, _, name = text.partition("/")
    return ResourceName(type_word, name) if type_word and name and "/" not in name else None


def parse_type_and_names(first: str, rest: Sequence[str] | None) -> tuple[Kinds, list[str]]:
    """Read the arguments `TYPE NAME...` or `TYPE/NAME...`."""
    type_word, slash, first_name = first.partition("/")
    kinds = _parse_type(type_word)
    if not slash:
        return kinds, list(rest or ())
    names = [first_name]
    for argument in rest or ():
        type_word, slash, name = argument.partition("/")
        if not slash or _parse_type(type_word) != kinds:
            raise InputError("write either TYPE NAME NAME, or TYPE/NAME TYPE/NAME with one type")
        names.append(name)
    return kinds, names


def _parse_type(word: str) -> Kinds:
    kinds = _stored_kinds(word)
    if not kinds:
        raise InputError(f"unknown type {word[:80]!r}; use {_types_to_suggest()}")
    return kinds


def _stored_kinds(word: str) -> Kinds:
    """A type may be singular or plural, in any case, and have its group after a dot."""
    spelling, _, group = word.lower().partition(".")
    return tuple(kind for kind in KINDS.values() if spelling in _spellings(kind) and _may_be_group_of(kind, group))


def _spellings(kind: StoredKind) -> set[str]:
    singulars = {kind.noun, kind.singular, *kind.short_names}
    return {kind.plural, *singulars, *(f"{singular}s" for singular in singulars)}


def _may_be_group_of(kind: StoredKind, group: str) -> bool:
    """kubectl allows a version before the group, so only the domain is compared: karmada.io, of work.karmada.io."""
    _, _, domain = kind.group.partition(".")
    return not group or group.endswith(domain)


def _types_to_suggest() -> str:
    nouns = dict.fromkeys(f"{kind.noun}s" for kind in KINDS.values())
    short_names = [name for kind in KINDS.values() for name in kind.short_names]
    *others, last = [*nouns, *short_names]
    return f"{', '.join(others)} or {last}"


def meanings(kinds: Kinds, text: str, namespace: str | None) -> list[ObjectName]:
    """The objects that NAME or NAMESPACE/NAME may mean, likeliest first. `namespace` is what -n says."""
    from placement.model.meta import Key

    own_namespace, slash, name = text.rpartition("/")
    _require_valid(name)
    if not slash:
        namespace = checked_namespace(namespace)
        return [ObjectName(kind, Key(namespace if kind.namespaced else "", name)) for kind in kinds]

    namespaced = namespaced_among(kinds)
    if not namespaced:
        raise InputError(f"{text!r}: a {kinds[0].name} has no namespace")
    _require_valid(own_namespace)
    if namespace and namespace != own_namespace:
        raise InputError(f"{text} is not in namespace {namespace}, which -n names")
    return [ObjectName(kind, Key(own_namespace, name)) for kind in namespaced]


def _require_valid(name: str) -> None:
    from placement.model.base import check_name

    try:
        check_name(name)
    except ValueError as error:
        raise InputError(f"name: {error}") from None


def not_found(wanted: ObjectName, known: Iterable["Key"]) -> NotFoundError:
    """The error for a name that means nothing, with the known keys that the user may have meant."""
    message = f"{wanted.kind.noun} {wanted.key} not found"
    suggestions = _likely_meant(wanted.key.name, list(dict.fromkeys(known)))[:_MOST_SUGGESTIONS]
    if suggestions:
        message += f"; did you mean {' or '.join(map(str, suggestions))}?"
    return NotFoundError(message)


def _likely_meant(name: str, known: Sequence["Key"]) -> list["Key"]:
    in_other_namespaces = [key for key in known if key.name == name]
    if in_other_namespaces:
        return in_other_namespaces
    # The binding of the Deployment `web` is called `web-deployment`.
    of_such_a_workload = [key for key in known if key.name.rpartition("-")[0] == name]
    if of_such_a_workload:
        return of_such_a_workload
    near_miss = difflib.get_close_matches(name, {key.name for key in known}, n=1, cutoff=0.8)
    return [key for key in known if key.name in near_miss]
