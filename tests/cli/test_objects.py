"""`apply`, `get` and `delete`."""

from pathlib import Path

import pytest

from tests.builders import binding, cluster

ROLE = """\
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: viewer}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata: {name: roles}
spec: {resourceSelectors: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}]}
"""


def names(result):
    return [item["metadata"]["name"] for item in result.json["items"]]


def test_apply_says_what_it_did_on_either_database(cli, file_of, database_url, monkeypatch):
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", database_url)
    assert cli("apply", "-f", file_of(cluster("east"), binding("web", 2))).out == (
        "cluster east created\nresourcebinding default/web created\n"
    )
    assert cli("apply", "-f", file_of(cluster("east"), binding("web", 3))).out == (
        "cluster east unchanged\nresourcebinding default/web configured\n"
    )
    assert cli("get", "bindings").row("web")[2:] == ["3", "Pending", "-"]


def test_a_dry_run_and_a_bad_file_write_nothing(cli, examples):
    assert "cluster eu-west created (dry run)" in cli("apply", "-f", examples, "--dry-run").out
    Path("bad.yaml").write_text("kind: Cluster\n")
    assert cli("apply", "-f", examples, "-f", "bad.yaml", status=2).out == ""
    assert names(cli("get", "clusters", "-o", "json")) == []


def test_a_workload_that_omits_replicas_keeps_the_stored_number(cli, applied, examples):
    Path("unsized.yaml").write_text((examples / "workloads.yaml").read_text().replace("  replicas: 12\n", ""))
    result = cli("apply", "-f", "unsized.yaml", "-f", examples / "policies.yaml", "-o", "json")
    assert result.json["items"][0]["spec"]["replicas"] == 12


def test_apply_warns_of_targets_that_it_ignores(cli, file_of):
    cli("apply", "-f", file_of(binding("web", 2)))
    result = cli("apply", "-f", file_of(binding("web", 2, on={"west": 2})))
    assert result.err.startswith("warning: resourcebinding default/web: ")


def test_get_takes_the_names_that_kubectl_does(cli, applied):
    for word in ("bindings", "binding", "rb", "ResourceBinding", "resourcebindings.work.karmada.io"):
        assert len(names(cli("get", word, "-n", "shop", "-o", "json"))) == 5
    for words in (["cluster", "staging"], ["Clusters", "staging"], ["cluster/staging"]):
        assert cli("get", *words, "-o", "json").json["kind"] == "Cluster"
    for words in (["rb", "shop/web-deployment"], ["rb/web-deployment", "-n", "shop"]):
        assert cli("get", *words, "-o", "json").json["spec"]["replicas"] == 12
    assert names(cli("get", "cluster/staging", "cluster/us-east", "-o", "json")) == ["staging", "us-east"]


def test_get_selects_by_namespace_and_label(cli, applied):
    assert len(names(cli("get", "bindings", "-A", "-o", "json"))) == 6
    assert names(cli("-n", "analytics", "get", "bindings", "-o", "json")) == ["nightly-report-cronjob"]
    assert names(cli("get", "bindings", "-A", "-l", "app=orders-db", "-o", "json")) == ["orders-db-statefulset"]
    assert names(cli("get", "clusters", "-l", "geo=eu,env!=prod", "-o", "json")) == ["staging"]
    assert "-A lists every namespace" in cli("get", "bindings").err


def test_a_cluster_scoped_binding_needs_no_namespace(cli, applied):
    Path("role.yaml").write_text(ROLE)
    cli("apply", "-f", "role.yaml")
    for words in (["crb"], ["bindings"]):
        assert names(cli("get", *words, "-o", "json")) == ["viewer-clusterrole"]
    cli("delete", "bindings", "--all", "-n", "analytics")
    assert cli("delete", "binding", "viewer-clusterrole").out == "clusterresourcebinding viewer-clusterrole deleted\n"


def test_the_cluster_table_shows_health_and_use(cli, applied):
    result = cli("get", "clusters")
    assert result.row("eu-west")[1:] == [
        "Ready",
        "declared",
        "v1.34.3",
        "aws",
        "eu-west-1",
        "12/12",
        "36/96",
        "140Gi/384Gi",
    ]
    assert "CompleteAPIEnablements:" in result.row("eu-central")
    assert result.err == ""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("get pods", "unknown type 'pods'"),
        ("get cluster eu-wset", "cluster eu-wset not found; did you mean eu-west?"),
        ("get rb web-deployment", "binding default/web-deployment not found; did you mean shop/web-deployment?"),
        ("get rb web -n shop", "did you mean shop/web-deployment?"),
        ("get rb shop/web-deployment -n other", "is not in namespace other"),
        ("get rb web-deployment -A", "needs its namespace"),
        ("get rb -n Shop", "--namespace: 'Shop' is not valid"),
        ("get clusters staging -l a=b", "names or -l, not both"),
        ("get clusters -l a=(", "label selector"),
        ("delete", "give a type and names"),
        ("delete clusters", "give names, -l LABELS or --all"),
        ("delete clusters --selector=", "give names, -l LABELS or --all"),
        ("delete clusters staging --all", "only one of them"),
    ],
)
def test_a_bad_request_names_its_cause(cli, applied, arguments, expected):
    assert expected in cli(*arguments.split(), status=2).err


def test_delete_is_all_or_nothing(cli, applied):
    cli("delete", "cluster", "staging", "absent", status=2)
    assert cli("delete", "cluster", "staging", "--dry-run").out == "cluster staging deleted (dry run)\n"
    assert cli("delete", "cluster", "staging", "absent", "--ignore-not-found").out == "cluster staging deleted\n"
    assert "staging" not in names(cli("get", "clusters", "-o", "json"))


def test_delete_selects_by_label(cli, applied):
    assert cli("delete", "bindings", "-A", "-l", "tier=frontend").out.count("deleted") == 2
    assert len(names(cli("get", "bindings", "-A", "-o", "json"))) == 4


def test_a_cluster_that_holds_targets_needs_force(cli, applied):
    assert "--force" in cli("delete", "cluster", "eu-central", status=3).err
    assert cli("delete", "cluster", "eu-central", "--force").out == "cluster eu-central deleted\n"


def test_the_files_that_were_applied_can_be_deleted(cli, applied, examples):
    assert cli("delete", "-f", examples).out.count("deleted") == 11
    assert cli("get", "clusters").err == "No clusters found.\n"
    assert cli("delete", "-f", examples, "--ignore-not-found").err == "Nothing to delete.\n"


def test_a_selector_picks_among_the_files(cli, examples):
    assert cli("apply", "-f", examples, "-l", "env=staging").out == "cluster staging created\n"
    cli("apply", "-f", examples)
    assert cli("delete", "-f", examples, "-l", "env=staging").out == "cluster staging deleted\n"
    for selector in ("geo=nowhere", ""):
        cli("delete", "-f", examples, "-l", selector, status=2)


@pytest.mark.parametrize("command", ["apply", "delete"])
def test_files_of_another_namespace_than_the_one_named_are_refused(cli, applied, examples, command):
    result = cli(command, "-f", examples, "-n", "shop", status=2)
    assert "analytics/nightly-report-cronjob is not in namespace shop" in result.err
    assert len(names(cli("get", "bindings", "-A", "-o", "json"))) == 6
