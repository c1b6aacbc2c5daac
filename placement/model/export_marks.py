"""What `placement export` adds to an object's status: the facts that the store keeps beside the document.

Only `schedule`, `simulate`, `explain` and `rebalance` on files read these. They are never stored.
"""

from typing import Annotated

from pydantic import Field

from placement.model.base import Count, Flag, Model, Time, Word
from placement.model.quantity import ResourceList

TARGET_FIELDS = ("grown_at", "waited", "not_observed", "finished", "nominated", "started", "unready_since")
PODS_FIELDS = ("replicas", "ready", "pending", "unbound", "finished", "pending_since", "claims")
"""These have the same names and values here as in `Target` and `Usage`."""


class ExportedCluster(Model):
    """How far the cluster's figures could be trusted when it was exported."""

    outdated: Flag = False
    """It was last measured more than `capacity_max_age_seconds` before."""
    failing: Flag = False
    """It was not ready, or had failed its last probe."""


class ExportedTarget(Model):
    """One target's reservation, and what is known of its Job."""

    cluster: Word
    """The target's cluster."""
    replicas: Count = 0
    """What had to run there. The entry counts only while the binding still says so."""
    reserved: ResourceList = Field(default_factory=dict)
    """What it should use and the cluster's figures do not show yet."""
    assumed: ResourceList = Field(default_factory=dict)
    """What is taken to be in the cluster's figures already, though no traced pod shows it."""
    grown_at: Time | None = None
    """When it was chosen, or its reservation last grew."""
    waited: Annotated[float, Field(ge=0, le=1e12)] = 0
    """Seconds of successful collections for which the reservation has stood."""
    not_observed: Flag = False
    """Its reservation ran out before its pods showed up."""
    finished: Flag = False
    """Its Job has ended."""
    nominated: Count = 0
    """Further replicas for which preemption has freed room."""
    started: Flag = False
    """A pod of its Job has been seen running."""
    unready_since: Time | None = None
    """Since when it has had too few Ready pods, and gained none."""


class ExportedPods(Model):
    """The workload's unfinished pods in one cluster."""

    cluster: Word
    """Where they are."""
    requested: ResourceList = Field(default_factory=dict)
    """What those with a node request."""
    nodes: dict[Word, Count] = Field(default_factory=dict)
    """How many of those each node has."""
    replicas: Count = 0
    """Those that are not terminating."""
    ready: Count = 0
    """Those that are Ready."""
    pending: Count = 0
    """Those in phase Pending."""
    unbound: Count = 0
    """Those with no node."""
    finished: Flag = False
    """It is a Job that has completed or failed."""
    pending_since: Time | None = None
    """Since when every listing has had a pending pod."""
    claims: tuple[Word, ...] = ()
    """The bound claims that they mount."""


class ExportedBinding(Model):
    """The binding's reservations and pods when it was exported."""

    targets: tuple[ExportedTarget, ...] = ()
    """One for each target."""
    pods: tuple[ExportedPods, ...] = ()
    """One for each cluster in which the collector found pods of it."""
