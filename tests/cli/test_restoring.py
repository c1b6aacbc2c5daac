"""The commands of a restore: `sync --collect-only`, `drift` and `adopt --overwrite`."""

import pytest
import yaml

from tests.builders import EQUAL, binding
from tests.support import objects
from tests.support.kube import write_kubeconfig

WEB = binding("web", 2, 1, EQUAL)
CART = binding("cart", 2, 1, EQUAL, namespace="shop")
CART = CART.replace(metadata=CART.metadata.replace(labels={"team": "sales"}))


@pytest.fixture
def drifted(cli, monkeypatch, database_url, scripted, file_of, tmp_path):
    """Both workloads are recorded on a and b, and run on b alone. Gives the two members."""
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", database_url)
    a, b = scripted(), scripted()
    for member in (a, b):
        member.objects.append(objects.node("n1"))
    cli("join", "--kubeconfig", write_kubeconfig(tmp_path / "fleet", {"a": a.context, "b": b.context}))
    cli("apply", "-f", file_of(WEB, CART))
    cli("sync")
    in_shop = objects.deployed("cart", ["n1", "n1"])
    for each in in_shop:
        each["metadata"]["namespace"] = "shop"
    b.objects += [*objects.deployed("web", ["n1", "n1"]), *in_shop]
    cli("sync", "--collect-only")
    return a, b


def drifting(cli, *choice, status=1):
    return {item["name"] for item in cli("drift", *choice, "-o", "json", status=status).json["items"]}


def test_drift_covers_every_namespace_unless_told_otherwise(cli, drifted):
    assert [line.split() for line in cli("drift", "web", status=1).out.splitlines()] == [
        ["NAMESPACE", "NAME", "CLUSTER", "REPLICAS", "PODS", "READY", "DIFFERENCE"],
        ["default", "web", "a", "1", "0", "0", "NoPods"],
        ["default", "web", "b", "1", "2", "2", "MorePods"],
    ]
    assert drifting(cli) == drifting(cli, "-A") == {"web", "cart"}
    for choice in ("-n shop", "-l team=sales", "shop/cart", "deployment/cart -n shop"):
        assert drifting(cli, *choice.split()) == {"cart"}
    assert "No bindings found" in cli("drift", "-n", "shopp").err

    first = yaml.safe_load(cli("drift", "-o", "yaml", status=1).out)["items"][0]
    assert first.pop("collectedAt").endswith("Z")
    names = {"namespace": "default", "name": "web", "kind": "Deployment", "workload": "web", "cluster": "a"}
    assert first == names | {"difference": "NoPods", "replicas": 1, "pods": 0, "readyPods": 0}


def test_overwriting_ends_the_drift_of_the_bindings_that_are_chosen(cli, drifted):
    preview = cli("adopt", "--overwrite", "--dry-run")
    assert preview.row("cart") == ["shop", "cart", "adopted", "(dry", "run)", "a=1,b=1", "b=2"]
    assert "placement drain a" in preview.err
    for choice in ("-n shop", "-l team=sales", "shop/cart"):
        (item,) = cli("adopt", "--overwrite", "--dry-run", *choice.split(), "-o", "json").json["items"]
        assert (item["adopted"], item["result"], item["before"]) == (True, "adopted", {"a": 1, "b": 1})

    cli("adopt", "--overwrite", "-n", "shop")
    assert drifting(cli) == {"web"}
    assert cli("adopt", "--overwrite").row("cart")[2] == "unchanged"
    cli("sync")
    assert "No drift found" in cli("drift").err
    assert cli("history", "web", "-o", "json").json["items"][-1]["actor"] == "cli:ada"


def test_arguments_after_a_file_are_more_files(cli, drifted, file_of):
    files = file_of(WEB), file_of(CART)
    assert cli("adopt", "-f", *files).row("cart")[2] == "skipped"
    cli("adopt", "--overwrite", "-f", *files)
    assert cli("get", "bindings", "-A", "-o", "json").targets == {"web": {"b": 2}, "cart": {"b": 2}}


def test_a_cluster_that_cannot_be_read_is_never_taken_for_an_empty_one(cli, drifted):
    a, _ = drifted
    a.answers["/api/v1/pods"] = 403
    cli("sync", "--collect-only")
    assert "cannot tell what runs on a" in cli("adopt", "--overwrite", "--warnings-as-errors", status=2).err
    assert cli("adopt", "--overwrite").row("web")[2:5] == ["adopted", "a=1,b=1", "a=1,b=2"]
    result = cli("drift", status=3)
    assert (result.row("web")[-1], "cannot tell what runs on a" in result.err) == ("Unknown", True)


def test_collecting_alone_decides_nothing(cli, drifted, file_of):
    cli("apply", "-f", file_of(binding("new", 1, 1)))
    assert "2 of 2 clusters ready" in cli("sync", "--collect-only").out
    assert cli("get", "bindings", "-o", "json").targets["new"] == {}


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["adopt"], "give the manifests with -f"),
        (["adopt", "app.yaml"], "give the manifests with -f"),
        (["adopt", "-l", "a=b"], "give them with --overwrite and without -f"),
        (["adopt", "--overwrite", "-A", "-f", "app.yaml"], "give them with --overwrite and without -f"),
        (["adopt", "--overwrite", "app.yaml"], "not found"),
        (["adopt", "--overwrite", "-l", ""], "-l is empty"),
        (["adopt", "--overwrite", "-n", ""], "-n is empty"),
        (["adopt", "--overwrite", "web", "-l", "a=b"], "give names or -l, not both"),
        (["drift", "absent"], "not found"),
        (["drift", "-n", "Not_A_Name"], "--namespace"),
        (["drift", "web", "-A"], "a name needs its namespace"),
    ],
)
def test_bad_usage_is_explained(cli, arguments, error):
    assert error in cli(*arguments, status=2).err
