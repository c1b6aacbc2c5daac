"""For how many replicas each cluster would admit a demand's new claims, by its quotas and LimitRanges."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from itertools import product

from placement.engine.answers import Answers
from placement.engine.arrays import UNLIMITED, Cache
from placement.engine.capacity.claims import Claims, Promise, Site, claim_names, nameless, ordinal
from placement.engine.capacity.limit_ranges import claim_violations
from placement.engine.capacity.quotas import Allowance, Quotas
from placement.engine.capacity.rules import Rules
from placement.engine.capacity.search import most_that_fit
from placement.model.demand import Demand
from placement.model.extensions import VolumeClaim
from placement.model.quota_keys import CLAIMS, STORAGE, class_keys

_SCOPE = "VolumeAttributesClass"
"""The only scope that a claim can have."""


class ClaimQuotas:
    """A claim that exists has been admitted and counted already, so it costs nothing here."""

    def __init__(self, claims: Claims, quotas: Quotas, rules: Rules) -> None:
        self._claims, self._quotas, self._rules = claims, quotas, rules
        self._answers = Cache()

    def survey(self, demand: Demand, key: Hashable, running: Mapping[int, int]) -> Answers | None:
        """For each cluster, the most replicas, and what refuses one more. None if nothing bounds the namespace.

        `running` has the number of the binding's replicas that exist, for each of its targets.
        """
        if not (self._quotas.bound(demand.namespace) or self._rules.bound(demand.namespace)):
            return None
        versions, shape = self._claims.versions, Demand(demand.namespace, demand.components, nameless(demand))
        asked = (shape.namespace, shape.claims, len(versions))
        common = self._answers.get(asked, 4 * len(versions), lambda: Answers(len(versions)))
        common.refresh(versions, lambda slot: self._judge(slot, shape, None, 0))
        answers = common.copy()
        for slot in self._claims.knowing(demand).union(running):
            answers.put(slot, *self._judge(slot, demand, key, running.get(slot, 0)))
        return answers

    def _judge(self, slot: int, demand: Demand, key: Hashable, running: int) -> tuple[list[str], int]:
        site = self._claims.sites.get(slot)
        allowances = self._quotas.allowances(slot, demand.namespace)
        bounds = [item for each in self._rules.limit_ranges(slot, demand.namespace) for item in each.limits]
        if site is None or not (allowances or bounds):
            return [], UNLIMITED
        promised = [
            new
            for promise in self._claims.promised_to_others(slot, key, demand)
            if promise.demand.namespace == demand.namespace
            for new in _new_claims(site, promise)
        ]
        spoken_for = [_charge(site, allowance, promised) for allowance in allowances]

        def objections(replicas: int) -> Iterator[str]:
            new = list(_new_claims(site, Promise(demand, replicas, running)))
            for (claim, _), item in product(new, bounds):
                for fault in claim_violations(item, claim.size_bytes):
                    yield f"cluster(s) had a LimitRange by which {fault}"
            for allowance, reserved in zip(allowances, spoken_for, strict=True):
                for name, units in _charge(site, allowance, new).items():
                    if name in allowance.hard and allowance.used[name] + reserved[name] + units > allowance.hard[name]:
                        yield f"cluster(s) had insufficient {name} quota"

        most = most_that_fit(lambda replicas: not any(objections(replicas)))
        return list(objections(most + 1)) if most < UNLIMITED else [], most


def _new_claims(site: Site, promise: Promise) -> Iterator[tuple[VolumeClaim, int]]:
    """The claims that would have to be created, each with how many times."""
    demand, replicas, running = promise
    for claim, name in zip(demand.claims, claim_names(demand), strict=True):
        existing = site.existing.get(name, ())
        if claim.per_replica:
            wanted, in_use = replicas * claim.count, running * claim.count
            count = wanted - in_use - sum(in_use <= ordinal(each) < wanted for each in existing)
        else:
            count = 0 if existing or running else 1
        if count > 0 and claim.size is not None:
            yield claim, count


def _charge(site: Site, allowance: Allowance, new: list[tuple[VolumeClaim, int]]) -> Counter[str]:
    """What new claims add to one quota."""
    charge: Counter[str] = Counter()
    if any(test.key != _SCOPE for test in allowance.quota.scopes):
        return charge
    for claim, count in new:
        attributes = claim.volume_attributes_class_name
        if not allowance.covers({_SCOPE: attributes} if attributes else {}):
            continue
        charge.update({STORAGE: claim.size_bytes * count, CLAIMS: count})
        storage_class = site.storage.class_of(claim.storage_class_name)
        if storage_class:
            bytes_key, count_key = class_keys(storage_class)
            charge.update({bytes_key: claim.size_bytes * count, count_key: count})
    return charge
