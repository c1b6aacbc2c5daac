"""Where Karmada's placement of a binding is wrong, or is not the one that we would keep."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from placement.model.meta import Key

DifferenceKind = Literal["DoesNotFit", "SpreadNotHeld", "CannotDecide", "CannotPlace", "OtherTargets"]

DIFFERENCE_KINDS: tuple[DifferenceKind, ...] = get_args(DifferenceKind)
"""The gravest first. A binding is listed once, under the first that applies."""


class Difference(NamedTuple):
    """A row of the view `karmada_differences`."""

    key: Key
    kind: DifferenceKind
    karmada_targets: Mapping[str, int]
    our_targets: Mapping[str, int] | None
    """None for a binding that we do not decide."""
    why: str
    found_at: datetime

    @property
    def is_wrong_today(self) -> bool:
        """Whether it is a fault in what runs, whoever decides."""
        return self.kind in ("DoesNotFit", "SpreadNotHeld")

    @property
    def rank(self) -> tuple[int, Key]:
        return DIFFERENCE_KINDS.index(self.kind), self.key
