"""Which nodes a selector matches. A test runs once for each distinct value, not once for each node."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from placement.engine.arrays import Cache, Ints, Mask, widened, zeros
from placement.model.binding import NodeClaim
from placement.model.inventory import Node
from placement.model.selectors import LabelSelector, NodeSelector, Requirement
from placement.model.taints import repels

_NAME, _TAINTS = "(name)", "(taints)"
_NOBODY = Node("", {})


class NodeLabels:
    """A column of codes for each label that has been asked about, over the rows of the node table."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._wild: Mask = np.zeros(0, np.bool_)
        self._columns: dict[str, tuple[Ints, dict[Hashable, int]]] = {}
        self._masks = Cache()

    def widen(self, rows: int) -> None:
        self._nodes += [_NOBODY] * (rows - len(self._nodes))
        self._wild = widened(self._wild, rows)
        self._columns.clear()
        self._masks.clear()

    def put(self, start: int, nodes: Sequence[Node], wild: Sequence[bool]) -> None:
        """Fill rows from `start`. A wild row matches everything."""
        rows = slice(start, start + len(nodes))
        self._nodes[rows], self._wild[rows] = nodes, wild
        for key, (codes, values) in list(self._columns.items()):
            codes[rows] = _encode(key, nodes, values)
            if len(values) > 2 * len(codes):  # Mostly the names of nodes long gone.
                del self._columns[key]
        self._masks.clear()

    def admitting(self, claim: NodeClaim) -> Mask:
        def compute() -> Mask:
            mask = self._test(_TAINTS, lambda taints: not any(repels(taint, claim.tolerations) for taint in taints))
            if claim.node_selector:
                mask &= self.matching(LabelSelector(match_labels=claim.node_selector))
            return mask & self.matching(claim.hard_node_affinity) if claim.hard_node_affinity else mask

        return self._masks.get(claim, len(self._nodes) // 8, compute)

    def matching(self, selector: LabelSelector | NodeSelector) -> Mask:
        def compute() -> Mask:
            if isinstance(selector, LabelSelector):
                return self._meeting((test.key, test) for test in selector.requirements)
            mask = self._wild.copy()
            for term in selector.node_selector_terms:
                tests = [(test.key, test) for test in term.match_expressions]
                if tests := tests + [(_NAME, test) for test in term.match_fields]:
                    mask |= self._meeting(tests)
            return mask

        return self._masks.get(selector, len(self._nodes) // 8, compute)

    def _meeting(self, tests: Iterable[tuple[str, Requirement]]) -> Mask:
        mask = np.ones(len(self._nodes), np.bool_)
        for column, test in tests:
            mask &= self._test(column, lambda value: test.matches({} if value is None else {test.key: value}))  # noqa: B023
        return mask

    def _test(self, key: str, passes: Callable[[Any], bool]) -> Mask:
        if key not in self._columns:
            if len(self._columns) >= 64:
                self._columns.clear()
            codes, values = self._columns[key] = zeros(len(self._nodes)), {}
            codes[:] = _encode(key, self._nodes, values)
        codes, values = self._columns[key]
        return np.array([passes(value) for value in values], np.bool_)[codes] | self._wild


def _encode(key: str, nodes: Sequence[Node], values: dict[Hashable, int]) -> list[int]:
    found = (node.name if key == _NAME else node.taints if key == _TAINTS else node.labels.get(key) for node in nodes)
    return [values.setdefault(value, len(values)) for value in found]
