"""The update of q(w) in the published model (Eqs 1 and 2), in three forms that cost differently."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_solve

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Floats, Gold, Labels, distinct, sorting, total
from crowdwise.models.linear import quadratic

LARGEST_STATISTICS = 2**23
"""The most numbers (64 MB) to keep as annotators x weights x weights."""


@dataclass(frozen=True)
class Weights:
    """q(w). With one weight an item, `covariance` is the diagonal alone.

    `squares` is each annotator's Σ E[(y − w·x)²], and `divergence` is KL(q(w) ‖ p(w)).
    """

    mean: Floats
    covariance: Floats
    squares: Floats
    divergence: float


Update = Callable[[Floats], Weights]
"""From E[β], one for each annotator, to q(w)."""


def update_for(design: Floats, labels: Labels, mean: Floats, precision: Floats) -> Update:
    """The cheaper of the two forms for a model with features."""
    few = labels.n_annotators <= np.count_nonzero(labels.per_item())
    small = labels.n_annotators * precision.size <= LARGEST_STATISTICS
    return (by_annotator if few and small else by_item)(design, labels, mean, precision)


def by_annotator(design: Floats, labels: Labels, mean: Floats, precision: Floats) -> Update:
    """Keep XᵀX, Xᵀy and yᵀy for each annotator, so that an update does not touch the labels."""
    size, solve = len(mean), _solver(mean, precision)
    in_order = (labels.annotator[1:] >= labels.annotator[:-1]).all()
    ordered, step = labels if in_order else labels.select(sorting(labels.annotator)), blocks(0, size)[0].stop
    starts = np.searchsorted(ordered.annotator, np.arange(labels.n_annotators + 1))
    gram, cross = np.zeros((labels.n_annotators, size, size)), np.zeros((labels.n_annotators, size))
    power, flat = np.zeros(labels.n_annotators), gram.reshape(-1, size * size)
    for annotator, (start, stop) in enumerate(pairwise(starts.tolist())):
        for first in range(start, stop, step):
            some = slice(first, min(first + step, stop))
            seen, value = design.take(ordered.item[some], axis=0, mode="clip"), ordered.value[some]
            gram[annotator] += seen.T.dot(seen)
            cross[annotator] += value.dot(seen)
            power[annotator] += value.dot(value)

    def update(beta: Floats) -> Weights:
        weights, covariance, divergence = solve((beta @ flat).reshape(size, size), beta @ cross)
        # Eq 4. The printed cross term lacks this factor 2.
        squares = power - 2 * cross @ weights + flat @ (covariance + np.outer(weights, weights)).ravel()
        return Weights(weights, covariance, np.maximum(squares, 0), divergence)

    return update


def by_item(design: Floats, labels: Labels, mean: Floats, precision: Floats) -> Update:
    """Pool each item's labels afresh at every update, which needs no memory for each annotator."""
    labelled, item, _ = distinct(labels.item)
    seen, solve = design[labelled], _solver(mean, precision)

    def update(beta: Floats) -> Weights:
        trust = beta[labels.annotator]
        weights, covariance, divergence = solve(
            (seen.T * total(item, trust, len(seen))) @ seen,
            total(item, trust * labels.value, len(seen)) @ seen,
        )
        squares = (labels.value - (seen @ weights)[item]) ** 2 + quadratic(seen, covariance)[item]
        return Weights(weights, covariance, total(labels.annotator, squares, len(beta)), divergence)

    return update


def one_per_item(labels: Labels, gold: Gold, mean: Floats, precision: Floats) -> Update:
    """The indicator basis: Λ is diagonal, and μ is a precision-weighted mean. Gold fixes a weight."""
    free = np.delete(np.arange(labels.n_items), gold.item)

    def update(beta: Floats) -> Weights:
        trust = beta[labels.annotator]
        variance = 1 / (precision + total(labels.item, trust, labels.n_items))
        weights = variance * (precision * mean + total(labels.item, trust * labels.value, labels.n_items))
        ratio = precision * variance
        divergence = 0.5 * (ratio + precision * (weights - mean) ** 2 - 1 - np.log(ratio))[free].sum()
        weights[gold.item], variance[gold.item] = gold.value, 0
        squares = (labels.value - weights[labels.item]) ** 2 + variance[labels.item]
        return Weights(weights, variance, total(labels.annotator, squares, len(beta)), float(divergence))

    return update


def _solver(mean: Floats, precision: Floats) -> Callable[[Floats, Floats], tuple[Floats, Floats, float]]:
    """From Σ β x xᵀ and Σ β y x to μ, Λ⁻¹ and the divergence from the prior."""
    identity, pull = np.eye(len(mean)), precision @ mean
    log_determinant = np.linalg.slogdet(precision).logabsdet

    def solve(gram: Floats, cross: Floats) -> tuple[Floats, Floats, float]:
        factor = np.linalg.cholesky(precision + gram)  # Eq 1
        solved = cho_solve((factor, True), np.column_stack([pull + cross, identity]), check_finite=False)
        weights, covariance = solved[:, 0], solved[:, 1:]  # Eq 2
        moved = weights - mean
        distance = np.sum(precision * covariance) + moved @ precision @ moved - len(mean)
        return weights, covariance, 0.5 * (distance - log_determinant) + np.log(factor.diagonal()).sum()

    return solve
