"""The coded label table. Items and annotators are positions, and nothing is items x annotators in size."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def total(group: Ints, values: Floats, size: int) -> Floats:
    """Sum `values` within each of `size` groups."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)


@dataclass(frozen=True)
class Labels:
    """One row per label. A class is held as its position in the list of classes."""

    item: Ints
    annotator: Ints
    value: Floats
    n_items: int
    n_annotators: int

    def __len__(self) -> int:
        return len(self.value)

    def per_item(self) -> Ints:
        return np.bincount(self.item, minlength=self.n_items)

    def per_annotator(self) -> Ints:
        return np.bincount(self.annotator, minlength=self.n_annotators)

    def select(self, rows: Ints | Bools) -> Self:
        return replace(self, item=self.item[rows], annotator=self.annotator[rows], value=self.value[rows])

    def averaged(self) -> Self:
        """One row per pair, sorted by item: a person's several numbers for an item count as their mean."""
        pairs, row = np.unique(self.item * self.n_annotators + self.annotator, return_inverse=True)
        item, annotator = np.divmod(pairs, max(self.n_annotators, 1))
        value = total(row, self.value, len(pairs)) / np.bincount(row)
        return replace(self, item=item, annotator=annotator, value=value)


@dataclass(frozen=True)
class Gold:
    """Trusted answers, at most one per item."""

    item: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    value: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.value)


@dataclass(frozen=True)
class Evidence:
    """Everything that a model or a policy may see.

    `features` has a row for every item, labelled or not, and no intercept. With no features it has no
    columns. `n_classes` is 0 for numbers, and can be 0 or 1 early in a campaign whose classes were not
    declared: a model then works with two. `target` is the annotator whose labels are to be predicted, where
    `labels.n_annotators` stands for the gold.
    """

    features: Floats
    labels: Labels
    gold: Gold = field(default_factory=Gold)
    n_classes: int = 0
    target: int | None = None
