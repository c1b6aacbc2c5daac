from placement import Key, explain
from tests.builders import EQUAL, binding, cluster, weights


def rows(*objects):
    return {row.name: row for row in explain(objects, Key("default", "web")).clusters}


def test_every_cluster_has_a_verdict_and_all_its_reasons():
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    fleet = (
        cluster("a", 9),
        cluster("b", 9, apis=[], complete=False),
        cluster("c", 9, apis=[], taints=taints),
        cluster("d", 1),
    )
    found = rows(*fleet, binding("web", 3, 2, EQUAL, on={"b": 1, "gone": 1}))
    assert {name: (row.chosen, row.replicas, row.verdict, row.sticky) for name, row in found.items()} == {
        "a": (True, 2, "Success", False),
        "b": (True, 1, "Success", True),
        "c": (False, 0, "UnschedulableAndUnresolvable", False),
        "d": (False, 0, "Unschedulable", False),
        "gone": (False, 0, "UnschedulableAndUnresolvable", False),
    }
    assert [each.plugin for each in found["c"].findings] == ["APIEnablement", "TaintToleration"]
    assert [each.reason for each in found["d"].findings] == ["cluster(s) had insufficient cpu (short by 1)"]
    assert (found["a"].room, found["b"].note) == (4, "passed only as a sticky target")


def test_a_cluster_that_qualifies_and_is_not_chosen_is_told_why():
    assert rows(cluster("a"), cluster("b"), binding("web", 3, 1, weights(a=1)))["b"].note == "has no static weight"


def test_an_unknown_profile_is_an_error_on_every_cluster():
    found = rows(cluster("a"), binding("web", 1, on={"a": 1}, schedulerName="nope"))["a"]
    assert (found.verdict, found.chosen) == ("Error", True)
    assert "'nope' is not a profile" in found.findings[0].reason
