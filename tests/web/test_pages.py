import re

import pytest
from playwright.sync_api import Error, expect

from placement.store import tables
from placement.web import binding_pages
from tests.api.serving import damage
from tests.builders import EQUAL, binding, cluster, quota
from tests.support.programs import eventually

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
EVERY_PAGE = [
    "clusters",
    "clusters/{cluster}",
    "bindings",
    "bindings/{binding}",
    "moves",
    "quotas",
    "capacity",
    "karmada",
]


def test_a_user_signs_in_and_browses_the_fleet_with_markup_shown_as_text(serve, browser, monkeypatch):
    monkeypatch.setattr(binding_pages, "EXPLANATION_SECONDS", 60)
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
    expect(page.locator("#clusters .name a")).to_have_text(["west", "east", "north"])
    shows_markup_as_text("#clusters")
    bar = page.get_by_role("img", name="4 used, 4 reserved, 8 free").first
    assert bar.locator(".reserved").bounding_box()["width"] == pytest.approx(bar.bounding_box()["width"] / 4, abs=1)
    page.get_by_role("link", name="west").click()
    shows_markup_as_text("#conditions")

    page.get_by_role("link", name="Bindings", exact=True).click()
    expect(page.locator("#bindings .name a")).to_have_text(["default/search", "default/cart"])
    shows_markup_as_text("#bindings")
    page.get_by_role("link", name="default/search").click()
    shows_markup_as_text("#history")
    page.go_back()
    page.get_by_role("searchbox").fill("CAR")
    page.keyboard.press("Enter")
    expect(page.locator("#bindings .name a")).to_have_text(["default/cart"])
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


def test_empty_and_failed_pages_say_what_to_do(api):
    assert "placement join" in api.get("/ui/clusters").text
    for path, code in (("/ui/bindings/default/none", 404), ("/ui/clusters/none", 404), ("/ui/bindings?q=%00", 400)):
        failed = api.get(path)
        assert (failed.status_code, failed.headers["content-type"]) == (code, "text/html; charset=utf-8")


@pytest.mark.parametrize(
    ("table", "name", "path"),
    [(tables.clusters, "east", "/ui/clusters/east"), (tables.bindings, "web", "/ui/bindings/default/web")],
)
def test_an_unreadable_object_is_marked_in_its_list_and_on_its_page(api, table, name, path):
    api.apply(cluster("east", 4), binding("web", 2, 1))
    api.settle()
    damage(api.store, table, name)
    badge = re.compile('<span class="badge bad"[^>]*>Unreadable</span>')
    assert badge.search(api.get(f"/ui/{table.name}").text)
    page = api.get(path).text
    assert badge.search(page)
    assert re.search(r'role="alert">[^<]*cannot be read[^<]*placement apply', page)
    assert "Suspended" not in page
    assert re.search(rf'role="alert">[^<]*cannot be read[^<]*{name}', api.get("/ui/clusters").text)


def test_every_page_says_that_no_scheduler_is_running(api, visit):
    api.apply(cluster("a"), binding("web"))
    api.settle()
    page = visit(api.server.url, "/")
    for path in ["/docs", *(f"/ui/{each}".format(cluster="a", binding="default/web") for each in EVERY_PAGE)]:
        page.goto(path)
        expect(page.get_by_role("alert")).to_contain_text(["No scheduler is running"])
    with api.scheduling():
        eventually(lambda: "No scheduler" not in api.get("/ui/moves").text)


def test_the_longest_names_push_no_column_off_any_screen(api, visit, assert_fits):
    old, new, namespace, name = "o" * 63, "n" * 63, "s" * 63, "w" * 253
    long = {"labels": {f"{'k' * 200}/{'k' * 63}": "v" * 63}, "region": "r" * 300}
    web = binding(name, 2, 1, EQUAL, namespace=namespace, on={old: 2}, match=long["labels"])
    api.apply(cluster(old, 9, extensions={"maintenance": "Draining"}, **long), cluster(new, 9, **long), web)
    api.apply(quota("q" * 253, namespace, {new: 5}, cpu=9), binding("x" * 253, match={"k" * 63: "v" * 63}))
    api.settle()
    page = visit(api.server.url, "/docs")
    assert_fits(page, "reference")
    for each in EVERY_PAGE:
        page.goto(f"/ui/{each}".format(cluster=old, binding=f"{namespace}/{name}"))
        assert_fits(page, f"long-{each.split('{')[0].replace('s/', '')}")


def test_the_page_that_asks_for_a_token_is_styled(serve, visit, assert_fits):
    api = serve(require_tokens=True)
    page = visit(api.server.url, "/ui/clusters", token="wrong")
    expect(page.get_by_role("heading")).to_have_text("Sign in with a token")
    expect(page.locator(".failure")).to_have_css("border-radius", "8px")
    assert_fits(page, "sign-in")
