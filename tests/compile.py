"""Fit the one model that needs Numba, so that its compiled code is in the cache before the tests start."""

import warnings

import numpy as np

from crowdwise import SharedBiasClassifier

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # So short a chain does not settle.
    items = np.random.default_rng(0).normal(size=(20, 2))
    SharedBiasClassifier(sweeps=20, chains=1).fit(items, items[:, 0] > 0)
