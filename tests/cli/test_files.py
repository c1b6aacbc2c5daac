"""`schedule`, `render` and `explain -f`, which need no database."""

import subprocess
import sys

import pytest
import yaml

from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster

EXAMPLE_TARGETS = {
    "admin-tls-certificate": {"eu-west": None},
    "nightly-report-cronjob": {"us-batch": 10},
    "orders-db-statefulset": {"eu-west": 3},
    "shop-tls-certificate": {"eu-central": None, "eu-west": None},
    "web-config-configmap": {"eu-central": None, "eu-west": None, "us-east": None},
    "web-deployment": {"eu-central": 3, "eu-west": 6, "us-east": 3},
}


@pytest.mark.no_database
def test_workloads_and_policies_are_placed_from_files_alone(cli, examples, tmp_path):
    result = cli("schedule", "-f", examples, "-o", "json")
    assert (result.targets, result.err) == (EXAMPLE_TARGETS, "")
    assert not list(tmp_path.iterdir())


def test_the_daemon_places_them_the_same(cli, examples, daemon, eventually):
    running = daemon("-f", examples, "--roles", "scheduler,api")
    eventually(lambda: cli("get", "bindings", "-A", "-o", "json").targets == EXAMPLE_TARGETS, 60)
    assert '"message": "Applied files"' in running.output()


def test_workloads_can_be_piped_in(run_cli, examples):
    files = ["-f", "-", "-f", examples / "policies.yaml", "-f", examples / "fleet.yaml"]
    done = run_cli("schedule", *files, stdin=(examples / "workloads.yaml").read_text(), check=True)
    assert "eu-central=3,eu-west=6,us-east=3" in done.stdout


def test_a_shell_pattern_can_follow_one_f(cli, examples):
    assert cli("schedule", "-f", *sorted(examples.glob("*.yaml"))).out == cli("schedule", "-f", examples).out


def test_schedule_does_not_import_the_store(examples):
    script = "import sys; from placement.cli.main import run; run(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, "schedule", "-f", examples], text=True).split()
    assert "placement.service.offline" in output
    assert not {"sqlalchemy", "kubernetes", "fastapi"} & set(output)


def test_an_unplaced_binding_exits_with_1_and_still_prints_all(cli, file_of):
    file = file_of(cluster("east", cpu=2), binding("first", 2, 1), binding("second", 2, 1))
    result = cli("schedule", "-f", file, status=1)
    assert result.row("first")[3:] == ["Scheduled", "east=2"]
    assert "cpu" in " ".join(result.row("second"))
    assert "1 of 2 bindings not placed" in result.err
    independent = cli("schedule", "-f", file, "--independent", "-o", "json")
    assert independent.targets == {"first": {"east": 2}, "second": {"east": 2}}


def test_fresh_ignores_where_a_binding_is(cli, file_of):
    file = file_of(cluster("east", cpu=100), cluster("west", cpu=100), binding("web", 4, "1m", DYNAMIC, on={"east": 4}))
    assert cli("schedule", "-f", file, "-o", "json").targets == {"web": {"east": 4}}
    assert cli("schedule", "-f", file, "-o", "json", "--fresh").targets == {"web": {"east": 2, "west": 2}}


def test_the_profile_can_be_chosen(cli, file_of):
    file = file_of(cluster("east", cpu=1), binding("web", 4, 1))
    cli("schedule", "-f", file, status=1)
    assert cli("schedule", "-f", file, "--profile", "karmada", "-o", "json").targets == {"web": {"east": 4}}
    assert "karmda" in cli("schedule", "-f", file, "--profile", "karmda", status=2).err


def test_a_result_can_be_read_back(cli, examples, tmp_path):
    (tmp_path / "result.yaml").write_text(cli("schedule", "-f", examples, "-o", "yaml").out)
    assert cli("schedule", "-f", "result.yaml", "-f", examples / "fleet.yaml", "-o", "json").targets == EXAMPLE_TARGETS


def test_schedule_needs_files(cli):
    assert "with -f" in cli("schedule", status=2).err


def test_render_prints_undecided_bindings(cli, examples):
    files = ["-f", examples / "workloads.yaml", "-f", examples / "policies.yaml"]
    documents = list(yaml.safe_load_all(cli("render", *files).out))
    assert documents == cli("render", *files, "-o", "json").json["items"]
    assert [each["spec"].get("replicas") for each in documents] == [12, None, 3, 10]
    assert not any("status" in each or "clusters" in each["spec"] for each in documents)


def test_explain_shows_a_sticky_target_and_every_refusal(cli, examples):
    result = cli("explain", "shop-tls-certificate", "-f", examples)
    assert result.row("eu-central")[1] == "yes"
    assert "(sticky)" in result.row("eu-central")
    assert "APIEnablement: did not have the API resource" in " ".join(result.row("staging"))
    assert {"ClusterAffinity:", "TaintToleration:"} <= set(result.row("us-batch"))


def test_explain_suggests_the_binding_of_a_workload(cli, examples):
    assert "did you mean shop/web-deployment?" in cli("explain", "web", "-f", examples, status=2).err


def test_explain_gives_the_whole_answer_as_json(cli, file_of):
    file = file_of(cluster("east", cpu=8), cluster("west", cpu=2), binding("web", 4, 1, AGGREGATED))
    clusters = cli("explain", "web", "-f", file, "-o", "json").json["clusters"]
    assert [(each["name"], each["chosen"], each["replicas"]) for each in clusters] == [
        ("east", True, 4),
        ("west", False, 0),
    ]


def test_the_demo_shows_placements_a_sticky_target_and_an_explanation(examples, monkeypatch, sqlite_url, tmp_path):
    monkeypatch.setenv("PATH", sys.executable.rpartition("/")[0], prepend=":")
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", sqlite_url)
    output = subprocess.check_output(["bash", examples / "demo.sh"], text=True)
    assert all(text in output for text in ("eu-central=3,eu-west=6,us-east=3", "(sticky)", "VolumeBinding:"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["schedule", "render"])
def test_files_in_which_nothing_matches_give_warnings_and_an_empty_list(cli, examples, command):
    result = cli(command, "-f", examples / "fleet.yaml", "-f", examples / "workloads.yaml", "-o", "json")
    assert result.json["items"] == []
    assert "no policy matches Deployment shop/web" in result.err
    assert f"warning: nothing to {command}" in result.err


@pytest.mark.parametrize(
    "leaving", [{"taints": [{"key": "broken", "effect": "NoExecute"}]}, {"extensions": {"maintenance": "Draining"}}]
)
def test_schedule_and_explain_move_a_target_that_the_daemon_would_move(cli, file_of, leaving):
    file = file_of(cluster("east", 8, **leaving), cluster("west", 8), binding("web", 2, 1, EQUAL, on={"east": 2}))
    assert cli("schedule", "-f", file, "-o", "json").targets == {"web": {"west": 2}}
    assert cli("explain", "web", "-f", file).row("Targets:") == ["Targets:", "west=2"]
