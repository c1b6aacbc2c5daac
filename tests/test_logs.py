import json
import logging

import pytest

from placement.logs import configure_logging
from placement.model.meta import Key

logger = logging.getLogger("placement.example")


@pytest.fixture(autouse=True)
def _logging_restored(monkeypatch):
    root, own = logging.getLogger(), logging.getLogger("placement")
    levels = root.level, own.level
    monkeypatch.setattr(root, "handlers", [])
    yield
    root.setLevel(levels[0])
    own.setLevel(levels[1])


def test_a_json_line_holds_the_extra_fields(capsys):
    configure_logging("info", "json")
    logger.info("decided", extra={"binding": Key("shop", "web"), "targets": {"east": 2}, "level": "forged"})
    output = capsys.readouterr()
    entry = json.loads(output.err)
    assert entry.pop("time").endswith("Z")
    assert entry == {
        "level": "info",
        "logger": "placement.example",
        "message": "decided",
        "binding": "shop/web",
        "targets": {"east": 2},
    }
    assert not output.out


def test_a_text_line_cannot_be_broken_by_its_fields(capsys):
    configure_logging("info", "text")
    logger.warning("probe\nfailed", extra={"cluster": "east", "cause": "a\nb \x1b[2J", "count": 2})
    line = capsys.readouterr().err.partition(" ")[2]
    assert line == 'warning probe\\nfailed cluster=east cause="a\\nb \\u001b[2J" count=2\n'


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_passwords_are_masked_in_messages_fields_and_tracebacks(capsys, log_format):
    configure_logging("info", log_format)
    url = "postgresql://user:hunter2@host/db"
    logger.error("cannot reach %s", url, extra={"dsn": ["host=x password=hunter2"]}, exc_info=ValueError(url))
    output = capsys.readouterr().err
    assert "hunter2" not in output
    assert output.count("***") == 3


def test_debug_turns_on_only_our_own_logs_and_only_once(capsys):
    configure_logging("error", "text")
    configure_logging("debug", "text")
    logging.getLogger("some.library").info("theirs")
    logger.debug("ours")
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["ours"]
