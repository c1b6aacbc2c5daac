"""Sets of components that are said to fit, against what a real kube-scheduler binds.

One seed runs by default. TESTS_SET_SEEDS=40 runs forty, and with `-s` prints the counts so far after each.
"""

import os
from collections import Counter, defaultdict

import pytest

from tests.builders import EQUAL
from tests.integration.set_cases import random_case
from tests.support import objects
from tests.support.kube import Member
from tests.support.programs import eventually

SEEDS = int(os.environ.get("TESTS_SET_SEEDS", "1"))
CASES_A_SEED = 18

POLICY = {
    "apiVersion": "policy.karmada.io/v1alpha1",
    "kind": "ClusterPropagationPolicy",
    "metadata": {"name": "jobs"},
    "spec": {
        "resourceSelectors": [{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"}],
        "placement": {"replicaScheduling": EQUAL},
    },
}
VOLCANO_JOBS = objects.custom_kind("batch.volcano.sh/v1alpha1", "Job")


@pytest.fixture(scope="module")
def counts():
    """Over all the seeds: the cases by order of creation, by whether they were said to fit, and by being bound."""
    return Counter()


def set_up(member, cases):
    """The nodes are waited for together, which takes a fraction of the time."""
    for document in (VOLCANO_JOBS, *(each for case in cases for each in case.setting)):
        Member.create(member, document)
    eventually(lambda: not any(each["spec"].get("taints") for each in member.request("GET", "/api/v1/nodes")["items"]))


def bound_whole(member, cases):
    """For each case, whether all its pods have a node. Fails while kube-scheduler has yet to judge one."""
    bound = defaultdict(list)
    for pod in member.request("GET", "/api/v1/namespaces/default/pods?labelSelector=component")["items"]:
        assert pod["status"].get("conditions"), f"{pod['metadata']['name']} is still queued"
        bound[pod["metadata"]["labels"]["app"]].append("nodeName" in pod["spec"])
    return {case.name: all(bound[case.name]) for case in cases}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_set_that_is_said_to_fit_is_bound_whole(seed, running_fleet, operator, counts):
    (member,) = running_fleet.take(1, admission=["ExtendedResourceToleration"], crowd=0)
    cases = [random_case(seed, index) for index in range(CASES_A_SEED)]
    set_up(member, cases)
    operator.join(member=member)
    placed = operator.sync(POLICY, *(case.workload for case in cases))
    said = {case.name: f"{case.name}-job" in placed for case in cases}

    for case in cases:
        for pod in case.pods:
            member.create(pod)
    bound = eventually(lambda: bound_whole(member, cases), seconds=180, every=0.3)

    for case in cases:
        counts[case.order, "placed" if said[case.name] else "refused", "bound" if bound[case.name] else "stuck"] += 1
    stuck = [name for name in said if said[name] and not bound[name]]
    print(f"\nseed {seed}: placed and stuck {stuck};", sorted(counts.items()))
    assert sum(said.values()) >= CASES_A_SEED // 4
    # kube-scheduler draws lots, so one may go wrong. Placing every set that has an arrangement gets a third wrong.
    assert len(stuck) <= 1
