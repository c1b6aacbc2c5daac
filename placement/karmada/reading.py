"""Reads a binding of Karmada's together with its policy and its clusters.

Each kind has a watch of its own, so a binding can arrive before what it refers to. To decide it then would take a new
cluster for a deleted one, or miss the extensions of a new policy. It waits until the other watch has caught up.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable

from placement.karmada.control_plane import ControlPlane, Policy
from placement.karmada.remote import RemoteBinding
from placement.karmada.translation import Translated, translate
from placement.model.binding import Binding
from placement.model.extensions import BindingExtensions
from placement.model.meta import Key
from placement.model.mirroring import Role
from placement.settings import Settings

logger = logging.getLogger(__name__)


class Reading:
    def __init__(self, plane: ControlPlane, settings: Settings) -> None:
        self._plane, self._settings = plane, settings
        self._claimed_by: defaultdict[Key, set[Key]] = defaultdict(set)
        self._policy_by_binding: dict[Key, Key] = {}
        self._waiting_since: dict[Key, float] = {}
        self._absent_clusters: set[str] = set()
        self._absent_policies: set[tuple[Key, str]] = set()
        self._ignored_fields: set[str] = set()

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting_since)

    def role_of(self, remote: RemoteBinding) -> Role:
        """The one that it has unless something is wrong with it."""
        if not remote.wants_a_scheduler:
            return "ReadOnly"
        if self._settings.shadow:
            return "Shadowed"
        return "Decided" if remote.scheduler_name == self._settings.scheduler_name else "ReadOnly"

    def read(self, remote: RemoteBinding, stored: Binding | None) -> Translated | None:
        """None while it has to wait."""
        role = self.role_of(remote)
        if role == "ReadOnly":
            self.forget(remote.key)
            return self._noting_unknown_fields(translate(remote, role, ""))
        if remote.policy:
            self._unlink(remote.key)
            self._claimed_by[remote.policy].add(remote.key)
            self._policy_by_binding[remote.key] = remote.policy
        policy = self._policy_of(remote)
        translated = translate(remote, role, policy.extensions if policy else _last_extensions(stored))
        if self._has_to_wait(remote, policy, _is_placed_otherwise(stored, translated.binding)):
            return None
        return self._noting_unknown_fields(translated)

    def concerned_by(self, policies: Iterable[Key]) -> set[Key]:
        """The bindings to read again, now that these policies have changed."""
        return set[Key]().union(*(self._claimed_by.get(key, ()) for key in policies))

    def clusters_changed(self, names: Iterable[str]) -> None:
        self._absent_clusters.difference_update(names)

    def forget(self, key: Key) -> None:
        self._waiting_since.pop(key, None)
        self._unlink(key)

    def _unlink(self, key: Key) -> None:
        policy = self._policy_by_binding.pop(key, None)
        if policy is None:
            return
        self._claimed_by[policy].discard(key)
        if not self._claimed_by[policy]:
            del self._claimed_by[policy]

    def _policy_of(self, remote: RemoteBinding) -> Policy | None:
        """Not a later or an earlier one of the same name."""
        policy = self._plane.policies.items.get(remote.policy) if remote.policy else None
        return policy if policy and policy.permanent_id in ("", remote.policy_id) else None

    def _has_to_wait(self, remote: RemoteBinding, policy: Policy | None, is_policy_edited: bool) -> bool:
        clusters, policies = self._plane.clusters, self._plane.policies
        named = {entry["name"] for entry in remote.clusters} - self._absent_clusters
        unknown_clusters = {name for name in named if Key("", name) not in clusters.items}
        unknown_policies = {(remote.policy, remote.policy_id)} if remote.policy and policy is None else set()
        unknown_policies -= self._absent_policies
        if not (unknown_clusters or unknown_policies or is_policy_edited):
            self._waiting_since.pop(remote.key, None)
            return False

        since = self._waiting_since.setdefault(remote.key, time.monotonic())
        awaits_clusters = bool(unknown_clusters) and not clusters.knows_all_before(since)
        awaits_policies = bool(unknown_policies or is_policy_edited) and not policies.knows_all_before(since)
        if awaits_clusters or awaits_policies:
            return True
        self._absent_clusters |= unknown_clusters
        self._absent_policies = {
            each for each in self._absent_policies if each[0] in self._claimed_by
        } | unknown_policies
        del self._waiting_since[remote.key]
        return False

    def _noting_unknown_fields(self, translated: Translated) -> Translated:
        for field in set(translated.ignored) - self._ignored_fields:
            logger.warning("Karmada's bindings have a field that is unknown here, and ignored", extra={"field": field})
        self._ignored_fields.update(translated.ignored)
        return translated


def _last_extensions(stored: Binding | None) -> str | BindingExtensions:
    """A deleted policy's bindings stay claimed for a moment. That must not read as the removal of its extensions."""
    return stored.spec.extensions if stored and not stored.spec.is_read_only else ""


def _is_placed_otherwise(stored: Binding | None, given: Binding | None) -> bool:
    """Then its policy was edited, perhaps in its extensions too."""
    if stored is None or given is None or given.spec.placement is None:
        return False
    return stored.spec.placement != given.spec.placement
