"""The items' side: what the features and the labels' messages say about the weights and the values."""

from dataclasses import dataclass

import numpy as np

from crowdwise.data.blocks import added, joined
from crowdwise.data.table import Floats, Ints, picked, total
from crowdwise.models.numbers.pooled_prior import Pool

INTERCEPT_VARIANCE = 25.0
FAR_VALUE = 5.5
"""Past this many sds from its prediction, an item is taken to be exceptional, and its τ² is widened."""


@dataclass(frozen=True)
class Message:
    """A Gaussian factor exp(shift · v − precision · v² / 2) on a value v."""

    precision: Floats
    shift: Floats

    def summed(self, item: Ints, size: int) -> "Message":
        return Message(total(item, self.precision, size), total(item, self.shift, size))

    def add(self, item: Ints, sent: "Message") -> None:
        """Multiply what was `sent` into the factors of its items, in place."""
        np.add.at(self.precision, item, sent.precision)
        np.add.at(self.shift, item, sent.shift)

    def __getitem__(self, some: slice) -> "Message":
        return Message(self.precision[some], self.shift[some])


@dataclass(frozen=True)
class Normal:
    mean: Floats
    variance: Floats

    def __getitem__(self, some: slice) -> "Normal":
        return Normal(self.mean[some], self.variance[some])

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


def left_out(item: Ints, predicted: Normal, said: Message, sent: Message) -> Normal:
    """For each label, its item's value as known from everything but the message that it `sent`."""
    precision = (picked(said.precision, item) - sent.precision).clip(0, np.inf)
    rest = Message(precision, picked(said.shift, item) - sent.shift)
    value = Normal(picked(predicted.mean, item), picked(predicted.variance, item)).times(rest)
    # No annotator's line holds far outside the usual range, so an item out there must not decide it.
    return Normal(value.mean, value.variance + np.square(np.square(value.mean / 30)))


@dataclass(frozen=True)
class Guess:
    """The priors on the priors: log τ² ~ N(log unexplained, 1 / firmness), and τ² + var(w·x) ≥ least."""

    weight_variance: float
    unexplained: float
    firmness: float
    least: float


def exceptional(predicted: Normal, said: Message, before: Floats) -> Floats:
    """What each item must add to τ² to lie within FAR_VALUE sds of its prediction."""

    def part(some: slice) -> list[Floats]:
        weight, pull = _contrast(predicted[some], said[some])
        wanted = before[some] + (pull**2 / FAR_VALUE**2 - weight) / weight.clip(1e-100, np.inf) ** 2
        return [wanted.clip(0, np.inf)]

    return joined(part, len(before))[0]


def learn_prior(prior: ValuePrior, fit: Regression, said: Message, trust: float, guess: Guess) -> ValuePrior:
    """One step towards the most probable τ² and prior on w. `trust` weighs the evidence on τ²."""

    def sums(some: slice) -> Floats:
        weight, pull = _contrast(fit.from_others[some], said[some])
        return np.array([pull @ pull - weight.sum(), prior.unexplained * (weight @ weight)])

    # Fisher scoring on log τ².
    gradient, information = trust * prior.unexplained / 2 * added(sums, len(said.shift))
    gradient -= guess.firmness * np.log(prior.unexplained / guess.unexplained)
    step = np.clip(gradient / (information + guess.firmness), -1, 1)
    explained = float(np.var(fit.from_others.mean)) if len(said.shift) else 0.0
    return ValuePrior(
        prior.weights.updated(fit.mean[1:], np.diag(fit.covariance)[1:], guess.weight_variance, 2),
        max(prior.unexplained * float(np.exp(0.8 * step)), guess.least - explained, 1e-8),
        exceptional(fit.from_others, said, prior.exceptional),
    )


def _contrast(predicted: Normal, said: Message) -> tuple[Floats, Floats]:
    """The precision of (what the labels say − the prediction), and that difference times it."""
    damping = 1 + predicted.variance * said.precision
    return said.precision / damping, (said.shift - said.precision * predicted.mean) / damping
