"""Chances in two bytes each. NumPy's own half precision is ten times slower to store, and ends at 10⁻⁷."""

from typing import Any

import numpy as np

from crowdwise.data.table import Array

SMALLEST = np.float32(2.0**-31)
DROPPED = 12
"""Bits of a single-precision fraction. Eleven are left, and five of the exponent, which reach up to 2."""


class Packed:
    """An array that is read and written by slices. A value is rounded down, by less than 1 in 2,000."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._bits = np.zeros(shape, np.uint16)

    def __getitem__(self, place: Any) -> Array:
        bits = np.left_shift(self._bits[place], DROPPED, dtype=np.uint32)
        bits |= SMALLEST.view(np.uint32)
        return bits.view(np.float32)

    def __setitem__(self, place: Any, values: Array) -> None:
        self._bits[place] = np.maximum(values, SMALLEST, dtype=np.float32).view(np.uint32) >> DROPPED
