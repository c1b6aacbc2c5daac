"""ResourceQuotas bound pods and claims as an API server's admission does."""

import pytest

from placement.engine.fleet.snapshot import Fleet
from placement.model.inventory import Inventory, Quota
from placement.model.resource_checks import resource_warnings
from tests.builders import EQUAL, binding, cluster
from tests.engine.capacity.fitting import (
    GPU,
    HOSTNAME,
    apart_by,
    container,
    fit,
    limit_range,
    member,
    most,
    placed,
    quota,
    why_not,
    workload,
)

SIZED = container({"cpu": "500m", "memory": "1Gi"}, {"cpu": 2, "memory": "2Gi"})
GOLD = {"key": "PriorityClass", "operator": "In", "values": ["gold"]}
OF_FAST = "fast.storageclass.storage.k8s.io/"
STORAGE = {"classes": [{"name": "fast", "default": True}, {"name": "slow"}]}
DATA = {"name": "data", "size": "10Gi", "perReplica": True}


@pytest.mark.parametrize(
    ("hard", "used", "fits"),
    [
        ({"requests.cpu": "2500m"}, {"requests.cpu": "500m"}, 4),
        ({"requests.cpu": 3}, {"cpu": 2}, 2),
        ({"cpu": 9, "requests.cpu": 1}, {}, 2),
        ({"requests.memory": "3Gi"}, {}, 3),
        ({"limits.cpu": 20}, {"limits.cpu": 15}, 2),
        ({"limits.memory": "7Gi"}, {}, 3),
        ({"count/pods": 7}, {"count/pods": 2}, 5),
        ({"requests.ephemeral-storage": "4Gi"}, {}, 4),
        ({"limits.ephemeral-storage": "4Gi"}, {}, 2),
        ({f"requests.{GPU}": 3}, {}, 3),
        ({GPU: 3}, {}, 3),
        ({"hugepages-2Mi": "8Mi"}, {}, 2),
        ({"requests.hugepages-2Mi": "12Mi"}, {}, 3),
        ({f"limits.{GPU}": 0, "services": 0, "count/deployments.apps": 0}, {}, 100),
    ],
)
def test_each_key_bounds_what_kubernetes_charges_to_it(hard, used, fits):
    extras = container({"ephemeral-storage": "1Gi"}, {"ephemeral-storage": "2Gi", GPU: 1, "hugepages-2Mi": "4Mi"})
    both = {kind: SIZED["resources"][kind] | extras["resources"][kind] for kind in ("requests", "limits")}
    assert fit(member(quotas=[quota(hard, used)]), workload(container(**both))) == fits


def test_a_declared_quota_in_thousandths_reads_back_the_same():
    declared = member(quotas=[quota({"requests.cpu": "1500m"})])
    assert fit(type(declared).model_validate_json(declared.encode()), workload(SIZED)) == 3


def test_a_key_or_a_scope_that_counts_nothing_is_pointed_out():
    declared = member(quotas=[quota({"request.cpu": 1, "requests.cpu": 1, "count/services": 1}, {}, "Terminated")])
    assert [path[-1] for path, _ in resource_warnings(declared)] == ["request.cpu", "count/services", "key"]


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ("Terminating", workload(activeDeadlineSeconds=60), workload()),
        ("NotTerminating", workload(), workload(activeDeadlineSeconds=60)),
        ("BestEffort", workload(container(limits={GPU: 1})), workload()),
        ("NotBestEffort", workload(container({"cpu": 0}, {"cpu": 1})), workload(container())),
        (GOLD, workload(priorityClassName="gold"), workload(priorityClassName="tin")),
        (GOLD | {"operator": "NotIn"}, workload(), workload(priorityClassName="gold")),
        ("CrossNamespacePodAffinity", workload(affinity=apart_by(HOSTNAME, namespaces=["other"])), workload()),
    ],
)
def test_a_scoped_quota_counts_only_the_pods_and_reservations_in_its_scope(scope, inside, outside):
    scoped = member(quotas=[quota({"pods": 3}, {}, scope)])

    def other(given):
        return given.replace(metadata=given.metadata.replace(name="other"))

    assert fit(scoped, outside) >= 100
    assert (fit(scoped, inside, other(outside)), fit(scoped, inside, other(inside))) == (3, 2)


def test_a_quota_on_cpu_refuses_a_pod_in_which_any_container_leaves_it_out():
    quotas, with_bare_init = [quota({"requests.cpu": 4})], workload(initContainers=[container()])
    assert "every container must specify requests.cpu" in why_not(member(quotas=quotas), with_bare_init)
    assert fit(member(quotas=quotas), workload(container())) == 0
    assert fit(member(quotas=quotas), workload(container({"cpu": 1}), container({"cpu": 0}))) == 4
    assert fit(member(quotas=quotas, limitRanges=[limit_range(defaultRequest={"cpu": 2})]), with_bare_init) == 2
    assert "must specify limits.cpu" in why_not(member(quotas=[quota({"limits.cpu": 4})]), workload())


@pytest.mark.parametrize(("limit_ranges", "fits"), [(None, 100), ((), 0)])
def test_a_limit_range_that_could_not_be_listed_may_supply_what_a_quota_insists_on(limit_ranges, fits):
    declared = member()
    joined = declared.status.replace(extensions=declared.status.extensions.replace(joined=True))
    inventory = Inventory(quotas=(Quota("default", "q", {"memory": 2**30}),), limit_ranges=limit_ranges)
    assert most(Fleet([declared.replace(status=joined)], {"a": inventory}), workload()) == fits


def test_the_requests_stand_for_the_limits_of_a_binding_that_gives_none():
    strict = member(quotas=[quota({"limits.cpu": 6, "memory": "1Gi"})], limitRanges=[limit_range(default={"cpu": 6})])
    assert fit(strict, binding("web", 1, 2, EQUAL)) == 3


def test_containers_that_no_longer_add_up_to_the_request_are_not_used():
    rendered = workload(SIZED)
    requirements = rendered.spec.requirements.replace(resource_request={"cpu": "4"})
    edited = rendered.replace(spec=rendered.spec.replace(replica_requirements=requirements))
    assert fit(member(quotas=[quota({"limits.cpu": 8})]), edited) == 2
    assert (len(resource_warnings(edited)), resource_warnings(rendered)) == (1, [])


def test_reservations_are_charged_with_their_limits():
    limited = member(quotas=[quota({"limits.cpu": 10})])
    assert fit(limited, workload(SIZED), workload(SIZED, name="other", replicas=3)) == 2


def test_an_unbound_pod_counts_once():
    counted = member(quotas=[quota({"pods": 5, "limits.cpu": 10}, {"pods": 2, "limits.cpu": 4})])
    waiting = placed(workload(SIZED, name="other", replicas=3, on={"a": 3}), unbound=2)
    assert (fit(counted, workload(SIZED), waiting), fit(counted, waiting)) == (2, 5)


def test_a_workload_that_is_resized_gets_its_own_quota_back():
    counted = member(quotas=[quota({"cpu": 4, "limits.cpu": 16}, {"cpu": "500m", "limits.cpu": 2})])
    doubled = workload(container({"cpu": 1}, {"cpu": 4}), on={"a": 1})
    assert fit(counted, placed(doubled, ["n1"], each={"cpu": "500m"})) == 4


@pytest.mark.parametrize(
    ("hard", "claim", "fits"),
    [
        ({"requests.storage": "35Gi"}, DATA, 3),
        ({"storage": "35Gi"}, DATA, 3),
        ({"requests.storage": "65Gi"}, DATA | {"count": 3}, 2),
        ({"persistentvolumeclaims": 2}, DATA, 2),
        ({"count/persistentvolumeclaims": 2}, DATA, 2),
        ({f"{OF_FAST}requests.storage": "20Gi"}, DATA, 2),
        ({f"{OF_FAST}persistentvolumeclaims": 4}, DATA | {"storageClassName": "fast"}, 4),
        ({f"{OF_FAST}persistentvolumeclaims": 0}, DATA | {"storageClassName": "slow"}, 100),
        ({"requests.storage": "10Gi"}, DATA | {"perReplica": False}, 100),
        ({"requests.storage": "9Gi"}, DATA | {"perReplica": False}, 0),
    ],
)
def test_new_claims_are_charged_to_quotas(hard, claim, fits):
    assert fit(member(quotas=[quota(hard)], storage=STORAGE), workload(claims=[claim])) == fits


def test_claims_that_exist_cost_nothing_and_those_promised_to_others_do():
    existing = {"boundClaims": [{"namespace": "default", "name": "data-0"}]}
    existing["unboundClaims"] = [{"namespace": "default", "name": "data-1"}]
    counted = member(quotas=[quota({"requests.storage": "40Gi"}, {"storage": "20Gi"})], storage=STORAGE | existing)
    other = workload(name="other", claims=[DATA | {"name": "logs"}])
    assert (fit(counted, workload(claims=[DATA])), fit(counted, workload(claims=[DATA]), other)) == (4, 3)
    assert "insufficient storage quota (a: enough for 4 of 5 replicas)" in why_not(counted, workload(claims=[DATA]), 5)


def test_of_the_scopes_only_a_volume_attributes_class_is_a_claims():
    silver = {"key": "VolumeAttributesClass", "operator": "In", "values": ["silver"]}
    quotas = [quota({"persistentvolumeclaims": 2}, {}, silver), quota({"requests.storage": 0}, {}, GOLD, name="gold")]
    scoped = member(quotas=quotas, storage=STORAGE)
    assert fit(scoped, workload(claims=[DATA], priorityClassName="gold")) == 100
    assert fit(scoped, workload(claims=[DATA | {"volumeAttributesClassName": "silver"}])) == 2


def test_a_quota_binds_a_cluster_that_gives_no_other_figures():
    assert fit(cluster("a", inventory={"quotas": [quota({"limits.cpu": 5})]}), workload(SIZED)) == 2
