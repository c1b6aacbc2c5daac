"""The pages of moves, quotas, capacity over time, and the comparison with Karmada."""

from datetime import timedelta
from typing import Literal

from fastapi import APIRouter, Response

from placement.api.injected import AppServices
from placement.model.base import Word
from placement.model.quantity import CPU
from placement.service import capacity_history, overview
from placement.service.binding_overview import BindingFilter
from placement.web.frame import PageFrame
from placement.web.listing import PAGE, Listing, Offset
from placement.web.plots import CapacityPlot

router = APIRouter(include_in_schema=False)

Period = Literal["day", "week", "month", "quarter"]
_DAYS: dict[Period, int] = {"day": 1, "week": 7, "month": 30, "quarter": 90}


@router.get("/ui/moves")
def moves(services: AppServices, frame: PageFrame, q: Word = "", offset: Offset = 0) -> Response:
    wanted = BindingFilter(frame.viewer.namespaces, q.strip().lower())
    found = overview.move_list(services.store, wanted, offset, PAGE)
    return frame.render("moves.html", found=found, listing=Listing(found.rows, found.total, offset))


@router.get("/ui/quotas")
def quotas(services: AppServices, frame: PageFrame, q: Word = "", offset: Offset = 0) -> Response:
    text = q.strip().lower()
    found = overview.cap_list(services.store, frame.viewer.namespaces)
    rows = [row for row in found if text in f"{row.namespace}/{row.cap.quota} {' '.join(row.cap.scope)}".lower()]
    return frame.render("quotas.html", listing=Listing.of(rows, offset), any_quota=bool(found))


@router.get("/ui/capacity")
def capacity(
    services: AppServices,
    frame: PageFrame,
    resource: Word = CPU,
    cluster: Word = "",
    period: Period = "day",
    offset: Offset = 0,
) -> Response:
    frame.viewer.require_read()
    found = capacity_history.series(services.store, resource, cluster.strip(), timedelta(days=_DAYS[period]))
    return frame.render(
        "capacity.html",
        found=found,
        resource=resource,
        cluster=cluster.strip(),
        period=period,
        periods=_DAYS,
        plot=CapacityPlot(found.samples, resource) if found.samples else None,
        listing=Listing.of(found.samples[::-1], offset),
    )


@router.get("/ui/karmada")
def karmada(services: AppServices, frame: PageFrame, offset: Offset = 0) -> Response:
    found = overview.difference_list(services.store, frame.viewer.namespaces)
    return frame.render("karmada.html", found=found, listing=Listing.of(found.rows, offset))
