"""The coded label table. Items and annotators are positions, and nothing is items x annotators in size."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
Id = str | int
Table = pd.DataFrame | pd.Series | ArrayLike
"""Items or labels, as callers give them."""
Trusted = Table | Mapping[Any, object]
GOLD = "gold"
"""As a target, this means the gold, unless an annotator has that id."""
Beliefs = Floats
"""What a model believes, one row per item: say a mean and an sd, or each class's probability."""


def total(group: Ints, values: Floats, size: int) -> Floats:
    """Sum `values` within each of `size` groups."""
    return np.bincount(group, values, size).astype(np.float64, copy=False)


def picked(table: Floats, positions: Ints) -> Floats:
    """`table[..., positions]` for positions that are known to exist, which need not be checked."""
    return table.take(positions, axis=-1, mode="wrap")


def sorting(keys: Ints) -> Ints:
    """A stable argsort of keys that are 0 or more. Sorting them with their row in the low bits is faster."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    return np.sort(keys << bits | np.arange(len(keys))) & (1 << bits) - 1


def median(values: Floats) -> float:
    """Of one value or more. NumPy sorts faster than it finds a median."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def distinct(keys: Ints) -> tuple[Ints, Ints, Ints]:
    """`np.unique` with the inverse and the counts, for keys that are 0 or more."""
    order = sorting(keys)
    ordered = keys[order]
    new, inverse = np.diff(ordered, prepend=-1) > 0, np.empty(len(keys), np.int64)
    inverse[order] = np.cumsum(new) - 1
    return ordered[new], inverse, np.diff(np.flatnonzero(new), append=len(keys))


@dataclass(frozen=True)
class Labels:
    """One question's labels, a row each. `value` is as its task codes it: a class by its position, say.

    `other` is the second item, where labels are of pairs. `confidence` is NaN where a label has none.
    """

    item: Ints
    annotator: Ints
    value: Floats
    n_items: int
    n_annotators: int
    other: Ints | None = None
    confidence: Floats | None = None

    def __len__(self) -> int:
        return len(self.value)

    def per_item(self) -> Ints:
        """A label of a pair counts for both its items."""
        items = self.item if self.other is None else np.append(self.item, self.other)
        return np.bincount(items, minlength=self.n_items)

    def per_annotator(self) -> Ints:
        return np.bincount(self.annotator, minlength=self.n_annotators)

    def select(self, rows: Ints | Bools | slice) -> Self:
        columns: dict[str, Any] = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **columns)

    def averaged(self) -> Self:
        """One row per pair, sorted by item: a person's several numbers for an item count as their mean."""
        keys = self.item * self.n_annotators + self.annotator
        order = sorting(keys)
        new = np.diff(keys[order], prepend=-1) > 0
        if new.all():
            return self.select(order)
        row = np.cumsum(new) - 1
        return replace(self.select(order[new]), value=total(row, self.value[order], 0) / np.bincount(row))


@dataclass(frozen=True)
class Gold:
    """Trusted answers, at most one per item. `drawn` lists those of their items that are an audit.

    An audit's items were drawn at random. The owner chose the others, so they are a sample of nothing.
    """

    item: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    value: Floats = field(default_factory=lambda: np.empty(0))
    drawn: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def audited(self) -> Bools:
        return np.isin(self.item, self.drawn)

    def select(self, rows: Ints | Bools) -> Self:
        return type(self)(self.item[rows], self.value[rows], self.item[rows][self.audited[rows]])

    def __len__(self) -> int:
        return len(self.value)


@dataclass(frozen=True)
class Elsewhere:
    """What the other questions lead one to expect of each annotator on this one.

    `skill` is in standard deviations among the annotators, and `explained` is the share of that variance
    which it accounts for. `offset` is in standard deviations of the labels, and has this `precision`.
    """

    skill: Floats
    explained: Floats
    offset: Floats
    precision: Floats


@dataclass(frozen=True)
class Evidence:
    """Everything that a model or a policy may see.

    `features` has a row for every item, labelled or not, and no intercept. With no features it has no
    columns. `n_classes` is 0 for numbers, and can be 0 or 1 early in a campaign whose classes were not
    declared: a model then works with two. `target` is the annotator whose labels are to be predicted, where
    `labels.n_annotators` stands for the gold. Where labels are of pairs, `groups` says which items may meet.
    """

    features: Floats
    labels: Labels
    gold: Gold = field(default_factory=Gold)
    n_classes: int = 0
    target: int | None = None
    groups: Ints | None = None
    elsewhere: Elsewhere | None = None

    def seen(self) -> Ints:
        """The items that have a label or gold."""
        count = self.labels.per_item()
        count[self.gold.item] = 1
        return np.flatnonzero(count)
