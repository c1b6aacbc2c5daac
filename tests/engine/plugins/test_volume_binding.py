import pytest

from tests.builders import DYNAMIC, EQUAL, binding, cluster, decided, message, node, result

DATA = {"name": "data", "size": "10Gi", "storageClassName": "fast"}
FAST, MANUAL = {"name": "fast"}, {"name": "fast", "provisions": False}
VOLUME = {"name": "v1", "size": "10Gi", "storageClassName": "fast"}
BOUND = {"namespace": "default", "name": "data"}
STALE = {"conditions": [{"type": "StorageCurrent", "status": "False"}]}


def zone(name):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [name]}]}]}


def member(name="a", labels=None, stale=False, **storage):
    nodes = [node(zone, 50, labels={"zone": zone}) for zone in "xy"]
    made = cluster(name, 100, labels=labels, inventory={"nodes": nodes, "storage": storage})
    return (
        made.replace(status=made.status.replace(conditions=cluster("x", status=STALE).status.conditions))
        if stale
        else made
    )


def claiming(*claims, name="web", replicas=1, strategy=None, leave=False, **fields):
    return binding(
        name, replicas, 1, strategy, extensions={"volumeClaims": claims, "allowLeavingData": leave}, **fields
    )


@pytest.mark.parametrize(
    ("storage", "claim", "refusal"),
    [
        ({"boundClaims": [BOUND]}, {"name": "data"}, ""),
        ({"boundClaims": [{**BOUND, "namespace": "other"}]}, {"name": "data"}, "did not have an existing claim"),
        ({"boundClaims": [{**BOUND, "nodeAffinity": zone("gone")}]}, DATA, "no suitable node can reach"),
        ({"classes": [FAST]}, DATA, ""),
        ({"classes": [{"name": "slow"}]}, DATA, "did not have the storage class fast"),
        ({"classes": [{"name": "slow", "default": True}]}, {**DATA, "storageClassName": None}, ""),
        ({"classes": [FAST]}, {**DATA, "storageClassName": None}, "no default storage class"),
        ({"classes": [{**FAST, "allowedTopologies": zone("gone")}]}, DATA, "could not provision class fast"),
        ({"classes": [{**FAST, "capacities": [{"capacity": "10Gi"}]}]}, DATA, ""),
        ({"classes": [{**FAST, "capacities": [{"capacity": "9Gi"}] * 2}]}, DATA, "insufficient volumes or storage"),
        (
            {"classes": [{**FAST, "capacities": [{"capacity": "1Ti", "maximumVolumeSize": "1Gi"}]}]},
            DATA,
            "insufficient",
        ),
        ({"classes": [MANUAL], "volumes": [VOLUME]}, DATA, ""),
        ({"classes": [MANUAL], "volumes": [{**VOLUME, "size": "9Gi"}]}, DATA, "no available volume of 10Gi"),
        ({"classes": [MANUAL], "volumes": [VOLUME]}, {**DATA, "accessModes": ["ReadWriteMany"]}, "no available volume"),
        ({"classes": [MANUAL], "volumes": [{**VOLUME, "nodeAffinity": zone("gone")}]}, DATA, "no available volume"),
        ({"classes": [MANUAL], "volumes": [{**VOLUME, "reservedFor": "default/other"}]}, DATA, "no available volume"),
        ({"classes": [MANUAL], "volumes": [{**VOLUME, "reservedFor": "default/data"}]}, DATA, ""),
    ],
)
def test_a_claim_is_bound_matched_or_provisioned(storage, claim, refusal):
    assert result(member(**storage), claiming(claim))[1] == ({} if refusal else {"a": 1})
    assert refusal in message(member(**storage), claiming(claim))


def test_every_reason_is_reported():
    text = message(member(), claiming(DATA, {"name": "logs", "size": "1Gi"}))
    assert "storage class fast" in text
    assert "no default storage class" in text


def test_a_volume_serves_one_claim_and_a_pod_has_one_node():
    logs = {**DATA, "name": "logs"}
    assert result(member(classes=[MANUAL], volumes=[VOLUME]), claiming(DATA, logs))[0] == "NoClusterFit"
    apart = [{**VOLUME, "name": name, "nodeAffinity": zone(name)} for name in "xy"]
    assert result(member(classes=[MANUAL], volumes=apart), claiming(DATA, logs))[0] == "NoClusterFit"


def test_a_volume_that_is_promised_is_not_promised_again():
    later = claiming({**DATA, "name": "other"}, name="later")
    outcome = decided(member(classes=[MANUAL], volumes=[VOLUME]), claiming(DATA), claiming(DATA, name="sharer"), later)
    assert [each.spec.held for each in outcome.values()] == [{"a": 1}, {"a": 1}, {}]


def test_templates_need_a_volume_for_each_replica():
    limited = member(
        classes=[{**FAST, "capacities": [{"capacity": "25Gi"}]}], boundClaims=[{**BOUND, "name": "data-0"}]
    )
    given = claiming({**DATA, "perReplica": True}, replicas=10, strategy=EQUAL)
    assert result(limited, member("b", classes=[FAST]), given)[1] == {"a": 3, "b": 7}


@pytest.mark.parametrize(("count", "reason"), [(3, "Success"), (4, "Unschedulable")])
def test_a_replica_may_need_several_claims_of_one_template(count, reason):
    limited = member(
        classes=[{**FAST, "capacities": [{"capacity": "25Gi"}]}], boundClaims=[{**BOUND, "name": "data-2"}]
    )
    assert result(limited, claiming({**DATA, "perReplica": True, "count": count}, strategy=EQUAL))[0] == reason


def test_a_workload_goes_to_its_data_and_leaves_it_only_if_allowed():
    fleet = member(classes=[FAST], boundClaims=[BOUND]), member("b", {"env": "prod"}, classes=[FAST])
    assert all(result(*fleet, claiming(DATA, name=name, strategy=DYNAMIC))[1] == {"a": 1} for name in "uvwxyz")
    moving = {"on": {"a": 1}, "match": {"env": "prod"}}
    assert result(*fleet, claiming(DATA, **moving)) == ("Unschedulable", {"a": 1})
    assert "allowLeavingData" in message(*fleet, claiming(DATA, **moving))
    assert result(*fleet, claiming(DATA, leave=True, **moving)) == ("Success", {"b": 1})


@pytest.mark.parametrize("doubtful", [member(stale=True), cluster("a", 100)])
def test_storage_that_could_not_be_listed_removes_no_target(doubtful):
    other = member("b", classes=[FAST])
    assert result(doubtful, other, claiming(DATA, strategy=EQUAL, on={"a": 1}), fresh=True) == ("Success", {"a": 1})
    assert result(doubtful, claiming(DATA))[0] == "NoClusterFit"


def test_the_karmada_profile_does_not_consider_storage():
    assert result(member(), claiming(DATA), profile="karmada") == ("Success", {"a": 1})
