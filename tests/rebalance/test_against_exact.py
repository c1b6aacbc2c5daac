"""Seeded small problems, held against an exact solution that shares no code with the optimiser.

TESTS_REBALANCE_SEEDS=200 runs the long form.
"""

import itertools
import os
import random
from collections import Counter
from typing import NamedTuple

import highspy
import numpy as np
import pytest

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, on_only, spread
from tests.rebalance.world import GPU, World, asking, offering

SEEDS = int(os.environ.get("TESTS_REBALANCE_SEEDS", "10"))


class Site(NamedTuple):
    room: dict
    prices: dict
    region: str


class Work(NamedTuple):
    replicas: int
    request: dict
    strategy: dict
    clusters: list
    spread: tuple | None
    """A field, minGroups and maxGroups."""


def small_problem(seed):
    rng = random.Random(seed)
    sites = {}
    for name in "abcde"[: rng.randint(3, 5)]:
        room = {"cpu": rng.randint(10, 30), "memory": rng.randint(24, 80), GPU: rng.choice([0, 0, 2, 4])}
        prices = {"cpu": rng.randint(2, 9) / 100, "memory": rng.randint(2, 9) / 1000, GPU: rng.randint(5, 20) / 10}
        sites[name] = Site(room, prices, rng.choice("xy"))
    work = {}
    for number in range(rng.randint(6, 14)):
        request = {"cpu": rng.randint(1, 4), "memory": rng.randint(1, 8)} | ({GPU: 1} if rng.random() < 0.2 else {})
        strategy = rng.choice([DYNAMIC, DYNAMIC, DYNAMIC, AGGREGATED, DUPLICATED])
        rule = rng.choice([None, None, None, ("cluster", 2, 3), ("cluster", 1, 1), ("region", 2, 2)])
        replicas = rng.randint(2, 4)
        if strategy is DUPLICATED:
            replicas, rule = rng.randint(1, 2), rng.choice([("cluster", 1, 1), ("cluster", 2, 2)])
        clusters = sorted(rng.sample(sorted(sites), rng.randint(2, len(sites))))
        work[f"w{number}"] = Work(replicas, request, strategy, clusters, rule)
    return sites, work


def as_objects(sites, work):
    def with_units(amounts):
        return {name: f"{units}Gi" if name == "memory" else units for name, units in amounts.items()}

    for name, site in sites.items():
        yield offering(name, with_units(site.room), region=site.region, extensions={"prices": site.prices})
    for name, each in work.items():
        placement = on_only(*each.clusters) | {"spreadConstraints": [spread(*each.spread)] if each.spread else []}
        yield asking(name, each.replicas, with_units(each.request), each.strategy, placement=placement)


def valid_placements(sites, each, held):
    counts = (0, each.replicas) if each.strategy is DUPLICATED else range(each.replicas + 1)
    for shares in itertools.product(counts, repeat=len(each.clusters)):
        targets = {name: count for name, count in zip(each.clusters, shares, strict=True) if count}
        if each.strategy is not DUPLICATED and sum(shares) != each.replicas:
            continue
        if each.strategy is AGGREGATED and held and len(targets) > len(held):
            continue
        field, least, most = each.spread or ("cluster", 1, len(sites))
        if least <= len({sites[name].region if field == "region" else name for name in targets}) <= most:
            yield targets


def cost_of(sites, each, targets):
    return sum(
        count * units * sites[name].prices[resource]
        for name, count in targets.items()
        for resource, units in each.request.items()
    )


def exact(sites, work, held):
    """The most bindings that can be placed and the least that they cost, by choosing among all valid placements."""
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("mip_rel_gap", 0.0)
    solver.setOptionValue("threads", 1)  # HiGHS wants one count for the whole process.
    options = [
        (name, targets, solver.addBinary())
        for name, each in work.items()
        for targets in valid_placements(sites, each, held[name])
    ]
    for name in {name for name, _, _ in options}:
        chosen = solver.qsum(is_chosen for owner, _, is_chosen in options if owner == name)
        solver.addConstr(chosen == 1 if held[name] else chosen <= 1)
    for cluster, site in sites.items():
        for resource, room in site.room.items():
            taken = (targets.get(cluster, 0) * work[name].request.get(resource, 0) * x for name, targets, x in options)
            solver.addConstr(solver.qsum(taken) <= room)
    solver.minimize(solver.qsum((cost_of(sites, work[name], targets) - 1000) * x for name, targets, x in options))
    chosen = [(name, targets) for name, targets, is_chosen in options if solver.val(is_chosen) > 0.5]
    return len(chosen), sum(cost_of(sites, work[name], targets) for name, targets in chosen)


def most_placed_with_no_dip(sites, work, held):
    """Visits every state that moves lead to, if each needs room for the new replicas beside the old ones."""
    pools = [(cluster, resource) for cluster, site in sites.items() for resource in site.room]
    room = np.array([sites[cluster].room[resource] for cluster, resource in pools])

    def taken(name, targets):
        return [targets.get(cluster, 0) * work[name].request.get(resource, 0) for cluster, resource in pools]

    options = [
        np.array([taken(name, targets) for targets in (held[name], *valid_placements(sites, each, held[name]))])
        for name, each in work.items()
    ]
    start = (0,) * len(work)
    seen, unvisited = {start}, [start]
    while unvisited:
        state = unvisited.pop()
        now = [its_options[choice] for its_options, choice in zip(options, state, strict=True)]
        for index, its_options in enumerate(options):
            fits = (sum(now) - now[index] + np.maximum(its_options[1:], now[index]) <= room).all(axis=1)
            reached = {(*state[:index], choice + 1, *state[index + 1 :]) for choice in fits.nonzero()[0].tolist()}
            unvisited += reached - seen
            seen |= reached
    return max(sum(bool(held[name] or choice) for name, choice in zip(work, state, strict=True)) for state in seen)


class Outcome(NamedTuple):
    is_helped: bool
    """The plan places further bindings."""
    places_fewer: bool
    could_place_more: bool
    """With no dip."""
    is_dearer: bool
    moves_again: bool


def outcome(seed):
    sites, work = small_problem(seed)
    world = World(*as_objects(sites, work))
    before = {name: world.held(name) for name in work}
    best = exact(sites, work, before)

    report = world.rebalance()

    used = Counter()
    for name in world.placed:
        assert world.held(name) in list(valid_placements(sites, work[name], before[name])), f"seed {seed}: {name}"
        for cluster, count in world.held(name).items():
            used.update({(cluster, resource): count * units for resource, units in work[name].request.items()})
    assert all(units <= sites[cluster].room[resource] for (cluster, resource), units in used.items()), seed
    cost = sum(cost_of(sites, work[name], world.held(name)) for name in world.placed)
    assert report.cost_after == pytest.approx(cost), seed
    if len(world.placed) == best[0] and not report.still_waiting:
        assert report.cost_bound <= best[1] * (1 + 1e-6), f"seed {seed}: the bound is no bound"
    places_fewer = len(world.placed) < best[0]
    return Outcome(
        is_helped=bool(report.placed),
        places_fewer=places_fewer,
        could_place_more=places_fewer and len(world.placed) < most_placed_with_no_dip(sites, work, before),
        is_dearer=cost > best[1] * 1.02,
        moves_again=bool(world.plan().steps),
    )


def test_plans_place_as_many_as_an_exact_solution_and_cost_nearly_as_little():
    """The exact solution may need a swap between full clusters, which no plan can make without a dip."""
    outcomes = {seed: outcome(seed) for seed in range(SEEDS)}

    seeds = {what: [seed for seed, each in outcomes.items() if getattr(each, what)] for what in Outcome._fields}
    print(f"Of {SEEDS} problems:", *(f"{what}: {len(found)} {found[:12]}" for what, found in seeds.items()), sep="\n")
    assert len(seeds["is_helped"]) >= SEEDS // 10
    assert seeds["could_place_more"] == []
    assert len(seeds["is_dearer"]) <= SEEDS // 20
    assert seeds["moves_again"] == []
