"""Spread constraints over the candidates: counting groups, and checking a choice of clusters against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.stages.candidates import Candidates

Positions = Ints | Sequence[int]


@dataclass(frozen=True, slots=True)
class Domain:
    """A constraint on something other than clusters. `codes` has a row of group numbers for each candidate.

    Groups are numbered from 1 in order of name. A cluster with fewer zones than others has its row padded with 0.
    """

    name: str
    least: int
    most: int
    codes: Ints
    size: int

    def present(self, positions: Positions) -> Mask:
        """Which groups the candidates at these positions are in. The padding always counts as present."""
        seen = np.zeros(self.size + 1, np.bool_)
        seen[self.codes[positions]] = seen[0] = True
        return seen

    def count(self, positions: Positions) -> int:
        return int(np.count_nonzero(self.present(positions))) - 1

    def added(self, present: Mask) -> Ints:
        """How many further groups each candidate would bring."""
        return np.asarray((~present)[self.codes].sum(axis=1))


class Spread:
    """`least` and `most` bound the number of clusters, and `domains` the groups of every other kind."""

    def __init__(self, found: Candidates) -> None:
        self.candidates = found
        self.least, self.most = 1, UNLIMITED
        self.domains: list[Domain] = []
        for constraint in found.cycle.placement.spread_constraints:
            bounds = max(1, constraint.min_groups), constraint.max_groups or UNLIMITED
            if constraint.domain == "cluster":
                self.least, self.most = bounds
            else:
                codes, size = group_codes(found.cycle.fleet, constraint.domain)
                self.domains.append(Domain(constraint.domain, *bounds, codes[found.slots], size))

    @property
    def bounded(self) -> bool:
        return self.most < UNLIMITED or any(domain.most < UNLIMITED for domain in self.domains)

    @property
    def widest(self) -> int:
        """The largest minGroups."""
        return max([self.least, *(domain.least for domain in self.domains)])

    def within(self, positions: Positions) -> bool:
        return len(positions) <= self.most and all(each.count(positions) <= each.most for each in self.domains)

    def lacking(self, positions: Positions, replicas: int = UNLIMITED) -> Iterator[tuple[str, int, int]]:
        """Each minimum that is not met, with the groups it needs and has. A replica can only be in one cluster."""
        if len(positions) < min(self.least, replicas):
            yield "cluster", self.least, len(positions)
        for domain in self.domains:
            if (count := domain.count(positions)) < min(domain.least, replicas):
                yield domain.name, domain.least, count

    def enough(self, positions: Positions, replicas: int = UNLIMITED) -> bool:
        return next(self.lacking(positions, replicas), None) is None

    def describe(self) -> str:
        bounds = [(each.name, each.least, each.most) for each in self.domains] + [("cluster", self.least, self.most)]
        return ", ".join(
            f"{name} (minGroups {least}{f', maxGroups {most}' if most < UNLIMITED else ''})"
            for name, least, most in bounds
            if (name, least, most) != ("cluster", 1, UNLIMITED)
        )


def group_codes(fleet: Fleet, domain: str) -> tuple[Ints, int]:
    def compute() -> tuple[Ints, int]:
        groups, used = fleet.values(domain), np.zeros(fleet.size, np.int64)
        members = [np.fromiter(groups[name], np.int64) for name in sorted(groups, key=str)]
        widest = int(np.bincount(np.concatenate(members)).max()) if members else 1
        codes = np.zeros((fleet.size, widest), np.int64)
        for number, slots in enumerate(members, 1):
            codes[slots, used[slots]] = number
            used[slots] += 1
        return codes, len(members)

    return fleet.remember(("groups", domain), compute)
