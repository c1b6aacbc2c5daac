"""Turns a reservation, which is stored in the binding's own terms, into pods of the size that a member gives them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from placement.engine.capacity.admission import AdmittedPod, Replica
from placement.model.quantity import PODS, Amounts, divided_up, excess, times, total
from placement.model.quota_keys import LIMIT_KEYS
from placement.model.targets import Reservation


class Load(NamedTuple):
    """What some pods of one component ask for together."""

    pod: AdmittedPod
    pods: int
    amounts: Amounts
    is_growth: bool = False
    """The pods run already, and `amounts` is only what they have yet to grow by."""

    @property
    def size(self) -> Amounts:
        """The share of one pod."""
        if self.is_growth:
            return {resource: divided_up(units, self.pods) for resource, units in self.amounts.items()}
        return {resource: units // self.pods for resource, units in self.amounts.items() if units >= self.pods}

    @property
    def quota_charge(self) -> Amounts:
        """Only requests are observed. Limits are taken to be in the proportion of a new pod's, and no more than its."""
        charge, whole = dict(self.amounts), self.pod.quota_charge
        for resource, key in LIMIT_KEYS.items():
            if self.pod.limits is None:
                charge[key] = self.amounts.get(resource, 0)
            elif resource in self.pod.request:
                in_proportion = self.amounts.get(resource, 0) * whole.get(key, 0) // self.pod.request[resource]
                charge[key] = min(in_proportion, whole.get(key, 0) * self.pods)
            elif not self.is_growth:
                charge[key] = whole.get(key, 0) * self.pods
        return charge


def missing_replicas(reservation: Reservation) -> int:
    """How many of its replicas have no pod on a node yet."""
    return max(0, reservation.amounts.get(PODS, 0)) // reservation.demand.request[PODS]


def unbound_replicas(reservation: Reservation, unbound_pods: int) -> int:
    """How many of its missing replicas have pods that exist, and wait for a node."""
    return min(missing_replicas(reservation), unbound_pods // reservation.demand.request[PODS])


def reserved_loads(reservation: Reservation, replica: Replica, leave_out: int = 0) -> Sequence[Load]:
    """The pods of the missing replicas, less `leave_out` of those, and then what the running ones have to grow by."""
    missing = missing_replicas(reservation)
    new_pods = _new_pods(replica, missing - leave_out)
    if missing == reservation.replicas:
        return new_pods
    growth = excess(reservation.amounts, times(reservation.demand.request, missing))
    growth.pop(PODS, None)
    if not growth:
        return new_pods
    # The running pods were observed with what the member adds, and subtracted from a request without it.
    running = max(1, reservation.replicas - missing)
    growth = {name: units + running * replica.added.get(name, 0) for name, units in growth.items()}
    return (*new_pods, *_shared(growth, running, replica, is_growth=True))


def leaving_loads(reservation: Reservation, replica: Replica) -> list[Load]:
    """The pods that a negative reservation supposes gone, in positive amounts."""
    gone = {resource: -units for resource, units in reservation.amounts.items()}
    replicas = max(1, gone.get(PODS, 0) // replica.request[PODS])
    if not reservation.nodes:  # No pod was traced, so these are the binding's own figures and not observed ones.
        gone = total([gone, times(replica.added, replicas)])
    return _shared(gone, replicas, replica, is_growth=False)


@lru_cache(maxsize=16384)
def _new_pods(replica: Replica, replicas: int) -> tuple[Load, ...]:
    counts = [(pod, replicas * pod.per_replica) for pod in replica.pods if replicas]
    return tuple(
        Load(pod, count, {name: units * count for name, units in pod.request.items()}) for pod, count in counts
    )


def _shared(amounts: Amounts, replicas: int, replica: Replica, *, is_growth: bool) -> list[Load]:
    """The amounts spread evenly over the pods of some replicas."""
    loads = []
    for pod in replica.pods:
        share = {resource: units * pod.per_replica // replica.request[PODS] for resource, units in amounts.items()}
        loads.append(Load(pod, replicas * pod.per_replica, share, is_growth))
    return loads
