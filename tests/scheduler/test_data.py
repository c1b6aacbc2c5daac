"""A resource stays with its data, whether its binding says that it has some or its pods show it."""

import pytest

from placement.collection import recording
from placement.collector.listing import Listing
from placement.collector.nodes import Topology, Totals
from placement.model.inventory import BoundClaim, Node, Storage, Usage
from placement.model.meta import Key
from placement.service import maintenance, preview
from placement.service.adopt import adopt
from placement.store import members
from tests.builders import EQUAL, binding, cluster, component, component_set, groups, spread

KAFKA = "kafka.strimzi.io/v1/Kafka"
APIS = [KAFKA, "apps/v1/Deployment"]
WEB = Key("default", "web")
DATA_IS_ON_A = "the workload's data is on a; set spec.extensions.allowLeavingData to move it."
ONE = {"spreadConstraints": [spread("cluster", 1, 1)]}
BOUND = Storage(bound_claims=(BoundClaim("default", "data"),))
MOUNTING, NOT_MOUNTING = Usage(replicas=1, ready=1, claims=("data",)), Usage(replicas=1, ready=1)


def kafka(replicas=None, placement=ONE, api=KAFKA, **extensions):
    fields = {"placement": placement, "extensions": extensions, "failover": {"cluster": {}}}
    return binding("web", replicas, strategy=replicas and EQUAL, api=api, match={"env": "prod"}, **fields)


def join(live, name, env="prod"):
    live.join(name, 9, apis=APIS, labels={"env": env})


def report(live, name, pods, storage=BOUND, api=KAFKA):
    """A listing with these pods of the workload, or with none."""
    nodes = (Node("n0", {"cpu": 9000, "pods": 110}),)
    usage = {kafka(api=api).workload: pods} if pods else {}
    summaries = Totals(nodes).node_summary(), Totals(nodes).resource_summary({})
    listing = Listing(nodes, *summaries, Topology(), usage, storage=storage)
    with live.store.write() as tx:
        members.put(tx, recording.record_listing(tx, live.settings, members.get(tx, name), listing))
    live.settle()


def drain(live, name="a"):
    maintenance.set_maintenance(live.store, live.settings, [name], "Draining", "operator")
    live.settle()


def fail(live):
    live.probe("a", "ClusterNotReachable")
    live.wait(400)


def lose_the_label(live):
    live.apply(cluster("a", labels={"env": "dev"}))


def reschedule(live):
    lose_the_label(live)
    maintenance.reschedule(live.store, live.settings, [WEB], "operator")
    live.settle()


@pytest.fixture(params=["plain, by its word", "plain, by its pods", "counted, by its word", "counted, by its pods"])
def place_on_a(request, live):
    """Places a binding with these extensions, and data, on a. Then b joins."""
    replicas = 1 if "counted" in request.param else None
    says_so = "word" in request.param

    def place(**extensions):
        live.restart(capacity_max_age_seconds=86400)  # So that b stays a cluster that it could go to.
        join(live, "a")
        live.apply(kafka(replicas, holdsData=says_so, **extensions))
        report(live, "a", None if says_so else MOUNTING)
        join(live, "b")

    return place


@pytest.mark.parametrize(
    ("event", "condition"),
    [(drain, "EvictionBlocked"), (fail, "EvictionBlocked"), (lose_the_label, "Scheduled"), (reschedule, "Scheduled")],
)
def test_nothing_takes_it_from_its_data(live, place_on_a, event, condition):
    place_on_a()
    event(live)
    live.wait(live.settings.grace_period_seconds + 30)
    assert (list(live.held()), live.draining()) == (["a"], [])
    assert DATA_IS_ON_A in live.binding().condition(condition).message
    assert DATA_IS_ON_A in preview.Preview(live.store, live.settings).explain(WEB).model_dump_json()


@pytest.mark.parametrize("permission", [{"allowLeavingData": True}, {"move": "Allowed"}])
def test_it_leaves_its_data_if_that_is_allowed(live, place_on_a, permission):
    place_on_a(**permission)
    drain(live)
    assert list(live.held()) == ["b"]


def test_a_reschedule_does_not_take_it_back_to_its_first_group(live):
    join(live, "b")
    live.apply(
        binding("web", api=KAFKA, placement={"clusterAffinities": groups("a", "b")}, extensions={"holdsData": True})
    )
    join(live, "a")
    maintenance.reschedule(live.store, live.settings, [WEB], "operator")
    live.settle()
    assert (list(live.held()), live.binding().condition("Scheduled").reason) == (["b"], "Success")


@pytest.mark.parametrize(
    ("pods", "storage"),
    [(None, BOUND), (NOT_MOUNTING, BOUND), (None, None)],
    ids=["no pods", "only pods with no claim", "storage cannot be read"],
)
def test_the_data_is_remembered_until_its_claim_is_gone(live, pods, storage):
    join(live, "a")
    live.apply(kafka())
    report(live, "a", MOUNTING)
    join(live, "b")
    report(live, "a", pods, storage)
    drain(live)
    assert list(live.held()) == ["a"]
    report(live, "a", pods, Storage())
    assert list(live.held()) == ["b"]


def test_a_deployment_that_no_longer_mounts_its_claim_may_leave_it(live):
    api = "apps/v1/Deployment"
    join(live, "a")
    live.apply(kafka(1, api=api))
    report(live, "a", MOUNTING, api=api)
    join(live, "b")
    drain(live)
    assert live.held() == {"a": 1}
    report(live, "a", NOT_MOUNTING, api=api)
    assert live.held() == {"b": 1}


@pytest.mark.parametrize(("with_data", "other"), ["ab", "ba"])
def test_a_new_binding_goes_to_its_data_and_a_placed_one_is_not_drawn_away(live, with_data, other):
    join(live, "a")
    join(live, "b")
    report(live, with_data, MOUNTING)
    live.apply(kafka())
    assert list(live.held()) == [with_data]

    live.delete("ResourceBinding", "web")
    live.apply(binding("web", api=KAFKA, placement=ONE, on={other: 0}))
    assert list(live.held()) == [other]


def test_learning_that_it_holds_data_leaves_an_adopted_binding_adopted(live):
    join(live, "a", env="dev")
    join(live, "b")
    report(live, "a", NOT_MOUNTING)
    adopt(live.store, live.settings, [kafka()], "operator")
    live.settle()
    live.apply(kafka(holdsData=True))
    assert (list(live.held()), live.binding().spec.extensions.holds_data) == (["a"], True)
    assert live.binding().condition("Scheduled").message.startswith("Adopted where it runs")


def test_a_set_that_stays_a_plain_resource_still_holds_data(live):
    join(live, "a")
    join(live, "b")
    live.apply(binding("web", strategy=EQUAL, api=KAFKA))
    live.apply(component_set("web", component("kafka", 3, 1), api=KAFKA, extensions={"holdsData": True}))
    spec = live.binding().spec
    assert (list(spec.held), spec.is_workload, spec.extensions.holds_data) == (["a", "b"], False, True)


def test_a_profile_without_volume_binding_says_that_it_ignores_the_field(live):
    live.restart(profiles={"default": {"disable": ["VolumeBinding"]}})
    join(live, "a")
    live.apply(kafka(holdsData=True))
    assert "holdsData" in live.binding().condition("Scheduled").message
