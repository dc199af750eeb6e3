"""The few classes that each item's labels name."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdwise.data.table import Floats, Ints, distinct, total
from crowdwise.models.classes.votes import Votes

MOST = 8
"""Of an item with more different answers, those with the least backing count as mistakes."""


@dataclass(frozen=True)
class Candidates:
    """`classes` is slots x items seen, with the number of classes in an empty slot. Gold has the first slot.

    `slot` is each vote's, or the number of slots if it has none.
    """

    classes: Ints
    slot: Ints

    @classmethod
    def of(cls, votes: Votes) -> Self:
        size, gold = votes.n_classes, np.flatnonzero(votes.has_gold)
        keys = np.append(votes.item.astype(np.int64) * size + votes.answer, gold * size + votes.truth[gold])
        keys, named, count = distinct(keys)
        seconded = total(votes.annotator, np.minimum(count - 1.0, 1)[named[: len(votes)]], votes.n_annotators)
        trust = (seconded + 1) / (np.bincount(votes.annotator, minlength=votes.n_annotators) + 2)
        backing = total(named, np.append(votes.say * trust[votes.annotator], np.full(len(gold), np.inf)), 0)
        item = keys // size
        order, rank = np.lexsort((-backing, item)), np.empty(len(keys), np.int64)
        rank[order] = np.arange(len(keys)) - item.searchsorted(item)
        slots = min(int(rank.max(initial=0)) + 1, MOST)
        classes, kept = np.full((slots, len(votes.seen)), size), rank < slots
        classes[rank[kept], item[kept]] = keys[kept] % size
        return cls(classes, np.minimum(rank, slots)[named[: len(votes)]])

    def sums(self, group: Ints, values: Floats, size: int) -> Floats:
        """Slots x groups, of a value for each vote."""
        slots = len(self.classes)
        return total(self.slot * size + group, values, (slots + 1) * size).reshape(slots + 1, size)[:-1]

    def per_class(self, weights: Floats, classes: int) -> Floats:
        return total(self.classes.ravel(), weights.ravel(), classes + 1)[:classes]

    def of_classes(self, values: Floats) -> Floats:
        """Slots x items, from a value for each class. An empty slot gets 0."""
        return np.append(values, 0)[self.classes]
