"""Spread constraints over the candidates: counting groups, and checking a choice of clusters against them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, zeros
from placement.engine.fleet.snapshot import Fleet
from placement.engine.stages.candidates import Candidates

Positions = Ints | Sequence[int]

NO_GROUP = 0
"""The code that pads the row of a cluster that is in fewer groups than others."""


class TooFewGroups(NamedTuple):
    """A minGroups that is not met."""

    domain: str
    needed: int
    present: int


@dataclass(frozen=True, slots=True)
class Domain:
    """A constraint on something other than clusters: from `least` to `most` groups are to be used."""

    name: str
    least: int
    most: int
    codes: Ints
    """For each candidate, a row with its groups. These are numbered from 1, and only zones make a row longer than 1."""
    size: int
    """How many groups the fleet has."""

    @property
    def bounded(self) -> bool:
        return self.most < UNLIMITED

    def count(self, positions: Positions) -> int:
        """How many groups the candidates at these positions are in."""
        return self.size - int(np.count_nonzero(self._absent(positions)))

    def added(self, positions: Positions) -> Ints:
        """For each candidate, how many groups it would add to those of the candidates at these positions."""
        return np.asarray(self._absent(positions)[self.codes].sum(axis=1))

    def _absent(self, positions: Positions) -> Mask:
        """By code, the groups that none of these candidates is in."""
        absent = np.ones(self.size + 1, np.bool_)
        absent[self.codes[positions]] = False
        absent[NO_GROUP] = False
        return absent


class Spread:
    """All of a binding's constraints. `least` and `most` bound the number of clusters, and `domains` all else."""

    def __init__(self, found: Candidates) -> None:
        self.candidates = found
        self.least, self.most = 1, UNLIMITED
        self.domains: list[Domain] = []
        self.bounded = False
        """Some constraint has a maxGroups, so that clusters may have to be left out."""
        self.widest = 1
        """The largest minGroups."""
        copies = found.cycle.request.most_copies
        for constraint in found.cycle.placement.spread_constraints:
            least = found.cycle.request.fewest_groups.get(constraint.domain) or constraint.min_groups or 1
            if copies:
                least = min(least, copies)
            most = constraint.max_groups or UNLIMITED
            if most < UNLIMITED:
                self.bounded = True
            if least > self.widest:
                self.widest = least
            if constraint.domain == "cluster":
                self.least, self.most = least, most
            else:
                codes, size = _group_codes(found.cycle.fleet, constraint.domain)
                self.domains.append(Domain(constraint.domain, least, most, codes[found.slots], size))
        if copies:
            self.most, self.bounded = min(self.most, copies), True

    def within(self, positions: Positions) -> bool:
        """Whether these candidates break no maxGroups."""
        for domain in self.domains:
            if domain.bounded and domain.count(positions) > domain.most:
                return False
        return len(positions) <= self.most

    def enough(self, positions: Positions, replicas: int = UNLIMITED) -> bool:
        """Whether these candidates meet every minGroups, as far as this many replicas can."""
        return self.lacking(positions, replicas) is None

    def lacking(self, positions: Positions, replicas: int = UNLIMITED) -> TooFewGroups | None:
        """The first minGroups that these candidates do not meet. None asks for more groups than there are replicas."""
        if len(positions) < min(self.least, replicas):
            return TooFewGroups("cluster", self.least, len(positions))
        for domain in self.domains:
            present = domain.count(positions)
            if present < min(domain.least, replicas):
                return TooFewGroups(domain.name, domain.least, present)
        return None

    def admits(self, chosen: Sequence[int]) -> Mask:
        """The other candidates that could each join the chosen ones without breaking a maxGroups."""
        admitted = np.full(len(self.candidates), len(chosen) < self.most)
        admitted[chosen] = False
        for domain in self.domains:
            if domain.bounded:
                admitted &= domain.added(chosen) <= domain.most - domain.count(chosen)
        return admitted

    def describe(self) -> str:
        """For example `region (minGroups 2), cluster (minGroups 2, maxGroups 4)`."""
        parts = [_describe(each.name, each.least, each.most) for each in self.domains]
        if self.least > 1 or self.most < UNLIMITED:
            parts.append(_describe("cluster", self.least, self.most))
        return ", ".join(parts)


def _describe(domain: str, least: int, most: int) -> str:
    if most < UNLIMITED:
        return f"{domain} (minGroups {least}, maxGroups {most})"
    return f"{domain} (minGroups {least})"


def _group_codes(fleet: Fleet, domain: str) -> tuple[Ints, int]:
    """A row of group codes for each slot of the fleet, and the number of groups. They are numbered in order of name."""

    def compute() -> tuple[Ints, int]:
        groups = fleet.values(domain)
        members = [np.fromiter(groups[name], np.int64) for name in sorted(groups, key=str)]
        longest_row = int(np.bincount(np.concatenate(members)).max()) if members else 1
        codes = np.full((fleet.size, longest_row), NO_GROUP, np.int64)
        next_column = zeros(fleet.size)
        for code, slots in enumerate(members, 1):
            codes[slots, next_column[slots]] = code
            next_column[slots] += 1
        return codes, len(members)

    return fleet.remember(("groups", domain), compute)
