"""Joining the contexts of a kubeconfig."""

import os

import pytest

from placement.kube.kubeconfig import read_context
from placement.model.errors import InputError
from placement.service import objects
from placement.service.join import join
from placement.store import clusters, members
from tests.builders import cluster
from tests.support.kube import write_kubeconfig

IDENTITY = "/api/v1/namespaces/kube-system"


@pytest.fixture
def joining(store, settings, tmp_path):
    """Writes a kubeconfig with these contexts and joins it."""

    def run(contexts, *only, file="kubeconfig", **options):
        path = write_kubeconfig(tmp_path / file, {name: member.context for name, member in contexts.items()})
        return join(store, settings, path, only, actor="ann", **options)

    return run


def outcomes(results):
    return [(each.name, each.outcome) for each in results]


def stored(store):
    with store.read() as tx:
        return clusters.load(tx), members.load(tx), tx.revision


def test_every_context_is_joined_with_no_credential_stored(store, joining, scripted, tmp_path):
    east, west = scripted(), scripted()
    contexts = {"arn:aws:eks:us-east-1:1:cluster/east": east, "west": west}
    results = joining(contexts, labels={"env": "prod"}, region="us", zones=["a"])
    assert outcomes(results) == [("east", "joined"), ("west", "joined")]

    (first, _), (row, _), _ = everything = stored(store)
    assert (first.joined, first.ready, first.metadata.generation) == (True, False, 1)
    assert (first.metadata.labels, first.region, first.zones) == ({"env": "prod"}, "us", ("a",))
    assert (first.spec.id, first.spec.api_endpoint, row.uid) == (east.uid, east.url, east.uid)
    assert row.kubeconfig == str(tmp_path / "kubeconfig")
    assert "secret-token" not in repr(everything)
    assert not any(private in first.encode().decode() for private in (row.kubeconfig, row.context))


def test_joining_again_changes_only_what_is_given(store, joining, scripted):
    contexts = {"east": scripted()}
    joining(contexts, labels={"env": "prod"}, region="us")
    before = stored(store)
    assert outcomes(joining(contexts)) == [("east", "unchanged")]
    assert stored(store) == before
    assert outcomes(joining(contexts, labels={"tier": "gold"})) == [("east", "configured")]
    (east,), _, _ = stored(store)
    assert (east.metadata.labels, east.region, east.joined) == ({"env": "prod", "tier": "gold"}, "us", True)


def test_one_cluster_is_never_joined_twice(store, joining, scripted):
    member = scripted()
    assert outcomes(joining({"admin": member, "viewer": member})) == [("admin", "joined"), ("admin", "skipped")]
    assert outcomes(joining({"a": member, "admin": member})) == [("admin", "skipped"), ("admin", "unchanged")]
    with pytest.raises(InputError, match="already joined as admin"):
        joining({"other": member}, file="second", name="other")
    assert outcomes(joining({"other": member}, file="second")) == [("admin", "configured")]
    assert [(row.cluster, row.context) for row in stored(store)[1]] == [("admin", "other")]


def test_where_the_uid_is_closed_the_url_identifies_a_cluster(joining, scripted):
    member = scripted()
    member.answers[IDENTITY] = 403
    first, second = joining({"a": member, "b": member})
    assert outcomes([first, second]) == [("a", "joined"), ("a", "skipped")]
    assert "kube-system" in first.warnings[0]


@pytest.mark.parametrize("file", ["kubeconfig", "second"])
def test_a_different_cluster_cannot_take_a_name_and_nothing_is_half_joined(store, joining, scripted, file):
    joining({"default": scripted()})
    before = stored(store)
    with pytest.raises(InputError, match="context 'default': a different cluster is joined as default"):
        joining({"another": scripted(), "default": scripted()}, file=file)
    assert stored(store) == before


def test_a_cluster_that_does_not_answer_is_joined_with_a_warning(store, joining, scripted):
    member = scripted()
    member.answers["*"] = 401
    (result,) = joining({"east": member})
    assert (result.outcome, stored(store)[1][0].uid) == ("joined", None)
    assert "401" in result.warnings[0]
    with pytest.raises(InputError, match="cannot be shown to lead to it"):
        joining({"east": scripted()}, file="second")


def test_credentials_that_fail_do_not_replace_those_that_work(joining, scripted):
    member = scripted()
    joining({"east": member})
    member.answers["*"] = 401
    with pytest.raises(InputError, match="cannot be shown to lead to it"):
        joining({"east": member}, file="second")


def test_a_declared_cluster_keeps_its_labels_and_loses_its_declared_status(store, settings, joining, scripted):
    objects.apply(store, settings, [cluster("east", 100, labels={"env": "prod"})], "ann")
    assert outcomes(joining({"east": scripted()})) == [("east", "joined")]
    (east,), _, _ = stored(store)
    assert (east.joined, east.metadata.labels, east.status.resource_summary) == (True, {"env": "prod"}, None)


@pytest.mark.parametrize(
    ("only", "options", "message"),
    [
        (["north"], {}, "no such context; the file has east, west"),
        ([], {"name": "both"}, "--name fits one cluster"),
        (["east"], {"name": "Not Valid"}, "metadata.name"),
        (["east"], {"labels": {"a b": "c"}}, "metadata.labels"),
    ],
)
def test_bad_input_is_named(store, joining, scripted, only, options, message):
    with pytest.raises(InputError, match=message):
        joining({"east": scripted(), "west": scripted()}, *only, **options)
    assert stored(store)[0] == []


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, which is also the working folder, and no KUBECONFIG."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_option_wins_over_the_variable_and_that_over_the_home_file(store, settings, scripted, home, monkeypatch):
    (home / ".kube").mkdir()
    for name, file in (("at-home", ".kube/config"), ("listed", "listed"), ("given", "a:b")):
        write_kubeconfig(home / file, {name: scripted().context})
    monkeypatch.setenv("KUBECONFIG", "")
    assert outcomes(join(store, settings, None, actor="ann")) == [("at-home", "joined")]
    monkeypatch.setenv("KUBECONFIG", "listed")
    assert outcomes(join(store, settings, None, actor="ann")) == [("listed", "joined")]
    assert outcomes(join(store, settings, home / "a:b", actor="ann")) == [("given", "joined")]
    paths = {row.cluster: row.kubeconfig for row in stored(store)[1]}
    assert paths == {"at-home": f"{home}/.kube/config", "listed": f"{home}/listed", "given": f"{home}/a:b"}


def test_a_list_is_stored_so_that_it_is_read_from_anywhere(store, settings, scripted, home, monkeypatch):
    east, west = scripted(), scripted()
    write_kubeconfig(home / "one", {"east": east.context})
    write_kubeconfig(home / "two", {"east": scripted().context, "west": west.context})
    monkeypatch.setenv("KUBECONFIG", "absent:one::two:one")
    assert outcomes(join(store, settings, None, actor="ann")) == [("east", "joined"), ("west", "joined")]

    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.chdir("/")
    rows = stored(store)[1]
    assert [read_context(row.kubeconfig, row.context).endpoint.url for row in rows] == [east.url, west.url]
    assert [row.uid for row in rows] == [east.uid, west.uid]


def test_a_file_can_be_added_to_the_list_while_a_member_is_down(store, settings, scripted, home, monkeypatch):
    east = scripted()
    write_kubeconfig(home / "one", {"east": east.context})
    write_kubeconfig(home / "two", {"west": scripted().context})
    join(store, settings, home / "one", actor="ann")
    east.answers["*"] = 500
    monkeypatch.setenv("KUBECONFIG", "one:two")
    assert outcomes(join(store, settings, None, actor="ann")) == [("east", "configured"), ("west", "joined")]
    assert stored(store)[1][0].uid == east.uid


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("", r"there is no .*/\.kube/config; name a kubeconfig"),
        ("absent:gone", "KUBECONFIG: none of its files exists: absent:gone"),
        ("empty:absent", "the kubeconfig has no contexts"),
        ("empty:broken", "/broken: file 2 of the kubeconfig is not valid YAML at line 2"),
        ("empty:dangling", "/dangling: context 'a': the kubeconfig lacks the cluster entry"),
        (os.fsdecode(b"empty:caf\xe9"), "must be valid UTF-8"),
    ],
    ids=ascii,
)
def test_a_kubeconfig_that_cannot_be_used_is_named(store, settings, home, monkeypatch, variable, message):
    (home / "empty").touch()
    (home / "broken").write_text("users: [\n")
    (home / "dangling").write_text("contexts: [{name: a, context: {cluster: b}}]")
    monkeypatch.setenv("KUBECONFIG", variable)
    with pytest.raises(InputError, match=message):
        join(store, settings, None, actor="ann")
