"""Work on long arrays a block of rows at a time.

The temporaries of a block stay in the processor's cache. That makes a chain of NumPy operations two to three
times faster, and keeps its cost for each row, and its memory, from growing with the number of rows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from crowdwise.data.table import Floats

ROWS = 2**14
CELLS = 2**15
"""The size of a block of vectors, and of a matrix."""


def blocks(size: int, width: int = 1, least: int = 0) -> list[slice]:
    """At least one, even of no rows. A block of a wide matrix is kept tall enough for fast products."""
    step = max(min(ROWS, max(CELLS // max(width, 1), 4 * width)), least)
    return [slice(start, start + step) for start in range(0, max(size, 1), step)]


def slices(size: int, width: int) -> list[slice]:
    """As `blocks`, for a matrix that may be very wide and takes part in no square product."""
    step = max(min(ROWS, 16 * CELLS // max(width, 1)), 1)
    return [slice(start, start + step) for start in range(0, max(size, 1), step)]


def joined(compute: Callable[[slice], Sequence[Floats]], size: int, width: int = 1) -> Sequence[Floats]:
    """The same as `compute(slice(None))`, which gives arrays that have an entry for each row."""
    first, *rest = blocks(size, width)
    parts = compute(first)
    if not rest:
        return parts
    whole = [np.empty((size, *part.shape[1:])) for part in parts]
    for rows in (first, *rest):
        for array, part in zip(whole, parts if rows is first else compute(rows), strict=True):
            array[rows] = part
    return whole


def added(compute: Callable[[slice], Floats], size: int, width: int = 1, groups: int = 0) -> Floats:
    """The same as `compute(slice(None))`, which gives sums over the rows, within each of `groups` if any."""
    first, *rest = blocks(size, width, 8 * groups)
    return sum(map(compute, rest), compute(first))
