"""Names the binding of a resource.

The *plain* name is Karmada's, as in `web-deployment`. It says nothing of the API group, loses upper case and colons,
and may be no valid name at all. So every resource also has a *qualified* name, which ends in a digest of what the
resource is, and which its binding takes where the plain one is invalid or belongs to another resource.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple, TypeVar

from placement.model.base import check_name
from placement.model.binding import Binding
from placement.model.meta import Key

T = TypeVar("T")

_LONGEST_NAME = 253
_DIGEST_LENGTH = 12
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")
_GROUPS_WITH_DNS_NAMES = ("", "apps", "batch")

_MOVED_TO = {
    ("extensions", "daemonset"): "apps",
    ("extensions", "deployment"): "apps",
    ("extensions", "replicaset"): "apps",
    ("extensions", "ingress"): "networking.k8s.io",
    ("extensions", "networkpolicy"): "networking.k8s.io",
    ("extensions", "podsecuritypolicy"): "policy",
}
"""The kinds that Kubernetes has served under two groups, as one and the same object."""


class Identity(NamedTuple):
    """What tells a resource from the others in its namespace. Its version is no part of that."""

    group: str
    kind: str
    """In lower case."""
    name: str

    @classmethod
    def of(cls, group: str, kind: str, name: str) -> "Identity":
        return cls(_MOVED_TO.get((group, kind.lower()), group), kind.lower(), name)

    @property
    def plain_name(self) -> str:
        return f"{self.name}-{self.kind}".replace(":", ".").lower()

    @property
    def qualified_name(self) -> str:
        """No plain name can equal it, since a plain name ends in a dash and a kind, and no kind has a dot."""
        digest = sha256("/".join(self).encode()).hexdigest()[:_DIGEST_LENGTH]
        readable = _NOT_IN_A_NAME.sub("-", self.plain_name)[: _LONGEST_NAME - _DIGEST_LENGTH - 1]
        return f"{readable.strip('-') or 'binding'}.{digest}"

    @property
    def usual_name(self) -> str:
        """The name of its binding while no other resource is in the way."""
        return self.plain_name if _is_valid(self.plain_name) else self.qualified_name

    @property
    def may_exist(self) -> bool:
        """False for a name that Kubernetes is sure to refuse. Upper case and colons are let pass in any kind."""
        if self.group in _GROUPS_WITH_DNS_NAMES:
            return _is_valid(self.name.replace(":", ".").lower())
        # Any other name need only be a segment of a path.
        return self.name not in (".", "..") and "/" not in self.name and "%" not in self.name

    def is_mistakable_for(self, other: "Identity") -> bool:
        """Whether they are two resources, and yet the binding of one could replace the other's by accident."""
        return self != other and self.plain_name == other.plain_name


def identity_of(binding: Binding) -> Identity:
    resource = binding.spec.resource
    return Identity.of(resource.api_version.rpartition("/")[0], resource.kind, resource.name)


def binding_name(api_version: str, kind: str, name: str) -> str:
    """A name that no resource can have is not mended, so that the binding is refused for it."""
    identity = Identity.of(api_version.rpartition("/")[0], kind, name)
    return identity.usual_name if identity.may_exist else identity.plain_name


def _is_valid(name: str) -> bool:
    try:
        check_name(name)
    except ValueError:
        return False
    return True


def renamed(binding: Binding, name: str) -> Binding:
    return binding.replace(metadata=binding.metadata.replace(name=name))


def named_apart(bindings: Mapping[T, Binding]) -> dict[T, Binding]:
    """The same bindings. Of those that share a name one keeps it, whatever their order. The rest are qualified."""
    sharing: dict[Key, list[T]] = defaultdict(list)
    for subject, binding in bindings.items():
        sharing[binding.key].append(subject)

    result = dict(bindings)
    for subjects in sharing.values():
        if len(subjects) == 1:
            continue
        keeper = identity_of(min((bindings[subject] for subject in subjects), key=_claim_to_the_plain_name))
        for subject in subjects:
            identity = identity_of(bindings[subject])
            if identity != keeper:
                result[subject] = renamed(bindings[subject], identity.qualified_name)
    return result


def _claim_to_the_plain_name(binding: Binding) -> tuple[bool, bool, bool, Identity]:
    """The least is the best: one with a policy of its own, a name that needs no change, and a kind of Kubernetes."""
    identity = identity_of(binding)
    is_respelt = not identity.plain_name.startswith(identity.name)
    is_custom = "." in identity.group and not identity.group.endswith(".k8s.io")
    return binding.spec.extensions.attached, is_respelt, is_custom, identity


def possible_keys(binding: Binding) -> tuple[Key, ...]:
    """Where it may be stored, its own key first. A name that the user chose is the only one possible."""
    key, identity = binding.key, identity_of(binding)
    if key.name == identity.plain_name:
        return key, Key(key.namespace, identity.qualified_name)
    if key.name == identity.qualified_name:
        return key, Key(key.namespace, identity.plain_name)
    return (key,)


def new_keys(given: Sequence[Binding], stored: Mapping[Key, Identity]) -> dict[Key, Key]:
    """For those of the bindings that must be stored under their other name: that key, by the one given.

    `stored` says whose binding is at each of the `possible_keys`. A stored binding keeps its name, and is never
    replaced by that of a resource which only happens to have the same plain name.
    """
    wanted = {binding.key: identity_of(binding) for binding in given}
    moves = {}
    for binding in given:
        key, identity = binding.key, wanted[binding.key]
        holder = stored.get(key)
        if holder == identity:
            continue
        for other in possible_keys(binding)[1:]:
            is_stored_there = stored.get(other) == identity
            is_taken = holder is not None and holder.is_mistakable_for(identity)
            is_given_under_both = wanted.get(other) == identity
            if (is_stored_there or is_taken) and not is_given_under_both:
                moves[key] = other
    return moves
