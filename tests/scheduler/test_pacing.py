"""The rate limit on moves is used in full, and a move keeps its turn."""

from tests.builders import binding, cluster, groups

FAILS_OVER = {"failover": {"cluster": {}}}
LIMITS = {"moves_per_minute": 6, "failover_toleration_seconds": 0}


def crowd(prefix, count, home):
    rules = {"clusterAffinities": groups(home, "z")}
    return [binding(f"{prefix}{number:02}", 1, placement=rules, **FAILS_OVER) for number in range(count)]


def moved(live):
    return [name for (name,) in live.sql("SELECT name FROM history WHERE cause = 'ClusterFailure' ORDER BY id")]


def spares():
    """Enough clusters that two dead ones do not pause evictions."""
    return [cluster(name) for name in "xyz"]


def test_a_move_keeps_its_turn_while_the_dead_clusters_reason_flaps(live):
    live.restart(**LIMITS)
    live.join("a", 99)
    live.apply(*spares(), *crowd("w", 30, "a"))
    for reason in ("ClusterNotReachable", "ClusterNotReady", "ClusterNotReachable", "ClusterNotReady"):
        live.probe("a", reason)
    counts = []
    for _ in range(5):
        counts.append(len(moved(live)))
        live.wait(60)
    assert counts == [6, 12, 18, 24, 30]
    assert moved(live) == sorted(moved(live))


def test_the_turns_of_moves_that_are_no_longer_needed_go_to_those_behind_them(live):
    live.restart(**LIMITS)
    live.apply(cluster("a"), cluster("b"), *spares(), *crowd("first", 30, "a"), *crowd("second", 6, "b"))
    live.apply(cluster("a", ready=False))
    live.apply(cluster("b", ready=False))
    live.apply(cluster("a"))
    live.delete("ResourceBinding", "second00")
    live.wait(60)
    assert moved(live)[6:] == [f"second{number:02}" for number in range(1, 6)]


def test_a_waiting_move_is_not_planned_again_until_its_turn(live, decisions):
    live.restart(**LIMITS)
    live.apply(cluster("a"), *spares(), *crowd("w", 30, "a"))
    decisions.clear()
    live.apply(cluster("a", ready=False))
    live.wait(240)
    # Once to find that it must wait, once to move, and once when its backoff ends.
    assert (len(moved(live)), max(decisions.values())) == (30, 3)


def test_moves_that_wait_go_on_after_a_restart(live):
    live.restart(**LIMITS)
    live.apply(cluster("a"), *spares(), *crowd("w", 18, "a"))
    live.apply(cluster("a", ready=False))
    live.restart(**LIMITS)
    live.wait(120)
    assert len(moved(live)) == 18
