"""Karmada's members as the bridge has last mirrored them."""

from collections.abc import Set
from dataclasses import dataclass, field


@dataclass(slots=True)
class Membership:
    names: set[str] = field(default_factory=set)
    summarised: set[str] = field(default_factory=set)
    """Those that no collector reads, so that Karmada's word is all that we have of them."""
    down: set[str] = field(default_factory=set)

    def put(self, name: str, *, is_collected: bool, is_ready: bool) -> None:
        self.remove(name)
        self.names.add(name)
        if not is_collected:
            self.summarised.add(name)
        if not is_ready:
            self.down.add(name)

    def joined_or_unjoined(self, collected: Set[str]) -> set[str]:
        """The members that a collector has begun or ceased to read, given the clusters that it reads now."""
        return (self.summarised & collected) | (self.names - self.summarised - collected)

    def remove(self, name: str) -> None:
        for names in (self.names, self.summarised, self.down):
            names.discard(name)
