"""What a guarantee should cost the expert, from each item's doubt: the chance that its label is wrong.

Nothing here bears on whether the guarantee holds. Doubts that are wrong only make it dearer.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc, gammaln, xlogy

from crowdwise.assurance.guarantee import catches_allowed
from crowdwise.data.table import Floats

RATES = np.round(1 / (1 + np.geomspace(2000, 0.1, 60)), 5)
MISJUDGED = np.array([0.7, 1.0, 1.4])
"""The doubts may all be off by these factors, and a rate should do well under each."""
LIKELY = np.array([0.1, 0.9])
POINTS = 200
"""Places along the walk at which its chance of going on is worked out."""
AUDIT_PER_ROOT, SMALLEST_AUDIT, LARGEST_AUDIT = 1.5, 20, 400
"""The first audit grows with the square root of the pool: a better model saves more on a larger one."""


@dataclass(frozen=True)
class Prospect:
    """`to_expert` items are expected to go to the expert. A doubt of `limit` costs as much as sending its
    item."""

    rate: float
    catches: int
    to_expert: float
    limit: float


def audit_size(items: int) -> int:
    return min(int(np.clip(AUDIT_PER_ROOT * items**0.5, SMALLEST_AUDIT, LARGEST_AUDIT)), items)


def prospect(doubts: Floats, rate: float, catches: int) -> Prospect:
    """Of a walk that takes the surest first, and ends after so many more catches."""
    return _prospect(_wrong_so_far(doubts), len(doubts), rate, catches)


def best_prospect(doubts: Floats, allowed: int, confidence: float) -> Prospect:
    wrong = _wrong_so_far(doubts)
    each = (
        _prospect(wrong, len(doubts), rate, catches_allowed(allowed, rate, confidence))
        for rate in RATES.tolist()
    )
    return min(each, key=lambda one: one.to_expert)


def likely_range(doubts: Floats, plan: Prospect, mistakes: float) -> Floats:
    """The items that go to the expert, at the quantiles LIKELY.

    It allows for the luck of the coins, and for doubts that are only as sure as a count of so many
    `mistakes`.
    """
    from scipy.stats import betaprime, binom

    if plan.catches < 1:
        return np.full(2, float(len(doubts)))
    wrong = betaprime.isf(LIKELY, plan.catches, mistakes) * mistakes / plan.rate
    walked = np.searchsorted(np.sort(doubts).cumsum(), wrong)
    return len(doubts) - np.nan_to_num(binom.isf(LIKELY, walked, 1 - plan.rate))


def _wrong_so_far(doubts: Floats) -> Floats:
    places = (np.arange(POINTS) + 0.5) / POINTS * len(doubts)
    return np.outer(
        MISJUDGED, np.interp(places, np.arange(len(doubts) + 1), np.append(0, np.sort(doubts).cumsum()))
    )


def _prospect(wrong: Floats, items: int, rate: float, catches: int) -> Prospect:
    """Catches are nearly Poisson. One more wrong label ends the walk wherever it is one catch short."""
    if catches < 1:
        return Prospect(rate, catches, items, 0.0)
    walked = items * float(gammaincc(catches, rate * wrong).mean())
    lost = (
        items
        * rate
        * float(np.exp(xlogy(catches - 1, rate * wrong) - rate * wrong - gammaln(catches)).mean())
    )
    return Prospect(rate, catches, items - (1 - rate) * walked, 1 / max(lost, 1))
