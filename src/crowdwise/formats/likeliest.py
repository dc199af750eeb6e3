"""Each item's likeliest few of many classes, which is all that files hold of its probabilities."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdwise.data.blocks import slices
from crowdwise.data.table import Beliefs, Floats, Ints

ALL_LISTED, LISTED = 100, 10
"""With more classes than the first, only so many are listed for each item."""


@dataclass(frozen=True)
class Likeliest:
    """`classes` and their `chances` have a row for each item, the likeliest first. There are `width` in
    all."""

    classes: Ints
    chances: Floats
    width: int

    @classmethod
    def of(cls, beliefs: Beliefs) -> Self:
        classes = np.empty((len(beliefs), LISTED), np.int64)
        for some in slices(*beliefs.shape):
            left = beliefs[some].copy()
            for place in range(LISTED):  # Unlike a partition, it gives a tie to the first class.
                classes[some, place] = best = left.argmax(axis=1)
                left[np.arange(len(best)), best] = -1
        return cls(classes, np.take_along_axis(beliefs, classes, axis=1), beliefs.shape[1])


def spread(classes: Ints, chances: Floats, width: int) -> Beliefs:
    """From the fields of `Likeliest`. The classes that are not listed share the rest evenly."""
    rest = np.maximum(1 - chances.sum(axis=1, keepdims=True), 0) / (width - classes.shape[1])
    np.put_along_axis(beliefs := np.repeat(rest, width, axis=1), classes, chances, axis=1)
    return beliefs
