import json
import logging
import os
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import pytest

from placement.cli.main import WORK_THROUGH_A_SERVER, build, run
from placement.settings import load_settings
from tests.api.serving import Api

TREE = build()
"""Building it takes a quarter of the time of a small command."""
COMMANDS = set(TREE.commands)
EXAMPLES = Path(__file__).parents[2] / "config" / "examples"


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def targets(self):
        """Each listed binding's replicas by cluster."""
        return {
            item["metadata"]["name"]: {each["name"]: each.get("replicas") for each in item["spec"].get("clusters", [])}
            for item in self.json["items"]
        }

    def row(self, word):
        """The words of the one line of output that has this word."""
        (found,) = [line.split() for line in self.out.splitlines() if word in line.split()[:2]]
        return found


class Server:
    """An API on the test's database, started at first need. Its scheduler runs only while a command waits for one."""

    def __init__(self):
        self._api = self._settings = None

    def close(self):
        if self._api:
            self._api.shut_down()

    @contextmanager
    def in_place_of_the_database(self, arguments):
        """The command gets the server and an admin's token, and a database that it cannot open."""
        config = arguments[arguments.index("--config") + 1] if "--config" in arguments else None
        settings = load_settings({"listen": "127.0.0.1:0", "require_tokens": True}, config).model_dump(
            exclude_unset=True
        )
        if self._api is None or settings != self._settings:
            self.close()
            self._api, self._settings = Api(os.environ["PLACEMENT_DATABASE_URL"], **settings), settings
        with pytest.MonkeyPatch.context() as patch, ExitStack() as running:
            if {"drain", "rebalance"} & set(arguments) and not {"--no-wait", "--dry-run"} & set(arguments):
                running.enter_context(self._api.scheduling())
            patch.setattr("placement.cli.remote_hub.POLL_SECONDS", 0.05)
            patch.setenv("PLACEMENT_DATABASE_URL", "sqlite:////dev/null/none.db")
            patch.setenv("PLACEMENT_SERVER", self._api.server.url)
            patch.setenv("PLACEMENT_TOKEN", self._api.headers["Authorization"].split()[1])
            yield


def pytest_generate_tests(metafunc):
    """Each test of commands runs twice, unless it is marked `direct`: on the database, and through a server."""
    if "way" in metafunc.fixturenames and not metafunc.definition.get_closest_marker("direct"):
        metafunc.parametrize("way", ["direct", "server"])


@pytest.fixture
def way():
    return "direct"


@pytest.fixture
def actor(way):
    """Who the history says ran the test's commands."""
    return "cli:ada" if way == "direct" else "token:admin"


@pytest.fixture
def cli(capsys, monkeypatch, sqlite_url, tmp_path, way):
    """Runs a command in this process, on a new database, and fails the test on any other exit status."""
    server = Server()
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", sqlite_url)
    monkeypatch.setattr("placement.cli.main.build", lambda: TREE)
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.chdir(tmp_path)
    root, own = logging.getLogger(), logging.getLogger("placement")
    monkeypatch.setattr(root, "handlers", list(root.handlers))
    levels = root.level, own.level

    def command(*arguments, status=0):
        words = list(map(str, arguments))
        name = next((word for word in words if word in COMMANDS), None)
        is_remote = way == "server" and name in WORK_THROUGH_A_SERVER
        with server.in_place_of_the_database(words) if is_remote else nullcontext():
            result = Result(run(words), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    yield command
    server.close()
    root.setLevel(levels[0])
    own.setLevel(levels[1])


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def file_of(tmp_path):
    """Writes objects, or plain documents, to a new file."""
    files = []

    def write(*objects):
        files.append(tmp_path / f"objects-{len(files)}.json")
        files[-1].write_text(json.dumps([each if isinstance(each, dict) else each.document() for each in objects]))
        return files[-1]

    return write


@pytest.fixture
def applied(cli):
    """The example files are in the database."""
    cli("apply", "-f", EXAMPLES)


@pytest.fixture
def placed(cli, applied):
    """The example files are in the database, and decided."""
    cli("sync")
