"""The annotators' side: each one's offset, scale and noise, given what the others say of their items."""

from dataclasses import dataclass

import numpy as np

from crowdwise.labels.table import Floats, Labels, total
from crowdwise.models.numbers.values import Message, Normal

FAR_FROM_NOISE = 3.0
FAR_FROM_ITEM = 4.5
"""A label's density is Gaussian out to this many sds of the annotator's noise and of the item's value, and
has a polynomial tail beyond. So a slip has little pull on its item or on its author's habits."""


@dataclass(frozen=True)
class Habits:
    """A Gaussian over (offset, scale, log noise variance) for each annotator."""

    mean: Floats
    covariance: Floats

    @property
    def offset(self) -> Floats:
        return self.mean[..., 0]

    @property
    def scale(self) -> Floats:
        return self.mean[..., 1]

    @property
    def noise(self) -> Floats:
        return np.exp(self.mean[..., 2])


@dataclass(frozen=True)
class Likelihood:
    """The factor exp(shift·θ − θᵀ information θ / 2) that each annotator's labels put on their habits θ."""

    information: Floats
    shift: Floats


@dataclass(frozen=True)
class Misses:
    """Each label against what was expected of it.

    `variance` includes `stray`, the part that the tail adds. `squared` is the squared standard score, which
    returns to its expected 1 far out in the tail.
    """

    residual: Floats
    variance: Floats
    stray: Floats
    squared: Floats
    gaussianity: Floats


def gaussianity(labels: Labels, squared: Floats) -> float:
    """1 for Gaussian misses, and less the heavier their tails: the square of 2 / (kurtosis − 1).

    Where most answers are 0 and a few are large, a run of exact hits says little about a person. A Gaussian
    likelihood would read it as great precision, and then lose to the plain mean. The kurtosis is taken within
    each annotator, where n Gaussian misses show 3n / (n + 2), so that unequal noise does not count as tails.
    """
    count = labels.per_annotator()
    second, fourth = (total(labels.annotator, part, len(count)) for part in (squared, squared**2))
    excess = (count + 2) * fourth / np.maximum(second**2, 1e-200) - 3
    weight = np.maximum(count - 1, 0) * (second > 1e-12)
    return float((2 / (2 + max(weight @ excess / (weight.sum() + 10), 0))) ** 2)


def misses(labels: Labels, others: Normal, habits: Habits, ordinary: Floats) -> Misses:
    """`others` is each label's item as known from everything but that label.

    `ordinary` is, for each annotator, a distance within which no label is a stray.
    """
    who = labels.annotator
    scale, noise = habits.scale[who], habits.noise[who]
    residual = labels.value - habits.offset[who] - scale * others.mean
    carried = scale**2 * others.variance
    core = (ordinary**2)[who] + FAR_FROM_NOISE**2 * noise + FAR_FROM_ITEM**2 * carried
    widening = np.maximum(residual**2 / core, 1)
    variance = (noise + carried) * widening
    squared = np.minimum(1 + (residual**2 / variance - 1) / widening, 50)
    # A lone label's miss is mostly its item's surprise, whose tails say nothing of the annotators' noise.
    lone = labels.per_item()[labels.item] == 1
    tails = np.where(lone, *(gaussianity(labels.select(rows), squared[rows]) for rows in (lone, ~lone)))
    return Misses(residual, variance, (noise + carried) * (widening - 1), squared, tails)


def likelihood(labels: Labels, others: Normal, habits: Habits, miss: Misses) -> Likelihood:
    """Expand label ~ N(offset + scale · mean, scale² · variance + noise) about `habits`, by Fisher scoring.

    As in a sandwich estimator, the information is cut where the misses are not as the model expects.
    """

    def summed(values: Floats) -> Floats:
        return total(labels.annotator, values, labels.n_annotators)

    leverage, usual = others.mean**2 / miss.variance, miss.squared.sum() / max(len(labels), 1) + 1e-12
    evenness = min(1.0, usual * (leverage.sum() + 1) / (leverage @ miss.squared + usual))
    weight = evenness / miss.variance
    pull, weighted_mean = weight * miss.residual, weight * others.mean

    scale, noise, trust = habits.scale, habits.noise, np.sqrt(miss.gaussianity)
    surprise = trust * (miss.squared - 1)
    # The log variance has the slope 2·scale·by_scale in the scale, and noise·by_noise in the log noise.
    by_noise = trust / (noise[labels.annotator] + (scale**2)[labels.annotator] * others.variance)
    by_scale = by_noise * others.variance
    slope = summed(by_scale * surprise)
    gradient = np.column_stack(
        [summed(pull), summed(pull * others.mean) + scale * slope, noise / 2 * summed(by_noise * surprise)]
    )
    # At a scale of 0 the Fisher information vanishes, yet answers that hardly vary rule out any other scale.
    curvature = np.maximum(2 * (scale**2 + habits.covariance[:, 1, 1]) * summed(by_scale**2), -slope)
    information = np.zeros((labels.n_annotators, 3, 3))
    information[:, 0, 0] = summed(weight)
    information[:, 0, 1] = information[:, 1, 0] = summed(weighted_mean)
    information[:, 1, 1] = summed(weighted_mean * others.mean) + curvature
    information[:, 1, 2] = information[:, 2, 1] = scale * noise * summed(by_scale * by_noise)
    information[:, 2, 2] = noise**2 / 2 * summed(by_noise**2)
    return Likelihood(information, gradient + np.einsum("jab,jb->ja", information, habits.mean))


def messages(labels: Labels, others: Normal, habits: Habits, miss: Misses, typical_noise: float) -> Message:
    """What each label says of its item's value, read with the habits that its author's other labels show.

    Doubt about the offset and scale counts as noise, so a newcomer's label weighs less than a veteran's. The
    less Gaussian the misses, the more of the typical noise everyone is given, which evens out their weights.
    """
    who, covariance, mean = labels.annotator, habits.covariance, others.mean
    scale, scale_variance = habits.scale[who], covariance[:, 1, 1][who]
    doubt = covariance[:, 0, 0][who] + (2 * covariance[:, 0, 1][who] + scale_variance * mean) * mean
    # Undo the label's own pull on the fitted line. The cap is for authors whose kind is still in doubt.
    leverage = np.minimum(doubt / miss.variance, 0.5)
    offset = habits.offset[who] - miss.residual * leverage / (1 - leverage)
    noise = habits.noise[who] + (1 - miss.gaussianity) / 2 * typical_noise * scale**2
    gain = scale / (noise + miss.stray + doubt / (1 - leverage) + scale_variance * others.variance)
    return Message(gain * scale, gain * (labels.value - offset))


def at_face_value(labels: Labels, habits: Habits, miss: Misses) -> Message:
    """For each item, its labels' messages with no allowance for doubt.

    τ² is learned from these, the same terms that `likelihood` uses. With little overlap only the sum of τ²
    and the noise is known, and any disagreement between the two would drive one of them to 0.
    """
    who = labels.annotator
    gain = habits.scale[who] / (habits.noise[who] + miss.stray)
    parts = (habits.scale[who], labels.value - habits.offset[who])
    return Message(*(total(labels.item, gain * part, labels.n_items) for part in parts))
