"""Operations that ask about one binding against the live fleet."""

from dataclasses import dataclass

from placement.model.binding import Binding
from placement.model.errors import InputError, Problem
from placement.model.reports import Explanation
from placement.operations.base import CheckedKey, Cost, GivenObject, Operation, Workplace


@dataclass(frozen=True)
class Explain(Operation[Explanation]):
    cost = Cost.EXPLAINING
    key: CheckedKey

    def run(self, at: Workplace) -> Explanation:
        at.caller.require_read(self.key.namespace)
        return at.preview().explain(self.key)


@dataclass(frozen=True)
class Decide(Operation[Explanation]):
    """As if the binding were applied."""

    cost = Cost.EXPLAINING
    binding: GivenObject

    def run(self, at: Workplace) -> Explanation:
        if not isinstance(self.binding, Binding):
            raise InputError("binding: must be a ResourceBinding or a ClusterResourceBinding")
        at.caller.require_reach(self.binding)
        return at.preview().decide(self.binding)


@dataclass(frozen=True)
class ForeseeWarnings(Operation[list[Problem]]):
    """Those that applying the objects would give."""

    cost = Cost.EXPLAINING
    objects: list[GivenObject]

    def run(self, at: Workplace) -> list[Problem]:
        for each in self.objects:
            at.caller.require_reach(each)
        return at.preview().warnings(self.objects)
