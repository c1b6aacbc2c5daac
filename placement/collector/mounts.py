"""Keeps the pods that mount a PersistentVolumeClaim, and says which of their claims are bound."""

from collections.abc import Iterable, Mapping

from placement.collector.pods import Pod
from placement.model.inventory import Workload


class Mounts:
    """`volumes` has each claim's volume by `namespace/name`, empty while unbound. Its keeper reports each change."""

    def __init__(self, volumes: Mapping[str, str]) -> None:
        self._volumes = volumes
        self._pods: dict[Workload, list[Pod]] = {}
        """By their own controller. Most pods mount no claim, and cost nothing here."""
        self._changed_claims: set[str] = set()

    def count_pod(self, pod: Pod, sign: int) -> None:
        owner = pod.traits.owner
        if sign > 0:
            self._pods.setdefault(owner, []).append(pod)
            return
        self._pods[owner].remove(pod)
        if not self._pods[owner]:
            del self._pods[owner]

    def claim_changed(self, key: str) -> None:
        self._changed_claims.add(key)

    def settle(self) -> list[Workload]:
        """The controllers whose pods mount a claim which has changed since the last call.

        They are searched for, because an index by claim would take memory for every pod that has one.
        """
        changed, self._changed_claims = self._changed_claims, set()
        namespaces = {key.partition("/")[0] for key in changed}
        if not namespaces:
            return []
        return [owner for owner in self._pods if owner.namespace in namespaces and self._mounts_any(owner, changed)]

    def bound_claims(self, owners: Iterable[Workload]) -> tuple[str, ...]:
        """The names of the bound claims that the pods of these controllers mount, in order."""
        names: set[str] = set()
        for owner in owners:
            for pod in self._pods.get(owner, ()):
                names.update(name for name in pod.claims if self._is_bound(name, pod))
        return tuple(sorted(names))

    def _mounts_any(self, owner: Workload, keys: set[str]) -> bool:
        return any(f"{owner.namespace}/{name}" in keys for pod in self._pods[owner] for name in pod.claims)

    def _is_bound(self, name: str, pod: Pod) -> bool:
        """Claims may arrive late, or we may not read them. The pod then tells: it starts only once they are bound."""
        volume = self._volumes.get(f"{pod.traits.owner.namespace}/{name}")
        if volume is None:
            return not pod.traits.pending
        return bool(volume)
