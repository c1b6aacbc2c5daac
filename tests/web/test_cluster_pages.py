import pytest
from playwright.sync_api import expect

from placement.service import cluster_overview, maintenance
from placement.web.listing import PAGE
from tests.builders import EQUAL, binding, cluster, node, on_only

GPU = "nvidia.com/gpu"


def offering(name, allocatable, allocated, **fields):
    summary = {"allocatable": {"cpu": 16, "hugepages-1Gi": 0} | allocatable, "allocated": {"cpu": 4} | allocated}
    return cluster(name, status={"resourceSummary": summary}, **fields)


@pytest.fixture
def troubled(api):
    api.apply(
        offering("a-fine", {GPU: 8}, {GPU: 6}, labels={"env": "prod"}, region="us"),
        offering("gpus", {GPU: 8}, {GPU: 8}, labels={"env": "prod"}),
        offering("slots", {"pods": 110}, {"pods": 110}),
        cluster("over", 4, 5),
        cluster("nodeless", 0, status={"nodeSummary": {"totalNum": 3}}),
        cluster("evicting", 9, 1, taints=[{"key": "retired", "effect": "NoExecute"}]),
        cluster("undiscovered", 9, complete=False),
        cluster("zombie", 9, 2, ready=False),
        cluster("b-by-nodes", inventory={"nodes": [node("n1", 8, 4)]}, region="eu"),
    )
    return api


def test_clusters_that_look_ready_and_are_in_trouble_are_marked_and_come_first(troubled, visit, assert_fits):
    page = visit(troubled.server.url, "/")
    marks = {
        "zombie": "Not ready",
        "evicting": "NoExecute taint",
        "nodeless": "No ready node",
        "over": "Overcommitted",
        "gpus": f"No {GPU} left",
        "slots": "No pod slots left",
        "undiscovered": "Discovery failed",
        "a-fine": "Ready",
        "b-by-nodes": "Ready",
    }
    expect(page.locator("#clusters .name a")).to_have_text(list(marks))
    expect(page.locator("#clusters .badges")).to_have_text(list(marks.values()))
    expect(page.locator("#clusters .badges .good")).to_have_count(2)
    expect(page.locator("#clusters tr", has_text="a-fine")).to_contain_text(f"{GPU} 2 free of 8")
    expect(page.locator("#clusters tr", has_text="b-by-nodes")).to_contain_text("cpu 4 free of 8")
    assert_fits(page, "troubled-clusters")


def test_clusters_are_sorted_and_filtered_by_state_and_label(troubled, visit):
    page = visit(troubled.server.url, "/ui/clusters")
    names = page.locator("#clusters .name a")
    page.get_by_role("link", name="Scarcest").click()
    expect(names.first).to_have_text("over")
    page.get_by_role("link", name="Scarcest").click()
    expect(names.first).to_have_text("undiscovered")

    page.get_by_role("link", name="Full 2").click()
    expect(names).to_have_text(["gpus", "slots"])
    page.get_by_label("Labels").fill("env in (prod)")
    page.keyboard.press("Enter")
    expect(names).to_have_text(["gpus"])
    page.get_by_role("link", name="Healthy 1").click()
    expect(names).to_have_text(["a-fine"])
    page.get_by_label("Labels").fill("env=(")
    page.keyboard.press("Enter")
    expect(page.locator("#clusters")).to_contain_text("write it like env=prod")


def test_pages_of_clusters_have_counts_and_lead_both_ways(api, visit):
    fleet = [f"c{index:03}" for index in range(PAGE + 5)]
    api.apply(*(cluster(name, region="north" if name < "c003" else "south") for name in fleet))
    page = visit(api.server.url, "/ui/clusters?q=South")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#clusters .name a")).to_have_text(fleet[-2:])
    expect(page.locator(".pager")).to_contain_text("51–52 of 52")  # noqa: RUF001  It is a dash.
    page.get_by_role("link", name="Previous").click()
    expect(page.locator("#clusters .name a")).to_have_text(fleet[3:-2])


def test_the_bars_agree_with_the_sql_view(each_api):
    summary = {"allocatable": {"cpu": 16}, "allocated": {"cpu": 4}, "allocating": {"cpu": 2}}
    each_api.apply(cluster("a", status={"resourceSummary": summary}), binding("web", 3, 1), binding("db", 1, 2))
    each_api.settle()
    room = cluster_overview.cluster_detail(each_api.store, each_api.settings, "a").rooms["cpu"]
    with each_api.store.read() as tx:
        query = "SELECT allocatable, used, reserved, free FROM cluster_capacity WHERE resource = 'cpu'"
        view = tx.connection.exec_driver_sql(query).one()
    assert [units / 1000 for units in (*room, room.free)] == list(view) == [16, 6, 5, 5]


def test_a_drain_shows_what_moves_and_what_is_blocked(api, visit, assert_fits):
    pinned = binding("pinned", 1, 1, EQUAL, placement=on_only("old"))
    api.apply(cluster("old", 9), cluster("new", 9), binding("web", 4, 1, EQUAL), pinned)
    api.settle()
    maintenance.set_maintenance(api.store, api.settings, ["old"], "Draining", "test")
    page = visit(api.server.url, "/ui/clusters/old")
    expect(page.locator("#remaining .wide .badge")).to_have_text(["Waiting", "Waiting"])

    api.settle()
    expect(page.locator("#remaining .wide .badge")).to_have_text(["Blocked", "Moving"], timeout=20_000)
    expect(page.locator("#remaining tr", has_text="pinned")).to_contain_text("Cannot leave old")
    expect(page.locator("#drain .tile")).to_have_text(
        ["Remaining 2", "Moving 1", "Waiting 0", "Stalled 0", "Blocked 1"]
    )
    page.goto("/ui/moves")
    expect(page.locator("#moves tbody tr")).to_contain_text(["default/web ClusterDrained old 2 new 4 the grace period"])
    expect(page.locator("#drains")).to_contain_text("old")


def test_a_mistyped_cluster_is_not_found(api, visit):
    api.apply(cluster("eu-west"))
    for path in ("/ui/bindings?cluster=eu-wset", "/ui/clusters/eu-wset", "/ui/capacity?cluster=eu-wset"):
        expect(visit(api.server.url, path).locator(".failure")).to_contain_text("did you mean eu-west?")
    expect(visit(api.server.url, "/ui/bindings?cluster=eu-west").locator("#bindings")).to_contain_text(
        "No binding has a"
    )
