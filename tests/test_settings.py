import re
from pathlib import Path

import pytest
import yaml

from placement.model.errors import InputError
from placement.settings import Settings, load_settings, unknown_variables

ANNOTATED = Path(__file__).parents[1] / "config" / "settings.yaml"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        Path("settings.yaml").write_text(text)
        return "settings.yaml"

    return write


def problems(flags=None, file=None):
    with pytest.raises(InputError) as raised:
        load_settings(flags, file)
    return [str(problem) for problem in raised.value.problems]


def test_the_annotated_file_lists_every_setting_at_its_default():
    text = ANNOTATED.read_text()
    assert re.search(r"^# database_url: ", text, re.MULTILINE)  # Its default depends on the user.
    assert {*yaml.safe_load(text), "database_url"} == set(Settings.model_fields)
    assert load_settings(config=ANNOTATED).model_dump() == Settings().model_dump()


def test_flags_win_over_variables_and_those_over_the_file(config, monkeypatch):
    file = config("listen: file:1\nbatch_size: 7\nmax_watchers: 8\n")
    monkeypatch.setenv("PLACEMENT_LISTEN", "variable:2")
    monkeypatch.setenv("PLACEMENT_BATCH_SIZE", "70")
    monkeypatch.setenv("PLACEMENT_MAX_WATCHERS", "")
    settings = load_settings({"listen": "flag:3", "batch_size": None}, file)
    assert (settings.listen, settings.batch_size, settings.max_watchers) == ("flag:3", 70, 8)


def test_a_variable_can_name_the_file(config, monkeypatch):
    monkeypatch.setenv("PLACEMENT_CONFIG", config("require_tokens: yes\ndefault_profile: 1.10\n"))
    assert (load_settings().require_tokens, load_settings().default_profile) == (True, "1.10")


def test_an_empty_file_changes_nothing(config):
    assert load_settings(config=config("# nothing\n")) == Settings()


@pytest.mark.parametrize(
    "text", ["api,scheduler", " api , scheduler, api,", '["api", "scheduler"]', "[api, scheduler]"]
)
def test_a_list_in_a_variable_can_be_written_either_way(monkeypatch, text):
    monkeypatch.setenv("PLACEMENT_ROLES", text)
    assert load_settings().roles == Settings().roles == ("api", "scheduler")


def test_a_mapping_in_a_variable_is_json_or_yaml(monkeypatch):
    monkeypatch.setenv("PLACEMENT_PROFILES", '{"mine": {"extends": "karmada"}}')
    monkeypatch.setenv("PLACEMENT_WORKLOAD_KINDS", "{Rollout.argoproj.io: {replicas_path: spec.size}}")
    settings = load_settings()
    assert settings.profiles["mine"].extends == "karmada"
    assert settings.workload_kinds["Rollout.argoproj.io"].replicas_path == "spec.size"


def test_every_problem_names_where_its_value_came_from(config, monkeypatch):
    file = config("batchSize: 5\nlease_seconds: soon\nworkload_kinds:\n  argoproj.io/Rollout: {}\n_env_file: x\n")
    monkeypatch.setenv("PLACEMENT_ROLES", "api,sheduler")
    found = problems({"log_level": "loud"}, file)
    starts = [
        "settings.yaml:1: batchSize: unknown setting; did you mean batch_size?",
        "settings.yaml:5: _env_file: unknown setting",
        "--log-level: must be 'debug'",
        "PLACEMENT_ROLES: must be 'collector'",
        "settings.yaml:2: lease_seconds: must be a valid number",
        "settings.yaml:4: workload_kinds.argoproj.io/Rollout: 'argoproj.io/Rollout' is not a kind with its group",
    ]
    assert [line[: len(start)] for line, start in zip(found, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("text", "expected"),
    [("- a\n", "must hold one mapping"), ("roles: []\n", "at least one"), ("lease_seconds: .nan\n", "lease_seconds")],
)
def test_a_bad_file_is_refused(config, text, expected):
    assert expected in problems(file=config(text))[0]


def test_a_missing_file_is_refused(tmp_path):
    assert "cannot be read" in problems(file=tmp_path / "absent.yaml")[0]


def test_an_empty_database_url_does_not_fall_back_to_a_new_database(monkeypatch):
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", "")
    assert problems()[0].startswith("PLACEMENT_DATABASE_URL: must be a URL")


@pytest.mark.parametrize(
    "text",
    [
        "database_url: user:hunter2@host/db",
        "database_url: [postgresql://user:hunter2@host/db]",
        "database-url: postgresql://user:hunter2@host/db",
        'database_url: "postgresql://user:hunter2@host/db',
        "database_url=postgresql://user:hunter2@host/db",
        "batch_size: 5\ndatabase_url:postgresql://user:hunter2@host/db: x",
    ],
)
def test_no_error_shows_the_password(config, text):
    assert "hunter2" not in str(problems(file=config(text)))


def test_the_settings_do_not_show_the_password():
    assert "hunter2" not in repr(load_settings({"database_url": "postgresql://user:hunter2@host/db"}))


def test_a_misspelt_variable_is_reported_but_kubernetes_service_links_are_not(monkeypatch):
    for name in ("DATABASE_URI", "PORT", "SERVICE_HOST", "DB_PORT_5432_TCP_ADDR", "SERVICE_PORT_HTTPS", "LISTEN"):
        monkeypatch.setenv(f"PLACEMENT_{name}", "x")
    assert unknown_variables() == ["PLACEMENT_DATABASE_URI is not a setting; did you mean PLACEMENT_DATABASE_URL?"]
