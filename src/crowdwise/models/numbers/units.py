"""The labels' own unit, so that the priors mean the same whatever is being measured."""

from dataclasses import dataclass

import numpy as np

from crowdwise.data.blocks import added
from crowdwise.data.table import Bools, Floats, Ints, Labels, median, total

GAP = 4.0
"""Answers are ordinary, however long their tail, until one lies this many times further out than the last."""
LONG_TAIL_GAP = 15.0
"""The further the tail already reaches, the wider its natural gaps, up to this."""


@dataclass(frozen=True)
class Unit:
    """A centre and an sd that strays cannot move.

    Most answers lie within `bulk` of the centre (3.4 sds, for a Gaussian), and all but strays within `reach`.
    """

    centre: float
    sd: float
    bulk: float
    reach: float

    @staticmethod
    def of(values: Floats) -> "Unit":
        centre = median(values) if len(values) else 0.0
        # Leaving out the ties keeps the unit sensible where most answers are the same.
        away = np.sort(np.abs(values - centre))
        away = away[np.searchsorted(away, 1e-12 * abs(centre), "right") :]
        if not len(away):
            return Unit(centre, 1.0, 3.0, 3.0)
        usual = float(away[(len(away) - 1) // 2])
        tail = np.append(5 * usual, away[away > 5 * usual])
        # The factor just above 1 keeps whole-number answers off the edge, where rounding would decide.
        gaps = np.flatnonzero(
            tail[1:] > 1.001 * tail[:-1] * np.minimum(GAP * tail[:-1] / tail[0], LONG_TAIL_GAP)
        )
        sd = float(np.std(np.clip((values - centre) / usual, -8, 8))) * usual
        return Unit(centre, sd, 5 * usual, float(tail[gaps[0] if len(gaps) else -1]))

    def strays(self, item: Ints, value: Floats) -> Bools:
        """Answers beyond reach, unless most of an item's answers, and at least two, lie out on that side."""
        beyond = np.abs(value - self.centre) > self.reach
        if not beyond.any():
            return beyond
        at, above, count = item[beyond], value[beyond] > self.centre, np.bincount(item)
        _, side, backing = np.unique(2 * at + above, return_inverse=True, return_counts=True)
        beyond[np.flatnonzero(beyond)] = backing[side] <= np.maximum(count[at] / 2, 1)
        return beyond


def variety(labels: Labels) -> tuple[float, Floats]:
    """The variance of one annotator's standardised answers: the upper quartile among those who vary.

    Also each annotator's own variance as a share of that, up to 1, and nearer 1 the fewer their labels.
    """
    count = labels.per_annotator()

    def summed(about: Floats, power: int) -> Floats:
        def part(some: slice) -> Floats:
            who = labels.annotator[some]
            return total(who, (labels.value[some].clip(-5, 5) - about[who]) ** power, len(count))

        return added(part, len(labels), groups=len(count))

    squares = summed(summed(np.zeros(len(count)), 1) / np.maximum(count, 1), 2)
    freedom = np.maximum(count - 1, 0)
    variance = squares / np.maximum(freedom, 1)
    if not len(varying := np.repeat(variance, count * (variance > 1e-12))):
        return 0.0, np.ones(len(count))
    usual = float(np.quantile(varying, 0.75, overwrite_input=True))
    return usual, np.minimum((squares / usual + 2) / (freedom + 2), 1)
