import json
import logging
from dataclasses import dataclass
from pathlib import Path

import pytest

from placement.cli.main import run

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


@pytest.fixture
def cli(capsys, monkeypatch, sqlite_url, tmp_path):
    """Runs a command in this process, on a new database, and fails the test on any other exit status."""
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", sqlite_url)
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.chdir(tmp_path)
    root, own = logging.getLogger(), logging.getLogger("placement")
    monkeypatch.setattr(root, "handlers", list(root.handlers))
    levels = root.level, own.level

    def command(*arguments, status=0):
        result = Result(run(list(map(str, arguments))), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    yield command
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
