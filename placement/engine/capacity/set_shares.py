"""Tells a set's components apart in figures that are sums over all its pods.

A reservation is stored as amounts, and the collector gives a workload's total and its number of pods on each node.
Neither says which component a pod is of, so that is worked out from the sizes.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from placement.engine.arrays import Ints, fill_in_turn
from placement.engine.capacity.admission import AdmittedPod
from placement.model.quantity import PODS, Amounts

_NOTICEABLE = 1e-12


def likeliest_counts(pods: Sequence[AdmittedPod], most: Sequence[int], number: int, summed: Amounts) -> list[int]:
    """How many of `number` pods are of each component, up to `most`, for their sizes to come nearest to `summed`.

    It starts from the largest pods, and swaps pods of one component for those of another while that comes nearer.
    """
    if number >= sum(most):
        return list(most)
    resources = sorted(summed.keys() - {PODS})
    sizes = np.array([[pod.request.get(resource, 0) for resource in resources] for pod in pods], float)
    scale = np.maximum(sizes.max(axis=0), 1)
    sizes, wanted = sizes / scale, np.array([summed[resource] for resource in resources], float) / scale

    bounds, largest_first = np.array(most, np.int64), np.argsort(-sizes.sum(axis=1), kind="stable")
    counts = np.zeros_like(bounds)
    counts[largest_first] = fill_in_turn(bounds[largest_first], number)

    swaps = sizes[None, :, :] - sizes[:, None, :]  # At [i, j], what one pod of j in place of one of i adds.
    lengths = np.maximum((swaps**2).sum(axis=2), _NOTICEABLE)
    for _ in range(4 * len(pods)):
        pull = swaps @ (wanted - counts @ sizes)
        moved = np.clip(np.rint(pull / lengths), 0, np.minimum(counts[:, None], (bounds - counts)[None, :]))
        gains = moved * (2 * pull - moved * lengths)
        giver, taker = np.unravel_index(gains.argmax(), gains.shape)
        if gains[giver, taker] <= _NOTICEABLE:
            break
        counts[giver] -= int(moved[giver, taker])
        counts[taker] += int(moved[giver, taker])
    return [int(count) for count in counts]


def shares(summed: Amounts, counts: Mapping[AdmittedPod, int]) -> dict[AdmittedPod, dict[str, int]]:
    """Each resource divided among components by what their pods request of it or, if none does, by their number."""
    divided: dict[AdmittedPod, dict[str, int]] = {pod: {} for pod in counts}
    for resource, units in summed.items():
        weights = {pod: count * pod.request.get(resource, 0) for pod, count in counts.items()}
        if not any(weights.values()):
            weights = dict(counts)
        left, weight_left = units, sum(weights.values())
        for pod, weight in weights.items():
            if weight:
                divided[pod][resource] = left * weight // weight_left
                left, weight_left = left - divided[pod][resource], weight_left - weight
    return divided


def likeliest_nodes(size: Amounts, pods: int, slots: Ints, used: Mapping[str, Ints], *, is_certain: bool) -> Ints:
    """How many of a component's running pods are on each node, given how many each may have and what is used there.

    Nodes that are busy enough come first. The pods may be of an older size, so next come those that are half as busy.
    If it `is_certain` that the set's pods are in these slots, any slot will do in the end.
    """
    rounds = [np.minimum(slots, times_over(size, used) * leeway).astype(np.int64) for leeway in (1, 2)]
    counts = np.zeros_like(slots)
    for most in (*rounds, slots) if is_certain else rounds:
        counts += fill_in_turn(most - counts, pods - int(counts.sum()))
    return counts


def times_over(size: Amounts, used: Mapping[str, Ints]) -> NDArray[np.float64]:
    """For each node, how many pods of this size its use would account for."""
    telling = [resource for resource in size if resource != PODS and resource in used] or [PODS]
    return np.asarray(np.min([used[resource] / size.get(resource, 1) for resource in telling], axis=0))
