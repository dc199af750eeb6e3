"""The arithmetic of the guarantee. It assumes nothing of the annotators or of the model.

A *walk* takes the items one by one. Each gets its label fixed, and then a coin sends it to the expert with
the chance `rate`. If the expert's answer differs, that is a *catch*. An item that is not sent *passes*, as
long as there are fewer than `catches` before it. Every wrong label is caught with the same chance, however it
came about, so the catches before the (K + 1)-th wrong label to pass are negative binomial.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from hashlib import sha256

import numpy as np

from crowdwise.data.table import Bools, Evidence, Ints


def allowed_wrong(share: float, items: int) -> int:
    """K. In floats, 0.29 of 100 would be 28."""
    return int(Fraction(str(share)) * items)


@lru_cache(maxsize=1024)
def catches_allowed(allowed: int, rate: float, confidence: float) -> int:
    """The most at which the walk may end, if more than `allowed` wrong labels are to pass only rarely."""
    from scipy.stats import nbinom

    return int(nbinom.ppf(1 - confidence, allowed + 1, 1 - rate))


def salt_of(evidence: Evidence, walk: int) -> int:
    """Labels that were mended by the checks of an earlier campaign must not meet that campaign's coins."""
    labels, gold = evidence.labels, evidence.gold
    known = np.concatenate([[walk], labels.item, labels.value.ravel(), gold.item, gold.value.ravel()]).astype(
        "<f8"
    )
    return int.from_bytes(sha256(known.tobytes()).digest()[:4])


def coins(seed: int, salt: int, items: int, rate: float) -> Bools:
    """Whether each item is checked. A coin belongs to its item, so that no retry can toss it again."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0xC011, salt))).random(items) < rate


@dataclass(frozen=True)
class Outcome:
    """For each step of a walk. It is `void` if it lies past the catch that ends the walk."""

    passed: Bools
    void: Bools
    ended: bool


def outcome(checked: Bools, caught: Bools, unanswered: Bools, catches: int) -> Outcome:
    """A check that is still `unanswered` may yet be a catch, so it holds back the items that it would
    stop."""
    before: Ints = np.cumsum(caught) - caught
    return Outcome(
        ~checked & (np.cumsum(caught | unanswered) < catches),
        before >= catches,
        bool(caught.sum() >= catches),
    )
