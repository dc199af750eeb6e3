"""Pairs of items: which may meet, a number for each, and which items the comparisons join."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdwise.data.table import Ints, Labels

SIDES = ("left", "right")
GROUP = "group"
"""The columns that name a comparison's two items, and the column that says which items may meet."""


@dataclass(frozen=True)
class Pairing:
    """Numbers the pairs of items of one `group` from 0, without listing them.

    A pair has one number whichever item is on the left, and keeps it when items are added at the end.
    """

    group: Ints

    @cached_property
    def _members(self) -> Ints:
        return np.argsort(self.group, kind="stable")

    @cached_property
    def _start(self) -> Ints:
        """For each item, where its group begins among the members."""
        return np.searchsorted(self.group[self._members], self.group)

    @cached_property
    def _place(self) -> Ints:
        """For each item, how many of its group come before it."""
        return np.argsort(self._members) - self._start

    @cached_property
    def _first(self) -> Ints:
        """For each item, the number of its first pair with an earlier one."""
        return np.cumsum(self._place) - self._place

    @property
    def size(self) -> int:
        return int(self._place.sum())

    def numbers(self, one: Ints, other: Ints) -> Ints:
        return self._first[np.maximum(one, other)] + self._place[np.minimum(one, other)]

    def items(self, numbers: Ints) -> tuple[Ints, Ints]:
        """The earlier and the later item of each pair."""
        later = np.searchsorted(self._first, numbers, "right") - 1
        return self._members[self._start[later] + numbers - self._first[later]], later

    def partners(self, step: int, order: Ints) -> Ints:
        """For each item another of its group, so many steps on round a circle in this order. Or itself."""
        circle = order[np.argsort(self.group[order], kind="stable")]
        size, place = np.bincount(self.group)[self.group], np.argsort(circle) - self._start
        return circle[self._start + (place + 1 + step % np.maximum(size - 1, 1)) % size]


def sides(labels: Labels) -> tuple[Ints, Ints]:
    """The left and the right item of each label. A campaign with no label yet has no second column."""
    assert labels.other is not None or not len(labels)
    return labels.item, labels.item if labels.other is None else labels.other


def joined(labels: Labels) -> Ints:
    """A number for each item, shared by those that a chain of comparisons joins. The largest set has 0."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(labels), bool), sides(labels)), (labels.n_items,) * 2)
    part = connected_components(graph, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(part), kind="stable"))[part]


def by_pair(labels: Labels) -> Labels:
    """The labels with each pair as one item, and the answer as if its earlier item had been on the left."""
    left, right = sides(labels)
    keys = np.minimum(left, right) * labels.n_items + np.maximum(left, right)
    pairs, pair = np.unique(keys, return_inverse=True)
    return replace(
        labels, item=pair, other=None, value=labels.value * np.sign(right - left), n_items=len(pairs)
    )
