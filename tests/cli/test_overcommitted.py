"""A binding whose replicas have outgrown their clusters is still `Scheduled`, so each view must say more than that."""

import pytest

from tests.builders import EQUAL, binding, cluster

FLEET = (cluster("east", 4), cluster("north", 64), cluster("west", 4))
SMALL = binding("web", 6, 1, EQUAL)
LARGE = binding("web", 6, 8, EQUAL)


def named_clusters(text):
    return {each.name for each in FLEET if each.name in text}


def in_text(explained):
    [line] = [line for line in explained.out.splitlines() if line.startswith("Overcommitted:")]
    return named_clusters(line)


def in_json(explained):
    conditions = {each["type"]: each for each in explained.json["binding"]["status"]["conditions"]}
    assert conditions["Overcommitted"]["status"] == "True"
    return named_clusters(conditions["Overcommitted"]["message"])


@pytest.fixture
def fitting(cli, file_of):
    cli("apply", "-f", file_of(*FLEET, SMALL))
    cli("sync")


def test_get_names_the_clusters_for_as_long_as_the_replicas_do_not_fit(cli, fitting, file_of):
    cli("apply", "-f", file_of(LARGE))
    cli("sync")
    columns, _, message = cli("get", "bindings").out.splitlines()[1].partition("Overcommitted:")
    assert columns.split() == ["default", "web", "6", "Overcommitted", "east=2,north=2,west=2"]
    assert named_clusters(message) == {"east", "west"}

    cli("apply", "-f", file_of(cluster("east", 64), cluster("west", 64)))
    cli("sync")
    assert "Overcommitted" not in cli("get", "bindings").out + cli("explain", "web").out


@pytest.mark.parametrize("source", ["stored", "binding from a file"])
def test_explain_names_the_clusters(cli, fitting, file_of, source):
    if source == "stored":
        cli("apply", "-f", file_of(LARGE))
        cli("sync")
        files = []
    else:
        files = ["-f", file_of(LARGE)]
    assert in_text(cli("explain", "web", *files)) == {"east", "west"}
    assert in_json(cli("explain", "web", *files, "-o", "json")) == {"east", "west"}


def test_an_edit_of_limits_alone_that_the_member_would_refuse_is_overcommitted(live):
    def limited_to(cpus):
        pods = [{"containers": [{"requests": {"cpu": 1}, "limits": {"cpu": cpus}}]}]
        return binding("web", 1, 1, on={"east": 1}, extensions={"pods": pods})

    bounds = {"namespace": "default", "name": "bounds", "limits": [{"type": "Container", "max": {"cpu": 2}}]}
    live.apply(cluster("east", 4, 1, inventory={"limitRanges": [bounds]}), limited_to(2))
    assert live.binding().condition("Overcommitted") is None
    live.apply(limited_to(3))
    assert "east" in live.binding().condition("Overcommitted").message
