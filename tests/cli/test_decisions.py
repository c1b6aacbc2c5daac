"""`explain`, `history`, `reschedule` and `simulate` on a database."""

from unittest.mock import Mock

import pytest

from placement.model.errors import UnfinishedError
from tests.builders import DYNAMIC, EQUAL, binding, cluster
from tests.cli.manifests import app, deployment

FAILS_OVER = {"failover": {"cluster": {}}}


def test_explain_reads_the_stored_fleet(cli, placed):
    result = cli("explain", "shop-tls-certificate", "-n", "shop")
    assert "(sticky)" in result.row("eu-central")
    assert result.row("Targets:") == ["Targets:", "eu-central,eu-west"]
    assert "needs the fleet from files" in cli("explain", "shop/web-deployment", "--profile", "karmada", status=2).err


def test_explain_can_try_a_binding_from_files_on_the_stored_fleet(cli, placed, file_of):
    result = cli("explain", "trial", "-f", file_of(binding("trial", 2, 1, match={"env": "staging"})))
    assert result.row("staging")[:3] == ["staging", "yes", "2"]
    cli("get", "binding", "trial", status=2)


def test_history_names_who_asked_and_outlives_the_binding(cli, file_of, actor):
    cli("apply", "-f", file_of(cluster("east"), binding("web", 2)))
    assert "not been decided yet" in cli("history", "web").err
    cli("sync")
    cli("apply", "-f", file_of(binding("web", 5)))
    cli("sync")
    cli("delete", "binding", "web")
    entries = cli("history", "web", "-o", "json").json["items"]
    assert [(each["cause"], each["actor"], each["after"]) for each in entries] == [
        ("Created", actor, {"east": 2}),
        ("Edited", actor, {"east": 5}),
        ("Deleted", actor, {}),
    ]
    assert cli("history", "web", "--limit", 1).out.splitlines()[1].split()[1:] == [
        *("Deleted", actor, "Deleted", "east=5", "-")
    ]
    assert "not found" in cli("history", "absent", status=2).err


def test_reschedule_spreads_onto_a_new_cluster(cli, file_of):
    cli("apply", "-f", file_of(cluster("east"), binding("web", 4, strategy=EQUAL)))
    cli("sync")
    cli("apply", "-f", file_of(cluster("west")))
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == {"web": {"east": 4}}
    assert "give names" in cli("reschedule", status=2).err
    assert cli("reschedule", "web").out == "resourcebinding default/web will be decided afresh\n"
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == {"web": {"east": 2, "west": 2}}


@pytest.fixture
def world(file_of):
    """The web can live on either cluster, and the database only on east."""
    return file_of(
        cluster("east", cpu=20, region="eu", provider="aws", labels={"disk": "ssd"}),
        cluster("west", cpu=20, region="us", provider="gcp"),
        binding("web", 4, 1, EQUAL, **FAILS_OVER),
        binding("db", 1, 1, EQUAL, match={"disk": "ssd"}, **FAILS_OVER),
    )


@pytest.fixture(params=["files", "database"])
def simulate(request, cli, world):
    if request.param == "files":
        return lambda *arguments, status=0: cli("simulate", "-f", world, *arguments, status=status)
    cli("apply", "-f", world)
    cli("sync")
    return lambda *arguments, status=0: cli("simulate", *arguments, status=status)


def test_simulate_shows_what_would_move_and_the_capacity(simulate):
    for option in ("--lose=west", "--lose-region=us", "--lose-provider=gcp", "--lose-label=!disk", "--drain=west"):
        assert simulate(option).row("web")[2:] == ["Changed", "east=2,west=2", "east=4"]
    assert simulate("--lose", "west").row("cpu")[1:3] == ["40", "20"]


def test_simulate_exits_with_1_for_what_would_not_survive(simulate):
    changes = simulate("--lose", "east", "-o", "json", status=1).json["changes"]
    assert {each["name"]: each["placed"] for each in changes} == {"web": True, "db": False}
    assert len(simulate("--each", "region", "-o", "json", status=1).json["items"]) == 2
    casualties = simulate("--each", "cluster", status=1).out.partition("\n\n")[2].splitlines()[1:]
    assert [("east" in line, " db " in line) for line in casualties] == [(True, True)]


def test_simulate_applies_manifests(simulate, file_of):
    large = binding("large", 100, 1, DYNAMIC)
    simulate("--apply", file_of(large), status=1)
    assert "Placed" in simulate("--apply", file_of(large, cluster("north", cpu=500))).row("large")


def test_simulate_needs_a_scenario_that_names_something(cli, simulate):
    assert "say what to try" in cli("simulate", status=2).err
    assert "absent" in simulate("--lose", "absent", status=2).err


def test_files_with_no_cluster_are_tried_on_the_database_which_stays_as_it_is(cli, placed, file_of):
    before = cli("get", "bindings", "-A", "-o", "json").out
    assert "Placed" in cli("simulate", "-f", file_of(binding("trial", 2, 1))).row("trial")
    assert cli("get", "bindings", "-A", "-o", "json").out == before


def test_files_with_no_other_scenario_are_applied_on_top_of_the_database(cli, placed, file_of):
    file = file_of(cluster("north", cpu=5000), binding("large", 2000, 1, DYNAMIC))
    assert "Placed" in cli("simulate", "-f", file).row("large")


@pytest.mark.parametrize(
    "command",
    ["simulate --apply", "apply --dry-run -f", "adopt --dry-run -f", "delete --dry-run --ignore-not-found -f"],
)
def test_a_command_that_writes_nothing_creates_no_database(cli, world, tmp_path, command):
    result = cli(*command.split(), world, "--database-url", "sqlite:///state/new.db")
    assert "state/new.db does not exist" in result.err
    assert not (tmp_path / "state").exists()


def test_an_explanation_has_every_field_as_in_the_api(cli, world):
    explanation = cli("explain", "db", "-f", world, "-o", "json").json
    assert explanation["kind"] == "Explanation"
    assert all({"score", "room", "note"} <= each.keys() for each in explanation["clusters"])


@pytest.mark.parametrize("url", ["sqlite:///:memory:", "sqlite:///new.db?mode=ro"])
def test_simulate_refuses_the_urls_that_other_commands_refuse(cli, url):
    assert "SQLite needs a file" in cli("simulate", "--each", "cluster", "--database-url", url, status=2).err


@pytest.mark.parametrize(
    ("preview", "command"),
    [
        ("offline.schedule", "schedule -f"),
        ("offline.explain", "explain web -f"),
        ("simulate.simulate", "simulate --each cluster -f"),
    ],
)
def test_a_preview_that_cannot_finish_prints_no_result_and_fails(cli, world, monkeypatch, preview, command):
    monkeypatch.setattr(f"placement.service.{preview}", Mock(side_effect=UnfinishedError("it did not settle")))
    result = cli(*command.split(), world, status=3)
    assert (result.out, result.err) == ("", "error: it did not settle\n")


@pytest.mark.parametrize("command", ["explain", "history", "reschedule"])
def test_a_binding_can_be_named_by_its_resource(cli, placed, command):
    assert cli(command, "deploy/web", "-n", "shop").out == cli(command, "shop/web-deployment").out
    assert "did you mean shop/web-deployment?" in cli(command, "deployment/web", status=2).err
    assert "nor is it KIND/NAME" in cli(command, "deployment/none", "-n", "shop", status=2).err


def test_a_resource_names_a_binding_in_files_and_one_that_was_deleted(cli, placed, examples):
    assert cli("explain", "deployment/web", "-f", examples).row("Binding:")[1] == "shop/web-deployment"
    cli("delete", "deployment/web", "-n", "shop")
    assert "Deleted" in cli("history", "deployment/web", "-n", "shop").out


def test_a_namespace_goes_before_a_kind_of_the_same_name(cli, file_of):
    namesake = binding("web").document()
    namesake["metadata"]["namespace"] = namesake["spec"]["resource"]["namespace"] = "deployment"
    cli("apply", "-f", file_of(namesake, *app(deployment("web"))))
    assert "deployment/web will" in cli("reschedule", "deployment/web").out
    assert "default/web-deployment will" in cli("reschedule", "deployment/web", "-n", "default").out
