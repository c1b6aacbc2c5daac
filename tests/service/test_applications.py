"""An application from its files, through applies, adoption and drains, as the store and the consumers see it."""

import pytest

from placement.manifests import load
from placement.model.meta import Key
from placement.service import maintenance
from placement.service import objects as stored
from placement.service.adopt import adopt
from placement.service.consumers import listed_targets
from placement.service.simulate import simulate
from tests.builders import EQUAL, binding, cluster, groups, on_only
from tests.support import objects
from tests.support.applications import ingress, manifest, policy, written
from tests.support.live import running
from tests.support.objects import service

APIS = ["apps/v1/Deployment", "v1/ConfigMap", "v1/Secret", "v1/Service", "networking.k8s.io/v1/Ingress"]
WEB = objects.workload("Deployment", "web", 2, volumes=[{"name": "v", "configMap": {"name": "conf"}}])
CONF, TLS = objects.config_map("conf"), objects.secret("tls")
SERVICE, INGRESS = service("web", app="web"), ingress("web", "web", "tls")
A_THEN_B = {"clusterAffinities": groups("a", "b"), "replicaScheduling": EQUAL}
POLICY = policy(WEB, SERVICE, INGRESS, propagateDeps=True, placement=A_THEN_B)
APP = (WEB, CONF, SERVICE, INGRESS, TLS, POLICY)
DEPENDENCIES = ("conf-configmap", "tls-secret", "web-ingress", "web-service")


@pytest.fixture
def rendered(tmp_path):
    return lambda *manifests: load([written(tmp_path / "app.yaml", *manifests)]).objects


def join(live, **cpus):
    for name, cpu in cpus.items():
        live.join(name, cpu, apis=APIS)


def where(live):
    """Each binding's clusters in the view, as one word."""
    found = {}
    for name, target in live.sql("SELECT binding, cluster FROM placements ORDER BY cluster"):
        found[name] = found.get(name, "") + target
    return found


def drain(live, name):
    maintenance.set_maintenance(live.store, live.settings, [name], "Draining", "operator")
    live.settle()


def remaining(live, name):
    return {each.key.name: (each.blocked, each.why) for each in maintenance.remaining(live.store, name)}


def routed(live, name):
    return {each.cluster: each.state for each in listed_targets(live.store, Key("default", name), 600)}


def test_the_history_of_a_dependency_begins_with_no_targets(live, rendered):
    join(live, a=9, b=9)
    live.apply(*rendered(*APP))
    assert [[entry.before for entry in live.history(name)] for name in DEPENDENCIES] == [[{}]] * len(DEPENDENCIES)


@pytest.mark.parametrize("order", [APP, APP[::-1]], ids=["workload first", "workload last"])
def test_a_drain_waits_for_the_workload_and_leaves_nothing_behind(live, rendered, order):
    join(live, a=9, b=9)
    live.apply(*rendered(*order))
    drain(live, "a")
    live.wait(570)
    left = remaining(live, "a")
    assert left.pop("web-deployment") == (False, "waiting for its replacement to be ready")
    by_the_workload = dict.fromkeys(DEPENDENCIES, (False, "needed by default/web-deployment"))
    assert left == by_the_workload | {"tls-secret": (False, "needed by default/web-deployment, default/web-ingress")}
    live.listing("b", *running("web", 2))
    assert where(live) == dict.fromkeys([*DEPENDENCIES, "web-deployment"], "b")


def test_the_secret_of_an_ingress_leaves_with_the_workload_that_brought_both(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(*APP))
    maintenance.reschedule(live.store, live.settings, [Key("default", "web-ingress")], "operator")
    live.settle()
    assert where(live)["tls-secret"] == "ab"
    live.delete("ResourceBinding", "web-deployment")
    assert where(live) == dict.fromkeys(["tls-secret", "web-ingress", "web-service"], "a")


def test_a_dependency_is_blocked_on_a_drained_cluster_if_its_parent_is(live, rendered):
    join(live, a=9)
    entry = {"name": "absent", "clusters": [{"name": "a"}]}
    live.apply(*rendered(WEB, CONF, POLICY), binding("old", requiredBy=[entry], placement=on_only("z")))
    drain(live, "a")
    left = remaining(live, "a")
    assert left["conf-configmap"] == (True, "needed by default/web-deployment, which cannot move")
    assert left["old"] == (True, "its requiredBy names default/absent, which has no binding here; edit or delete it")


@pytest.mark.parametrize("pods_end", [True, False])
def test_consumers_keep_a_dependency_under_its_parents_last_pods_for_a_time(live, rendered, pods_end):
    join(live, a=9, b=9, c=9)
    live.apply(*rendered(WEB, CONF, POLICY))
    live.listing("a", *running("web", 2))
    live.listing("c", *running("web", 1))  # It was never a target.
    drain(live, "a")
    live.listing("b", *running("web", 2))
    assert routed(live, "web-deployment") == {"b": "Active"}
    assert routed(live, "conf-configmap") == {"a": "Draining", "b": "Active"}
    if pods_end:
        live.listing("a")
    else:
        live.wait(630)
    assert routed(live, "conf-configmap") == {"b": "Active"}


def test_a_workload_applied_without_its_companions_files_still_has_them_follow(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(*APP))
    before, revision = where(live), live.revision
    assert before["web-service"] == before["tls-secret"] == "ab"
    assert simulate(live.store, live.settings, changes=rendered(WEB, POLICY))[0].changes == ()
    live.apply(*rendered(WEB, POLICY))
    assert (where(live), live.revision) == (before, revision)
    live.apply(*rendered(WEB, service("web", app="other"), INGRESS, TLS, POLICY))
    assert where(live) == before | dict.fromkeys(["tls-secret", "web-ingress", "web-service"], "a")


def test_an_ingress_applied_without_its_service_still_follows_and_brings_its_new_secret(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(*APP))
    live.apply(*rendered(WEB, ingress("web", "web", "renewed"), objects.secret("renewed"), POLICY))
    assert [where(live).get(name) for name in ("web-service", "web-ingress", "renewed-secret")] == ["ab"] * 3


def test_an_ingress_applied_without_its_workload_has_its_new_secret_wherever_it_is(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(*APP))
    live.apply(*rendered(ingress("web", "web", "renewed"), objects.secret("renewed"), POLICY))
    assert where(live)["renewed-secret"] == where(live)["web-ingress"] == "ab"
    live.delete("ResourceBinding", "web-deployment")
    assert where(live)["renewed-secret"] == where(live)["web-ingress"] == "a"


def test_absent_companions_still_follow_once_the_policy_is_renamed(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(*APP))
    before = where(live)
    for _ in range(2):  # By the second apply, the stored workload has the new policy too.
        live.apply(*rendered(WEB, POLICY | {"metadata": {"name": "renamed"}}))
        assert where(live) == before


def test_a_rollout_applied_without_the_deployment_that_has_its_pod_keeps_what_that_pod_needs(live, rendered):
    source = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = manifest("argoproj.io/v1alpha1/Rollout", "web", spec={"replicas": 2, "workloadRef": source})
    rules = policy(rollout, propagateDeps=True)
    live.apply(cluster("a", 9, apis=[*APIS, "argoproj.io/v1alpha1/Rollout"]), *rendered(rollout, WEB, CONF, rules))
    live.apply(*rendered(rollout, rules))
    assert where(live) == dict.fromkeys(["conf-configmap", "web-deployment", "web-rollout"], "a")


def test_a_rollout_whose_pod_is_in_the_files_drops_what_that_pod_no_longer_names(live, rendered):
    source = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = manifest("argoproj.io/v1alpha1/Rollout", "web", spec={"replicas": 2, "workloadRef": source})
    bare = manifest("apps/v1/Deployment", "web", spec={"template": {"spec": {"containers": [{"name": "c"}]}}})
    rules = policy(rollout, propagateDeps=True)
    live.apply(cluster("a", 9, apis=[*APIS, "argoproj.io/v1alpha1/Rollout"]), *rendered(rollout, WEB, CONF, rules))
    live.apply(*rendered(rollout, bare, rules))
    assert where(live) == {"web-deployment": "a", "web-rollout": "a"}


def test_a_workload_applied_without_the_autoscaler_that_follows_it_is_not_given_a_count(live, rendered):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = manifest(
        "autoscaling/v2/HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target, "minReplicas": 5}
    )
    rules = policy(WEB, scaler, propagateDeps=True)
    live.apply(cluster("a", 9, apis=[*APIS, "autoscaling/v2/HorizontalPodAutoscaler"]), *rendered(WEB, scaler, rules))
    live.apply(*rendered(WEB, rules))
    assert live.held("web-deployment") == {"a": 5}
    assert [each.replicas for each in listed_targets(live.store, Key("default", "web-deployment"))] == [None]

    live.delete("ResourceBinding", "web-horizontalpodautoscaler")
    live.apply(*rendered(WEB, rules))
    assert [each.replicas for each in listed_targets(live.store, Key("default", "web-deployment"))] == [2]


def test_attaching_a_dependency_takes_away_no_placement_that_other_files_gave_it(live, rendered):
    join(live, a=9, c=9)
    live.apply(*rendered(CONF, policy(CONF, name="shared", placement=on_only("c"))))
    assert simulate(live.store, live.settings, changes=rendered(WEB, CONF, POLICY))[0].changes[0].after.keys() == {
        *"ac"
    }
    _, conf = stored.apply(live.store, live.settings, rendered(WEB, CONF, POLICY), "tester")
    live.settle()
    assert (conf.outcome, where(live)["conf-configmap"]) == ("unchanged", "ac")
    assert "keeps the placement that other files gave it" in conf.warnings[0]


def test_a_dependency_that_its_workloads_policy_stops_selecting_only_follows(live, rendered):
    join(live, a=1, b=9)
    live.apply(*rendered(WEB, CONF, policy(WEB, CONF, propagateDeps=True, placement=A_THEN_B)))
    assert where(live)["conf-configmap"] == "ab"
    live.apply(*rendered(WEB, CONF, POLICY))
    assert where(live)["conf-configmap"] == "b"


def test_adopt_takes_dependencies_along(live, rendered):
    join(live, a=9, b=9)
    live.listing("b", *running("web", 2))
    results = adopt(live.store, live.settings, rendered(*APP), "operator")
    assert all(each.adopted and each.binding.spec.held.keys() == {"b"} for each in results)
    assert set(where(live).values()) == {"b"}
    live.settle()
    own_placement = dict.fromkeys(["web-service", "web-ingress", "tls-secret"], "ab")
    assert where(live) == {"web-deployment": "b", "conf-configmap": "b", **own_placement}


def test_adopt_leaves_the_dependencies_of_a_workload_that_runs_nowhere(live, rendered):
    join(live, a=9)
    assert not any(each.adopted for each in adopt(live.store, live.settings, rendered(*APP), "operator"))


def test_declaring_its_dependencies_does_not_move_an_adopted_workload(live, rendered):
    join(live, a=9, b=9)
    live.listing("b", *running("web", 2))
    adopt(live.store, live.settings, rendered(WEB, policy(WEB, placement=on_only("a"))), "operator")
    live.settle()
    live.apply(*rendered(WEB, CONF, policy(WEB, propagateDeps=True, placement=on_only("a"))))
    assert where(live) == {"web-deployment": "b", "conf-configmap": "b"}
    live.apply(*rendered(WEB, CONF, policy(WEB, propagateDeps=True, placement=on_only("a", "c"))))
    assert live.held("web-deployment") == {"a": 2}


def test_reading_its_completions_does_not_move_an_adopted_job(live):
    def job(**extensions):
        return binding("web", 2, 1, EQUAL, placement=on_only("a"), extensions=extensions)

    join(live, a=9, b=9)
    live.listing("b", *running("web", 2))
    adopt(live.store, live.settings, [job()], "operator")
    live.settle()
    live.apply(job(completions=10))
    assert live.held() == {"b": 2}


def test_a_claim_stays_while_its_workload_is_scaled_to_zero_or_cannot_take_its_data(live, rendered):
    def app(replicas):
        volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        web = objects.workload("Deployment", "web", replicas, volumes=volumes)
        return rendered(web, objects.claim("data"), policy(web, propagateDeps=True, placement=A_THEN_B))

    def member(name, **storage):
        classes = [{"name": "disk", "provisions": True, "default": True}]
        inventory = {"storage": {"classes": classes, **storage}}
        return cluster(name, 9, apis=[*APIS, "v1/PersistentVolumeClaim"], inventory=inventory)

    live.apply(member("a", boundClaims=[{"namespace": "default", "name": "data"}]), member("b"), *app(1))
    live.apply(*app(0))
    assert where(live)["data-persistentvolumeclaim"] == "a"
    for replicas in (0, 1):
        live.apply(*app(replicas))
        drain(live, "a")
        live.wait(900)
        assert where(live) == {"web-deployment": "a", "data-persistentvolumeclaim": "a"}
