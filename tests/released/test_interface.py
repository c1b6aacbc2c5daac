"""Every recorded fact about the released interface is still true. Additions are free, unless they are required."""

import pytest

from tests.api.serving import Api
from tests.released import RECORDED, database, interface


def broken(part, present):
    """The released facts that are true no longer, and the new demands on what was released."""
    released, present = set((RECORDED / "interface" / f"{part}.txt").read_text().splitlines()), set(present)
    released_subjects = {_subject(fact) for fact in released}
    assert released_subjects
    lost = [f"no longer: {fact}" for fact in released - present if not _is_demand(fact)]
    demanded = [
        f"new: {fact}" for fact in present - released if _is_demand(fact) and _subject(fact) in released_subjects
    ]
    return sorted(lost + demanded)


def _subject(fact):
    return fact.partition(": ")[0]


def _is_demand(fact):
    return ": requires " in fact


@pytest.mark.parametrize("part", ["commands", "settings", "python"])
def test_what_was_released_remains(part):
    assert broken(part, getattr(interface, part)()) == []


def test_every_released_view_keeps_its_columns_in_order(upgraded_url):
    assert broken("views", interface.views(database.columns(upgraded_url, "view"))) == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_every_released_route_and_metric_remains(upgraded_url):
    api, app = interface.serve(lambda: Api(upgraded_url))
    try:
        scraped = api.get("/metrics").text
    finally:
        api.shut_down()
    assert broken("routes", interface.routes(app)) == []
    assert broken("metrics", interface.metrics(scraped)) == []
