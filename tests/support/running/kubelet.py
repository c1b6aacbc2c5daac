"""A stand-in for the kubelets of all of one member's nodes. It writes pod status and starts no container."""

import functools
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from tests.support.kube import Document, Member
from tests.support.running.background import Repeating
from tests.support.running.mirror import Mirror
from tests.support.running.pods import Dependency, Pod, qualified

START_SECONDS = 0.5


class Kubelet:
    """A bound pod starts after `start_seconds`, once its node is Ready and its ConfigMaps and Secrets exist."""

    def __init__(self, member: Member, pods: Mirror) -> None:
        self._member, self._pods = member, pods
        self._bound_at: dict[str, float] = {}
        self._handled: dict[str, str] = {}  # For each pod, the version that the last write replaced.
        self.reset()
        self.thread = Repeating(self._tend_pods, every=0.1)

    def reset(self) -> None:
        self.start_seconds = START_SECONDS
        self.kept_waiting: dict[tuple[str, Dependency], float] = {}  # When a workload last could not start for this.
        self._ready_after: dict[str, float] = {}
        self._spared: set[str] = set()  # The workloads whose Ready pods stay Ready.
        self._endings: dict[str, str] = {}

    def slow(self, workload: str, seconds: float) -> None:
        """Its pods run as usual, but are Ready only this long after they were bound."""
        self._ready_after[qualified(workload)] = seconds

    def slow_from_now(self, workload: str, seconds: float) -> None:
        """As `slow`, but a pod that is Ready stays so."""
        self._spared.add(qualified(workload))
        self.slow(workload, seconds)

    def never_ready(self, workload: str) -> None:
        """Its pods run but are not Ready, including those that are Ready now."""
        self.slow(workload, math.inf)

    def heal(self, workload: str) -> None:
        """Undo `slow` or `never_ready`."""
        self.slow(workload, 0)

    def finish(self, job: str, *, fail: bool = False) -> None:
        """The running pods of this Job or CronJob exit, and so does each later one as soon as it runs."""
        self._endings[qualified(job)] = "Failed" if fail else "Succeeded"

    def _tend_pods(self) -> None:
        fetch = functools.cache(self._fetch)  # Many pods share a node or a ConfigMap: ask once in each pass.
        for pod in self._pods.current():
            is_up_to_date = self._handled.get(pod.uid) != pod.version
            if pod.node and is_up_to_date:
                self._tend(pod, fetch)

    def _tend(self, pod: Pod, fetch: Callable[[str], Document | None]) -> None:
        if pod.terminating:
            self._remove(pod)
            return
        age = time.monotonic() - self._bound_at.setdefault(pod.uid, time.monotonic())
        is_spared = pod.has_ready_condition and pod.workload in self._spared
        should_be_ready = is_spared or age >= self._ready_after.get(pod.workload, 0)
        if pod.phase == "Pending":
            if age >= self.start_seconds and self._node_is_ready(pod, fetch) and self._has_dependencies(pod, fetch):
                self._report(pod, "Running", ready=should_be_ready)
        elif pod.phase == "Running":
            if pod.workload in self._endings:
                self._report(pod, self._endings[pod.workload], ready=False)
            elif pod.has_ready_condition != should_be_ready and self._node_is_ready(pod, fetch):
                self._report(pod, "Running", ready=should_be_ready)

    def _node_is_ready(self, pod: Pod, fetch: Callable[[str], Document | None]) -> bool:
        node = fetch(f"/api/v1/nodes/{pod.node}")
        conditions = node["status"].get("conditions", ()) if node else ()
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)

    def _has_dependencies(self, pod: Pod, fetch: Callable[[str], Document | None]) -> bool:
        missing = [dependency for dependency in pod.needs if fetch(dependency.path) is None]
        for dependency in missing:
            self.kept_waiting[pod.workload, dependency] = time.monotonic()
        return not missing

    def _fetch(self, path: str) -> Document | None:
        found = self._member.request("GET", path, allow=(404,))
        return None if found["kind"] == "Status" else found

    def _report(self, pod: Pod, phase: str, *, ready: bool) -> None:
        # With the version, the server refuses the write if the pod has changed since we saw it.
        patch = {"metadata": {"resourceVersion": pod.version}, "status": _status(pod, phase, ready)}
        self._member.request("PATCH", f"{pod.path}/status", patch, allow=(404, 409))
        self._handled[pod.uid] = pod.version

    def _remove(self, pod: Pod) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
        self._member.request("DELETE", pod.path, options, allow=(404, 409))
        self._handled[pod.uid] = pod.version


def _status(pod: Pod, phase: str, ready: bool) -> Document:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    states = {
        "Running": {"running": {"startedAt": now}},
        "Succeeded": {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}},
        "Failed": {"terminated": {"exitCode": 1, "reason": "Error", "finishedAt": now}},
    }
    conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    container = {"ready": ready, "started": phase == "Running", "restartCount": 0, "state": states[phase]}
    status = {
        "phase": phase,
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": now} for kind, holds in conditions.items()
        ],
        "containerStatuses": [
            {"name": name, "image": image, "imageID": image, "containerID": f"containerd://{pod.uid}-{name}"}
            | container
            for name, image in pod.images.items()
        ],
    }
    if pod.phase == "Pending":
        status["startTime"] = now
    return status
