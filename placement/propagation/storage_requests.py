"""Tells from the shape of a custom resource's manifest whether it asks for persistent storage.

Operators agree on no field for that, but they do agree on words. So a field's name is read as words, and `volumeSize`,
`volume_size` and `volume: {size: ...}` all say the same. What no rule here finds, the collector sees in the pods.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from placement.propagation.kinds import is_custom
from placement.propagation.policies import Policy
from placement.propagation.resources import Resource
from placement.propagation.templates import as_typed

Words = tuple[str, ...]

_WORD = re.compile(r"[A-Z]+s?(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*")
_SIZE = re.compile(r"(?=[0.]*[1-9])[0-9]+(\.[0-9]+)? ?([KMGTP]i?B?)?", re.IGNORECASE)
_OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")  # The classes of an object store are in capitals, as GLACIER is.

_STORAGE = {"storage", "storages", "volume", "volumes", "disk", "disks", "persistence", "pv", "pvc"}
_AMOUNT = {"size", "capacity", "gb", "gi", "gib"}
_CLAIM = re.compile(r"(.* )?(volume claims?|pvcs?|existing claim)( templates?| specs?| name)?")
_CLASS = re.compile(r"(?!default )(.* )?storage class( name)?")

_TYPE_FIELDS = ("type", "backend", "mode")
_LASTING_TYPES = {"persistent", "persistentclaim", "persistentvolume", "persistentvolumeclaim", "pv", "pvc"}
_OTHER_TYPES = {"ephemeral", "emptydir", "memory", "inmemory", "none", "s3", "gcs", "azure", "swift"}

_SWITCHES = ("enabled", "enable")
_PERSISTENCE_SWITCHES = ("persistent", "persistence", "persistenceEnabled")

# What is under a field with one of these words in its name is scratch space, or a bound on what others may ask for.
_NO_REQUEST_WORDS = {"ephemeral", "tmp", "temp", "scratch", "quota", "quotas", "max", "bucket", "buckets"}
_NO_REQUEST_PHRASES = re.compile(r"\b(empty dir|object stor(e|age)|limit ranges?|(root|os|boot) (volume|disk))\b")
_NO_REQUEST_FIELDS = {
    *("metadata", "status", "labels", "annotations", "env", "selector", "matchLabels", "nodeSelector"),
    *("schema", "openAPIV3Schema", "hard", "limits", "s3", "gcs"),
}

_KINDS_ABOUT_OTHERS = ("Class", "Defaults", "Definition", "Policy", "Profile", "Quota", "Template")
"""A kind whose name ends so says what other objects are to have, and has nothing itself."""


class _Field(NamedTuple):
    """One field of a manifest. An entry of a list is taken for the list's own field."""

    name: Words
    value: Any
    above: tuple[Words, ...]
    """The names of the fields that it is in, the nearest last."""

    @property
    def text(self) -> str:
        """Empty unless the value is a scalar."""
        return _text(self.value)

    @property
    def is_in_storage(self) -> bool:
        """Whether the field that holds it is named for storage, as `walStorage` and `persistentVolume` are."""
        return bool(self.above) and _names_storage(self.above[-1])


def holds_data(resource: Resource, policy: Policy) -> bool:
    """The `holdsData` of its binding. What the policy says, either way, overrules the manifest."""
    extensions = policy.spec.extensions
    if "holds_data" in extensions.model_fields_set:
        return extensions.holds_data
    return asks_for_storage(resource)


def asks_for_storage(resource: Resource) -> bool:
    """Never for one of Kubernetes' own kinds: the claims of those are known by name."""
    if not is_custom(resource.api_version):
        return False
    if _has_counted_claims(resource):
        return True
    if resource.kind.endswith(_KINDS_ABOUT_OTHERS):
        return False
    rules = (_is_a_claim, _is_a_size, _is_a_class, _is_a_lasting_type, _turns_persistence_on)
    return any(rule(field) for field in _fields_in(resource.document, ()) for rule in rules)


def _has_counted_claims(resource: Resource) -> bool:
    """Its description may find claims under any name, and its pod template may be in another manifest."""
    volumes = (volume for template in resource.counted_templates for volume in template.spec.volumes)
    if resource.claim_template_names or any(volume.persistent_volume_claim for volume in volumes):
        return True
    parts = resource.component_set
    return parts is not None and bool(parts.shared_claims or any(each.claims for each in parts.components))


def _is_a_claim(field: _Field) -> bool:
    """`volumeClaimTemplate`, `persistentVolumeClaim`, `dataVolumeClaimSpec` or `existingClaim`, unless empty."""
    is_given = bool(field.value) and not _is_off(field.value)
    # On its own, a `claimName` may be that of a token's claim.
    names_a_mount = field.name[-2:] == ("claim", "name") and (field.is_in_storage or "volumes" in field.name)
    return is_given and (names_a_mount or _CLAIM.fullmatch(" ".join(field.name)) is not None)


def _is_a_size(field: _Field) -> bool:
    """`storage: 10Gi`, `volumeSize: 10Gi`, `storage: {size: 10Gi}` or `storage: {data: {size: 10Gi}}`. 0 is none."""
    size = _SIZE.fullmatch(field.text)
    if size is None:
        return False
    last = field.name[-1]
    has_unit = size[2] is not None
    if last not in _AMOUNT:
        is_a_request = field.name == ("storage",) and field.above[-1:] == (("requests",),)
        return is_a_request or (has_unit and last in _STORAGE)
    subject = [word for word in field.name if word not in _AMOUNT]
    if subject:
        return subject[-1] in _STORAGE
    is_of_a_named_volume = has_unit and last == "size" and any(map(_names_storage, field.above[-2:]))
    return field.is_in_storage or is_of_a_named_volume


def _is_a_class(field: _Field) -> bool:
    """`storageClassName: fast`, where the size is left to the operator."""
    is_a_name = isinstance(field.value, str) and _OBJECT_NAME.fullmatch(field.value) is not None
    return is_a_name and _CLASS.fullmatch(" ".join(field.name)) is not None


def _is_a_lasting_type(field: _Field) -> bool:
    """`storage: {type: persistent-claim}`."""
    return field.is_in_storage and field.name[-1] in _TYPE_FIELDS and _squeezed(field.value) in _LASTING_TYPES


def _turns_persistence_on(field: _Field) -> bool:
    """`persistent: true` or `persistence: {enabled: true}`."""
    if not _is_on(field.value):
        return False
    if field.name[0] in _SWITCHES and len(field.name) == 1:
        return field.above[-1:] in ((("persistence",),), (("persistent", "volume"),))
    return field.name in map(_words, _PERSISTENCE_SWITCHES)


def _fields_in(mapping: Any, above: tuple[Words, ...]) -> Iterator[_Field]:
    """Every field at any depth, outside the parts that are switched off or are about something else."""
    for key, value in mapping.items():
        name = _words(as_typed(key))
        if not name or key in _NO_REQUEST_FIELDS or _is_no_request(name):
            continue
        for entry in value if isinstance(value, list) else [value]:
            if not isinstance(entry, dict):
                yield _Field(name, entry, above)
            elif not _is_switched_off(name, entry):
                yield _Field(name, entry, above)
                yield from _fields_in(entry, (*above, name))


def _is_no_request(name: Words) -> bool:
    return not _NO_REQUEST_WORDS.isdisjoint(name) or _NO_REQUEST_PHRASES.search(" ".join(name)) is not None


def _is_switched_off(name: Words, section: dict[str, Any]) -> bool:
    """Values for a Helm chart often keep a size beside `enabled: false`, as Strimzi does beside `type: ephemeral`."""
    # A whole resource that is switched off still has the volumes that it had.
    switches = _PERSISTENCE_SWITCHES if name == ("spec",) else (*_SWITCHES, *_PERSISTENCE_SWITCHES)
    if any(_is_off(section.get(switch)) for switch in switches):
        return True
    if not _names_storage(name):
        return False
    is_of_another_type = any(_squeezed(section.get(field)) in _OTHER_TYPES for field in _TYPE_FIELDS)
    return is_of_another_type or _is_on(section.get("ephemeral"))


def _names_storage(name: Words) -> bool:
    if name[-1] in ("spec", "config"):
        name = name[:-1]
    return bool(name) and name[-1] in _STORAGE


@lru_cache(maxsize=4096)
def _words(name: str) -> Words:
    return tuple(word.lower() for word in _WORD.findall(name))


def _text(value: Any) -> str:
    return "" if value is None or isinstance(value, dict | list) else as_typed(value)


def _is_on(value: Any) -> bool:
    """YAML's other words for a flag are still text here, since the field's type is not known."""
    return _text(value).lower() in ("true", "yes", "on")


def _is_off(value: Any) -> bool:
    return _text(value).lower() in ("false", "no", "off")


def _squeezed(value: Any) -> str:
    """The same for `empty-dir` and `EmptyDir`."""
    return re.sub("[-_]", "", _text(value)).lower()
