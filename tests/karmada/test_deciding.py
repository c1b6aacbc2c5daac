"""Which bindings are decided, and what is written back."""

import json

import httpx

from tests.builders import DUPLICATED, DYNAMIC, weights
from tests.support.karmada.plane import APPLIED, WORK_API, now
from tests.support.kube import location
from tests.support.programs import eventually


def test_a_result_is_written_as_karmadas_own_scheduler_writes_it(karmada, bridge, operator, settled, database_url):
    karmada.clusters("a", "b")
    karmada.binding("web", 5, placement=karmada.placement(weights(a=3, b=2)))
    applied = {
        "type": "FullyApplied",
        "status": "False",
        "reason": "NotYet",
        "message": "",
        "lastTransitionTime": now(),
    }
    karmada.set_status("web", conditions=[applied])
    karmada.binding("settings", kind="ConfigMap", placement=karmada.placement(DUPLICATED))
    daemon = bridge()

    karmada.wait_for("web", a=3, b=2)
    web = karmada.get("web")
    assert json.loads(web["metadata"]["annotations"][APPLIED]) == web["spec"]["placement"]
    assert {each["type"]: each["reason"] for each in web["status"]["conditions"]}.items() >= {("Scheduled", "Success")}
    assert [each["type"] for each in web["status"]["conditions"]] == ["FullyApplied", "Scheduled"]
    assert web["status"]["lastScheduledTime"]
    karmada.wait_for("settings", a=0, b=0)
    assert karmada.get("settings")["spec"]["clusters"] == [{"name": "a"}, {"name": "b"}]

    eventually(lambda: len(karmada.events()) == 4)
    of_web = {
        x["involvedObject"]["kind"]: (x["reason"], x["message"])
        for x in karmada.events()
        if "web" in x["metadata"]["name"]
    }
    succeeded = "ScheduleBindingSucceed", "Binding has been scheduled successfully. Result: {a:3, b:2}"
    assert of_web == {"ResourceBinding": succeeded, "Deployment": succeeded}

    karmada.edit("web", replicas=10)
    karmada.wait_for("web", a=6, b=4)
    karmada.edit("web", resource={"resourceVersion": "2"})  # As after any edit of the Deployment.
    karmada.wait_for("web", a=6, b=4)
    karmada.edit("web", replicas=0)
    eventually(lambda: not any(karmada.targets("web").values()) and karmada.is_acknowledged("web"))
    settled()
    metrics = httpx.get(f"{daemon.url}/metrics", trust_env=False).text
    assert "placement_karmada_current 1.0" in metrics
    assert "placement_karmada_pending 0.0" in metrics
    assert karmada.token not in daemon.output() + str(operator.sql("SELECT document FROM revision_log"))


def test_only_claimed_bindings_with_our_name_are_decided(karmada, bridge, settled):
    karmada.cluster("a")
    untouched = {
        "theirs": {"schedulerName": "default-scheduler"},
        "unnamed": {"schedulerName": None},
        "unclaimed": {"metadata": {"labels": {}}},
        "no-placement": {"placement": None},
        "suspended": {"suspension": {"scheduling": True}},
    }
    for name, fields in untouched.items():
        karmada.binding(name, 1, **fields)
    resource = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "name": karmada.namespace}
    metadata = {"name": karmada.namespace, "labels": {"clusterpropagationpolicy.karmada.io/permanent-id": "claimed"}}
    spec = {"resource": resource, "schedulerName": "placement", "placement": karmada.placement(DUPLICATED)}
    role = {"apiVersion": WORK_API, "kind": "ClusterResourceBinding", "metadata": metadata, "spec": spec}
    karmada.server.create(role)
    daemon = bridge()
    settled()
    assert karmada.server.request("GET", location(role))["spec"]["clusters"] == [{"name": "a"}]
    assert [name for name in untouched if karmada.targets(name) or karmada.scheduled(name)] == []

    karmada.edit("suspended", suspension=None)
    karmada.wait_for("suspended", a=1)
    daemon.stop()
    assert "left undecided, since this daemon has another name" in bridge(scheduler_name="default-scheduler").output()
    karmada.wait_for("theirs", a=1)
    karmada.wait_for("unnamed", a=1)


def test_replicas_of_other_schedulers_count_until_a_summary_has_their_pods(karmada, bridge, operator, settled):
    karmada.cluster("a", cpu=10)
    karmada.binding("theirs", 6, schedulerName="default-scheduler", on={"a": 6})
    karmada.binding("ours", 5, placement=karmada.placement(DYNAMIC))
    bridge()
    eventually(lambda: karmada.scheduled("ours").get("reason") == "Unschedulable")
    assert (karmada.targets("ours"), karmada.is_acknowledged("ours")) == ({}, False)
    eventually(lambda: {(x["type"], x["reason"]) for x in karmada.events()} == {("Warning", "ScheduleBindingFailed")})

    def reserved():
        return operator.sql("SELECT reserved FROM cluster_capacity WHERE cluster = 'a' AND resource = 'cpu'")[0][0]

    karmada.report("theirs", a=6)
    settled()
    assert (reserved(), karmada.targets("ours")) == (6, {})
    karmada.measure("a", cpu=10, used=6)
    eventually(lambda: reserved() == 0, seconds=10)
    karmada.edit("ours", replicas=4)
    karmada.wait_for("ours", a=4)


def test_a_placement_that_selects_nothing_keeps_the_targets(karmada, bridge):
    karmada.cluster("a")
    karmada.binding("web", 2, on={"a": 2})
    karmada.report("web", a=2)
    bridge()
    karmada.edit("web", placement=karmada.placement(only=["mistyped"]))
    eventually(lambda: karmada.scheduled("web")["reason"] == "NoClusterFit")
    assert (karmada.targets("web"), karmada.is_acknowledged("web")) == ({"a": 2}, False)


def test_the_fallback_group_in_use_is_recorded(karmada, bridge):
    karmada.cluster("a", cpu=1)
    karmada.cluster("b")
    groups = [{"affinityName": "first", "clusterNames": ["a"]}, {"affinityName": "second", "clusterNames": ["b"]}]
    karmada.binding("web", 4, placement={"clusterAffinities": groups, "replicaScheduling": DYNAMIC})
    bridge()
    karmada.wait_for("web", b=4)
    assert karmada.get("web")["status"]["schedulerObservingAffinityName"] == "second"


def test_a_set_of_components_goes_whole_to_one_cluster(karmada, bridge, settled):
    karmada.cluster("a", cpu=4)
    karmada.cluster("b", cpu=8)
    needs = {"resourceRequest": {"cpu": "2"}}
    parts = [{"name": "manager", "replicas": 1}, {"name": "workers", "replicas": 2}]
    karmada.binding("job", kind="Widget", components=[each | {"replicaRequirements": needs} for each in parts])
    bridge()
    settled()
    assert karmada.get("job")["spec"]["clusters"] == [{"name": "b", "components": parts}]


def test_extensions_come_from_the_policy_and_a_bad_one_is_reported(karmada, bridge, operator):
    karmada.clusters("a", "b")
    bridge()
    limit = "replicaLimits: [{targetCluster: {clusterNames: [a]}, maxReplicas: 1}]"
    karmada.binding("web", 6, metadata=karmada.policy("limited", limit))
    karmada.wait_for("web", a=1, b=5)

    karmada.policy("limited", limit.replace("maxReplicas", "maxReplica"))
    eventually(lambda: karmada.scheduled("web")["reason"] == "SchedulerError")
    message = karmada.scheduled("web")["message"]
    assert f"placement/extensions of PropagationPolicy {karmada.namespace}/limited" in message
    assert "did you mean maxReplicas" in message
    assert message in operator.run("explain", "-n", karmada.namespace, "web")
    assert karmada.targets("web") == {"a": 1, "b": 5}

    karmada.edit("web", replicas=4)
    eventually(lambda: karmada.targets("web") == {"a": 1, "b": 3})

    karmada.policy("limited", limit)
    eventually(lambda: karmada.scheduled("web")["reason"] == "Success")
    assert karmada.targets("web") == {"a": 1, "b": 3}
