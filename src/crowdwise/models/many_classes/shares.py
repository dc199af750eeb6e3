"""Smoothing counts of classes, most of which were seen a few times or never."""

import numpy as np
from scipy.special import gammaln, softmax

from crowdwise.data.table import Floats

SMOOTHINGS = 2.0 ** np.arange(-5, 9)


def smoothing(counts: Floats) -> float:
    """What to add to each count: the concentration of a Dirichlet prior, averaged by its evidence."""
    added, size = SMOOTHINGS[:, None], len(counts)
    evidence = (gammaln(counts + added) - gammaln(added)).sum(axis=1)
    evidence += gammaln(size * SMOOTHINGS) - gammaln(size * SMOOTHINGS + counts.sum())
    return float(np.exp(softmax(evidence) @ np.log(SMOOTHINGS)))


def smoothed(counts: Floats) -> Floats:
    return counts + smoothing(counts)
