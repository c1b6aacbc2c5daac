"""The pages with 1,000 clusters and 20,000 bindings."""

from playwright.sync_api import expect

from benchmarks.workload import Workload
from placement import parse_object
from placement.garbage import collection_rare
from placement.service import capacity_history, maintenance
from tests.builders import binding


def test_the_pages_lead_to_what_is_wrong_in_a_large_fleet(api, visit, assert_fits):
    workload = Workload(clusters=1000, bindings=19_998)
    with collection_rare():
        api.apply(*map(parse_object, (*workload.cluster_documents(), *workload.binding_documents())))
        api.apply(binding("everywhere"), binding("typo", 3, 1, api="apps/v1/Deployment", match={"env": "prod"}))
        api.settle()
    capacity_history.sample(api.store, api.settings)
    with api.store.read() as tx:
        query = "SELECT cluster, COUNT(*) FROM placements GROUP BY cluster ORDER BY 2 DESC, 1 LIMIT 1"
        busiest, its_bindings = tx.connection.exec_driver_sql(query).one()
    maintenance.set_maintenance(api.store, api.settings, [busiest], "Draining", "test")

    page = visit(api.server.url, "/")
    expect(page.locator(".tile")).to_contain_text(["Clusters 1,000", "Bindings 20,000", "Bindings to look at 2"])
    expect(page.locator("#clusters .name a").first).to_have_text(busiest)
    assert_fits(page, "large-clusters")
    page.get_by_role("link", name=busiest).click()
    expect(page.locator("#drain .tile").first).to_have_text(f"Remaining {its_bindings:,}")
    page.goto(f"/ui/bindings?cluster={busiest}")
    expect(page.locator(".pager")).to_contain_text(f"of {its_bindings:,}")
    expect(page.locator("#bindings .chip:first-child")).to_contain_text([busiest] * 50)
    assert_fits(page, "large-bindings")

    page.goto("/ui/bindings?offset=19950")
    expect(page.locator(".pager")).to_contain_text("20,000 of 20,000 Previous")
    page.goto("/ui/bindings?state=Needs+attention")
    page.get_by_role("link", name="default/typo").click()
    expect(page.locator("#suggestions li").first).to_contain_text("ask for env=production instead of env=prod")
    expect(page.locator("#explanation .name")).to_have_count(50)
    assert_fits(page, "large-binding")
    page.goto("/ui/capacity")
    expect(page.locator("#plot polygon")).to_have_count(2)
