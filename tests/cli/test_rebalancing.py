"""The `rebalance` command, and quotas on the command line."""

import pytest

from tests.builders import DYNAMIC, binding, cluster, priced, quota
from tests.rebalance.world import gpu_case


@pytest.fixture
def dear(cli, file_of, monkeypatch):
    """Three bindings run on a dear cluster, and a cheap one has come since."""
    monkeypatch.setenv("PLACEMENT_GRACE_PERIOD_SECONDS", "0")
    labelled = binding("db", 2, 1, DYNAMIC)
    labelled = labelled.replace(metadata=labelled.metadata.replace(labels={"tier": "data"}))
    work = [binding("web", 4, 1, DYNAMIC), labelled, binding("theirs", 1, 1, DYNAMIC, namespace="shop")]
    for objects in ([priced("dear", 100, "0.5"), *work], [priced("cheap", 100, "0.25")]):
        cli("apply", "-f", file_of(*objects))
        cli("sync")


def targets(cli):
    return cli("get", "bindings", "-A", "-o", "json").targets


def test_it_prints_each_move_the_cost_and_the_bound_and_then_moves(cli, dear):
    before = targets(cli)
    preview = cli("rebalance", "-A", "--dry-run")
    assert " ".join(preview.row("web")) == "default web dear=4 cheap=4 Cost it saves 1 an hour"
    assert "3 bindings to change, 7 replicas to move." in preview.out
    assert "Cost an hour: 3.50 before, 1.75 after, 0.0% above the proven bound of 1.75." in preview.out
    assert targets(cli) == before

    assert cli("rebalance", "-A").out == f"{preview.out}Rebalanced.\n"
    assert targets(cli) == {"web": {"cheap": 4}, "db": {"cheap": 2}, "theirs": {"cheap": 1}}
    assert cli("rebalance", "-A").out.startswith("Nothing to move.")


@pytest.mark.parametrize(
    ("selection", "moved"),
    [
        ((), {"web", "db"}),
        (("-n", "shop"), {"theirs"}),
        (("-A", "-l", "tier=data"), {"db"}),
        (("-A", "--max-moves", "1"), {"web"}),
    ],
)
def test_only_the_selected_bindings_move(cli, dear, selection, moved):
    cli("rebalance", *selection)
    assert {name for name, held in targets(cli).items() if "cheap" in held} == moved


def test_with_no_wait_the_plan_is_left_to_sync(cli, dear):
    assert "The plan is stored" in cli("rebalance", "--no-wait").err
    assert targets(cli)["web"] == {"dear": 4}
    cli("sync")
    assert targets(cli)["web"] == {"cheap": 4}


def test_an_abort_drops_what_has_not_started(cli, dear):
    cli("rebalance", "--no-wait")
    assert cli("rebalance", "--abort").out == "2 steps dropped\n"
    cli("sync")
    assert targets(cli)["web"] == {"dear": 4}


def test_a_timeout_ends_only_the_wait(cli, dear, monkeypatch):
    monkeypatch.setenv("PLACEMENT_GRACE_PERIOD_SECONDS", "600")
    assert "goes on under `serve` or `rebalance`" in cli("rebalance", "--timeout", "0.3", status=3).err
    assert targets(cli)["web"] == {"cheap": 4}
    assert "the earlier rebalance has 2 steps left" in cli("rebalance", "--no-wait", status=3).err


def test_the_gpu_case_is_planned_from_files_and_carried_out_in_a_database(cli, file_of, monkeypatch):
    monkeypatch.setenv("PLACEMENT_GRACE_PERIOD_SECONDS", "0")
    files = file_of(*gpu_case())
    plan = cli("rebalance", "--dry-run", "-f", files, "-o", "json").json
    assert (len(plan["placed"]), plan["stillWaiting"]) == (11, [])

    cli("apply", "-f", files)
    assert "Becomes placeable: 11 bindings" in cli("rebalance").out
    assert [name for name, held in targets(cli).items() if not held] == []


def test_a_cluster_with_no_prices_that_would_draw_replicas_is_warned_of(cli, dear, file_of):
    cli("apply", "-f", file_of(cluster("forgotten", 100)))
    assert "has no price: cpu on forgotten" in cli("rebalance", "--dry-run").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("-A", "-n", "shop"), "give -n or -A, not both"),
        (("--max-moves", "-1"), "--max-moves"),
        (("-l", ""), "-l is empty"),
        (("-f", "x.yaml"), "-f needs --dry-run"),
        (("web",), "unexpected argument 'web'"),
        (("--abort", "--dry-run"), "--abort ends the whole rebalance"),
    ],
)
def test_bad_arguments_are_refused(cli, arguments, cause):
    assert cause in cli("rebalance", *arguments, status=2).err


@pytest.mark.parametrize("price", ["-1", "cheap", "NaN", "1e400"])
def test_a_price_must_be_an_amount(cli, file_of, price):
    document = cluster("a").document() | {"spec": {"extensions": {"prices": {"cpu": price}}}}
    assert "spec.extensions.prices.cpu" in cli("apply", "-f", file_of(document), status=2).err


def test_a_misspelt_price_in_the_files_is_warned_of(cli, file_of):
    misspelt = cluster("b", 9, extensions={"prices": {"CPU": "2", "memory": "1"}})
    files = file_of(priced("a", 9, 1), misspelt, binding("web", 4, 1, DYNAMIC))
    warnings = cli("rebalance", "--dry-run", "-f", files).err
    assert ("prices.CPU" in warnings, "has no price: cpu on b" in warnings) == (True, True)


def test_targets_that_a_declared_cluster_leaves_out_of_its_figures_are_warned_of(cli, file_of):
    files = file_of(cluster("a", 8), binding("old", 6, 1, on={"a": 6}), binding("new", 6, 1))
    assert "bindings hold 12 of 8 cpu on a" in cli("rebalance", "--dry-run", "-f", files).err


@pytest.mark.parametrize("command", ["apply", "schedule"])
def test_an_assignment_of_an_unknown_cluster_is_warned_of(cli, file_of, command):
    files = file_of(quota(assignments={"a": 1, "typo": 1}), cluster("a"), binding("web", 1))
    assert "staticAssignments: typo is not registered" in cli(command, "-f", files).err


def test_a_quota_is_applied_shown_and_deleted(cli, file_of):
    files = file_of(cluster("a", 100), quota(cpu=10), binding("web", 6, 1), binding("late", 6, 1))
    assert cli("schedule", "-f", files, "-o", "json", status=1).targets == {"web": {"a": 6}, "late": {}}
    cli("apply", "-f", files)
    cli("sync")
    assert "6/10" in cli("get", "frq").out
    assert "other bindings hold 6" in cli("explain", "late").out

    cli("delete", "federatedresourcequota", "team")
    cli("sync")
    assert targets(cli)["late"] == {"a": 6}


def test_a_key_that_counts_nothing_is_warned_of(cli, file_of):
    document = quota().document() | {"spec": {"overall": {"limits.cpu": "4"}}}
    assert "limits.cpu" in cli("apply", "-f", file_of(document)).err
