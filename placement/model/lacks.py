"""How much room a waiting binding lacks. It is retried only when that much could be there."""

from typing import NamedTuple

import orjson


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


def encode_lack(lack: Lack) -> str:
    return orjson.dumps(lack._asdict()).decode()


def decode_lack(stored: str) -> Lack | None:
    """None for text that cannot be read, which only costs the binding a retry."""
    try:
        fields = orjson.loads(stored)
        others = tuple((str(name), int(threshold)) for name, threshold in fields["other_thresholds"])
        return Lack(
            str(fields["profile"]), int(fields["total"]), int(fields["threshold"]), others, str(fields["resource"])
        )
    except (ValueError, LookupError, TypeError):
        return None
