"""The 95% interval for the mean of the values that a random sample has left unseen.

The unseen values are taken as draws from a Pólya urn that holds the sample, which is the Bayesian bootstrap
for a finite population. A sample can miss the rare values that matter most, so for each end the urn also
holds part of one value at that extreme. On zeros and ones, half of one at both extremes would give Jeffreys'
interval, and a whole one Clopper and Pearson's.
"""

import numpy as np

from crowdwise.data.table import Floats

TAIL = 0.025
EXTREME_WEIGHT = 0.7
"""Between the two: with 100 zeros and ones, Jeffreys' can hold under 92% and Clopper-Pearson's over 99%."""


def interval(
    sample: Floats, extremes: tuple[float, float], unseen: float, size: int | None = None
) -> tuple[float, float]:
    """`unseen` is 1 or more, and may be infinite. With a `size`, as if a like sample were that large."""
    from scipy.stats import pearson3

    size = size or len(sample)
    urn = size + EXTREME_WEIGHT
    weights = np.append(np.full(len(sample), size / len(sample)), EXTREME_WEIGHT) / urn
    ends = []
    for extreme, level in zip(extremes, (TAIL, 1 - TAIL), strict=True):
        values = np.append(sample, extreme)
        mean = weights @ values
        spread = np.sqrt(weights @ (values - mean) ** 2)
        skew = weights @ ((values - mean) / spread) ** 3 if spread else 0.0
        # The urn gives the first three moments of the unseen mean, and a gamma curve is laid through them.
        shrink = np.sqrt((1 + urn / unseen) / (urn + 1))
        skew *= (2 + urn / unseen) / (urn + 2) / shrink
        ends.append(float(mean + spread * shrink * pearson3.ppf(level, skew)))
    return ends[0], ends[1]
