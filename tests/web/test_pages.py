import html
import re
import threading

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from placement.service import overview
from placement.service.preview import Preview
from placement.store import tables
from placement.web import pages
from tests.api.serving import damage
from tests.builders import EQUAL, attached, binding, cluster, component, component_set, needing

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
SUMMARY = {"allocatable": {"cpu": 16}, "allocated": {"cpu": 4}, "allocating": {"cpu": 2}}


@pytest.fixture
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


def test_a_user_signs_in_and_browses_the_fleet_with_markup_shown_as_text(serve, browser, monkeypatch):
    monkeypatch.setattr(pages, "EXPLANATION_SECONDS", 60)
    api = serve(require_tokens=True)
    down = {"conditions": [{"type": "Ready", "status": "False", "reason": "ClusterNotReachable", "message": MARKUP}]}
    api.apply(cluster("east", 16, 4), cluster("north", 16), cluster("west", 8, status=down, region=MARKUP))
    api.apply(binding("cart", 8, 1, EQUAL), binding("search", 1, schedulerName=MARKUP))
    api.settle()

    with pytest.raises(Error, match="AUTH_CREDENTIALS"):
        browser.new_page().goto(api.server.url)
    credentials = {"username": "anyone", "password": api.token("viewer", "reader")}
    page = browser.new_page(http_credentials=credentials, base_url=api.server.url)
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def shows_markup_as_text(where):
        expect(page.locator(where)).to_contain_text(MARKUP)
        expect(page.locator("img, script")).to_have_count(0)

    page.goto("/")
    expect(page.locator("#clusters .name")).to_have_text(["west", "east", "north"])
    shows_markup_as_text("#clusters")
    bar = page.get_by_role("img", name="4 used, 4 reserved, 8 free")
    assert bar.locator(".reserved").bounding_box()["width"] == pytest.approx(bar.bounding_box()["width"] / 4, abs=1)
    page.get_by_role("link", name="west").click()
    shows_markup_as_text("#conditions")

    page.get_by_role("link", name="Bindings", exact=True).click()
    expect(page.locator("#bindings .name")).to_have_text(["default/search", "default/cart"])
    shows_markup_as_text("#bindings")
    page.get_by_role("link", name="default/search").click()
    shows_markup_as_text("#history")
    page.go_back()
    page.get_by_role("searchbox").fill("CAR")
    page.keyboard.press("Enter")
    expect(page.locator("#bindings .name")).to_have_text(["default/cart"])
    page.get_by_role("link", name="default/cart").click()
    expect(page.locator("#targets .name")).to_have_text(["east", "north"])
    expect(page.locator("#explanation tr", has_text="west")).to_contain_text("Refused")
    expect(page.locator("#history")).to_contain_text("Created")

    page.get_by_role("link", name="API").click()
    decide = page.locator("details", has_text="/decide")
    decide.locator("summary").click()
    decide.get_by_role("link", name="Explanation").click()
    expect(page.locator("#schema-Explanation")).to_be_in_viewport()
    assert all(url.startswith(api.server.url) for url in requested)
    assert complaints == []


def walk(api, path, pattern, query=""):
    """What the pattern finds on each page, following the Next links."""
    found = []
    while query is not None:
        text = api.get(path + query).text
        found += re.findall(pattern, text)
        link = re.search(r'<a href="([^"]*)">Next', text)
        query = link and html.unescape(link[1])
    return found


@pytest.mark.parametrize("waiting", [0, overview.PAGE, overview.PAGE + 1])
def test_pages_of_bindings_list_each_once_with_the_waiting_first(each_api, waiting):
    placed = [f"a{index:03}" for index in range(overview.PAGE + 5)]
    unplaced = [f"z{index:03}" for index in range(waiting)]
    each_api.apply(cluster("one"), *map(binding, placed), *(binding(name, match={"no": "such"}) for name in unplaced))
    each_api.settle()
    link = r'href="/ui/bindings/default/(\w+)"'
    assert walk(each_api, "/ui/bindings", link) == unplaced + placed
    assert walk(each_api, "/ui/bindings", link, "?cluster=one") == placed
    assert walk(each_api, "/ui/bindings", link, "?q=default/a01") == placed[10:20]
    assert walk(each_api, "/ui/bindings", link, "?q=%25") == []


def test_pages_of_clusters_list_each_once(api):
    fleet = [f"c{index:03}" for index in range(overview.PAGE + 5)]
    api.apply(*(cluster(name, region="north" if name < "c003" else "south") for name in fleet))
    link = r'href="/ui/clusters/(\w+)"'
    assert walk(api, "/ui/clusters", link) == fleet
    assert walk(api, "/ui/clusters", link, "?q=South") == fleet[3:]


def test_the_bars_agree_with_the_sql_view(each_api):
    each_api.apply(cluster("a", status={"resourceSummary": SUMMARY}), binding("web", 3, 1), binding("db", 1, 2))
    each_api.settle()
    room = overview.cluster_detail(each_api.store, each_api.settings, "a").rooms["cpu"]
    with each_api.store.read() as tx:
        query = "SELECT allocatable, used, reserved, free FROM cluster_capacity WHERE resource = 'cpu'"
        view = tx.connection.exec_driver_sql(query).one()
    assert [units / 1000 for units in (*room, room.free)] == list(view) == [16, 6, 5, 5]


def test_the_page_of_a_set_lists_its_components(api):
    api.apply(component_set("ray", component("head", 1, 1), component("worker", 4, 2, memory="1Gi")))
    assert "head: 1 of cpu 1; worker: 4 of cpu 2, memory 1Gi" in api.get("/ui/bindings/default/ray").text


def test_a_bindings_page_does_not_wait_for_a_slow_explanation(api, monkeypatch, eventually):
    loaded, explain = threading.Event(), Preview.explain
    monkeypatch.setattr(Preview, "explain", lambda *args: loaded.wait(60) and explain(*args))
    monkeypatch.setattr(pages, "EXPLANATION_SECONDS", 0.05)
    api.apply(cluster("a"), binding("web", 1))
    assert "still being loaded" in api.get("/ui/bindings/default/web").text
    loaded.set()
    eventually(lambda: "Chosen" in api.get("/ui/bindings/default/web").text)


def test_empty_and_failed_pages_say_what_to_do(api):
    assert "placement join" in api.get("/ui/clusters").text
    for path, code in (("/ui/bindings/default/none", 404), ("/ui/clusters/none", 404), ("/ui/bindings?q=%00", 400)):
        failed = api.get(path)
        assert (failed.status_code, failed.headers["content-type"]) == (code, "text/html; charset=utf-8")


def test_a_bindings_page_says_where_it_is_overcommitted(api):
    api.apply(cluster("east", 4), binding("web", 4, 1))
    api.settle()
    assert "Overcommitted" not in api.get("/ui/bindings/default/web").text
    api.apply(binding("web", 4, 8))
    api.settle()
    text = api.get("/ui/bindings/default/web").text
    assert '<span class="badge warn">Overcommitted</span>' in text
    assert "east" in re.search(r"<td>Overcommitted</td>.*?</tr>", text, re.DOTALL)[0]


@pytest.mark.parametrize(
    ("table", "name", "path"),
    [(tables.clusters, "east", "/ui/clusters/east"), (tables.bindings, "web", "/ui/bindings/default/web")],
)
def test_an_unreadable_object_is_marked_in_its_list_and_on_its_page(api, table, name, path):
    api.apply(cluster("east", 4), binding("web", 2, 1))
    api.settle()
    damage(api.store, table, name)
    badge = '<span class="badge bad">Unreadable</span>'
    assert badge in api.get(f"/ui/{table.name}").text
    page = api.get(path).text
    assert badge in page
    assert re.search(r'role="alert">[^<]*cannot be read[^<]*placement apply', page)
    assert "Suspended" not in page
    assert re.search(rf'role="alert">[^<]*cannot be read[^<]*{name}', api.get("/ui/clusters").text)


def test_a_dependency_links_to_its_parents_and_a_parent_names_what_it_needs(api):
    api.apply(cluster("a"), attached("conf"), binding("web", 1, **needing("conf", MARKUP)))
    api.settle()
    dependency, parent = (api.get(f"/ui/bindings/default/{name}").text for name in ("conf", "web"))
    assert '<a href="/ui/bindings/default/web">default/web</a>' in dependency
    assert ("Inherited" in dependency, "Inherited" in parent) == (True, False)
    assert ("ConfigMap <b>conf</b>" in parent, "<img" in parent) == (True, False)
