import pytest

from placement import InputError, Settings
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.engine.plugins import registry
from placement.model.targets import BindingState
from placement.plugin import Objection, Predicate
from tests.builders import binding, cluster, decided, message, result


class Picky(Predicate):
    asked = []

    def read(self, binding):
        return binding.metadata.name.rstrip("0123456789")

    def check(self, key, cluster):
        self.asked.append((key, cluster.name))
        if key == "poison":
            raise RuntimeError("boom")
        if mood := cluster.metadata.labels.get("mood"):
            yield "cluster(s) were grumpy" if mood == "grumpy" else Objection("cluster(s) were busy", resolvable=True)


@pytest.fixture
def picky(monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "Picky", Picky)
    monkeypatch.setattr(Picky, "asked", [])
    return Settings(profiles={"default": {"plugins": {"Picky": {}}}})


def test_a_predicate_is_asked_once_for_each_key_and_cluster_revision(picky):
    engine, fleet = Engine(picky.profiles), Fleet([cluster("a"), cluster("b")])

    def targets(name):
        return set(engine.decide(fleet, Request(BindingState(binding(name)))).targets)

    assert targets("web1") == targets("web2") == {"a", "b"}
    fleet.put(cluster("b", labels={"mood": "grumpy"}))
    assert targets("web3") == {"a"}
    assert Picky.asked == [("web", "a"), ("web", "b"), ("web", "b")]


def test_a_predicates_reasons_become_verdicts(picky):
    from placement import Key, explain

    fleet = cluster("a"), cluster("b", labels={"mood": "busy"}), cluster("c", labels={"mood": "grumpy"})
    rows = explain([*fleet, binding("web")], Key("default", "web"), picky).clusters
    assert [row.verdict for row in rows] == ["Success", "Unschedulable", "UnschedulableAndUnresolvable"]


def test_a_plugin_that_raises_fails_one_binding_and_changes_none_of_its_targets(picky):
    outcome = decided(cluster("a"), cluster("b"), binding("poison", 2, on={"a": 1}), binding("web"), settings=picky)
    assert outcome["poison"].spec.held == {"a": 1}
    assert outcome["poison"].condition("Scheduled").reason == "SchedulerError"
    assert "plugin Picky failed: RuntimeError: boom" in outcome["poison"].condition("Scheduled").message
    assert outcome["web"].spec.held == {"a": 0, "b": 0}


def test_scheduler_name_picks_a_profile():
    settings = Settings(profiles={"lax": {"disable": ["ClusterFitsResources"]}})
    full = cluster("a", 1, 1)
    reasons = [
        result(full, binding("web", 1, 1, schedulerName=name), settings=settings)[0]
        for name in ("", "default-scheduler", "lax", "karmada", "nope")
    ]
    assert reasons == ["Unschedulable", "Unschedulable", "Success", "Success", "SchedulerError"]
    assert message(full, binding("web", schedulerName="nope")) == (
        "schedulerName 'nope' is not a profile; known are default, karmada."
    )


@pytest.mark.parametrize(
    ("profile", "error"),
    [
        (
            {"plugins": {"ApiEnablement": {}}},
            "profiles.mine.plugins.ApiEnablement: unknown plugin 'ApiEnablement'; did you mean APIEnablement?",
        ),
        ({"plugins": {"APIEnablement": {"sticky": "Never"}}}, "profiles.mine.plugins.APIEnablement.sticky: "),
        ({"disable": ["Nope"]}, "profiles.mine.disable: unknown plugin 'Nope'"),
    ],
)
def test_a_bad_profile_is_refused(profile, error):
    with pytest.raises(InputError) as raised:
        Engine(Settings(profiles={"mine": profile}).profiles)
    assert error in str(raised.value)
