"""Turns a reservation, which is stored in the binding's own terms, into pods of the size that a member gives them."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from placement.engine.capacity.admission import AdmittedPod, Replica
from placement.engine.capacity.set_shares import likeliest_counts, shares
from placement.model.demand import sum_over_pods
from placement.model.inventory import Node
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
    away_from: tuple[Node, ...] = ()
    """The nodes of running pods that anti-affinity keeps these away from."""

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


def missing_pods(reservation: Reservation) -> int:
    """How many of its pods are on no node yet."""
    return max(0, reservation.amounts.get(PODS, 0))


def missing_replicas(reservation: Reservation) -> int:
    """How many of its replicas have a pod that is on no node yet."""
    return divided_up(missing_pods(reservation), reservation.demand.request[PODS])


def unbound_replicas(reservation: Reservation, unbound_pods: int) -> int:
    """How many of its missing replicas have pods that exist, and wait for a node."""
    return min(missing_replicas(reservation), unbound_pods // reservation.demand.request[PODS])


def reserved_loads(reservation: Reservation, replica: Replica, leave_out: int = 0) -> Sequence[Load]:
    """The missing pods, less `leave_out` of those, and then what the running ones have to grow by."""
    if replica.is_set:
        return _reserved_for_set(reservation, replica, leave_out)
    missing, pod = missing_pods(reservation), replica.pods[0]
    new_pods = _new_pods(pod, missing - leave_out)
    if missing == reservation.replicas:
        return new_pods
    growth = excess(reservation.amounts, times(reservation.demand.request, missing))
    growth.pop(PODS, None)
    if not growth:
        return new_pods
    # The running pods were observed with what the member adds, and subtracted from a request without it.
    running = max(1, reservation.replicas - missing)
    growth = {name: units + running * replica.added.get(name, 0) for name, units in growth.items()}
    return (*new_pods, Load(pod, running, growth, is_growth=True))


def leaving_loads(reservation: Reservation, replica: Replica) -> list[Load]:
    """The pods that a negative reservation supposes gone, in positive amounts."""
    gone = {resource: -units for resource, units in reservation.amounts.items()}
    pods = max(1, gone.get(PODS, 0))
    replicas = divided_up(pods, replica.request[PODS])
    if not reservation.nodes:  # No pod was traced, so these are the binding's own figures and not observed ones.
        gone = total([gone, times(replica.added, replicas)])
    if not replica.is_set:
        return [Load(replica.pods[0], pods, gone)]
    counts = likeliest_counts(replica.pods, [replicas * pod.per_replica for pod in replica.pods], pods, gone)
    return _shared(gone, dict(zip(replica.pods, counts, strict=True)), is_growth=False)


def _reserved_for_set(reservation: Reservation, replica: Replica, leave_out: int) -> list[Load]:
    """While some pods of a set run, the reserved amounts have to tell which components the others are of."""
    whole = [reservation.replicas * pod.per_replica for pod in replica.pods]
    # As for single pods, what the member adds has been subtracted for those that run.
    reserved, added = reservation.amounts, times(replica.added, reservation.replicas)
    lacking = {name: units + added.get(name, 0) for name, units in reserved.items()}
    lacking |= dict.fromkeys(replica.request.keys() - reserved.keys() - added.keys(), 0)
    missing = likeliest_counts(replica.pods, whole, missing_pods(reservation), lacking)
    # Which of them are left out is not known. Aiming at the whole amount keeps the largest.
    counted = missing
    if leave_out:
        counted = likeliest_counts(replica.pods, missing, max(0, sum(missing) - leave_out), lacking)
    loads = [load for pod, count in zip(replica.pods, counted, strict=True) for load in _new_pods(pod, count)]

    asked = [each.requirements.request for each in reservation.demand.components]
    growing = excess(reserved, sum_over_pods(zip(asked, missing, strict=True))).keys() - {PODS}
    of_new_pods = sum_over_pods((pod.request, count) for pod, count in zip(replica.pods, missing, strict=True))
    growth = excess({name: lacking[name] for name in sorted(growing)}, of_new_pods)
    running = {pod: most - count for pod, most, count in zip(replica.pods, whole, missing, strict=True)}
    return loads + _shared(growth, running, is_growth=True)


@lru_cache(maxsize=16384)
def _new_pods(pod: AdmittedPod, count: int) -> tuple[Load, ...]:
    if not count:
        return ()
    return (Load(pod, count, {name: units * count for name, units in pod.request.items()}),)


def _shared(amounts: Amounts, counts: Mapping[AdmittedPod, int], *, is_growth: bool) -> list[Load]:
    """The amounts divided among so many pods of each component."""
    return [Load(pod, counts[pod], share, is_growth) for pod, share in shares(amounts, counts).items() if share]
