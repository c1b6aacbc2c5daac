"""The `minReplicas` that an autoscaled workload's autoscaler should have on each cluster."""

from collections.abc import Mapping

import numpy as np

from placement.engine.stages.apportion import apportion
from placement.model.binding import Binding

_LOWEST = 1
"""Kubernetes refuses a HorizontalPodAutoscaler with a lower minimum."""


def autoscaler_minimums(binding: Binding) -> dict[str, int]:
    """For each target, its share of the workload's minimum or, where a move says otherwise, what must run there now."""
    held = binding.spec.held
    set_by_a_move = {name: count for name, count in binding.listed.items() if count != held.get(name)}
    return {name: max(count, _LOWEST) for name, count in (_shares(binding) | set_by_a_move).items()}


def _shares(binding: Binding) -> dict[str, int]:
    """Each active target's part of the minimum. That is the decision, unless the targets hold counts of running pods.

    They do from adoption until the first decision that succeeds. As minimums, such counts would keep the autoscaler
    from ever scaling down. A decision that fails ends the adoption and leaves them, so their size has to tell too.
    """
    spec = binding.spec
    held, minimum = spec.held, spec.replica_count
    is_adopted = binding.status.extensions.adopted_generation > 0
    if not spec.divided:
        return {name: minimum if is_adopted else min(count, minimum) for name, count in held.items()}
    if is_adopted or sum(held.values()) > minimum:
        return _in_proportion(minimum, held)
    return held


def _in_proportion(minimum: int, running: Mapping[str, int]) -> dict[str, int]:
    """Every cluster starts with the one replica that it gets anyway, so the sum is too high only where it must be."""
    names = sorted(running)
    left_over = minimum - _LOWEST * len(names)
    if not names or left_over <= 0:
        return dict.fromkeys(names, _LOWEST)
    further = apportion(
        left_over,
        votes=np.array([max(running[name], 1) for name in names]),
        caps=np.full(len(names), minimum),
        ties=[np.arange(len(names))],
        seats=np.full(len(names), _LOWEST),
    )
    return {name: _LOWEST + further.get(position, 0) for position, name in enumerate(names)}
