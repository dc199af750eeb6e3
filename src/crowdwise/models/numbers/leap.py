"""Leaps along a slow, straight approach to the fixed point, by Aitken's extrapolation.

Where few items have two labels, the labels fix τ² + noise far better than either part. Each
step then moves one with the other held, and so goes a small and steady share of the way that is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Floats
from crowdwise.models.numbers.crowd import QUIETEST
from crowdwise.models.numbers.habits import Habits
from crowdwise.models.numbers.values import ValuePrior
from crowdwise.models.numbers.walk import Walk

PATIENCE = 16
"""Most fits have all but settled after so many steps."""
STRAIGHT = 0.98
SLOW = 0.8
"""A leap needs two steps with this cosine between them, of which the second is this share of the first, and
in which τ² and the noises move apart."""
FURTHEST = 30.0
MOST_CHANGE = 2.0
"""A leap is of at most so many steps, and divides no variance by more than this."""
REST = 1
"""After a leap so many steps are left for the quicker parts to follow, before the way is judged again."""
FEWEST_LABELS = 30_000
MOST_LEAPS = 12
"""With fewer labels the way is short, and too crooked to foresee. After so many leaps it has proved to be."""


@dataclass(frozen=True)
class Trail:
    """The last few places of the walk and τ² since the last leap, and the leaps that are `left`."""

    left: int
    places: tuple[Floats, ...] = ()

    @staticmethod
    def start(labels: int) -> "Trail":
        return Trail(MOST_LEAPS if labels >= FEWEST_LABELS else 0)

    def after(self, walk: Walk, prior: ValuePrior) -> tuple["Trail", Walk, ValuePrior]:
        if walk.steps < PATIENCE or not self.left:
            return self, walk, prior
        habits, crowd, lines = walk.habits, walk.crowd, 2 * len(walk.habits.mean)
        # The ridge is straight in the variances themselves, not in their logs.
        place = np.r_[
            habits.offset, habits.scale, habits.noise, crowd.variance, crowd.noise, prior.unexplained
        ]
        places = (*self.places, place)[-3 - REST :]
        if len(places) < 3 + REST:
            return Trail(self.left, places), walk, prior
        unit = np.r_[np.ones(lines), 4 * place[lines:]]
        before, step = np.diff(places[-3:], axis=0) / unit
        along, ratio = step @ before, step @ before / max(before @ before, 1e-300)
        straight = along**2 > STRAIGHT**2 * (step @ step) * (before @ before)
        if not (straight and ratio > SLOW and step[-1] * step[lines:-5].sum() < 0):
            return Trail(self.left, places), walk, prior
        falling = max(-4 * step[lines:].min(), 1e-300)
        length = min(ratio / max(1 - ratio, 1 / FURTHEST), (1 - 1 / MOST_CHANGE) / falling)
        place = place + length * step * unit
        (offset, scale, noise), rest = place[:-5].reshape(3, -1), place[-5:]
        mean = np.column_stack([offset, scale, np.log(np.maximum(noise, rest[3] * QUIETEST))])
        crowd = replace(crowd, variance=rest[:3], log_noise=float(np.log(rest[3])))
        walk = replace(walk, habits=Habits(mean, habits.covariance), crowd=crowd)
        return Trail(self.left - 1, (place,)), walk, replace(prior, unexplained=float(rest[4]))
