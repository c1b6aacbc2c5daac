"""The list of clusters, and the page of one with its drain."""

from collections import Counter

from fastapi import APIRouter, Response

from placement.api.injected import AppServices, PathKey
from placement.model.base import Text, Word
from placement.model.errors import InputError
from placement.model.selectors import parse_label_selector
from placement.service import binding_overview, cluster_overview, maintenance, overview
from placement.service.cluster_overview import ClusterFilter, Order
from placement.service.maintenance import Remaining
from placement.web.frame import PageFrame
from placement.web.listing import Listing, Offset

router = APIRouter(include_in_schema=False)

DRAIN_STAGES = ("Blocked", "Stalled", "Moving", "Waiting")
"""What a target of a draining cluster can be in, in the order of the table."""


@router.get("/ui/clusters")
def clusters(
    services: AppServices,
    frame: PageFrame,
    q: Word = "",
    labels: Text = "",
    state: Word = "",
    sort: Order = "attention",
    reverse: bool = False,
    offset: Offset = 0,
) -> Response:
    frame.viewer.require_read()
    store, selector, fault = services.store, None, ""
    try:
        selector = parse_label_selector(labels)
    except InputError as error:
        fault = str(error)
    wanted = ClusterFilter(q.strip().lower(), selector, state)
    found = cluster_overview.cluster_list(store, services.settings, wanted, sort, reverse=reverse)
    return frame.render(
        "clusters.html",
        found=found,
        listing=Listing.of([] if fault else found.rows, offset),
        fault=fault,
        sort=sort,
        reverse=reverse,
        bindings=binding_overview.count_by_state(store),
        unreadable=overview.unreadable_keys(store),
    )


@router.get("/ui/clusters/{name}")
def cluster(services: AppServices, frame: PageFrame, key: PathKey, offset: Offset = 0) -> Response:
    frame.viewer.require_read()
    found = cluster_overview.cluster_detail(services.store, services.settings, key.name)
    is_draining = found.cluster.maintenance == "Draining"
    remaining = (
        [(_stage(each), each) for each in maintenance.remaining(services.store, key.name)] if is_draining else []
    )
    remaining.sort(key=lambda staged: DRAIN_STAGES.index(staged[0]))
    stages = Counter(stage for stage, _ in remaining)
    return frame.render("cluster.html", found=found, remaining=Listing.of(remaining, offset), stages=stages)


def _stage(target: Remaining) -> str:
    if target.blocked:
        return "Blocked"
    if target.stalled:
        return "Stalled"
    return "Moving" if target.state == "Draining" else "Waiting"
