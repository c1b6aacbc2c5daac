"""Trying us in shadow, taking over and handing back."""

import json
import random

import httpx

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, weights
from tests.support.commands import run_cli
from tests.support.programs import eventually

STOCK = "default-scheduler"


def test_taking_over_losing_the_database_and_handing_back_move_nothing(karmada, bridge, settled, tmp_path):
    karmada.clusters("a", "b", "c", cpu=1000)
    chance, placed = random.Random(1), {}
    for number in range(40):
        strategy = chance.choice([EQUAL, DYNAMIC, AGGREGATED, DUPLICATED, weights(a=1, b=2, c=3)])
        if strategy is DUPLICATED:
            replicas, targets = 2, dict.fromkeys("abc", 2)
        else:  # Any division is valid, however it came about.
            targets = {name: chance.randint(1, 5) for name in chance.sample("abc", chance.randint(1, 3))}
            replicas = sum(targets.values())
        placed[f"web-{number}"] = targets
        karmada.binding(
            f"web-{number}", replicas, on=targets, placement=karmada.placement(strategy), schedulerName=STOCK
        )

    def hand_to(scheduler):
        for name in placed:
            karmada.edit(name, schedulerName=scheduler)
        settled()

    daemon = bridge()
    hand_to("placement")
    assert all(karmada.is_acknowledged(name) for name in placed)
    daemon.kill()
    for file in tmp_path.glob("placement.db*"):
        file.unlink()
    bridge()
    settled()
    hand_to(STOCK)
    assert {name: karmada.targets(name) for name in placed} == placed
    assert {karmada.get(name)["metadata"]["generation"] for name in placed} == {3}  # Only the two edits above.


def test_a_shadow_writes_nothing_and_compare_leads_with_what_is_wrong(karmada, bridge, operator, settled, sqlite_url):
    karmada.cluster("a", cpu=10, zones=["one"])
    karmada.cluster("b", zones=["one"])
    karmada.cluster("c", zones=["two"])
    by_zone = [
        {"spreadByField": "zone", "minGroups": 2, "maxGroups": 2},
        {"spreadByField": "cluster", "minGroups": 1, "maxGroups": 3},
    ]
    on_a = karmada.placement(only=["a"])
    bindings = {
        "fine": (4, {"a": 4}, on_a),
        "overbooked": (8, {"a": 8}, on_a),
        "one-zone": (4, {"b": 4}, karmada.placement(DYNAMIC, spreadConstraints=by_zone)),
        "misplaced": (2, {"b": 2}, karmada.placement(only=["c"])),
    }
    for name, (replicas, targets, placement) in bindings.items():
        karmada.binding(name, replicas, on=targets, placement=placement, schedulerName=STOCK)
    karmada.binding("unplaced", 1, placement=karmada.placement(only=["c"]))
    karmada.report("fine", a=4)
    karmada.report("overbooked", a=(6, 8))
    karmada.measure("a", cpu=10, used=10, pending=2)
    karmada.take_write_rights()
    daemon = bridge(shadow=True)
    settled()

    compared = run_cli("compare", "-n", karmada.namespace, "-o", "json", env={"PLACEMENT_DATABASE_URL": sqlite_url})
    found = {each["name"]: each for each in json.loads(compared.stdout)["items"]}
    expected = [
        ("overbooked", "DoesNotFit"),
        ("one-zone", "SpreadNotHeld"),
        ("misplaced", "OtherTargets"),
        ("unplaced", "OtherTargets"),
    ]
    assert (compared.returncode, [(name, each["difference"]) for name, each in found.items()]) == (1, expected)
    assert "a has room for 0 of the 2 replica(s)" in found["overbooked"]["why"]
    assert "spread by zone asks for at least 2 groups, and it runs in 1" in found["one-zone"]["why"]
    assert "c" in found["one-zone"]["ourTargets"]
    assert "b breaks ClusterAffinity" in found["misplaced"]["why"]

    view = f"SELECT binding, difference FROM karmada_differences WHERE namespace = '{karmada.namespace}'"
    eventually(lambda: set(operator.sql(view)) == set(expected))
    page = httpx.get(f"{daemon.url}/ui/karmada", trust_env=False).text
    assert page.index("/overbooked") < page.index("/one-zone") < page.index("/misplaced")
    token = operator.run("token", "create", "team", "-n", "another").strip()
    page = httpx.get(f"{daemon.url}/ui/karmada", auth=("team", token), trust_env=False).text
    assert ("overbooked" in page, "found no difference" in page) == (False, True)
    assert {karmada.get(name)["metadata"]["generation"] for name in (*bindings, "unplaced")} == {1}
    if karmada.server.audit_log:
        assert {verb for verb, _, _ in karmada.requests()} == {"get", "list", "watch"}
