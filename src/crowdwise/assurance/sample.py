"""The audit as a sample: the order in which to draw it, and whether one can pass for random."""

from collections.abc import Callable, Iterable
from hashlib import blake2b

import numpy as np
import pandas as pd

from crowdwise.data.table import Floats, Ints
from crowdwise.errors import InputError

FEWEST_AUDITED = 20
"""Fewer rows say next to nothing: 20 without a miss still allow one label in seven to be wrong. Nor do they
show how large the misses of numbers get, so that the intervals would hold too seldom."""
FEW_SKIPPED = 0.05
"""The share of the order's top rows that may be left empty with no questions asked."""
FALSE_ALARMS = 0.001
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
"""The quantiles at which audited and skipped rows are compared."""


def require_rows(audited: int, unknown: int, where: str = "The audit") -> None:
    """Refuse an audit that is too small to speak for the `unknown` items, which have no trusted answer."""
    if unknown and audited < FEWEST_AUDITED:
        raise InputError(
            f"{where} has answers for {audited} of the labelled items, which is too few to measure "
            f"anything. Fill in at least the top {min(FEWEST_AUDITED, audited + unknown)} rows of "
            "to_audit.csv, or give these answers as gold."
        )


def audit_order(ids: pd.Index, seed: int) -> Ints:
    """The positions of `ids` in random order. Which of two comes first rests on their text and the seed."""
    keyed, digests = blake2b(f"{seed}:".encode(), digest_size=8), bytearray()
    for name in ids.tolist():
        digest = keyed.copy()
        digest.update(str(name).encode())
        digests += digest.digest()
    return np.argsort(np.frombuffer(digests, ">u8").astype(np.uint64), kind="stable")


def hand_picked(order: Ints, audited: Ints, statistics: Callable[[], Iterable[Floats]]) -> bool:
    """Whether the audited items differ from those skipped on the way to them by more than luck explains.

    `order` lists the items that could have been audited, as `audit_order` puts them, and so has no gold.
    `statistics` is called only if many rows were skipped. Each has a value for every item, such as its doubt
    or its estimate, that owes nothing to the audit.

    The tests are exact, so at most FALSE_ALARMS of random audits fail, however many values are tied.
    """
    from scipy.stats import hypergeom

    taken = np.isin(order, audited)
    depth = np.flatnonzero(taken).max(initial=-1) + 1
    top, taken = order[:depth], taken[:depth]
    if depth - taken.sum() <= FEW_SKIPPED * depth:
        return False
    chances = []
    for statistic in statistics():
        values = statistic[top]
        cuts = np.unique(np.quantile(values, CUTS, method="nearest"))[:, None]
        below = np.vstack([values < cuts, values <= cuts])
        luck, found = (depth, below.sum(axis=1), taken.sum()), below[:, taken].sum(axis=1)
        chances += [*hypergeom.cdf(found, *luck), *hypergeom.sf(found - 1, *luck)]
    return any(chance * len(chances) < FALSE_ALARMS for chance in chances)
