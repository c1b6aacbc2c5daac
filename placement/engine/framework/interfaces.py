"""The interface of each stage that plugins take part in: filter, limit, pin and score."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

from pydantic import BaseModel, ConfigDict

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.reads import UNDECLARED, Reads


class Arguments(BaseModel):
    """The base of a plugin's typed arguments, which come from the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Plugin:
    """Implements one or more of the stages below. It does no I/O, reads no clock and changes no argument."""

    arguments_type: ClassVar[type[Arguments]] = Arguments
    reads: ClassVar[Reads] = UNDECLARED
    """What its answers depend on. The scheduler decides a binding again only after changes that could matter."""
    favours_targets: ClassVar[bool] = False
    """For a scorer: its points only reward being a target. They count in selection, and steer no further replica."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments


def declared_reads(plugin: Plugin) -> Reads:
    """What a plugin says that it reads. One that uses the name `reads` for something of its own has said nothing."""
    declared = type(plugin).reads
    return declared if isinstance(declared, Reads) else UNDECLARED


class Refusal(NamedTuple):
    """One reason, and the clusters that it rules out."""

    clusters: Mask
    reason: str
    """Reads well after a count: `cluster(s) did not have the API resource`."""
    resolvable: bool = False
    """Freeing capacity could fix it."""
    sticky: Mask | bool = False
    """Where a cluster that is already a target passes all the same."""


@runtime_checkable
class Filter(Protocol):
    """Rules clusters out. Its answer is cached by its key until some cluster's labels, taints, APIs or place change."""

    def key(self, cycle: Cycle) -> Hashable:
        """All that the answer depends on besides those, or None when it has no objection to any cluster."""

    def filter(self, key: Any, fleet: Fleet) -> Iterable[Refusal]:
        """Each reason to refuse, with a mask over the whole fleet."""


class DetailedFilter(Plugin):
    """A built-in filter that can say with which values it refuses. It is asked only to explain."""

    selects_clusters: ClassVar[bool] = False
    """It carries out the binding's own choice, so whatever else is wrong with a cluster that it refuses is no news."""

    def detail(self, cycle: Cycle, slots: Sequence[int]) -> str:
        """What the binding asks for, and what these refused clusters have instead."""
        raise NotImplementedError


class Shortage(NamedTuple):
    """Why some candidates cannot hold enough. `detail` gives the numbers for the candidate at one position."""

    candidates: Mask
    reason: str
    detail: Callable[[int], str] | None = None
    resolvable: bool = True


@dataclass(slots=True)
class Limit:
    """Bounds on replicas. Each array has one entry for each candidate."""

    most: Ints | None = None
    """The most replicas that it may end with, counting those that it holds."""
    least: Ints | None = None
    """The fewest. Giving this, even as zeros, has the binding decided again when a cluster comes to qualify."""
    vacant: Ints | None = None
    """How many more replicas fit: the votes of dynamic weight and Aggregated."""
    frozen: Mask | None = None
    """Too little is known of these to take replicas off them."""
    shortages: Callable[[Ints], Iterable[Shortage]] | None = None
    """Given the replicas that each candidate would need to hold, says why some cannot."""


@runtime_checkable
class Limiter(Protocol):
    """Says how many replicas each cluster that passed the filters may hold."""

    def limit(self, cycle: Cycle, slots: Ints, held: Ints) -> Limit | None:
        """For the clusters in `slots`, which hold `held` replicas now. Preemption asks about one at a time."""


@runtime_checkable
class Pinner(Protocol):
    """Names the clusters that hold the workload's data. They are chosen first, and it is never moved off them."""

    def pin(self, cycle: Cycle) -> Mask | None:
        """A mask over the whole fleet, or None when the workload has no data anywhere."""


@runtime_checkable
class Scorer(Protocol):
    """Gives each candidate points, from 0 to about 100. More is better."""

    def score(self, cycle: Cycle, slots: Ints) -> Ints | None:
        """The points of each cluster in `slots`, or None when it has no opinion."""


PLUGIN_FAULTS = (Exception, SystemExit)
"""What is caught around a plugin's code. One that calls `sys.exit` must not end the scheduler."""


class PluginError(Exception):
    """A plugin raised. It fails one binding and changes none of its targets."""

    def __init__(self, plugin: str, cause: BaseException) -> None:
        super().__init__(f"plugin {plugin} failed: {summary(cause)}")
        self.plugin = plugin
        self.cause = cause


def summary(error: BaseException) -> str:
    """An exception's type and the start of its text, short enough for a condition's message."""
    return f"{type(error).__name__}: {str(error)[:300]}"
