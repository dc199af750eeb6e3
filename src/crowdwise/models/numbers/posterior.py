"""The fitted model of independent annotators, read out in the labels' unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from crowdwise.data.table import Beliefs, Evidence, Floats, Ints, Labels
from crowdwise.models.linear import LinearPredictor
from crowdwise.models.numbers.crowd import QUIETEST, Crowd, Kinds
from crowdwise.models.numbers.habits import Habits
from crowdwise.models.numbers.values import Message, Normal, Regression, ValuePrior
from crowdwise.models.posterior import INTERVAL, Report

SHARED_BIAS = 0.5
"""Without gold, the whole crowd is taken to be off by this share of the variance between its members."""

# An even lattice through the unit cube: quantiles without a random generator.
_LATTICE = (np.arange(701) * np.array([[1], [215], [660]]) % 701 + 0.5) / 701


@dataclass(frozen=True)
class NumberPosterior:
    """The fields are in the crowd's own level and spread, with (label − centre) / unit as the labels.

    `said` and `values` are for the items `seen`: those with a label or gold. `labels` are those
    that were used, with items numbered among the seen, and `others` is each one's item as known without it.
    """

    evidence: Evidence
    centre: float
    unit: float
    seen: Ints
    labels: Labels
    others: Normal
    said: Message
    values: Normal
    regression: Regression
    prior: ValuePrior
    habits: Habits
    kinds: Kinds
    strays: Ints
    crowd: Crowd
    converged: bool
    iterations: int

    @property
    def unexplained(self) -> float:
        return self.prior.unexplained

    @cached_property
    def truth(self) -> tuple[Floats, Floats, float]:
        """truth = level + spread · value + shared error: the pair's mean and covariance, its variance."""
        if len(self.evidence.gold):
            return self.habits.mean[-1, :2], self.habits.covariance[-1, :2, :2], float(self.habits.noise[-1])
        return np.array([0.0, 1.0]), self.crowd_doubt, 0.0

    @property
    def crowd_doubt(self) -> Floats:
        """The covariance of the level and spread where they rest on the crowd alone."""
        return np.diag(self.crowd.variance[:2]) * (SHARED_BIAS + 1 / max(self.crowd.well_known, 1))

    @cached_property
    def predictor(self) -> LinearPredictor:
        (level, spread), doubt, shared = self.truth
        intercept = np.eye(1, len(self.regression.mean))[0]
        slopes = np.column_stack([intercept, self.regression.mean])
        second_moment = spread**2 + doubt[1, 1]
        return LinearPredictor(
            self.centre * intercept + self.unit * slopes @ [level, spread],
            self.unit**2 * (second_moment * self.regression.covariance + slopes @ doubt @ slopes.T),
            float(self.unit**2 * (second_moment * self.unexplained + shared)),
        )

    @property
    def report(self) -> Report:
        labels, notes = self.evidence.labels, []
        if not len(self.evidence.gold):
            notes.append(
                "There is no gold, so the level and spread of the estimates rest on the crowd alone: a bias "
                "that most annotators share stays in them. "
                + ("About 30 gold items" if labels.n_items > 30 else "Gold for most of the items")
                + " would remove it."
            )
            # The labels that were used are quicker to count, but lack the strays.
            if self.labels.per_item().max(initial=0) < 2 and labels.averaged().per_item().max(initial=0) < 2:
                notes.append(
                    "No item has labels from two annotators, so their noise can hardly be told from real "
                    "differences between items. Quality is a rough guess until some have a second label."
                )
        elif self.truth[2] > self.truth[0][1] ** 2 * self.population[1]:
            notes.append(
                "The crowd's answers explain under half of how the gold varies. Check the gold and the "
                "instructions: the annotators may be answering another question, and quality measures only "
                "how well they answer that one."
            )
        if strays := int(self.strays[:-1].sum()):
            notes.append(f"Labels set aside as slips, being far outside all the others: {strays:,}.")
        if strays := int(self.strays[-1]):
            notes.append(f"Gold answers that lie far outside all the others, and may be slips: {strays:,}.")
        return Report(self.converged, self.iterations, tuple(notes))

    @cached_property
    def unchecked(self) -> bool:
        """Whether there is nothing to hold a label against: no second label, no gold and no feature."""
        alone = bool(self.labels.per_item().max(initial=0) == 1)
        return alone and not len(self.evidence.gold) and not self.evidence.features.shape[1]

    @cached_property
    def estimates(self) -> Normal:
        """The values of the items seen, as the consensus gives them."""
        mean, variance = self.values.mean, self.values.variance
        if self.unchecked:
            # How far to shrink would be the prior's choice alone, so a typical label is left where it is.
            kept = np.quantile(1 - variance / self.regression.from_others.variance, 0.75)
            restored = self.regression.mean[0] + (mean - self.regression.mean[0]) / max(kept, 0.2)
            mean, variance = restored, variance + (restored - mean) ** 2
        return Normal(mean, variance)

    def consensus(self) -> Beliefs:
        (level, spread), doubt, shared = self.truth
        mean, variance = self.estimates.mean, self.estimates.variance
        variance = (spread**2 + doubt[1, 1]) * variance + shared
        variance += doubt[0, 0] + 2 * doubt[0, 1] * mean + doubt[1, 1] * mean**2
        beliefs = np.zeros((self.evidence.labels.n_items, 2))
        unseen = np.delete(np.arange(len(beliefs)), self.seen)
        beliefs[unseen] = self.predictor.predict(self.evidence.features[unseen])
        beliefs[self.seen, 0] = self.centre + self.unit * (level + spread * mean)
        beliefs[self.seen, 1] = self.unit * np.sqrt(variance)
        beliefs[self.evidence.gold.item] = self.evidence.gold.value[:, None] * [1, 0]
        return beliefs

    @cached_property
    def population(self) -> tuple[float, float]:
        """The mean and the total variance V of the labelled items' values, leaving out exceptional ones."""
        if len(self.seen) < 2:
            return 0.0, self.unexplained
        centre = np.median(self.values.mean)
        mean = np.clip(self.values.mean, centre - 6, centre + 6)
        return float(mean.mean()), float(mean.var() + np.minimum(self.values.variance, 36).mean())

    def annotators(self) -> dict[str, "np.ndarray[Any, Any]"]:
        """Also `offset` (at the average item), `scale`, `noise` (an sd) and a count of `strays`."""
        (level, spread), _, _ = self.truth
        middle, variance = self.population
        count = self.evidence.labels.per_annotator()
        normals, ranks = (
            ndtri(_LATTICE[1:]),
            np.rint(np.array([INTERVAL[0], 0.5, INTERVAL[1]]) * 700).astype(int),
        )

        def quantiles(some: slice) -> Floats:
            scales, noises = self.kinds.draw_all(some, _LATTICE[0], *normals)
            signal = (np.sign(spread) * scales).clip(0, np.inf) ** 2 * variance
            # The floor keeps the quality of a constant answerer, whose signal and noise both vanish, at 0.
            return np.sort(signal / (signal + noises.clip(self.crowd.noise * QUIETEST, np.inf)))[:, ranks]

        # A stray removes no uncertainty at all.
        usable = 1 - self.strays[:-1] / np.maximum(count, 1)
        low, median, high = (
            usable
            * np.vstack(
                [quantiles(slice(k, min(k + 16, len(count)))) for k in range(0, len(count) or 1, 16)]
            ).T
        )
        offset, scale, noise = self.habits.offset[:-1], self.habits.scale[:-1], self.habits.noise[:-1]
        return {
            "quality": median,
            "quality_low": low,
            "quality_high": high,
            "offset": self.unit * (offset - level + (scale - spread) * middle),
            "scale": scale / spread,
            "noise": self.unit * np.sqrt(noise),
            "strays": self.strays[:-1],
        }
