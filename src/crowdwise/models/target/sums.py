"""Σ G_l over the rows of Z that have a given pair of biases: the blocks of γ's precision.

Z changes little from one sweep to the next, so each sum is kept, and corrected when it is next needed.
"""

import numpy as np

from crowdwise.data.table import Bools, Floats
from crowdwise.models.target.normal import compiled

Sums = tuple[Floats, Bools]
"""For each pair of biases, the sum, and the rows that are in it. A sum of no rows is not initialised."""


@compiled
def no_sums(m: int, K: int, d: int) -> Sums:
    pairs = K * (K + 1) // 2
    return np.empty((pairs, d, d)), np.zeros((pairs, m), np.bool_)


@compiled
def shared_gram(sums: Sums, grams: Floats, z: Bools, a: int, b: int) -> Floats:
    """It starts afresh whenever that is no more work, which also clears the rounding errors.

    Only the lower triangle is kept.
    """
    pair = max(a, b) * (max(a, b) + 1) // 2 + min(a, b)
    total, inside, d = sums[0][pair], sums[1][pair], grams.shape[1]
    wanted, changed = 0, 0
    for row in range(len(z)):
        both = z[row, a] and z[row, b]
        wanted, changed = wanted + both, changed + (both != inside[row])
    if changed >= wanted:
        total[:] = 0.0
        inside[:] = False
    for row in range(len(z)):
        both = z[row, a] and z[row, b]
        if both != inside[row]:
            inside[row], sign = both, 1.0 if both else -1.0
            for i in range(d):
                for j in range(i + 1):
                    total[i, j] += sign * grams[row, i, j]
    return total
