from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from placement.service import capacity_history
from placement.store.db.database import Store
from tests.builders import EQUAL, binding, cluster, quota


def test_quotas_show_the_fullest_cap_first_and_lead_to_what_waits(each_api, visit, assert_fits):
    quotas = quota("team", "shop", {"a": 8}, cpu=6), quota("lab", "secret", cpu=100)
    each_api.apply(
        cluster("a", 50), *quotas, *(binding(name, 6, 1, EQUAL, namespace="shop") for name in ("one", "two"))
    )
    each_api.settle()
    page = visit(each_api.server.url, "/ui/quotas")
    expect(page.locator("#quotas .gauge small")).to_have_text(
        ["cpu 0 free of 6", "cpu 2 free of 8", "cpu 100 free of 100"]
    )
    assert_fits(page, "quotas")
    page.locator("#quotas .count a").first.click()
    expect(page.locator("#bindings .name a")).to_have_text(["shop/two"])

    team = {"Authorization": f"Bearer {each_api.token('team', 'reader', 'shop')}"}
    assert ["secret" in each_api.get("/ui/quotas", headers=who).text for who in ({}, team)] == [True, False]


def test_capacity_is_plotted_over_time(each_api, database_url, visit, assert_fits):
    page = visit(each_api.server.url, "/ui/capacity")
    expect(page.locator(".empty")).to_contain_text("No samples of cpu")
    now = datetime.now(UTC)
    for hours_ago, used in ((30, 0), (20, 2), (10, 4), (0, 8)):
        each_api.apply(cluster("a", 10, used), cluster("b", 10, used))
        with Store.open(database_url, clock=lambda ago=hours_ago: now - timedelta(hours=ago)) as earlier:
            capacity_history.sample(earlier, each_api.settings)

    page.reload()
    expect(page.locator("#figures tbody td:nth-child(3)")).to_have_text(["16", "8", "4"])
    plot, used = (page.locator(each).bounding_box() for each in ("#plot > svg", "#plot polygon.used"))
    assert (used["height"] / plot["height"], used["width"] / plot["width"]) == pytest.approx((0.8, 1), abs=0.01)
    page.get_by_role("link", name="7 days").click()
    assert_fits(page, "capacity")
    page.get_by_role("searchbox").fill("a")
    page.keyboard.press("Enter")
    expect(page.locator("#figures tbody td:nth-child(3)")).to_have_text(["8", "4", "2", "0"])
