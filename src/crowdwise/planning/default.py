"""The default policy: buy the pair with the best expected gain for its price, among a few at random."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from crowdwise.labels.table import Floats, Ints
from crowdwise.planning.market import Market
from crowdwise.planning.policy import Situation

SHORTLIST = 4
"""Annotators compared for each pick."""
CANDIDATES = {"model": 16, "labels": 256}
"""Items compared for each of them. For the goal `model`, the best item of the whole pool tends to be an
outlier on which the model is wrong, so the best of a few does better."""
FIRST_CHECKS = 3
CHECK_SHARE = 0.1
"""With one label an item, an annotator's noise cannot be told from the item's own surprise. So a newcomer's
first labels, and this share of later ones, go to items that are already well known."""
CROWDED = 5
"""An item with this many labels is used for such a check only if there is no other."""


class Outlook(Protocol):
    """What labels are expected to bring, within one batch. It is scratch state, changed by its methods."""

    def draw(self, annotators: Ints, rng: np.random.Generator) -> Floats:
        """Draw these annotators' habits from the posterior, and return their worth on a typical item."""

    def gains(self, items: Ints, annotator: int) -> Floats:
        """The expected gain from a label on each item, with the habits last drawn."""

    def doubt(self, items: Ints) -> Floats:
        """How uncertain each item's true answer is."""

    def assume(self, item: int, annotator: int) -> None:
        """Count on a label that has been asked for."""


def best_value(
    outlook: Outlook, situation: Situation, market: Market, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    per_item, per_annotator = situation.asked_per_item(), situation.asked_per_annotator()
    per_item[situation.evidence.gold.item] = 1
    for item, annotator in zip(situation.pending.item, situation.pending.annotator, strict=True):
        outlook.assume(item, annotator)
    # Free annotators come first, and among them the better.
    prices = np.maximum(situation.prices, 1e-6 * situation.prices.max(initial=0) or 1)
    while len(available := market.annotators()):
        available = _with_one_newcomer(available, per_annotator, prices, rng)
        worth = outlook.draw(available, rng) / prices[available]
        best = []
        for annotator in available[np.argsort(-worth, kind="stable")[:SHORTLIST]]:
            items = market.sample_items(annotator, CANDIDATES[situation.goal], rng)
            gains = outlook.gains(items, annotator) / prices[annotator]
            best.append((gains.max(), int(items[gains.argmax()]), int(annotator)))
        _, item, annotator = max(best, key=lambda option: option[0])

        if per_annotator[annotator] < FIRST_CHECKS or rng.random() < CHECK_SHARE:
            known = np.flatnonzero((per_item > 0) & (per_item < CROWDED))
            known = rng.choice(known, min(len(known), 256), replace=False)
            if len(known := known[market.is_open(known, annotator)][:16]):
                item = int(known[outlook.doubt(known).argmin()])
        yield item, annotator
        outlook.assume(item, annotator)
        per_item[item] += 1
        per_annotator[annotator] += 1


def _with_one_newcomer(available: Ints, asked: Ints, prices: Floats, rng: np.random.Generator) -> Ints:
    """Those never asked are all alike, so the cheapest stands for them.

    With a draw each, the luckiest of a large crowd would beat every known annotator, time after time.
    """
    new = asked[available] == 0
    if not new.any():
        return available
    newcomers = rng.permutation(available[new])
    return np.append(available[~new], newcomers[prices[newcomers].argmin()])
