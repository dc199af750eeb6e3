"""The items' side: what the features and the labels' messages say about the weights and the values."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from crowdwise.labels.table import Floats
from crowdwise.models.numbers.pooling import Pool

INTERCEPT_VARIANCE = 25.0
FAR_VALUE = 5.5
"""Past this many sds from its prediction, an item is taken to be exceptional, and its τ² is widened.

It lies between `habits.FAR_FROM_ITEM` and √2 times that. So one far label is a slip, and two that agree are
believed.
"""


@dataclass(frozen=True)
class Message:
    """A Gaussian factor exp(shift · v − precision · v² / 2) on a value v."""

    precision: Floats
    shift: Floats


@dataclass(frozen=True)
class Normal:
    mean: Floats
    variance: Floats

    def times(self, message: Message) -> "Normal":
        variance = self.variance / (1 + self.variance * message.precision)
        return Normal(self.mean + variance * (message.shift - message.precision * self.mean), variance)


@dataclass(frozen=True)
class ValuePrior:
    """`unexplained` is τ². `exceptional` is what each item adds to it, which is 0 for nearly all."""

    weights: Pool
    unexplained: float
    exceptional: Floats


@dataclass(frozen=True)
class Regression:
    """The posterior of w, and each item's value as predicted from all the other items."""

    mean: Floats
    covariance: Floats
    from_others: Normal


def regress(design: Floats, said: Message, prior: ValuePrior) -> Regression:
    """With e_i integrated out, an item whose labels have total precision P weighs 1 / (τ² + 1/P)."""
    own = prior.unexplained + prior.exceptional
    weight, shift = (part / (1 + own * said.precision) for part in (said.precision, said.shift))
    scaled = design * np.sqrt(weight)[:, None]
    precision = scaled.T @ scaled
    precision[np.diag_indices_from(precision)] += 1 / np.append(INTERCEPT_VARIANCE, prior.weights.variances)
    root = lapack.dtrtri(np.linalg.cholesky(precision), lower=1)[0]
    covariance = root.T @ root
    mean = covariance @ (shift @ design)
    whitened = np.matmul(design, root.T, out=scaled)
    spread = np.einsum("ij,ij->i", whitened, whitened)
    rest = np.maximum(1 - weight * spread, 1e-12)
    return Regression(mean, covariance, Normal((design @ mean - spread * shift) / rest, spread / rest + own))


def learn_prior(
    prior: ValuePrior, fit: Regression, said: Message, weight_guess: float, unexplained_guess: float
) -> ValuePrior:
    """One step towards the most probable τ² and prior on w."""
    predicted = fit.from_others
    damping = 1 + predicted.variance * said.precision
    weight = said.precision / damping
    pull = (said.shift - said.precision * predicted.mean) / damping
    # Fisher scoring on log τ², under a log-normal prior with variance 4.
    share = prior.unexplained * weight
    gradient = (
        np.sum(prior.unexplained * pull**2 - share) / 2 - np.log(prior.unexplained / unexplained_guess) / 4
    )
    step = np.clip(gradient / (np.sum(share**2) / 2 + 1 / 4), -1, 1)
    excess = (pull**2 / FAR_VALUE**2 - weight) / np.maximum(weight, 1e-100) ** 2
    return ValuePrior(
        prior.weights.updated(fit.mean[1:], np.diag(fit.covariance)[1:], weight_guess, 2),
        max(prior.unexplained * float(np.exp(0.8 * step)), 1e-8),
        np.maximum(prior.exceptional + excess, 0),
    )
