"""For how many replicas each cluster can bind or provision a demand's claims."""

from collections.abc import Hashable, Iterable

import numpy as np

from placement.engine.answers import Answers
from placement.engine.arrays import Cache, Mask, widened
from placement.engine.capacity.claims import Claims, claim_names, nameless, ordinal
from placement.engine.capacity.node_table import NodeTable
from placement.engine.capacity.provisioning import Stock
from placement.engine.capacity.rules import Rules
from placement.engine.capacity.search import most_that_fit
from placement.model.demand import Demand
from placement.model.extensions import VolumeClaim

UNKNOWN = "cluster(s) had storage that is not known"
UNREACHABLE = "cluster(s) had a claim bound to a volume that no suitable node can reach"


class Volumes:
    """Answers are shared by all claims of one shape. Only clusters that know a claim by name get their own."""

    def __init__(self, claims: Claims, nodes: NodeTable, rules: Rules) -> None:
        self.version = 0
        """Rises when the reasons that rule some cluster out may change. Promises do not change those."""
        self.doubtful: Mask = np.zeros(0, np.bool_)
        """Clusters whose storage is not known, or could not be listed last time."""
        self._claims, self._nodes, self._rules = claims, nodes, rules
        self._answers = Cache()

    def widen(self, size: int) -> None:
        self.doubtful = widened(self.doubtful, size)
        self._answers.clear()

    def changed(self, slot: int, doubtful: bool) -> None:
        """Note a change in a cluster's storage, or in which of its nodes suit a pod."""
        self.doubtful[slot] = doubtful
        self.version += 1
        self._claims.versions[slot] += 1

    def survey(self, demand: Demand, key: Hashable = None, targets: Iterable[int] = ()) -> Answers:
        """For each cluster, the reasons that rule it out, and as its number the replicas that it has volumes for."""
        versions = self._claims.versions
        namespace = demand.namespace if self._rules.bound(demand.namespace) else ""
        shape = Demand(namespace, demand.components, nameless(demand))
        node_claims = tuple(each.requirements.node_claim for each in demand.components)
        asked = (shape.claims, node_claims, self._rules.query(demand))
        common = self._answers.get(asked, 4 * len(versions), lambda: Answers(len(versions)))
        common.refresh(versions, lambda slot: self._judge(slot, shape, None))
        answers = common.copy()
        for slot in self._claims.knowing(demand).union(targets):
            answers.put(slot, *self._judge(slot, demand, key))
        return answers

    def _judge(self, slot: int, demand: Demand, key: Hashable) -> tuple[list[str], int]:
        if slot not in self._claims.sites:
            return [UNKNOWN], 0
        stock = Stock(self._claims.sites[slot].storage, self._nodes, slot)
        faults = self._take(slot, stock.copy(), demand, 1, heed_capacity=False)
        if faults:
            return faults, 0
        for promise in self._claims.promised_to_others(slot, key, demand):
            self._take(slot, stock, promise.demand, promise.replicas)
        return [], most_that_fit(lambda replicas: not self._take(slot, stock.copy(), demand, replicas))

    def _take(self, slot: int, stock: Stock, demand: Demand, replicas: int, heed_capacity: bool = True) -> list[str]:
        """Take volumes for this many replicas out of the stock, and return every reason why not."""
        bound, faults = self._claims.sites[slot].bound, []
        stock.begin([pod.node_claim for pod in self._rules.replica(slot, demand).pods])
        unbound: list[tuple[VolumeClaim, int]] = []
        for claim, name in zip(demand.claims, claim_names(demand), strict=True):
            have, needed = bound.get(name, []), 1
            if claim.per_replica:
                needed = replicas * claim.count
                have = [each for each in have if ordinal(each.name) < needed]
            if not all(stock.reach(each.node_affinity, narrow=not claim.per_replica) for each in have):
                faults.append(UNREACHABLE)
            unbound.append((claim, needed - len(have)))
        for claim, count in sorted(unbound, key=lambda pair: -pair[0].size_bytes):
            if count > 0:
                faults += stock.take(demand.namespace, claim, count, heed_capacity)
        return list(dict.fromkeys(faults))
