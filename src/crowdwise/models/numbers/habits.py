"""The annotators' side: each one's offset, scale and noise, given what the others say of their items."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdwise.data.table import Floats, Ints, picked
from crowdwise.models.numbers.spans import Block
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
    """Each label of a block against what was expected of it, by its author's `offset`, `scale` and `noise`.

    `others` is each label's item as known from everything but that label. `plain` is the variance of the
    `residual` in the Gaussian core, and the tail multiplies that by `widening`.
    """

    block: Block
    others: Normal
    offset: Floats
    scale: Floats
    noise: Floats
    residual: Floats
    plain: Floats
    widening: Floats

    @cached_property
    def weight(self) -> Floats:
        return 1 / (self.plain * self.widening)

    @property
    def stray(self) -> Floats:
        """The variance that the tail adds."""
        return self.plain * (self.widening - 1)

    @property
    def squared(self) -> Floats:
        """The squared standard score, which returns to its expected 1 far out in the tail."""
        return (1 + (self.residual**2 * self.weight - 1) / self.widening).clip(0, 50)

    def at_face_value(self) -> Message:
        """The labels' messages with no allowance for doubt.

        τ² is learned from these, the same terms that `likelihood` uses. With little overlap only the sum of
        τ² and the noise is known, and any disagreement between the two would drive one of them to 0.
        """
        gain = self.scale / (self.noise + self.stray)
        return Message(gain * self.scale, gain * (self.block.value - self.offset))


def misses(
    blocks: Iterable[Block], known: Callable[[Block], Normal], habits: Habits, ordinary: Floats
) -> Iterator[Misses]:
    """A block at a time, since working them out again is as quick as keeping them, and takes no memory.

    `known` gives a block's `others`. `ordinary` is, for each annotator, a distance within which no label is a
    stray.
    """
    table = np.array(
        [habits.offset, habits.scale, habits.noise, ordinary**2 + FAR_FROM_NOISE**2 * habits.noise]
    )
    for block in blocks:
        others, (offset, scale, noise, core) = known(block), block.each(table)
        residual, carried = block.value - offset - scale * others.mean, scale**2 * others.variance
        widening = (residual**2 / (core + FAR_FROM_ITEM**2 * carried)).clip(1, np.inf)
        yield Misses(block, others, offset, scale, noise, residual, noise + carried, widening)


def strays(missed: Iterable[Misses], annotators: int) -> Ints:
    """How many of each one's labels lie so far out that the tail gives most of their variance."""
    count = np.zeros((1, 2, annotators))
    for miss in missed:
        miss.block.add(count, [(miss.widening > 2).astype(np.float64)])
    return count.sum(axis=(0, 1)).astype(np.int64)


@dataclass(frozen=True)
class Tally:
    """Sums over the misses, each for the labels that share an item and for the lone, and by annotator.

    `moments` count the labels, and add up `squared` and its square. `line` bears on the offset and scale by
    way of the labels' mean, and `scatter` on the scale and noise by way of their variance.
    """

    moments: Floats
    line: Floats
    scatter: Floats

    @cached_property
    def gaussianity(self) -> Floats:
        """1 for Gaussian misses, and less the heavier their tails: the square of 2 / (kurtosis − 1).

        Where most answers are 0 and a few are large, a run of exact hits says little about a person. A
        Gaussian likelihood would read it as great precision, and then lose to the plain mean. The kurtosis is
        taken within each annotator, where n Gaussian misses show 3n / (n + 2), so that unequal noise does not
        count as tails.

        There is one figure for the labels that share an item, and one for the lone. A lone label's miss is
        mostly its item's surprise, whose tails say nothing of the annotators' noise.
        """
        count, second, fourth = self.moments
        excess = (count + 2) * fourth / np.maximum(second**2, 1e-200) - 3
        weight = np.maximum(count - 1, 0) * (second > 1e-12)
        return (2 / (2 + np.maximum(np.sum(weight * excess, axis=1) / (weight.sum(axis=1) + 10), 0))) ** 2

    @property
    def trust(self) -> float:
        """The mean of `gaussianity` over the labels."""
        count = self.moments[0].sum(axis=1)
        return float(count @ self.gaussianity / max(count.sum(), 1))


def tally(missed: Iterable[Misses], annotators: int) -> Tally:
    def terms(miss: Misses) -> Iterator[Floats]:
        squared, mean, weight = miss.squared, miss.others.mean, miss.weight
        yield from (np.ones(len(mean)), squared, squared**2)
        weighted_mean = weight * mean
        leverage = weighted_mean * mean
        yield from (weight, weighted_mean, leverage)
        yield from (weight * miss.residual, weighted_mean * miss.residual, leverage * squared)
        # The log variance has the slope 2·scale·by_scale in the scale, and noise·by_noise in the log noise.
        by_noise, surprise = 1 / miss.plain, squared - 1
        by_scale = by_noise * miss.others.variance
        yield from (by_scale * surprise, by_noise * surprise)
        yield from (by_scale**2, by_scale * by_noise, by_noise**2)

    sums = np.zeros((14, 2, annotators))
    for miss in missed:
        miss.block.add(sums, terms(miss))
    return Tally(sums[:3], sums[3:9], sums[9:])


def likelihood(tallied: Tally, habits: Habits) -> Likelihood:
    """Expand label ~ N(offset + scale · mean, scale² · variance + noise) about `habits`, by Fisher scoring.

    As in a sandwich estimator, the information is cut where the misses are not as the model expects.
    """
    scale, noise, (*line, missed) = habits.scale, habits.noise, tallied.line.sum(axis=1)
    slope, noise_slope, scale_scale, scale_noise, noise_noise = tallied.gaussianity @ tallied.scatter
    usual = tallied.moments[1].sum() / max(tallied.moments[0].sum(), 1) + 1e-12
    evenness = min(1.0, usual * (line[2].sum() + 1) / (missed.sum() + usual))
    weight, weighted_mean, leverage, pull, turn = evenness * np.array(line)
    gradient = np.column_stack([pull, turn + scale * slope, noise / 2 * noise_slope])
    # At a scale of 0 the Fisher information vanishes, yet answers that hardly vary rule out any other scale.
    curvature = np.maximum(2 * (scale**2 + habits.covariance[:, 1, 1]) * scale_scale, -slope)
    information = np.zeros((len(scale), 3, 3))
    information[:, 0, 0] = weight
    information[:, 0, 1] = information[:, 1, 0] = weighted_mean
    information[:, 1, 1] = leverage + curvature
    information[:, 1, 2] = information[:, 2, 1] = scale * noise * scale_noise
    information[:, 2, 2] = noise**2 / 2 * noise_noise
    return Likelihood(information, gradient + np.einsum("jab,jb->ja", information, habits.mean))


def messages(
    missed: Iterable[Misses], habits: Habits, gaussianity: Floats, typical_noise: float
) -> Iterator[tuple[Block, Message]]:
    """What each label says of its item's value, read with the habits that its author's other labels show.

    Doubt about the offset and scale counts as noise, so a newcomer's label weighs less than a veteran's. The
    less Gaussian the misses, the more of the typical noise everyone is given, which evens out their weights.
    """
    table = np.array(
        [habits.offset, habits.scale, habits.noise, *habits.covariance[:, [0, 0, 1], [0, 1, 1]].T]
    )
    for miss in missed:
        block, mean, by_span = miss.block, miss.others.mean, picked(table, miss.block.who)
        by_span[2] += (1 - gaussianity[block.lone]) * (typical_noise / 2) * by_span[1] ** 2
        offset, scale, noise, offset_variance, both, scale_variance = block.repeated(by_span)
        doubt = offset_variance + (2 * both + scale_variance * mean) * mean
        # Undo the label's own pull on the fitted line. The cap is for authors whose kind is still in doubt.
        undone = 1 / (1 - (doubt * miss.weight).clip(0, 0.5))
        offset -= miss.residual * (undone - 1)
        gain = scale / (noise + miss.stray + doubt * undone + scale_variance * miss.others.variance)
        yield block, Message(gain * scale, gain * (block.value - offset))
