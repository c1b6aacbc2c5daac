import json
from dataclasses import replace

import pytest

from benchmarks.checks import check, results_of
from benchmarks.harness import FailedError
from benchmarks.workload import Workload
from placement.model.objects import parse_object
from placement.service import offline

SMALL = Workload(clusters=50, bindings=200, nodes=3)


def documents(workload):
    return [*workload.cluster_documents(), *workload.binding_documents()]


def test_the_seed_decides_the_workload():
    assert documents(SMALL) == documents(replace(SMALL))
    assert documents(SMALL) != documents(replace(SMALL, seed=2))
    assert len({json.dumps(policy, sort_keys=True) for policy in SMALL.policies}) == 500


def test_all_of_it_is_placed_and_a_wrong_answer_is_caught(settings):
    clusters, bindings = list(SMALL.cluster_documents()), list(SMALL.binding_documents())
    decided = offline.schedule([parse_object(each) for each in clusters + bindings], settings)
    results = results_of(binding.document() for binding in decided)
    assert len(results) == SMALL.bindings
    check(clusters, bindings, results)

    name, targets = next(iter(results.items()))
    for wrong, cause in (
        ({}, "is not placed"),
        ({cluster: replicas + 1 for cluster, replicas in targets.items()}, "was given"),
        ({f"not-{cluster}": replicas for cluster, replicas in targets.items()}, "does not allow"),
    ):
        with pytest.raises(FailedError, match=cause):
            check(clusters, bindings, results | {name: wrong})
