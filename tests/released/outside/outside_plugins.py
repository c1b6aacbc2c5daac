"""One plugin of each kind, as another project would have written them for the first release.

None declares what it reads. Each acts only on bindings that have the label `uses` with its own name in lower case.
"""

import numpy as np

from placement.plugin import UNLIMITED, Arguments, Limit, Objection, Plugin, Predicate, Refusal, Shortage


def _uses(binding, name):
    return binding.metadata.labels.get("uses") == name


def _annotation(cycle, slot, name, default):
    return int(cycle.fleet.clusters[slot].metadata.annotations.get(name, default))


class CertifiedArguments(Arguments):
    label: str


class Certified(Plugin):
    """A Filter: only clusters with a certain label."""

    arguments_type = CertifiedArguments

    def key(self, cycle):
        return "yes" if _uses(cycle.binding, "certified") else None

    def filter(self, key, fleet):
        certified = fleet.having(f"label {self.arguments.label}", [key])
        yield Refusal(fleet.everybody() & ~certified, "cluster(s) were not certified", False, fleet.nobody())


class Licensed(Predicate):
    """Only clusters with a certain annotation, which no built-in plugin reads."""

    def read(self, binding):
        return "licence" if _uses(binding, "licensed") else None

    def check(self, key, cluster):
        if key not in cluster.metadata.annotations:
            yield Objection("cluster(s) had no licence", resolvable=False, sticky=False)


class Seats(Plugin):
    """A Limiter: no more replicas than the cluster's annotation allows."""

    def limit(self, cycle, slots, held):
        if not _uses(cycle.binding, "seats"):
            return None
        seats = np.array([_annotation(cycle, slot, "seats", UNLIMITED) for slot in slots], dtype=np.int64)

        def shortages(needed):
            yield Shortage(seats < needed, "cluster(s) had too few seats", lambda at: f"has {seats[at]}")

        return Limit(most=np.maximum(seats, held), shortages=shortages)


class Home(Plugin):
    """A Pinner: the data is in the cluster that the binding's label names."""

    def pin(self, cycle):
        if not _uses(cycle.binding, "home"):
            return None
        return cycle.fleet.named([cycle.binding.metadata.labels["home"]])


class Green(Plugin):
    """A Scorer, whose Filter stage leaves it a value in `state`. It serves only workloads that hold nothing yet."""

    def key(self, cycle):
        cycle.state["green"] = _uses(cycle.binding, "green") and cycle.replicas > 0 and not cycle.held

    def filter(self, key, fleet):
        return ()

    def score(self, cycle, slots):
        if not cycle.state["green"]:
            return None
        points = np.zeros(cycle.fleet.size, dtype=np.int64)
        for slot in cycle.fleet.slots.values():
            points[slot] = _annotation(cycle, slot, "green", 0)
        return points[slots]
