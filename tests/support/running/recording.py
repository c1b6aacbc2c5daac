"""What happened to the members' pods from one moment on. It is read from watches, so no brief state is missed."""

import itertools
import time
from collections import Counter
from collections.abc import Sequence

from tests.support.running.member import RunningMember
from tests.support.running.mirror import Change
from tests.support.running.pods import Dependency, Pod, qualified

_KINDS = ("Pod", "ConfigMap", "Secret", "Service")


class Recording:
    def __init__(self, members: Sequence[RunningMember]) -> None:
        self._members = members
        for member in members:
            member.catch_up()
        self._began = time.monotonic()
        self._snapshots = {(member, kind): member.mirror(kind).snapshot() for member in members for kind in _KINDS}

    def ready_counts(self, workload: str, on: Sequence[RunningMember] | None = None) -> list[int]:
        """Each value that the number of its Ready pods has had, in order, summed over all members or those `on`."""
        name = qualified(workload)
        members = on or self._members
        at_first = [pod for member in members for pod in self._pods_at_first(member) if pod.workload == name]
        changes = sorted((each for member in members for each in self._changes_to(name, member)), key=_revision)
        assert at_first or changes, f"{name} has had no pod, so there is nothing to count"
        counts = [sum(pod.ready for pod in at_first)]
        for _, at_once in itertools.groupby(changes, key=_revision):
            gained = sum(_ready(change.after) - _ready(change.before) for change in at_once)
            if gained:
                counts.append(counts[-1] + gained)
        return counts

    def fewest_ready(self, workload: str, on: Sequence[RunningMember] | None = None) -> int:
        return min(self.ready_counts(workload, on))

    def starts(self, workload: str) -> Counter[RunningMember]:
        """How many of its pods have started on each member, as when a Job runs again."""
        started: Counter[RunningMember] = Counter()
        for member in self._members:
            for _, before, after in self._changes_to(qualified(workload), member):
                was_running = before is not None and before.running
                if after is not None and after.running and not was_running:
                    started[member] += 1
        return started

    def lacked(self, member: RunningMember) -> set[tuple[str, Dependency]]:
        """Each workload with a ConfigMap or Secret that it had to wait for, or that was deleted while a pod ran."""
        member.catch_up()
        waited = {lack for lack, when in member.kubelet.kept_waiting.copy().items() if when >= self._began}
        pods = {pod.uid: pod for pod in self._pods_at_first(member)}
        lost = set()
        for _, before, after in sorted(self._changes(member, *_KINDS), key=_revision):
            if isinstance(after, Pod):
                pods[after.uid] = after
            elif isinstance(before, Pod):
                del pods[before.uid]
            elif after is None:
                lost |= {(pod.workload, before) for pod in pods.values() if pod.running and before in pod.needs}
        return waited | lost

    def ran_without(self, member: RunningMember, workload: str, dependency: Dependency) -> bool:
        """Whether a pod of it ever ran while this did not exist. That suits a Service, which no kubelet waits for."""
        member.catch_up()
        name = qualified(workload)
        running = {pod.uid for pod in self._pods_at_first(member) if pod.workload == name and pod.running}
        exists = dependency in self._snapshots[member, dependency.kind][0]
        for _, before, after in sorted(self._changes(member, "Pod", dependency.kind), key=_revision):
            if running and not exists:
                return True
            changed = after or before
            if changed == dependency:
                exists = after is not None
            elif isinstance(changed, Pod) and changed.workload == name:
                running = running | {changed.uid} if after and after.running else running - {changed.uid}
        return bool(running) and not exists

    def _pods_at_first(self, member: RunningMember) -> list[Pod]:
        pods, _ = self._snapshots[member, "Pod"]
        return pods

    def _changes_to(self, workload: str, member: RunningMember) -> list[Change]:
        member.catch_up()
        return [each for each in self._changes(member, "Pod") if (each.after or each.before).workload == workload]

    def _changes(self, member: RunningMember, *kinds: str) -> list[Change]:
        changes = []
        for kind in kinds:
            _, position = self._snapshots[member, kind]
            changes += member.mirror(kind).changes(position)
        return changes


def _revision(change: Change) -> int:
    return change.revision


def _ready(pod: Pod | None) -> int:
    return 1 if pod and pod.ready else 0
