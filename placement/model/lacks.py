"""How much room a waiting binding lacks. It is retried only when that much could be there."""

from typing import NamedTuple

import orjson


class QuotaLack(NamedTuple):
    """How much more of one resource a binding needs under its namespace's overall cap, and what that cap was."""

    resource: str
    units: int
    hard: int


class Lack(NamedTuple):
    """Measured in vacancy: the number of further replicas of the binding that fit in a cluster.

    Either the clusters that it may use have too little vacancy in all, and `total` is what they need. Or they have
    enough, though not in the right places, and then a retry takes one cluster reaching its threshold.
    """

    profile: str
    """The fingerprint of the profile that measured it. Under other settings it means nothing."""
    total: int = 0
    threshold: int = 0
    other_thresholds: tuple[tuple[str, int], ...] = ()
    """The clusters whose threshold is not the usual one, each with its own."""
    resource: str = ""
    """If given, the thresholds are free units of this resource. That suits a preemptor, whose victims add the rest."""
    quota: tuple[QuotaLack, ...] = ()
    """If given, it lacks no room, and only more quota can help it."""


def encode_lack(lack: Lack) -> str:
    return orjson.dumps(lack._asdict(), default=tuple).decode()


def decode_lack(stored: str) -> Lack | None:
    """None for text that cannot be read, which only costs the binding a retry."""
    try:
        fields = orjson.loads(stored)
        others = tuple((str(name), int(threshold)) for name, threshold in fields["other_thresholds"])
        quota = tuple(QuotaLack(str(name), int(units), int(hard)) for name, units, hard in fields.get("quota", ()))
        total, threshold = int(fields["total"]), int(fields["threshold"])
        return Lack(str(fields["profile"]), total, threshold, others, str(fields["resource"]), quota)
    except (ValueError, LookupError, TypeError):
        return None
