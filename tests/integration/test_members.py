"""The main job on real API servers: bindings follow the kinds that members serve, and doubt removes nothing."""

from tests.builders import DUPLICATED, EQUAL, binding
from tests.support import objects
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually

WIDGET = "example.com/v1/Widget"


def serving_widgets(operator):
    return {cluster for (cluster,) in operator.sql("SELECT cluster FROM cluster_apis WHERE kind = 'Widget'")}


def test_a_custom_kind_goes_only_where_it_is_served(database_url, operator, members):
    a, b = members(2)
    a.create(objects.WIDGETS)
    operator.join(a=a, b=b)
    operator.apply(binding("gadget", api=WIDGET))
    daemon = operator.serve()

    eventually(
        lambda: set(operator.reasons("CompleteAPIEnablements").items()) == {("a", "Complete"), ("b", "Complete")}
    )
    eventually(lambda: operator.placements() == {"gadget": {"a": 0}})
    assert operator.json("get", "bindings", "gadget")["spec"]["clusters"] == [{"name": "a"}]
    refused = operator.json("explain", "gadget")["clusters"][1]
    reason, detail = "cluster(s) did not have the API resource", "asks for example.com/v1 Widget"
    assert refused["findings"] == [{"plugin": "APIEnablement", "reason": reason, "detail": detail}]

    b.create(objects.WIDGETS)
    eventually(lambda: operator.placements() == {"gadget": {"a": 0, "b": 0}})
    assert daemon.stop() == 0
    assert a.token not in daemon.output()


def test_a_kind_missing_from_incomplete_discovery_removes_no_target(operator, members):
    a, b = members(2)
    for member in (a, b):
        member.create(objects.WIDGETS)
    operator.join(a=a, b=b)
    operator.apply(binding("old", api=WIDGET))
    operator.serve()
    eventually(lambda: operator.placements() == {"old": {"a": 0, "b": 0}})

    b.create(objects.BROKEN_API)
    eventually(lambda: operator.reasons("CompleteAPIEnablements")["b"] == "Partial")
    b.delete(objects.WIDGETS)
    eventually(lambda: serving_widgets(operator) == {"a"})
    operator.apply(binding("new", api=WIDGET))
    eventually(lambda: "new" in operator.placements())
    operator.settle()
    assert operator.placements() == {"old": {"a": 0, "b": 0}, "new": {"a": 0}}
    sticky = {each["name"]: each["sticky"] for each in operator.json("explain", "old")["clusters"]}
    assert sticky == {"a": False, "b": True}

    b.delete(objects.BROKEN_API)
    eventually(lambda: operator.placements() == {"old": {"a": 0}, "new": {"a": 0}})
    assert operator.reasons("CompleteAPIEnablements")["b"] == "Complete"


def test_a_member_that_refuses_hangs_or_stops_says_so_and_loses_no_target(operator, members):
    a, b = members(2)
    for member in (a, b):
        member.create(objects.node("n1"))
    operator.join(a=a, b=b)
    placed = operator.sync(binding("web", 4, 1, EQUAL), binding("config", strategy=DUPLICATED))
    assert placed == {"web": {"a": 2, "b": 2}, "config": {"a": 0, "b": 0}}
    daemon = operator.serve(probe_timeout_seconds=2, listing_timeout_seconds=2, failover_toleration_seconds=0)

    def b_turns(reason, cause):
        query = "SELECT reason, message FROM cluster_conditions WHERE cluster = 'b' AND type = 'Ready'"
        eventually(lambda: [each for each in operator.sql(query) if each[0] == reason and cause in each[1]])
        operator.settle()
        assert (operator.placements(), operator.moves()) == (placed, [])

    write_kubeconfig(operator.kubeconfig, {"a": a.context, "b": (b.cluster_entry, {"token": "hunter2"})})
    b_turns("BadCredentials", "401")
    write_kubeconfig(operator.kubeconfig, {"a": a.context, "b": b.context})
    b_turns("ClusterReady", "")

    b.freeze()
    b_turns("ClusterNotReachable", "no answer in time")
    a.create(objects.WIDGETS)
    eventually(lambda: serving_widgets(operator) == {"a"})
    eventually(lambda: operator.reasons("CapacityCurrent") == {"a": "Complete", "b": "ListingFailed"})

    b.stop()
    b_turns("ClusterNotReachable", "refused")
    assert daemon.stop() == 0
    assert "hunter2" not in daemon.output()
