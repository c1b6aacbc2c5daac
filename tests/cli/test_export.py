"""From an export, the commands that need no database decide as the daemon would."""

import random
from pathlib import Path

import pytest

from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster, node, quota
from tests.support import objects
from tests.support.kube import write_kubeconfig


def exported(cli, form="yaml"):
    path = Path(f"export.{form}")
    path.write_text(cli("export", "-o", form).out)
    return path


def random_bindings(choose, prefix):
    sizes = [(choose.randint(1, 6), choose.choice(["500m", 1, 3])) for _ in range(8)]
    return [
        binding(f"{prefix}{index}", *size, choose.choice([EQUAL, DYNAMIC, AGGREGATED]), priority=choose.randint(0, 2))
        for index, size in enumerate(sizes)
    ]


def changes(result):
    return [(each["scenario"], each["changes"], each["capacity"]) for each in result.json["items"]]


@pytest.mark.parametrize(("seed", "form"), [(1, "yaml"), (2, "json")])
def test_what_is_reserved_and_what_is_queued_count_offline(cli, file_of, seed, form):
    choose = random.Random(seed)
    by_nodes = cluster("c", inventory={"nodes": [node(f"n{index}", 8, choose.randint(0, 4)) for index in range(3)]})
    cli(
        "apply",
        "-f",
        file_of(cluster("a", 30, 2), cluster("b", 24), by_nodes, quota(cpu=66), *random_bindings(choose, "old")),
    )
    cli("sync")
    cli("apply", "-f", file_of(*random_bindings(choose, "new")))
    export = exported(cli, form)

    losses = ("--each", "cluster", "-o", "json")
    assert changes(cli("simulate", "-f", export, *losses, status=1)) == changes(cli("simulate", *losses, status=1))
    offline = cli("schedule", "-f", export, "-o", "json", status=1)
    cli("sync")
    assert offline.targets == cli("get", "bindings", "-o", "json").targets
    assert "exported" not in str([each["status"] for each in offline.json["items"]])


def test_a_joined_cluster_comes_with_its_nodes_quotas_storage_and_pods(cli, file_of, member, tmp_path, monkeypatch):
    member.create_all(
        objects.node("n1", 4),
        objects.node("n2", 4),
        objects.quota({"cpu": "7"}, {"cpu": "2"}),
        objects.storage_class("fast"),
        *objects.deployed("old", ["n1", "n2"]),
    )
    cli("join", "--kubeconfig", write_kubeconfig(tmp_path / "kubeconfig", {"a": member.context}))
    cli("apply", "-f", file_of(binding("old", 2, 1, EQUAL, on={"a": 2})))
    cli("sync")
    claims = {"volumeClaims": [{"name": "data", "size": "1Gi", "storageClassName": "fast"}]}
    wanted = binding("large", 1, 4), binding("stored", 1, 1, extensions=claims), binding("many", 9, "500m")
    cli("apply", "-f", file_of(*wanted))

    offline = cli("schedule", "-f", exported(cli), "-o", "json", status=1)
    cli("sync")
    stored = cli("get", "bindings", "-o", "json")
    assert offline.targets == stored.targets
    assert (stored.targets["large"], stored.targets["stored"]) == ({}, {"a": 1})

    monkeypatch.setenv("PLACEMENT_CAPACITY_MAX_AGE_SECONDS", "0.001")
    small = file_of(binding("small", 1, "10m"))
    assert "no current capacity figures" in cli("schedule", "-f", exported(cli), small, status=1).out


def test_applying_an_export_stores_none_of_its_marks(cli, placed, monkeypatch):
    export = exported(cli)
    before = cli("get", "bindings", "-A", "-o", "json").targets
    cli("apply", "-f", export, "--database-url", "sqlite:///copy.db")
    copies = [
        cli("get", kind, "-A", "-o", "json", "--database-url", "sqlite:///copy.db") for kind in ("clusters", "bindings")
    ]
    assert (copies[1].targets, [each for each in copies if "exported" in each.out]) == (before, [])


@pytest.mark.direct
def test_settings_that_bear_on_decisions_are_noted(cli, monkeypatch):
    assert "--config" not in cli("export").err
    monkeypatch.setenv("PLACEMENT_FAILOVER_TOLERATION_SECONDS", "7")
    assert "give the same with --config" in cli("export").err
