"""The colour of each state and verdict, and what a state means."""

from collections.abc import Mapping

from placement.model import states
from placement.model.binding import FINISHED, OVERCOMMITTED, SCHEDULED
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED

_STATE_TONES = {
    SCHEDULED: "good",
    **dict.fromkeys((states.MOVING, FINISHED, "Deleted", "ReadOnly"), "plain"),
    **dict.fromkeys((states.PENDING, states.SUSPENDED, states.NOT_OBSERVED, states.SPREAD_RELAXED), "warn"),
}
_VERDICT_TONES = {"Chosen": "good", "Eligible": "plain", "Not selected": "plain", "Refused": "bad", "Error": "bad"}
_REMARKS = {
    states.PENDING: "It is new or was edited, and has not been decided yet.",
    states.SUSPENDED: "Its scheduling is suspended, so its targets stay as they are.",
    states.MOVING: "Old replicas run until their replacements are ready.",
    states.CLUSTER_DOWN: "A target is on a cluster that is not ready, or is gone.",
    states.SHORTFALL: "Some target has fewer replicas than it should.",
    states.EVICTION_BLOCKED: "It must leave a cluster, and cannot.",
    states.NOT_OBSERVED: "Its pods did not all show up.",
    states.SPREAD_RELAXED: "Since a cluster failed, it is in fewer groups than it asks for.",
    OVERCOMMITTED: "At their present size its replicas do not all fit.",
    MOVE_STALLED: "Its replacements are not turning Ready.",
    WRITE_REFUSED: "Karmada refuses its result.",
    FINISHED: "Its Job has ended.",
}


def tone_of_state(state: str) -> str:
    return _STATE_TONES.get(state, "bad")


def tone_of_verdict(verdict: str) -> str:
    return _VERDICT_TONES.get(verdict, "warn")


def remark_on_state(state: str) -> str:
    """Empty for a decision that failed, whose own message says more."""
    return _REMARKS.get(state, "")


def count_troubled(counts: Mapping[str, int]) -> int:
    return sum(count for state, count in counts.items() if state not in states.CALM)
