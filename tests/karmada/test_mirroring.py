"""The store follows Karmada, and refuses to be edited in its place."""

import httpx

from tests import builders
from tests.builders import DUPLICATED
from tests.support import objects
from tests.support.commands import run_cli
from tests.support.karmada.plane import WORK_API
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually


def test_deletions_and_new_creations_are_followed_even_while_no_daemon_runs(karmada, bridge, operator, settled):
    karmada.clusters("a", "b")
    for name in ("gone", "reborn", "kept"):
        karmada.binding(name, 2)
    daemon = bridge()
    settled()
    daemon.stop()

    karmada.delete("gone")
    karmada.delete("reborn")
    karmada.binding("reborn", 3, placement=karmada.placement(only=["a"]))
    karmada.delete_cluster("b")
    bridge()
    karmada.wait_for("reborn", a=3)
    karmada.wait_for("kept", a=2)
    assert not operator.sql("SELECT 1 FROM karmada_bindings WHERE binding = 'gone'")
    deleted = operator.sql("SELECT binding FROM decision_history WHERE cause = 'Deleted' ORDER BY binding")
    assert deleted == [("gone",), ("reborn",)]

    karmada.binding("settings", kind="ConfigMap", placement=karmada.placement(DUPLICATED))
    karmada.wait_for("settings", a=0)
    karmada.cluster("b")
    karmada.wait_for("settings", a=0, b=0)
    karmada.delete("kept")
    eventually(lambda: "kept" not in operator.placements())


def test_an_edit_here_says_where_to_make_it_and_a_cordon_works(karmada, bridge, operator, settled, sqlite_url):
    karmada.clusters("a", "b")
    karmada.binding("web", 2, metadata=karmada.policy("shop", ""))
    daemon = bridge()
    settled()
    here = ("-n", karmada.namespace)
    exported = operator.run("get", "binding", "web", *here, "-o", "json")
    env = {"PLACEMENT_DATABASE_URL": sqlite_url}
    for command in (("delete", "binding", "web", *here), ("reschedule", "web", *here), ("apply", "-f", "-")):
        refused = run_cli(*command, env=env, stdin=exported)
        assert refused.returncode != 0
        assert f"Deployment web or PropagationPolicy {karmada.namespace}/shop there" in refused.stderr
    assert "mirrored from Karmada" in run_cli("delete", "cluster", "a", "--force", env=env).stderr
    reply = httpx.delete(
        f"{daemon.url}/apis/{WORK_API}/namespaces/{karmada.namespace}/resourcebindings/web", trust_env=False
    )
    assert (reply.status_code, "mirrored from Karmada" in reply.text) == (409, True)

    operator.run("cordon", "a")
    karmada.edit_cluster("a", metadata={"labels": {"edited": "yes"}})
    eventually(lambda: operator.json("get", "cluster", "a")["metadata"]["labels"].get("edited"))
    karmada.edit("web", replicas=4)
    karmada.wait_for("web", a=1, b=3)


def test_a_member_that_is_joined_too_is_fitted_node_by_node(karmada, bridge, operator, member):
    member.create_all(objects.node("n1", cpu=3), objects.node("n2", cpu=3))
    karmada.cluster("a", cpu=6)
    bridge()
    operator.join(a=member)
    eventually(lambda: operator.reasons("CapacityCurrent").get("a"))
    karmada.binding("web", 3, cpu=2)
    eventually(lambda: karmada.scheduled("web").get("reason") == "Unschedulable")
    member.create(objects.node("n3", cpu=2))
    karmada.wait_for("web", a=3)


def test_settings_that_do_not_suit_are_refused_and_a_mirror_can_be_ended(
    karmada, bridge, operator, sqlite_url, tmp_path
):
    def refusal(*flags):
        done = run_cli(
            "serve", "--listen", "127.0.0.1:0", *flags, env={"PLACEMENT_DATABASE_URL": sqlite_url}, seconds=30
        )
        assert (done.returncode, "Traceback" in done.stderr) == (2, False)
        return done.stderr

    assert "shadow: needs karmada_kubeconfig" in refusal("--shadow")
    assert "missing" in refusal("--karmada-kubeconfig", tmp_path / "missing")
    assert "--karmada-context" in refusal("--karmada-kubeconfig", write_kubeconfig(tmp_path / "empty", {}))

    karmada.cluster("a")
    karmada.binding("web", 2)
    daemon = bridge()
    operator.apply(builders.binding("local", 1, placement={"clusterAffinity": {"clusterNames": ["a"]}}))
    eventually(lambda: operator.placements().items() >= {"web": {"a": 2}, "local": {"a": 1}}.items())
    karmada.wait_for("web", a=2)
    assert "stop that first" in refusal("--karmada-kubeconfig", karmada.kubeconfig, "--shadow")
    daemon.stop()
    assert "a database to itself" in refusal("--karmada-kubeconfig", karmada.kubeconfig, "--shadow")
    assert "placement db unmirror" in refusal()

    operator.run("db", "unmirror")
    assert operator.sync() == {"local": {"a": 1}}
    assert karmada.targets("web") == {"a": 2}


def test_a_federated_quota_is_mirrored_and_holds_a_binding_back(karmada, bridge, operator, settled):
    path = f"/apis/policy.karmada.io/v1alpha1/namespaces/{karmada.namespace}/federatedresourcequotas"
    karmada.clusters("a")
    karmada.server.request("POST", path, builders.quota(namespace=karmada.namespace, cpu=3).document())
    bridge()
    karmada.binding("web", 4)
    eventually(lambda: "QuotaExceeded" in str(karmada.scheduled("web")))
    assert karmada.targets("web") == {}

    karmada.server.request("PATCH", f"{path}/team", {"spec": {"overall": {"cpu": "4"}}})
    karmada.wait_for("web", a=4)
    assert operator.sql("SELECT hard, used FROM quota_usage") == [(4, 4)]
    karmada.server.request("DELETE", f"{path}/team")
    eventually(lambda: not operator.sql("SELECT 1 FROM quota_usage"))
