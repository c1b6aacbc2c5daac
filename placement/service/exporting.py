"""Turns all that is stored into objects that can be decided from files."""

from collections.abc import Mapping
from datetime import timedelta

from placement.model import kinds
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.export_marks import (
    PODS_FIELDS,
    TARGET_FIELDS,
    ExportedBinding,
    ExportedCluster,
    ExportedPods,
    ExportedTarget,
)
from placement.model.inventory import Inventory
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.quantity import quantities
from placement.model.targets import BindingState
from placement.settings import Settings
from placement.store import bindings, clusters, inventory, listing, queue, quotas, scheduling
from placement.store.db.database import Store


def export(store: Store, settings: Settings) -> list[Object]:
    """From one snapshot: clusters, quotas, and then bindings in the order in which the scheduler would take them."""
    with store.read() as tx:
        health = scheduling.health(tx, tx.now - timedelta(seconds=settings.capacity_max_age_seconds))
        inventories = inventory.load(tx)
        fleet = [_marked_cluster(cluster, inventories, health) for cluster in clusters.load(tx)]
        caps = quotas.by_key(tx, [key for key, _ in listing.page(tx, kinds.FEDERATED_QUOTA.name)])
        states, places = bindings.states(tx, bindings.all_keys(tx)), queue.places(tx)

    def turn(key: Key) -> tuple[object, ...]:
        return key not in places, *places.get(key, (True, int(states[key].binding.metadata.resource_version or 0)))

    in_turn = [_marked_binding(states[key]) for key in sorted(states, key=turn)]
    return [*fleet, *(caps[key] for key in sorted(caps)), *in_turn]


def _marked_cluster(cluster: Cluster, inventories: Mapping[str, Inventory], health: scheduling.Health) -> Cluster:
    mark = ExportedCluster().updated(outdated=cluster.name in health.outdated, failing=cluster.name in health.unready)
    own = cluster.status.extensions
    extensions = own.replace(exported=mark, inventory=inventories.get(cluster.name, own.inventory))
    return cluster.replace(status=cluster.status.replace(extensions=extensions))


def _marked_binding(state: BindingState) -> Binding:
    targets = tuple(
        ExportedTarget(cluster=name).updated(
            replicas=row.replicas,
            reserved=quantities(row.reserved),
            assumed=quantities(row.assumed),
            **{field: getattr(row, field) for field in TARGET_FIELDS},
        )
        for name, row in sorted(state.targets.items())
    )
    pods = tuple(
        ExportedPods(cluster=name).updated(
            requested=quantities(usage.requested),
            nodes=dict(usage.nodes),
            **{field: getattr(usage, field) for field in PODS_FIELDS},
        )
        for name, usage in sorted(state.usage.items())
    )
    status = state.binding.status
    extensions = status.extensions.replace(exported=ExportedBinding().replace(targets=targets, pods=pods))
    return state.binding.replace(status=status.replace(extensions=extensions))
