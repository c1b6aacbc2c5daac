"""What holds under the default profile for any fleet and binding."""

import itertools
import json
import random
import re

import pytest

from placement.scheduler import batches
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, decided, spread, weights
from tests.engine.checks import groups_of, spread_holds

TAINT = {"key": "reserved", "effect": "NoSchedule"}


def fleet(rng, size):
    return [
        cluster(
            f"c{index}",
            cpu=rng.choice([2, 5, 12, 40]),
            used=rng.randint(0, 4),
            labels={
                "env": rng.choice(["prod", "prod", "dev"]),
                "cell": f"x{rng.randint(1, 4)}",
                "cost": str(rng.randint(1, 9)),
            },
            region=f"r{rng.randint(1, 4)}",
            provider=rng.choice(["aws", "gcp", "azure"]),
            zones=rng.sample(["z1", "z2", "z3", "z4", "z5"], rng.choice([1, 1, 2, 3])),
            taints=[TAINT] * (rng.random() < 0.1),
            ready=rng.random() > 0.1,
        )
        for index in range(size)
    ]


def constraints(rng):
    found = []
    for domain in rng.sample(["cluster", "region", "zone", "provider", "cell"], rng.choice([1, 1, 2, 2, 3])):
        least = rng.randint(1, 3)
        found.append(spread(domain, least, rng.choice([0, least, least + 1, least + 2])))
    return found


def workload(rng, clusters, *, simple=False):
    names = [each.name for each in clusters]
    static = weights(**{name: rng.randint(1, 5) for name in rng.sample(names, rng.randint(1, len(names)))})
    strategy = rng.choice([DUPLICATED, EQUAL, static, DYNAMIC, AGGREGATED])
    placement, extensions, replicas = {}, {}, rng.choice([1, 2, 3, 7, 15, 40])
    if not simple and rng.random() < 0.6:
        placement["spreadConstraints"] = constraints(rng)
    if not simple and rng.random() < 0.3:
        terms = [{"affinityName": f"g{n}", "clusterNames": rng.sample(names, len(names) // 2)} for n in range(2)]
        if strategy in (DYNAMIC, AGGREGATED) and rng.random() < 0.5:
            terms[0]["overflowAffinities"] = [{"affinityName": "rest"}]
        placement["clusterAffinities"] = terms
    elif rng.random() < 0.5:
        placement["clusterAffinity"] = {"labelSelector": {"matchLabels": {"env": "prod"}}}
    if rng.random() < 0.2:
        extensions["clusterPreferences"] = [{"weight": 100, "numericLabel": {"key": "cost"}}] * 2
    if strategy is not DUPLICATED and rng.random() < 0.2:
        target = {"clusterNames": rng.sample(names, 2)}
        extensions["replicaLimits"] = [{"targetCluster": target, "minReplicas": rng.randint(0, 2), "maxReplicas": 4}]
    on = {name: rng.randint(1, 6) for name in rng.sample(names, rng.choice([0, 0, 1, 2, 3]))}
    return binding("web", replicas, 1, strategy, on=on, placement=placement, extensions=extensions)


def worlds(seed, **options):
    rng = random.Random(seed)
    for _ in range(60):
        clusters = fleet(rng, rng.randint(3, 9))
        yield rng, clusters, workload(rng, clusters, **options)


def decide(clusters, given, **options):
    outcome = decided(*clusters, given, **options)["web"]
    assert outcome.condition("Scheduled").reason != "SchedulerError", outcome.condition("Scheduled").message
    return outcome, outcome.condition("Scheduled").reason == "Success"


def free(member):
    summary = member.status.resource_summary
    return max(0, int(summary.allocatable["cpu"]) - int(summary.allocated["cpu"]))


def matches(affinity, member):
    selector, names = affinity.label_selector, affinity.cluster_names
    return (not selector or selector.matches(member.metadata.labels)) and (not names or member.name in names)


def half_of_them_long(seeds):
    return [pytest.param(seed, marks=pytest.mark.long) if seed % 2 else seed for seed in seeds]


@pytest.mark.parametrize("seed", half_of_them_long(range(10)))
def test_a_result_breaks_no_rule_and_a_failure_only_scales_down(seed):
    for rng, clusters, given in worlds(seed):
        outcome, placed = decide(clusters, given, fresh=rng.random() < 0.2)
        spec, before, after = given.spec, given.spec.held, outcome.spec.held
        if not placed:
            assert after.keys() == before.keys()
            if spec.divided:
                assert all(after[name] <= before[name] for name in before)
                assert sum(after.values()) == min(sum(before.values()), spec.replicas)
            else:
                assert after == {name: min(count, spec.replicas) for name, count in before.items()}
            continue
        holders = [each for each in clusters if each.name in after]
        assert spread_holds(spec, holders)
        if spec.divided:
            assert sum(after.values()) == spec.replicas
        else:
            assert all(count in (spec.replicas, before.get(name)) for name, count in after.items())
            assert (min(after.values()) < spec.replicas) == bool(outcome.condition("Shortfall"))
        chosen = outcome.status.scheduler_observing_affinity_name
        term = next((each for each in spec.rules.cluster_affinities if each.affinity_name == chosen), None)
        affinities = [term, *term.overflow_affinities] if term else [spec.rules.cluster_affinity]
        for member in holders:
            growth = after[member.name] - before.get(member.name, 0)
            assert growth <= (free(member) if member.ready and not member.spec.taints else 0)
            assert any(affinity is None or matches(affinity, member) for affinity in affinities)
            for limit in spec.extensions.replica_limits:
                if matches(limit.target_cluster, member):
                    assert after[member.name] <= limit.max_replicas
                    assert after[member.name] >= limit.min_replicas or not member.ready or member.spec.taints


@pytest.mark.parametrize("seed", range(10, 15))
def test_the_order_of_clusters_never_matters(seed):
    for rng, clusters, given in worlds(seed):
        one, other = (decide(rng.sample(clusters, len(clusters)), given)[0] for _ in range(2))
        assert one.spec.held == other.spec.held
        assert one.condition("Scheduled").message == other.condition("Scheduled").message


@pytest.mark.parametrize("seed", [*half_of_them_long(range(20, 30)), 131, 166, 203])
def test_deciding_a_result_again_changes_nothing(seed):
    for _, clusters, given in worlds(seed):
        outcome, placed = decide(clusters, given)
        again, still = decide(clusters, outcome)
        assert (again.spec.held, still) == (outcome.spec.held, placed)


@pytest.mark.parametrize("seed", range(15, 18))
def test_the_short_way_for_a_plain_first_placement_gives_what_the_long_way_does(seed, monkeypatch):
    def result(clusters, given):
        document = decide(clusters, given.replace(spec=given.spec.with_targets({})))[0].document()
        return re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", "now", json.dumps(document, sort_keys=True))

    short = [result(clusters, given) for _, clusters, given in worlds(seed)]
    assert any('"Success"' in each for each in short)
    monkeypatch.setattr(batches, "is_plainly_new", lambda *_: False)
    assert [result(clusters, given) for _, clusters, given in worlds(seed)] == short


@pytest.mark.parametrize("seed", range(30, 35))
def test_a_scale_up_shrinks_no_cluster_and_a_scale_down_grows_none(seed):
    for rng, clusters, given in worlds(seed, simple=True):
        outcome, placed = decide(clusters, given)
        for change in (rng.randint(1, 9), -rng.randint(0, given.spec.replicas - 1)) if placed else ():
            scaled = outcome.replace(spec=outcome.spec.replace(replicas=given.spec.replicas + change))
            before, after = outcome.spec.held, decide(clusters, scaled)[0].spec.held
            if change > 0:
                assert all(after.get(name, 0) >= count for name, count in before.items())
            elif given.spec.divided:
                assert all(count <= before.get(name, 0) for name, count in after.items())


@pytest.mark.parametrize("seed", half_of_them_long(range(40, 50)))
def test_spread_is_refused_only_when_no_subset_would_do(seed):
    rng = random.Random(seed)
    for _ in range(40):
        clusters, rules = fleet(rng, 7), {"spreadConstraints": constraints(rng)}
        strategy, replicas = rng.choice([DUPLICATED, EQUAL, DYNAMIC, AGGREGATED]), rng.choice([3, 4, 9, 30])
        given = binding("web", replicas, 1, strategy, placement=rules)
        need = 1 if given.spec.divided else replicas
        usable = [each for each in clusters if each.ready and not each.spec.taints and free(each) >= need]
        subsets = (subset for size in range(1, 8) for subset in itertools.combinations(usable, size))
        possible = any(
            spread_holds(given.spec, subset)
            and (not given.spec.divided or len(subset) <= replicas <= sum(map(free, subset)))
            for subset in subsets
        )
        assert all(groups_of(each, rule) for each in usable for rule in given.spec.rules.spread_constraints)
        assert decide(clusters, given)[1] == possible
