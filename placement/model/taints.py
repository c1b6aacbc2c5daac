"""Taints and tolerations, by the Kubernetes rules."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import AfterValidator

from placement.model.base import Int64, LabelKey, Time, Value, Word

NOT_READY = "cluster.karmada.io/not-ready"
UNREACHABLE = "cluster.karmada.io/unreachable"


class Taint(Value):
    """Repels whatever does not tolerate it."""

    key: LabelKey
    """What the taint is about."""
    value: Word = ""
    """A toleration with the operator `Equal` must have the same."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    """`NoSchedule` keeps new work away, and `NoExecute` evicts too."""
    time_added: Time | None = None
    """When `tolerationSeconds` begins to count."""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Value):
    """Accepts the taints that it matches, for ever or for `tolerationSeconds`.

    With no key it matches a taint of any key. Unless its operator is Exists, the values must still be equal.
    """

    key: Word = ""
    """The taint's key. If empty, any."""
    operator: Literal["", "Equal", "Exists"] = "Equal"
    """`Exists` matches any value."""
    value: Word = ""
    """The taint's value."""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    """The taint's effect. If empty, any."""
    toleration_seconds: Int64 | None = None
    """For how long a `NoExecute` taint is tolerated. If not given, for ever."""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


def _check_for_pod(toleration: Toleration) -> Toleration:
    if toleration.operator == "Exists" and toleration.value:
        raise ValueError("operator Exists takes no value")
    if toleration.operator != "Exists" and not toleration.key:
        raise ValueError("a toleration with no key needs operator Exists")
    return toleration


PodToleration = Annotated[Toleration, AfterValidator(_check_for_pod)]
"""Kubernetes refuses some tolerations in a pod that Karmada takes in a placement."""


def repels(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    """Whether the taint keeps new work away from one with these tolerations."""
    return taint.effect != "PreferNoSchedule" and not any(each.tolerates(taint) for each in tolerations)
