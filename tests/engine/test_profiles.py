import pytest

import placement
from placement import InputError, Key, Settings
from placement.engine import attempt
from placement.engine.decide import Engine
from placement.engine.explain import explain
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.engine.plugins import registry
from placement.model.targets import BindingState
from placement.plugin import UNDECLARED, Limit, Objection, OfBinding, OfCluster, Plugin, Predicate, Reads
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

    fleet = cluster("a"), cluster("b", labels={"mood": "busy"}), cluster("c", labels={"mood": "grumpy"})
    rows = placement.explain([*fleet, binding("web")], Key("default", "web"), picky).clusters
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


def test_a_fault_logs_its_traceback_once_however_many_bindings_it_fails(picky, caplog):
    engine, fleet = Engine(picky.profiles), Fleet([cluster("a")])
    for n in range(20):
        request = Request(BindingState(binding(f"poison{n}")))
        assert engine.decide(fleet, request).reason == explain(engine, fleet, request)[0].reason == "SchedulerError"
    (record,) = caplog.records
    assert (record.plugin, str(record.binding)) == ("Picky", "default/poison0")
    assert 'raise RuntimeError("boom")' in caplog.text


def test_a_fault_of_the_engine_logs_its_traceback_too(monkeypatch, caplog):
    monkeypatch.setattr(attempt, "divide", lambda _: 1 / 0)
    outcome = decided(cluster("a"), binding("web1"), binding("web2"))
    assert outcome["web2"].condition("Scheduled").message == "internal error: ZeroDivisionError: division by zero."
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]


def engine_with(monkeypatch, plugin):
    monkeypatch.setitem(registry.BUILT_IN, "Outside", plugin)
    return Engine(Settings(profiles={"default": {"plugins": {"Outside": {}}}}).profiles)


def test_a_limiter_that_cannot_say_why_is_an_error_in_explain_and_fails_no_placement(monkeypatch, caplog):
    class Mute(Plugin):
        def limit(self, cycle, slots, held):
            return Limit(shortages=lambda need: 1 / 0)

    request = Request(BindingState(binding("web", 1)))
    decision, (row,), _ = explain(engine_with(monkeypatch, Mute), Fleet([cluster("a")]), request)
    assert (decision.placed, row.verdict, len(caplog.records)) == (True, "Error", 1)


@pytest.mark.parametrize(
    ("attribute", "declared", "waits_for"),
    [
        (Reads(OfBinding.RULES, OfCluster.LABELS), True, "eligibility"),
        (Reads(OfBinding.RULES, OfCluster.ROOM), True, "capacity"),
        (7, False, "capacity"),
        (property(lambda self: 1 / 0), False, "capacity"),
    ],
)
def test_a_refusal_waits_for_room_if_its_plugin_may_read_room(monkeypatch, attribute, declared, waits_for):
    class Refuses(Picky):
        reads = attribute

    engine = engine_with(monkeypatch, Refuses)
    assert engine.profile("").reads["Outside"] == (attribute if declared else UNDECLARED)
    decision = engine.decide(Fleet([cluster("a", labels={"mood": "grumpy"})]), Request(BindingState(binding("web"))))
    assert (decision.reason, decision.waits_for) == ("NoClusterFit", waits_for)


def test_a_fingerprint_changes_with_options_plugins_and_arguments_and_not_with_the_name():
    variants = {
        "same": {},
        "option": {"ties": "Name"},
        "fewer": {"disable": ["ClusterEviction"]},
        "argument": {"plugins": {"APIEnablement": {"sticky": "Always"}}},
    }
    prints = {name: each.fingerprint for name, each in Engine(Settings(profiles=variants).profiles).profiles.items()}
    assert prints.pop("same") == prints["default"]
    assert len(set(prints.values())) == len(prints)


def test_profiles_based_on_karmada_schedule_alone():
    profiles = Engine(Settings(profiles={"mine": {"extends": "karmada"}, "other": {}}).profiles).profiles
    assert {name for name, each in profiles.items() if each.options.schedules_alone} == {"karmada", "mine"}


def test_every_built_in_plugin_declares_what_it_reads():
    assert [name for name, reads in Engine().profile("").reads.items() if reads is UNDECLARED] == []
