"""What a binding remembers of the replicas that it has preempted, for as long as it waits for their room."""

from pydantic import Field

from placement.model.base import Model, Time, Word
from placement.model.quantity import ResourceList


class AwaitedRoom(Model):
    """Room that victims gave up in one cluster, and that the cluster's figures did not show as free at the time."""

    cluster: Word
    """Where the victims were."""
    resources: ResourceList = Field(default_factory=dict)
    """What they gave up."""
    expected_use: ResourceList = Field(default_factory=dict)
    """What the cluster should report as used once all preempted pods have ended."""


class Preemption(Model):
    """Keeps a preemptor from taking further victims for room that is already on its way."""

    awaited: tuple[AwaitedRoom, ...] = ()
    """The room that is on its way, by cluster."""
    not_before: Time | None = None
    """Its last nomination ran out, and unless it is edited it preempts nothing until this time."""
