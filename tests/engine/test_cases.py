"""Generated fleets with known answers.

karmada.jsonl.gz holds what Karmada's scheduler (commit f8fdd02) answered, less the answers that are wrong.
spread.jsonl.gz says whether any valid placement exists, which was found by trying every subset.
"""

import gzip
import json
from pathlib import Path

import pytest

from placement import Cluster, parse_object, schedule
from tests.engine.checks import spread_holds


def cases(name):
    with gzip.open(Path(__file__).parent / "cases" / name) as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.parametrize("case", cases("karmada.jsonl.gz"))
def test_the_karmada_profile_gives_karmadas_answers(case):
    answers = {
        str(binding.key): {
            "reason": binding.condition("Scheduled").reason,
            "clusters": binding.spec.held,
            "affinityName": binding.status.scheduler_observing_affinity_name,
        }
        for binding in schedule(map(parse_object, case["input"]["items"]), profile="karmada", independent=True)
    }
    assert {key: answers[key] for key in case["expect"]} == case["expect"]


@pytest.mark.parametrize("case", cases("spread.jsonl.gz"))
def test_a_valid_spread_is_found_whenever_one_exists(case):
    objects = [parse_object(item) for item in case["input"]["items"]]
    clusters = {each.name: each for each in objects if isinstance(each, Cluster)}
    for binding in schedule(objects, independent=True):
        spec, placed = binding.spec, binding.condition("Scheduled").reason == "Success"
        assert placed == case["placeable"][str(binding.key)], binding.key
        if placed:
            assert spread_holds(spec, [clusters[name] for name in spec.held])
            assert ({sum(spec.held.values())} if spec.divided else set(spec.held.values())) == {spec.replicas}
            for name, count in spec.held.items():
                summary = clusters[name].status.resource_summary
                assert 0 < count <= int(summary.allocatable["cpu"]) - int(summary.allocated["cpu"])
