"""The list of bindings, and the page of one."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from placement.api.injected import AppServices, PathKey, Services
from placement.model.base import Word
from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, parent_key
from placement.model.errors import UnfinishedError
from placement.model.reports import Explanation
from placement.model.work import HistoryEntry
from placement.service import binding_overview
from placement.service.access import Caller
from placement.service.binding_overview import BindingFilter
from placement.web.frame import PageFrame
from placement.web.listing import PAGE, Listing, Offset
from placement.web.rules import rules_as_written, rules_in_words

EXPLANATION_SECONDS = 4
"""How long a binding's page waits for its explanation before it goes without."""

router = APIRouter(include_in_schema=False)


class _TablesQuery(BaseModel):
    """`q` searches all the tables of a binding's page, and each of them has its own offset."""

    q: Word = ""
    targets: Offset = 0
    parents: Offset = 0
    needs: Offset = 0
    clusters: Offset = 0
    history: Offset = 0


class _Need(NamedTuple):
    """A resource that a binding needs, with its binding if it has one."""

    kind: str
    name: str
    binding: Binding | None


@router.get("/ui/bindings")
def bindings(
    services: AppServices, frame: PageFrame, q: Word = "", cluster: Word = "", state: Word = "", offset: Offset = 0
) -> Response:
    wanted = BindingFilter(frame.viewer.namespaces, q.strip().lower(), cluster)
    found = binding_overview.binding_list(services.store, wanted, state, offset, PAGE)
    return frame.render("bindings.html", found=found, listing=Listing(found.rows, found.total, offset), cluster=cluster)


@router.get("/ui/bindings/{name}")
@router.get("/ui/bindings/{namespace}/{name}")
async def binding(
    services: AppServices, frame: PageFrame, key: PathKey, asked: Annotated[_TablesQuery, Query()]
) -> Response:
    viewer, text = frame.viewer, asked.q.strip().lower()
    viewer.require_read(key.namespace)
    found = await run_in_threadpool(binding_overview.binding_detail, services.store, key)
    stored = found.stored.binding
    explanation, why_unexplained = await _explanation_if_any(services, viewer, stored)

    targets = [(name, row) for name, row in sorted(found.stored.targets.items()) if text in name]
    targets.sort(key=lambda each: (each[0] in found.ready_clusters, each[1].state == "Active"))
    parents = [(parent_key(stored, entry), entry) for entry in stored.spec.required_by]
    parents = [
        (its_key, entry) for its_key, entry in parents if viewer.reaches(its_key.namespace) and text in str(its_key)
    ]
    needs = [each for each in _needs(stored, found.dependencies, viewer) if text in f"{each.kind} {each.name}".lower()]
    rows = [row for row in explanation.clusters if text in row.name] if explanation else []
    return frame.render(
        "binding.html",
        found=found,
        explanation=explanation,
        why_unexplained=why_unexplained,
        rules=rules_in_words(stored),
        written=rules_as_written(stored),
        targets=Listing.of(targets, asked.targets, "targets"),
        parents=Listing.of(parents, asked.parents, "parents"),
        needs=Listing.of(needs, asked.needs, "needs"),
        clusters=Listing.of(rows, asked.clusters, "clusters"),
        history=Listing.of([each for each in found.history if _mentions(each, text)], asked.history, "history"),
    )


def _needs(parent: Binding, dependencies: Sequence[Binding], viewer: Caller) -> list[_Need]:
    bound = [
        _Need(each.workload.kind, each.workload.name, each)
        for each in dependencies
        if viewer.reaches(each.key.namespace)
    ]
    absent = declared_resources(parent) - {each.workload for each in dependencies}
    return [_Need(each.kind, each.name, None) for each in sorted(absent)] + bound


def _mentions(entry: HistoryEntry, text: str) -> bool:
    """Its message is not searched, since that may name what the viewer must not learn."""
    changed = (name for name in {*entry.before, *entry.after} if entry.before.get(name) != entry.after.get(name))
    return any(text in each.lower() for each in (entry.cause, entry.actor, entry.reason, *changed))


async def _explanation_if_any(services: Services, viewer: Caller, stored: Binding) -> tuple[Explanation | None, str]:
    """The explanation, or else why there is none. The rest of the page is needed most when something is wrong."""
    if stored.unreadable:
        return None, "It is not decided until it is replaced."
    try:
        explanation = await services.previews.explain_within(viewer, stored.key, EXPLANATION_SECONDS)
    except UnfinishedError as error:
        return None, f"No explanation: {error}"
    if explanation is None:
        return None, "The fleet is still being loaded. Reload in a few seconds."
    return explanation, ""
