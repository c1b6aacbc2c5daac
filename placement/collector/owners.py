"""Traces pods up their owner references, so that every ancestor has the usage of the pods below it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from placement.collector.pods import PodFold, Tally, holds, owner_of
from placement.kube.connection import JSON, METADATA_ONLY, Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import ReadError
from placement.kube.shapes import OWNER
from placement.model.base import Document
from placement.model.inventory import Usage, Workload

_Kind = tuple[str, str]
_JOB, _REPLICA_SET = ("batch", "Job"), ("apps", "ReplicaSet")
_PATHS = {
    _REPLICA_SET: "/apis/apps/v1/replicasets",
    _JOB: "/apis/batch/v1/jobs",
    ("apps", "Deployment"): "/apis/apps/v1/deployments",
    ("apps", "StatefulSet"): "/apis/apps/v1/statefulsets",
    ("apps", "DaemonSet"): "/apis/apps/v1/daemonsets",
    ("batch", "CronJob"): "/apis/batch/v1/cronjobs",
}


def trace(connection: Connection, pods: PodFold, deadline: Deadline) -> tuple[dict[Workload, Usage], list[str]]:
    """Each workload's usage, and what could not be listed. A chain ends at a kind that we may not list."""
    parents: dict[Workload, Workload] = {}
    finished: list[Workload] = []
    refusals = []
    listed: set[_Kind] = set()
    wanted = {_JOB} | {(owner.group, owner.kind) for owner in pods.owners}
    while kinds := sorted((wanted & _PATHS.keys()) - listed):
        for kind in kinds:
            try:
                _list(connection, kind, deadline, parents, finished)
            except ReadError as error:
                # After a passing fault the last good listing is better than one in which workloads seem gone.
                if error.status not in (403, 404):
                    raise
                refusals.append(str(error))
                if kind == _REPLICA_SET:
                    parents |= pods.deployments
        listed.update(kinds)
        wanted = {(parent.group, parent.kind) for parent in parents.values()}

    totals: dict[Workload, Tally] = defaultdict(Tally)
    for owner, tally in pods.owners.items():
        for ancestor in _chain(owner, parents):
            totals[ancestor].include(tally)
    usage = {workload: tally.usage() for workload, tally in totals.items()}
    for job in finished:
        usage[job] = replace(usage.get(job) or Usage(), finished=True)
    return usage, refusals


def _list(
    connection: Connection, kind: _Kind, deadline: Deadline, parents: dict[Workload, Workload], finished: list[Workload]
) -> None:
    def note(item: Document) -> None:
        metadata, status = item["metadata"], item.get("status") or {}
        workload = Workload(metadata["namespace"], metadata["name"], *kind)
        if parent := owner_of(metadata):
            parents[workload] = parent
        if kind == _JOB and (holds(status, "Complete") or holds(status, "Failed")):
            finished.append(workload)

    connection.visit(_PATHS[kind], deadline, note, shape=OWNER, accept=JSON if kind == _JOB else METADATA_ONLY)


def _chain(start: Workload, parents: Mapping[Workload, Workload]) -> Iterator[Workload]:
    """It and its ancestors, but for a ReplicaSet that has an owner: nobody places those. References may loop."""
    seen = set()
    link: Workload | None = start
    while link and link not in seen:
        seen.add(link)
        parent = parents.get(link)
        if not (parent and (link.group, link.kind) == _REPLICA_SET):
            yield link
        link = parent
