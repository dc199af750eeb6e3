"""Damped steps towards the fixed point. They change how it is reached, not where it is."""

from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Floats, Ints
from crowdwise.models.numbers.crowd import NOISE_GUESS, QUIETEST, Crowd
from crowdwise.models.numbers.habits import Habits

FASTEST = 0.6
"""The largest share of a step that is taken. Annotators who share an item each move to explain the same
disagreement, so full steps overshoot."""
WARM_UP = 8
"""For this many steps the level and spread follow the most informative annotators, so that they become
the careful kind even where they are outnumbered."""


@dataclass(frozen=True)
class Pace:
    """The share of its step that each row takes. A row that reverses slows down."""

    share: Floats
    last: Floats

    @staticmethod
    def start(rows: int, columns: int) -> "Pace":
        return Pace(np.full((rows, 1), FASTEST), np.zeros((rows, columns)))

    def after(self, step: Floats) -> "Pace":
        turned = np.sum(step * self.last, axis=1, keepdims=True) < -1e-9
        return Pace(np.where(turned, self.share * 0.6, np.minimum(self.share * 1.1, FASTEST)), step)

    @property
    def taken(self) -> Floats:
        return self.share * self.last


@dataclass(frozen=True)
class Walk:
    habits: Habits
    crowd: Crowd
    pace: Pace
    crowd_pace: Pace
    steps: int = 0

    @staticmethod
    def start(scale: Floats, crowd: Crowd) -> "Walk":
        rows = len(scale)
        mean = np.column_stack([np.zeros(rows), scale, np.full(rows, np.log(NOISE_GUESS))])
        habits = Habits(mean, np.zeros((rows, 3, 3)))
        return Walk(habits, crowd, Pace.start(rows, 3), Pace.start(3, 1))

    @staticmethod
    def resumed(habits: Habits, crowd: Crowd) -> "Walk":
        return Walk(habits, crowd, Pace.start(len(habits.mean), 3), Pace.start(3, 1), WARM_UP)

    def towards(self, target: Habits, crowd: Crowd, drift: Floats, labels: Ints) -> "Walk":
        """`drift` is how far the careful are from the centre of their prior. `labels` counts by annotator."""
        longest = np.maximum(np.abs(self.habits.mean) * [1, 0.5, 0], [2, 0.8, 2])
        pace = self.pace.after(np.clip(target.mean - self.habits.mean, -longest, longest))
        crowd_pace = self.crowd_pace.after(np.clip(drift, [-2, -0.8, -1.5], [2, 1.5, 1.5])[:, None])
        level, spread, log_noise = crowd_pace.taken[:, 0]
        crowd = replace(crowd, log_noise=max(crowd.log_noise + float(log_noise), -14))

        # Labels alone cannot fix the level and spread, so hold the careful at 0 and 1.
        mean = self.habits.mean + pace.taken
        if self.steps < WARM_UP:
            level, spread = _leading(mean[:-1], labels[:-1]) - [0, 1]
        mean[:, 1] /= 1 + spread
        mean[:, 0] -= level * mean[:, 1]
        mean[:, 2] = np.maximum(mean[:, 2], np.log(crowd.noise * QUIETEST))
        change = (pace.share / FASTEST)[..., None] * (target.covariance - self.habits.covariance)
        return Walk(Habits(mean, self.habits.covariance + change), crowd, pace, crowd_pace, self.steps + 1)


def _leading(mean: Floats, labels: Ints) -> Floats:
    """The median offset and scale, weighted by how much each annotator seems to inform."""
    signal = np.maximum(mean[:, 1], 0) ** 2
    weight = np.sqrt(labels) * (signal / (signal + np.exp(mean[:, 2]))) ** 2
    if weight.sum() < 1e-6:
        return np.array([0.0, 1.0])
    return np.array([np.quantile(mean[:, k], 0.5, weights=weight, method="inverted_cdf") for k in (0, 1)])
