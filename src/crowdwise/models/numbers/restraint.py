"""Limits on how unequal the annotators' weights may become, where agreement is a poor guide to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from crowdwise.data.table import Floats, Ints, Labels, total
from crowdwise.models.numbers.habits import Habits, Likelihood
from crowdwise.models.numbers.spans import Block
from crowdwise.models.numbers.values import Message

TIED = 0.3, 0.5
HEAVY = 0.2, 0.5
"""The hold on the weights grows from none to full between these shares of the commonest answer, and fades
between these values of `Tally.trust`."""
SCALE_PRECISION = 25.0
"""At full hold, every scale is pulled towards 1 as by an observation of this precision."""


@dataclass(frozen=True)
class Restraint:
    """By default there is none.

    Where most answers are one value and a few are far from it, an annotator's fitted scale rests on a handful
    of items. Those who missed them would pass for careless, and the rest would take the model over. `ties`,
    from 0 to 1, says how far the answers are tied, and `hold` how firmly the weights are kept even.

    Where the annotators fall into camps, the most united camp would take it over. So each `camp` keeps a
    weight in proportion to its labels, as far as they are `credible`. Both have an entry for each annotator,
    or none.
    """

    ties: float = 0.0
    camp: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    credible: Floats = field(default_factory=lambda: np.empty(0))
    hold: float = 0.0

    def after(self, trust: float) -> "Restraint":
        """The hold never slackens, or the fit could swing between holding and not."""
        if not self.ties:
            return self
        wanted = self.ties * float(np.interp(trust, HEAVY, (1, 0)))
        return replace(self, hold=max(self.hold, wanted))

    def damped(self, before: Message, sent: Message) -> Message:
        """Held weights hang on the tails of the misses, and the two can swing together."""
        if not self.hold:
            return sent
        return Message((before.precision + sent.precision) / 2, (before.shift + sent.shift) / 2)

    def shown(self, shown: Likelihood) -> Likelihood:
        if not self.hold:
            return shown
        pull = np.array([0, self.hold * SCALE_PRECISION, 0])
        return Likelihood(shown.information + np.diag(pull), shown.shift + pull)

    def heard(self, habits: Habits, labels: Ints) -> Habits:
        """For the messages, so that nobody gains weight by keeping to the commonest answer."""
        if not self.hold:
            return habits
        mean = habits.mean.copy()
        mean[:, 2] += self.hold * np.maximum(np.log(np.average(habits.noise, weights=labels)) - mean[:, 2], 0)
        return Habits(mean, habits.covariance)

    def factors(self, sent: Iterable[tuple[Block, Message]], scale: Floats) -> Floats | None:
        """On each annotator's messages, where there are camps."""
        if not self.camp.any():
            return None
        precision = np.zeros((1, 2, len(scale)))
        for block, message in sent:
            block.add(precision, [message.precision])
        gains = total(self.camp, precision.sum(axis=(0, 1)) / np.maximum(np.abs(scale), 1e-6), 0)
        due = total(self.camp, self.credible, 0)
        return (due / due.sum() * gains.sum() / np.maximum(gains, 1e-12))[self.camp]


def ties(labels: Labels) -> float:
    """`Restraint.ties`. Those who always give the same answer have no part in it."""
    one = np.zeros(labels.n_annotators)
    one[labels.annotator] = labels.value
    varies = np.zeros(len(one), np.bool_)
    varies[labels.annotator[labels.value != one[labels.annotator]]] = True
    values = np.sort(labels.value[varies[labels.annotator]])
    # Sorted, an answer that has more than a quarter of the labels reaches across one of these.
    quartiles = values[len(values) * np.arange(1, 4) // 4] if len(values) else values
    count = np.searchsorted(values, quartiles, "right") - np.searchsorted(values, quartiles)
    return float(np.interp(count.max(initial=0) / max(len(values), 1), TIED, (0, 1)))
