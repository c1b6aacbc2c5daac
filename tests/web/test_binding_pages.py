import threading

import pytest
from playwright.sync_api import expect

from placement.service import binding_overview, objects
from placement.service.binding_overview import BindingFilter
from placement.service.preview import Preview
from placement.web import binding_pages
from placement.web.listing import PAGE
from tests.builders import EQUAL, attached, binding, cluster, component, component_set, groups, needing, on_only, spread
from tests.support.states import STATES, in_every_state


def test_a_binding_with_something_wrong_is_not_called_scheduled(each_api, visit, assert_fits):
    in_every_state(each_api.store, each_api.settings)
    page = visit(each_api.server.url, "/ui/bindings")
    shown = [each.split()[-1] for each in page.locator("#bindings td.wide .badge").all_inner_texts()]
    names = page.locator("#bindings .name a").all_inner_texts()
    assert dict(zip(names, shown, strict=True)) == {f"default/{name}": state for name, state in STATES.items()}
    assert shown[-4:] == ["Moving", "Pending", "Suspended", "Scheduled"]
    expect(page.locator("#bindings td.wide .badge.good")).to_have_count(1)
    assert_fits(page, "bindings")

    page.get_by_role("link", name="ClusterDown 2").click()
    page.get_by_role("link", name="default/stranded").click()
    expect(page.locator("#top .badge")).to_have_text(["ClusterDown"])
    expect(page.locator("#targets")).to_contain_text("Cluster down")


@pytest.mark.parametrize("waiting", [0, PAGE, PAGE + 1])
def test_pages_of_bindings_list_each_once_with_the_waiting_first(each_api, waiting):
    placed = [f"a{index:03}" for index in range(PAGE + 5)]
    unplaced = [f"z{index:03}" for index in range(waiting)]
    each_api.apply(cluster("one"), *map(binding, placed), *(binding(name, match={"no": "such"}) for name in unplaced))
    each_api.settle()

    def walk(state="", **tests):
        pages = (
            binding_overview.binding_list(each_api.store, BindingFilter(**tests), state, at, PAGE)
            for at in (0, 50, 100)
        )
        return [row.key.name for page in pages for row in page.rows]

    assert walk() == unplaced + placed
    assert walk("Needs attention") == walk("NoClusterFit") == unplaced
    assert walk(cluster="one") == walk("Scheduled") == placed
    assert walk(text="default/a01") == placed[10:20]
    assert walk(text="%") == []


def test_the_bindings_on_a_cluster_are_counted_alone_and_show_that_cluster_first(api, visit):
    api.apply(*map(cluster, "abcdefgz"), binding("wide", 1), binding("narrow", 1, placement=on_only("a")))
    api.settle()
    page = visit(api.server.url, "/ui/clusters/z")
    page.get_by_role("link", name="Bindings on this cluster").click()
    expect(page.locator(".filters .chip")).to_have_text(["All 1", "Scheduled 1"])
    expect(page.locator("#bindings .chip").first).to_have_text("z 1")


def test_history_shows_the_difference_and_long_tables_are_paged_and_searched(api, visit):
    fleet = [f"c{index:03}" for index in range(PAGE + 10)]
    api.apply(*map(cluster, fleet), binding("web", 2))
    api.settle()
    api.apply(cluster("new"))
    objects.delete(api.store, [("Cluster", cluster("c059").key)], "test", force=True)
    api.settle()
    page = visit(api.server.url, "/ui/bindings/default/web")
    latest = page.locator("#history tbody tr").first
    expect(latest.locator(".chip")).to_have_text(["\N{MINUS SIGN} c059 2", "+ new 2"])
    expect(latest).to_contain_text("59 unchanged")

    page.get_by_role("link", name="Next").first.click()
    expect(page.locator("#targets .name")).to_have_count(10)
    expect(page.locator("#explanation .name")).to_have_count(PAGE)
    page.get_by_role("searchbox").fill("c058")
    page.keyboard.press("Enter")
    expect(page.locator("#targets .name")).to_have_text(["c058"])
    expect(page.locator("#explanation .name a")).to_have_text(["c058"])
    expect(page.locator("#history tbody tr")).to_contain_text(["Created"])


def test_an_unplaced_binding_shows_its_rules_its_groups_and_what_to_change(api, visit, assert_fits):
    placement = {"clusterAffinities": groups("a", "b"), "spreadConstraints": [spread("cluster", 1, 2)]}
    api.apply(cluster("a", 51), cluster("b", 3), binding("web", 40, 2, EQUAL, placement=placement))
    api.settle()
    page = visit(api.server.url, "/ui/bindings/default/web")
    expect(page.locator("#suggestions li").first).to_contain_text("Add or free 29 cpu on the cluster a.")
    expect(page.locator("#rules dd")).to_have_text(
        ["1. g0: those with the name a", "2. g1: those with the name b", "Divided equally", "By cluster: 1 to 2"]
    )
    expect(page.locator("#groups tbody tr")).to_contain_text(["short by 29", "short by 77"])
    expect(page.locator("#explanation td.wide .badge")).to_have_text(["Too small", "Too small"])
    assert_fits(page, "unplaced-binding")


def test_a_workload_and_its_dependencies_link_to_each_other(api, visit):
    api.apply(cluster("a"), attached("conf"), binding("web", 1, **needing("conf", "<img src=x>")))
    api.settle()
    page = visit(api.server.url, "/ui/bindings/default/web")
    expect(page.locator("#dependencies tbody tr")).to_contain_text(
        ["<img src=x> No binding", "ConfigMap conf Scheduled a"]
    )
    page.get_by_role("link", name="ConfigMap conf").click()
    expect(page.locator("#targets")).to_contain_text("Inherited")
    expect(page.locator("#parents .name")).to_have_text(["default/web"])


def test_the_page_of_a_set_lists_its_components(api):
    api.apply(component_set("ray", component("head", 1, 1), component("worker", 4, 2, memory="1Gi")))
    assert "head: 1 of cpu 1; worker: 4 of cpu 2, memory 1Gi" in api.get("/ui/bindings/default/ray").text


def test_a_bindings_page_does_not_wait_for_a_slow_explanation(api, monkeypatch, eventually):
    loaded, explain = threading.Event(), Preview.explain
    monkeypatch.setattr(Preview, "explain", lambda *args: loaded.wait(60) and explain(*args))
    monkeypatch.setattr(binding_pages, "EXPLANATION_SECONDS", 0.05)
    api.apply(cluster("a"), binding("web", 1))
    assert "still being loaded" in api.get("/ui/bindings/default/web").text
    loaded.set()
    eventually(lambda: "Chosen" in api.get("/ui/bindings/default/web").text)
