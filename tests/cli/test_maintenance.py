"""`cordon`, `uncordon` and `drain`."""

import pytest

from tests.builders import EQUAL, binding, cluster, on_only


@pytest.fixture(autouse=True)
def _web_on_both(cli, file_of):
    cli("apply", "-f", file_of(cluster("east", labels={"old": "yes"}), cluster("west"), binding("web", 4, None, EQUAL)))
    cli("sync")


def test_a_cordon_keeps_new_replicas_off_until_it_ends(cli, file_of):
    assert cli("cordon", "-l", "old").out == "cluster east cordoned\n"
    assert cli("cordon", "east").out == "cluster east already cordoned\n"
    assert cli("get", "clusters").row("east")[1] == "Ready,Cordoned"
    cli("apply", "-f", file_of(binding("new", 2, None, EQUAL)))
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == {"new": {"west": 2}, "web": {"east": 2, "west": 2}}
    assert cli("uncordon", "east").out == "cluster east uncordoned\n"
    assert cli("get", "clusters").row("east")[1] == "Ready"


def test_a_mistaken_name_or_selector_changes_nothing(cli):
    for arguments in (["east", "absent"], [], ["--selector="], ["-l", "none=such"]):
        cli("drain", *arguments, status=2)
    assert cli("get", "clusters").row("east")[1] == "Ready"


def test_drain_waits_until_the_cluster_is_empty(cli, monkeypatch):
    monkeypatch.setenv("PLACEMENT_GRACE_PERIOD_SECONDS", "0")
    assert cli("drain", "east", "--timeout", 60).out == "cluster east draining\ncluster east drained\n"
    assert cli("get", "bindings").row("web")[3:] == ["Scheduled", "west=4"]


def test_drain_lists_what_still_drains_at_its_timeout(cli):
    result = cli("drain", "east", "--timeout", 0, status=3)
    assert "waiting for its replacement" in result.out
    assert "1 target remained at the timeout" in result.err
    assert cli("get", "bindings").row("web")[4:] == ["west=4", "draining", "east=2"]


def test_drain_stops_when_what_is_left_has_nowhere_to_go(cli, file_of, monkeypatch):
    monkeypatch.setenv("PLACEMENT_GRACE_PERIOD_SECONDS", "0")
    cli("apply", "-f", file_of(binding("pinned", 1, None, EQUAL, match={"old": "yes"})))
    cli("sync")
    assert "1 target cannot move" in cli("drain", "east", "--timeout", 60, status=3).err
    assert cli("get", "bindings", "-o", "json").targets == {"pinned": {"east": 1}, "web": {"west": 4}}


def test_drain_need_not_wait(cli):
    assert cli("drain", "east", "--no-wait").out == "cluster east draining\n"
    assert cli("get", "bindings", "-o", "json").targets == {"web": {"east": 2, "west": 2}}


def test_an_abort_ends_the_drain_and_takes_its_moves_back(cli):
    cli("drain", "east", "--no-wait")
    assert "the grace period of 1 move passes only while" in cli("sync").err
    aborted = cli("drain", "--abort", "east")
    assert aborted.row("web") == ["default", "web", "taken", "back", "east=2,west=2"]
    assert (cli("get", "clusters").row("east")[1], cli("sync").err) == ("Ready", "")
    assert (
        cli("drain", "--abort", "east").out == "cluster east was not being drained; 0 unfinished moves to take back\n"
    )


def test_an_abort_fails_for_a_move_that_the_rules_no_longer_let_return(cli, file_of):
    cli("drain", "east", "--timeout", 0, status=3)
    cli("apply", "-f", file_of(binding("web", 4, None, EQUAL, placement=on_only("west"))))
    assert "1 move could not be taken back" in cli("drain", "--abort", "east", status=3).err


def test_a_dry_run_shows_what_a_reschedule_then_does(cli, file_of):
    cli("apply", "-f", file_of(cluster("north"), cluster("south")))
    cli("sync")
    before = cli("get", "bindings", "-o", "json").json
    (change,) = cli("reschedule", "web", "--dry-run", "-o", "json").json["changes"]
    assert cli("get", "bindings", "-o", "json").json == before
    cli("reschedule", "web")
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets["web"] == change["after"] != change["before"]
