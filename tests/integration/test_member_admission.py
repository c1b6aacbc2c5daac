"""The replicas that are said to fit are those that a real API server admits and a real kube-scheduler binds.

One seed runs by default. TESTS_FIT_SEEDS=20 runs twenty, and with `-s` each prints its counts.
"""

import os
from collections import Counter

import pytest

from tests.builders import DYNAMIC, cluster
from tests.integration.fit_cases import PRIORITY_CLASS, REPLICAS, random_case
from tests.support.kube import location
from tests.support.programs import eventually

SEEDS = int(os.environ.get("TESTS_FIT_SEEDS", "1"))
CASES_A_SEED = 25

# The member takes as many replicas as fit, and the rest overflow to a declared cluster that takes any.
_MEMBER_FIRST = {
    "affinityName": "member",
    "clusterNames": ["member"],
    "overflowAffinities": [{"affinityName": "spare", "clusterNames": ["spare"]}],
}
POLICY = {
    "apiVersion": "policy.karmada.io/v1alpha1",
    "kind": "ClusterPropagationPolicy",
    "metadata": {"name": "member-first"},
    "spec": {
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": kind} for kind in ("Deployment", "StatefulSet")],
        "placement": {"clusterAffinities": [_MEMBER_FIRST], "replicaScheduling": DYNAMIC},
        "extensions": {"allowLeavingData": True},
    },
}


def spare_cluster(cases):
    plenty = dict.fromkeys(("cpu", "memory", "example.com/gpu", "hugepages-2Mi"), "1T")
    inventory = {"storage": {"classes": [{"name": case.name} for case in cases]}}
    apis = ("apps/v1/Deployment", "apps/v1/StatefulSet")
    return cluster("spare", apis=apis, inventory=inventory, status={"resourceSummary": {"allocatable": plenty}})


def said_to_fit(operator, workloads):
    """Apply the manifests and sync. Gives the replicas of each that are placed on the member."""
    placed = operator.sync(POLICY, PRIORITY_CLASS, *workloads)
    fitting = {}
    for workload in workloads:
        targets = placed[f"{workload['metadata']['name']}-{workload['kind'].lower()}"]
        assert sum(targets.values()) == workload["spec"]["replicas"]
        fitting[workload["metadata"]["name"]] = targets.get("member", 0)
    return fitting


def listed(member, case, plural):
    return member.request("GET", f"/api/v1/namespaces/{case.name}/{plural}")["items"]


def refusal(member, case, plural, spec):
    """What the API server says against one more such object. Nothing, if it would create it."""
    document = {"metadata": {"name": "trial", "labels": {"app": case.name}}, "spec": spec}
    reply = member.request("POST", f"/api/v1/namespaces/{case.name}/{plural}?dryRun=All", document, allow=(403, 422))
    return reply["message"] if reply["kind"] == "Status" else ""


def outcome(member, case):
    """How many of the workload's pods are bound, and why no more will be. No reason is given while more still may."""
    pods = [pod for pod in listed(member, case, "pods") if pod["metadata"].get("labels", {}).get("app") == case.name]
    waiting = [pod for pod in pods if "nodeName" not in pod["spec"]]
    bound, spec = len(pods) - len(waiting), case.workload["spec"]
    if waiting:
        verdicts = [(pod["status"].get("conditions") or [{}])[0].get("message", "") for pod in waiting]
        if not all(verdicts):
            return bound, ""
        if "unbound immediate PersistentVolumeClaims" not in verdicts[0]:
            return bound, "scheduler"
        volumes = member.request("GET", "/api/v1/persistentvolumes")["items"]
        return bound, "volumes" if bound == sum(
            each["spec"]["storageClassName"] == case.name for each in volumes
        ) else ""
    if bound == REPLICAS:
        return bound, "all fit"
    message = refusal(member, case, "pods", spec["template"]["spec"])
    if not message and "volumeClaimTemplates" in spec and len(listed(member, case, "persistentvolumeclaims")) == bound:
        message = refusal(member, case, "persistentvolumeclaims", spec["volumeClaimTemplates"][0]["spec"])
    causes = {"exceeded quota": "quota", "must specify": "must specify", "RuntimeClass": "RuntimeClass"}
    other = "LimitRange" if message else ""
    return bound, next((cause for words, cause in causes.items() if words in message), other)


def final_outcome(member, case, expected):
    """A quota is charged for a pod a moment before it exists, so too few pods are given time to become enough."""

    def is_final():
        bound, reason = outcome(member, case)
        assert reason, f"{bound} pods are bound, and more may be: {case}"
        assert bound >= expected, f"{expected} were said to fit, and {bound} are bound ({reason}): {case}"
        return bound, reason

    return eventually(is_final, seconds=180, every=0.2)


def start_first_replicas(member, operator, cases):
    """Run what is placed of a few replicas, so that these workloads are later scaled up beside pods of their own."""
    placed = said_to_fit(operator, [case.scaled(case.first_replicas) for case in cases])
    for case in cases:
        member.apply(case.scaled(placed[case.name]))
    for case in cases:
        eventually(lambda name=case.name: member.bound(f"{name}/{name}") == placed[name], seconds=120)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_replicas_said_to_fit_are_those_that_the_member_runs(seed, running_fleet, operator):
    (member,) = running_fleet.take(1, admission=["ExtendedResourceToleration"], crowd=0)
    member.kubelet.start_seconds = 0
    cases = [random_case(seed, index) for index in range(CASES_A_SEED)]
    member.create(PRIORITY_CLASS)
    for case in cases:
        member.create_namespace(case.name)
        member.create_all(*case.setting)
    volumes = [each for case in cases for each in case.setting if each["kind"] == "PersistentVolume"]
    eventually(lambda: all(member.request("GET", location(each))["status"]["phase"] == "Available" for each in volumes))
    operator.join(member=member)
    operator.apply(spare_cluster(cases))
    start_first_replicas(member, operator, [case for case in cases if case.first_replicas])

    said = said_to_fit(operator, [case.workload for case in cases])
    for case in cases:
        member.apply(case.workload)
    for case in cases:
        final_outcome(member, case, said[case.name])
    # By now the controllers have had time to make any pod that they still could.
    real = {case.name: final_outcome(member, case, said[case.name]) for case in cases}

    print(f"\nseed {seed}: {sum(said.values())} replicas;", dict(Counter(reason for _, reason in real.values())))
    for case in cases:
        bound, reason = real[case.name]
        assert said[case.name] == bound, f"{reason}: {case}"
