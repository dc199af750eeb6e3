"""Small simulated crowds with known answers."""

import numpy as np
import pandas as pd

CAREFUL = (0, 1, 0.5)
CONSTANT = (0, 0, 0)


def number_crowd(habits, n=300, per_item=4, features=0, seed=0, shape=None):
    """Items, labels and truth. Each habit is (offset, scale, noise sd); ids are positions."""
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(n, features))
    truth = rng.normal(size=n) + matrix.sum(axis=1) / np.sqrt(max(features, 1))
    truth = shape(truth) if shape else truth
    item = np.repeat(np.arange(n), per_item)
    annotator = np.concatenate([rng.choice(len(habits), per_item, replace=False) for _ in range(n)])
    offset, scale, noise = np.array(habits, float)[annotator].T
    label = offset + scale * truth[item] + noise * rng.normal(size=len(item))
    items = pd.DataFrame(matrix, columns=[f"x{k}" for k in range(features)])
    return items, pd.DataFrame({"item": item, "annotator": annotator, "label": label}), pd.Series(truth)


def rmse(estimate, truth):
    return float(np.sqrt(np.mean((estimate - truth) ** 2)))
