"""Every command that reads manifests shows each kind of warning, and fails on it with --warnings-as-errors."""

import pytest

from tests.builders import binding, cluster
from tests.cli.manifests import FLEET, app, deployment, policy, resource

WEB = deployment("web")
COMMANDS = ["apply -f", "apply --set s --prune -f", "schedule -f", "simulate -f", "explain web-deployment -f"]
QUOTA = {"quotas": [{"namespace": "default", "name": "q", "hard": {"requests.cpus": "1"}}]}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("cause", "expected"),
    [
        (deployment("stray"), "no policy matches"),
        (cluster("b", inventory=QUOTA), "requests.cpus"),
        (cluster("b", apiEndpoint="https://me:hunter2@b.example.com"), "password are not stored"),
        (binding("imported", on={"gone": 0}), "gone is not registered"),
    ],
)
def test_each_kind_of_warning_is_shown_and_can_stop_the_command(cli, file_of, command, cause, expected):
    arguments = (*command.split(), file_of(FLEET, *app(WEB), cause))
    refused = cli(*arguments, "--warnings-as-errors", status=2)
    assert expected in refused.err
    assert refused.out == ""
    assert cli("get", "clusters", "-o", "json").json["items"] == []

    shown = cli(*arguments).err
    assert sum(line.startswith("warning: ") and expected in line for line in shown.splitlines()) == 1
    assert "hunter2" not in shown + refused.err


@pytest.mark.parametrize("command", ["apply -f", "simulate -f", "explain web -f"])
def test_a_warning_that_depends_on_what_is_stored_counts(cli, file_of, command):
    cli("apply", "-f", file_of(FLEET, binding("web", 1)))
    edited = file_of(binding("web", 2, on={"a": 2}))
    assert "spec.clusters is ignored" in cli(*command.split(), edited, "--warnings-as-errors", status=2).err
    assert cli("get", "binding", "web", "-o", "json").json["spec"]["replicas"] == 1


@pytest.mark.parametrize("command", ["apply", "simulate"])
def test_a_dependency_that_other_files_placed_is_a_warning_in_a_preview_too(cli, file_of, command):
    config, web = resource("v1/ConfigMap", "config"), deployment("web", config="config")
    cli("apply", "-f", file_of(FLEET, config, policy(config) | {"metadata": {"name": "other"}}))
    files = file_of(config, web, policy(web, propagateDeps=True))
    assert "other files gave it" in cli(command, "-f", files, "--warnings-as-errors", status=2).err


@pytest.mark.parametrize("command", ["render", "adopt"])
def test_render_and_adopt_stop_too(cli, file_of, command):
    refused = cli(command, "-f", file_of(*app(WEB), deployment("stray")), "--warnings-as-errors", status=2)
    assert (refused.out, "no policy matches" in refused.err) == ("", True)


def test_what_adopt_reports_of_a_workload_counts(cli, file_of):
    assert "no pod of it was found" in cli("adopt", "-f", file_of(*app(WEB)), "--warnings-as-errors", status=2).err


@pytest.mark.parametrize("command", [*COMMANDS, "render -f"])
def test_a_note_stops_nothing(cli, file_of, command):
    web = deployment("web", config="ships-elsewhere")
    result = cli(*command.split(), file_of(FLEET, web, policy(web, propagateDeps=True)), "--warnings-as-errors")
    assert "note: " in result.err
    assert "web-deployment" in result.out
