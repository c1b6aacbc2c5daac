"""`get` shows a stored object that cannot be decoded, `apply` replaces it, and `delete` removes it."""

import pytest

from placement.store import tables
from placement.store.db.database import Store
from tests.api.serving import damage
from tests.builders import EQUAL, binding, cluster

PLACED = {"web": {"east": 2, "west": 2}}


@pytest.fixture
def manifests(file_of):
    return file_of(cluster("east", 16), cluster("west", 16), binding("web", 4, 1, EQUAL))


@pytest.fixture(params=[("cluster", "east"), ("binding", "web")], ids=["cluster", "binding"])
def damaged(request, cli, manifests, sqlite_url):
    """The type and the name of an object that was placed, or placed on, and then damaged."""
    noun, name = request.param
    cli("apply", "-f", manifests)
    cli("sync")
    with Store.open(sqlite_url) as store:
        damage(store, getattr(tables, f"{noun}s"), name)
    return noun, name


def test_get_gives_the_cause_and_the_way_out(cli, damaged):
    noun, name = damaged
    row = cli("get", noun).row(name)
    assert "Unreadable" in row[:4]
    assert "placement apply" in " ".join(row)
    assert f"{name}: The stored" in cli("get", noun, "-o", "yaml").err


@pytest.mark.parametrize("damaged", [("binding", "web")], indirect=True)
def test_explain_says_that_the_binding_cannot_be_read(cli, damaged):
    assert "cannot be read" in cli("explain", "web", status=3).err


def test_apply_replaces_it_and_nothing_moves(cli, damaged, manifests):
    noun, _ = damaged
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == PLACED
    cli("apply", "-f", manifests)
    cli("sync")
    assert "Unreadable" not in cli("get", noun).out
    assert cli("get", "bindings", "-o", "json").targets == PLACED


def test_an_exported_stand_in_cannot_be_applied(cli, damaged, tmp_path):
    export = tmp_path / "export.yaml"
    export.write_text(cli("get", *damaged, "-o", "yaml").out)
    assert "cannot be read" in cli("apply", "-f", export, status=3).err


def test_delete_removes_it(cli, damaged):
    assert cli("delete", *damaged, "--force").out.endswith(" deleted\n")
    cli("get", *damaged, status=2)


@pytest.mark.parametrize("damaged", [("binding", "web")], indirect=True)
def test_rescheduling_all_passes_over_it_and_naming_it_is_an_error(cli, damaged, file_of):
    cli("apply", "-f", file_of(binding("other", 1, 1, EQUAL)))
    done = cli("reschedule", "--all")
    assert "other will be decided afresh" in done.out
    assert "default/web cannot be read, and is passed over" in done.err
    cli("reschedule", "web", status=3)
