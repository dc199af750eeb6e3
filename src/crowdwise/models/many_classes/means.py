"""Predicting a class by how near an item is to each class's mean.

A softmax regression would go through all the classes for every item at each of many steps. This takes one.
The classes share a covariance, and their means are shrunk as far as they differ no more than their items do.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.special import logsumexp

from crowdwise.data.blocks import slices
from crowdwise.data.table import Floats, Ints
from crowdwise.models.classes.regression import PROOF, SoftmaxPredictor

TRIED = 1000
"""Items on which the predictions are calibrated."""
SHARPEST = 2.0


def by_shares(prevalence: Floats, width: int) -> SoftmaxPredictor:
    return SoftmaxPredictor(np.outer(np.log(prevalence), np.eye(1, width + 1)), np.zeros((width + 1,) * 2))


def by_means(
    features: Floats, classes: Ints, beliefs: Floats, likelihood: Floats, shares: Floats, prevalence: Floats
) -> tuple[SoftmaxPredictor, Floats]:
    """Also gives each item's prior, as if it had been left out.

    The `beliefs`, their labels' `likelihood`, their `shares` among other items, and that prior have a column
    for each item, with a row for each of its candidate `classes` and one more for all the other classes.
    """
    (size, width), count, own = features.shape, len(prevalence), beliefs[:-1]
    items = np.broadcast_to(np.arange(size), classes.shape)
    weights = csr_array((own.ravel(), (classes.ravel(), items.ravel())), (count + 1, size))
    centre, counts = own.sum(axis=0) @ features / max(own.sum(), 1), weights.sum(axis=1)
    # The items that calibrate the predictions have no part in choosing the axes.
    tried = np.arange(0, size, max(size // TRIED, 4))
    rest = np.delete(np.arange(size), tried)
    axes, between = _axes(features[rest] - centre, weights[:, rest])
    rows = (features - centre) @ axes
    sums = weights @ rows
    means = sums * between / (counts[:, None] * between + 1)
    offsets = -np.sum(means**2, axis=1) / 2

    def nearness(some: slice | Ints) -> tuple[Floats, Floats]:
        """Of the candidates, whose means are taken without the item, and of all the other classes."""
        x, named, part = rows[some], classes[:, some], own[:, some, None]
        without = (sums[named] - part * x) * between / ((counts[named, None] - part) * between + 1)
        every = x @ means.T + offsets
        every[np.arange(len(x)), named] = every[:, -1] = -np.inf
        return np.einsum("sid,sid->si", without, x - without / 2), every[:, :-1]

    def prior(some: slice | Ints, near: tuple[Floats, Floats], sharpness: float) -> Floats:
        rest = logsumexp(sharpness * near[1], axis=1, b=prevalence)
        logs = np.vstack([np.log(shares[:-1, some] + 1e-300) + sharpness * near[0], rest])
        return np.exp(np.maximum(logs - logsumexp(logs, axis=0), -200)) * (shares[:, some] > 0)

    near = nearness(tried)

    def loss(sharpness: float) -> float:
        return -np.log(np.sum(prior(tried, near, sharpness) * likelihood[:, tried], axis=0)).sum()

    best = minimize_scalar(loss, bounds=(0, SHARPEST), options={"xatol": 0.03})
    gain = max(loss(1e-9) - best.fun, 0)
    sharpness = max(best.x * gain**2 / (gain**2 + PROOF**2), 1e-9)
    slopes = sharpness * means[:-1] @ axes.T
    intercepts = np.log(prevalence) + sharpness * offsets[:-1] - slopes @ centre
    priors = [prior(some, nearness(some), sharpness) for some in slices(size, count + len(classes) * width)]
    return SoftmaxPredictor(np.column_stack([intercepts, slopes]), np.zeros((width + 1,) * 2)), np.hstack(
        priors
    )


def _axes(centred: Floats, weights: csr_array) -> tuple[Floats, Floats]:
    """Directions in which a class's items vary by 1 and independently, and the variance of the means
    there."""
    width, mass, counts = centred.shape[1], weights.sum(axis=0), weights.sum(axis=1) + 1e-9
    scatter, sums = (centred.T * mass) @ centred, weights @ centred
    spread = scatter / max(mass.sum(), 1)
    spread += np.eye(width) * (0.01 * np.trace(spread) / width + 1e-9)
    free = mass.sum() - np.sum(weights.power(2).sum(axis=1) / counts)
    # Until classes have several items each, they are taken to vary as much within as overall.
    within = (scatter - (sums.T / counts) @ sums + width * spread) / (free + width)
    overall, axes = eigh(spread, within + 0.01 * np.trace(spread) / width * np.eye(width))
    return axes, np.maximum(overall - 1, 0.02)
