"""Which nodes a selector matches. A test runs once for each distinct value, not once for each node."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from placement.engine.arrays import Cache, Ints, Mask, widened
from placement.engine.capacity.node_set import SUMMARY_NODE
from placement.model.binding_parts import NodeClaim
from placement.model.inventory import Node
from placement.model.selectors import LabelSelector, NodeSelector, Requirement
from placement.model.taints import Taint, repels

_NAME, _TAINTS = "(name)", "(taints)"
"""Two columns that are not labels. No label's key has brackets."""
_MOST_COLUMNS = 64
_NOBODY = Node("", {})


class _Column(NamedTuple):
    """One label over all rows: a code for each row, and the code of each value in the order of the codes."""

    codes: Ints
    values: dict[Any, int]


class NodeLabels:
    """A column for each label that has been asked about, over the rows of the node table."""

    def __init__(self) -> None:
        self.everywhere: Mask = np.zeros(0, np.bool_)
        self._nodes: list[Node] = []
        self.unlisted: Mask = np.zeros(0, np.bool_)
        """Rows that stand for nodes which are not listed. They pass every test."""
        self._columns: dict[str, _Column] = {}
        self._masks = Cache()

    def widen(self, rows: int) -> None:
        self._nodes += [_NOBODY] * (rows - len(self._nodes))
        self.unlisted, self.everywhere = widened(self.unlisted, rows), np.ones(rows, np.bool_)
        self._columns.clear()
        self._masks.clear()

    def put(self, start: int, nodes: Sequence[Node]) -> None:
        """Fill the rows from `start`."""
        rows = slice(start, start + len(nodes))
        self._nodes[rows] = nodes
        self.unlisted[rows] = False
        self.unlisted[start] = nodes[0].name == SUMMARY_NODE
        for key, (codes, values) in list(self._columns.items()):
            codes[rows] = _encode(key, nodes, values)
            if len(values) > 2 * len(codes):  # Mostly the names of nodes long gone.
                del self._columns[key]
        self._masks.clear()

    def admitting(self, claim: NodeClaim) -> Mask:
        """The rows whose taints and labels allow a pod with this claim. Callers must not change the mask."""

        def compute() -> Mask:
            mask = self._test(_TAINTS, lambda taints: not any(repels(taint, claim.tolerations) for taint in taints))
            if claim.node_selector:
                mask &= self.matching(LabelSelector(match_labels=claim.node_selector))
            if claim.hard_node_affinity:
                mask &= self.matching(claim.hard_node_affinity)
            return mask

        return self._masks.get(claim, len(self._nodes) // 8, compute)

    def matching(self, selector: LabelSelector | NodeSelector) -> Mask:
        """Callers must not change the mask."""

        def compute() -> Mask:
            if isinstance(selector, LabelSelector):
                return self._meeting((test.key, test) for test in selector.requirements)
            mask = self.unlisted.copy()
            for term in selector.node_selector_terms:
                tests = [(test.key, test) for test in term.match_expressions]
                tests += [(_NAME, test) for test in term.match_fields]
                if tests:
                    mask |= self._meeting(tests)
            return mask

        return self._masks.get(selector, len(self._nodes) // 8, compute)

    def repelling(self, claim: NodeClaim, rows: Ints) -> Counter[Taint]:
        """The first taint that the claim does not tolerate on each of these rows, with how many rows have it."""
        codes, values = self._column(_TAINTS)
        counts = np.bincount(codes[rows], minlength=len(values)).tolist()
        found: Counter[Taint] = Counter()
        for taints, count in zip(values, counts, strict=True):
            untolerated = [taint for taint in taints if repels(taint, claim.tolerations)] if count else []
            if untolerated:
                found[untolerated[0]] += count
        return found

    def _meeting(self, tests: Iterable[tuple[str, Requirement]]) -> Mask:
        """The rows that meet every test, each of which comes with the column that it is about."""
        mask = self.everywhere.copy()
        for key, test in tests:
            mask &= self._test(key, partial(_meets, test))
        return mask

    def _test(self, key: str, passes: Callable[[Any], bool]) -> Mask:
        codes, values = self._column(key)
        verdicts = np.array([passes(value) for value in values], np.bool_)
        return verdicts[codes] | self.unlisted

    def _column(self, key: str) -> _Column:
        if key not in self._columns:
            if len(self._columns) >= _MOST_COLUMNS:
                self._columns.clear()
            values: dict[Hashable, int] = {}
            self._columns[key] = _Column(np.array(_encode(key, self._nodes, values), np.int64), values)
        return self._columns[key]


def _meets(test: Requirement, value: str | None) -> bool:
    return test.matches({} if value is None else {test.key: value})


def _encode(key: str, nodes: Sequence[Node], values: dict[Hashable, int]) -> list[int]:
    """The code of each node's value. A value that is new gets the next code in `values`."""
    found: list[Hashable]
    if key == _NAME:
        found = [node.name for node in nodes]
    elif key == _TAINTS:
        found = [node.taints for node in nodes]
    else:
        found = [node.labels.get(key) for node in nodes]
    return [values.setdefault(value, len(values)) for value in found]
