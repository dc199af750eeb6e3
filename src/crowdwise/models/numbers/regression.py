"""The weights w, given the labels' messages, and each item's value as predicted from all the other items."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from crowdwise.data.blocks import added, joined
from crowdwise.data.table import Floats
from crowdwise.models.linear import gram
from crowdwise.models.numbers.values import INTERCEPT_VARIANCE, Message, Normal, Regression, ValuePrior

MOST_LEVERAGE = 0.01
MOST_CHANGE = 0.15
"""A `Shape` serves again where no item has more leverage than this, and the items' weights have changed by
at most this share. Larger changes may move the precision of w by as much again, in all directions
together."""


@dataclass(frozen=True)
class Shape:
    """The covariance of w and each item's variance of w·x, for some weights of the items and of the prior.

    It is the dear part of a regression, and with many items the least important.
    """

    weight: Floats
    penalty: Floats
    covariance: Floats
    spread: Floats

    @staticmethod
    def of(design: Floats, weight: Floats, penalty: Floats) -> "Shape":
        root = lapack.dtrtri(np.linalg.cholesky(gram(design, weight) + np.diag(penalty)), lower=1)[0]

        def part(some: slice) -> list[Floats]:
            whitened = root @ design[some].T
            return [np.einsum("ij,ij->j", whitened, whitened)]

        return Shape(weight, penalty, root.T @ root, joined(part, *design.shape)[0])

    def serves(self, weight: Floats, penalty: Floats) -> bool:
        if np.max(self.weight * self.spread, initial=0) > MOST_LEVERAGE or not len(weight):
            return False

        def excess(new: Floats, old: Floats, spread: Floats) -> Floats:
            return (np.abs(new - old) - MOST_CHANGE * old).clip(0, np.inf) @ spread

        change = added(lambda some: excess(weight[some], self.weight[some], self.spread[some]), len(weight))
        return bool(change + excess(penalty, self.penalty, self.covariance.diagonal()) < MOST_CHANGE)


def regress(design: Floats, said: Message, prior: ValuePrior) -> Regression:
    return refined(design, said, prior, None)[0]


def refined(
    design: Floats, said: Message, prior: ValuePrior, last: tuple[Floats, Shape] | None
) -> tuple[Regression, Shape]:
    """With e_i integrated out, an item whose labels have total precision P weighs 1 / (τ² + 1/P).

    Where the `last` shape still serves, the mean is one Newton step from the last, with that covariance.
    """

    def own(some: slice) -> Floats:
        return prior.unexplained + prior.exceptional[some]

    def weighed(some: slice) -> list[Floats]:
        damping = 1 / (1 + own(some) * said.precision[some])
        return [damping * said.precision[some], damping * said.shift[some]]

    weight, shift = joined(weighed, len(design))
    penalty = 1 / np.append(INTERCEPT_VARIANCE, prior.weights.variances)
    if last is not None and last[1].serves(weight, penalty):
        start, shape = last

        def pull(some: slice) -> Floats:
            return (shift[some] - weight[some] * (design[some] @ start)) @ design[some]

        mean = start + shape.covariance @ (added(pull, *design.shape) - penalty * start)
    else:
        shape = Shape.of(design, weight, penalty)
        mean = shape.covariance @ (shift @ design)

    def from_others(some: slice) -> list[Floats]:
        spread = shape.spread[some]
        rest = (1 - weight[some] * spread).clip(1e-12, np.inf)
        return [(design[some] @ mean - spread * shift[some]) / rest, spread / rest + own(some)]

    return Regression(mean, shape.covariance, Normal(*joined(from_others, len(design)))), shape
