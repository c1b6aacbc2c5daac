"""What all commands share: options, exit statuses, and behaviour in pipes and on terminals."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from placement.cli import main
from tests.builders import binding, cluster
from tests.support.commands import PLACEMENT


def on_terminal(*arguments, stream):
    """What the command writes to a terminal that is its `stream`."""
    ours, theirs = pty.openpty()
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, stream: theirs}
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen([PLACEMENT, *arguments], env=environment, **streams), os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        chunks = []
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := terminal.read(65536):
                chunks.append(chunk)
    return b"".join(chunks).decode()


def test_version(cli):
    assert cli("--version").out == f"placement {version('placement-engine')}\n"


def test_help_imports_no_heavy_library():
    script = "import sys; from placement.cli.main import run; run(['--help']); print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "placement.cli.main" in modules
    assert not modules & {"pydantic", "numpy", "sqlalchemy", "rich", "yaml", "kubernetes"}


def test_the_manual_names_every_command_and_option():
    def walk(command, words):
        yield from (name for option in command.params for name in option.opts if name.startswith("--"))
        for name, inner in getattr(command, "commands", {}).items():
            yield " ".join([*words, name])
            yield from walk(inner, [*words, name])

    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
    assert [text for text in walk(main.build(), []) if text not in manual] == []


@pytest.mark.parametrize("arguments", [["shedule"], ["get"], ["get", "clusters", "-o", "xml"], ["sync", "--nope"], []])
def test_bad_usage_exits_with_2(cli, arguments):
    assert "Usage:" in cli(*arguments, status=2).err


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.no_database
def test_a_shared_option_works_anywhere_on_the_line(cli, tmp_path, at):
    words = ["db", "upgrade"]
    cli(*words[:at], "--database-url", "sqlite:///chosen.db", *words[at:])
    assert [file.name for file in tmp_path.glob("*.db")] == ["chosen.db"]


def test_a_bad_setting_exits_with_2_wherever_the_file_is_named(cli):
    Path("bad.yaml").write_text("batch_sise: 1\n")
    for arguments in (["--config", "bad.yaml", "sync"], ["sync", "--config", "bad.yaml"]):
        assert cli(*arguments, status=2).err.startswith("error: bad.yaml:1: batch_sise: unknown setting")


def test_an_unreachable_database_exits_with_3_and_hides_its_password(cli, tmp_path):
    result = cli("get", "clusters", "--database-url", f"postgresql://user:hunter2@/db?host={tmp_path}", status=3)
    assert result.err.startswith("error: ")
    assert "hunter2" not in result.err


def test_a_bug_exits_with_3_and_shows_its_traceback_only_when_asked(cli, monkeypatch):
    monkeypatch.setattr("placement.service.tokens.list_tokens", lambda store: 1 / 0)
    assert "Traceback" not in cli("token", "list", status=3).err
    assert "Traceback" in cli("token", "list", "--log-level", "debug", status=3).err


def test_users_text_is_never_markup_or_an_escape(cli, file_of):
    text = "[red]x[/red] :smile: \x1b[2J\x9b1m\nforged"
    cli("apply", "-f", file_of(cluster("east", region=text, ready=None, complete=None)))
    assert r"[red]x[/red] :smile: \x1b[2J\x9b1m\nforged" in cli("get", "clusters").out
    for output in ("json", "yaml"):
        assert not {"\x1b", "\x9b"} & set(cli("get", "cluster", "east", "-o", output).out)
    assert cli("get", "cluster", "east", "-o", "json").json["spec"]["region"] == text
    assert r"\x1b[2J" in cli("render", "-f", "\x1b[2J.yaml", status=2).err


def test_yaml_output_quotes_what_kubectl_would_not_read_as_text(cli, file_of):
    values = ["y", "n", "no", "1e3", "0o17", "1.10", "010"]
    cli("apply", "-f", file_of(cluster("east", zones=values)))
    output = cli("get", "cluster", "east", "-o", "yaml").out
    assert all(f"- '{value}'\n" in output for value in values)


def test_a_piped_table_has_one_uncut_line_a_row(cli, file_of, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    names = [f"cluster-{number:02}" for number in range(30)]
    lines = cli("schedule", "-f", file_of(*map(cluster, names), binding("c" * 200))).out.splitlines()
    assert [line.split() for line in lines[1:]] == [["default", "c" * 200, "-", "Scheduled", ",".join(names)]]


def test_a_terminal_gets_progress_wrapped_tables_and_indented_json(examples, run_cli):
    assert "Deciding" in on_terminal("schedule", "-f", examples, stream="stderr")
    assert run_cli("schedule", "-f", examples, check=True).stderr == ""
    table = on_terminal("explain", "orders-db-statefulset", "-f", examples, stream="stdout")
    assert max(map(len, table.splitlines())) <= 120
    document = on_terminal("render", "-f", examples, "-o", "json", stream="stdout")
    assert '\n  "kind": "List"' in document
    assert len(json.loads(document)["items"]) == 6


def test_a_closed_pipe_is_quiet_and_keeps_the_exit_status(file_of):
    reader, writer = os.pipe()
    os.close(reader)
    command = [PLACEMENT, "schedule", "-f", file_of(cluster("east"), binding("web")), "-o", "json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and so would the commands that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_exits_with_130_and_no_traceback(tmp_path):
    os.mkfifo(pipe := tmp_path / "never.yaml")
    with subprocess.Popen([PLACEMENT, "render", "-f", pipe], stderr=subprocess.PIPE) as command:
        # Opening the pipe returns once the command has opened it. Closing it ends a read that began just after the
        # signal came, which Python would not interrupt.
        with pipe.open("w"):
            command.send_signal(signal.SIGINT)
        assert (command.communicate(timeout=60)[1], command.returncode) == (b"", 130)


def test_the_output_option_may_come_first_and_the_later_one_wins(cli, applied):
    assert len(cli("-o", "json", "get", "clusters").json["items"]) == 5
    assert cli("-o", "json", "get", "clusters", "-o", "table").out.startswith("NAME")
    assert "Usage:" in cli("-o", "xml", "get", "clusters", status=2).err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("sync", "eu-central"),
        ("cordon staging", "staging"),
        ("uncordon staging", "staging"),
        ("reschedule shop/web-deployment", "web-deployment"),
        ("delete rb shop/web-deployment", "web-deployment"),
    ],
)
def test_a_command_that_changes_objects_can_print_them(cli, applied, command, name):
    assert cli(*command.split(), "-o", "json").json["items"][0]["metadata"]["name"] == name
