"""Quick ways to meet spread constraints of any kind. They may miss a solution, so the caller verifies."""

from collections.abc import Sequence

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, Mask, zeros
from placement.engine.stages.spread.constraints import Spread


def cover(spread: Spread, order: Ints, chosen: Sequence[int], replicas: int = UNLIMITED) -> list[int] | None:
    """Add the first of `order` that bring a missing group until no minimum lacks one, within every maximum."""
    chosen = list(chosen)
    budget = min(spread.most, replicas)
    while True:
        present = [domain.present(chosen) for domain in spread.domains]
        missing = [
            max(0, min(domain.least, replicas) - int(seen.sum()) + 1)
            for domain, seen in zip(spread.domains, present, strict=True)
        ]
        if not any(missing):
            return chosen
        gain = zeros(len(spread.candidates))
        for domain, seen, lack in zip(spread.domains, present, missing, strict=True):
            gain += np.minimum(domain.added(seen), lack)
        gain = (gain * _allowed(spread, present))[order]
        if len(chosen) >= budget or not gain.any():
            return None
        # With few clusters left to choose, take the one that brings most.
        chosen.append(order.item(gain.argmax() if budget - len(chosen) < sum(missing) else (gain > 0).argmax()))


def fill(spread: Spread, order: Ints, chosen: Sequence[int]) -> list[int]:
    """Add the first of `order` that bring no further group of a bounded kind, up to the most clusters."""
    fits = np.ones(len(spread.candidates), np.bool_)
    fits[list(chosen)] = False
    for domain in spread.domains:
        if domain.most < UNLIMITED:
            fits &= domain.added(domain.present(chosen)) == 0
    return [*chosen, *order[fits[order]][: max(0, spread.most - len(chosen))].tolist()]


def grow(spread: Spread, anchors: Sequence[int]) -> Ints | None:
    """The anchors, the best clusters that complete the minimums, then more while they are too few or too small."""
    found = spread.candidates
    if not spread.within(anchors):
        return None
    order = found.ranked(len(found) if spread.domains else spread.most + len(anchors))
    order = order[np.argsort(found.cap[order] == 0, kind="stable")]
    chosen = cover(spread, order, anchors)
    while chosen is not None:
        chosen = fill(spread, order, chosen)
        roomy = not found.cycle.divided or found.cap[chosen].sum() >= found.cycle.replicas
        if roomy and len(chosen) >= spread.least:
            return np.array(chosen)
        allowed = _allowed(spread, [domain.present(chosen) for domain in spread.domains])
        allowed[chosen] = False
        chosen = [*chosen, order.item(allowed[order].argmax())] if len(chosen) < spread.most and allowed.any() else None
    return None


def _allowed(spread: Spread, present: list[Mask]) -> Mask:
    allowed = np.ones(len(spread.candidates), np.bool_)
    for domain, seen in zip(spread.domains, present, strict=True):
        if domain.most < UNLIMITED:
            allowed &= domain.added(seen) <= domain.most - int(seen.sum()) + 1
    return allowed
