"""The facts about a cluster that the fleet indexes, and that filters may depend on."""

from collections.abc import Hashable

from placement.model.cluster import COMPLETE_API_ENABLEMENTS, Cluster
from placement.model.taints import Taint

Feature = tuple[str, Hashable]
"""A topic and a value, such as `("region", "eu-west-1")`."""


def features(cluster: Cluster) -> frozenset[Feature]:
    return label_features(cluster) | location_features(cluster) | taint_features(cluster) | api_features(cluster)


def label_features(cluster: Cluster) -> frozenset[Feature]:
    return frozenset((f"label {key}", value) for key, value in cluster.metadata.labels.items())


def location_features(cluster: Cluster) -> frozenset[Feature]:
    """A joined cluster is `unlocated` until its nodes, which tell where it is, have been listed."""
    unlocated = cluster.joined and cluster.status.resource_summary is None
    zones = [("zone", zone) for zone in cluster.zones]
    place = ("provider", cluster.provider), ("region", cluster.region), *zones
    return _those_set(*place, ("unlocated", unlocated), ("mirrored", cluster.mirrored))


def taint_features(cluster: Cluster) -> frozenset[Feature]:
    """All that keeps new work away. Not being ready counts as a taint too, so that it can be tolerated."""
    taints = [taint.replace(time_added=None) for taint in cluster.spec.taints]
    if cluster.readiness_taint:
        taints.append(Taint(key=cluster.readiness_taint, effect="NoSchedule"))
    return _those_set(
        ("maintenance", cluster.maintenance),
        ("ready", cluster.ready),
        ("deleting", cluster.metadata.deletion_timestamp is not None),
        ("unreadable", cluster.unreadable),
        *(("taint", taint) for taint in taints),
    )


def api_features(cluster: Cluster) -> frozenset[Feature]:
    """A cluster is `discovered` when its list of APIs is known to be whole."""
    discovery = cluster.condition(COMPLETE_API_ENABLEMENTS)
    discovered = discovery is not None and discovery.status == "True"
    return _those_set(("discovered", discovered), *(("api", each) for each in cluster.status.api_enablements))


def _those_set(*candidates: Feature) -> frozenset[Feature]:
    return frozenset((topic, value) for topic, value in candidates if value)
