"""The error of a ranking: the share of the pairs that it puts in the wrong order, measured by an audit."""

from bisect import bisect_left

import numpy as np
import pandas as pd

from crowdwise.assurance.error import Error
from crowdwise.assurance.sample import FEWEST_AUDITED, audit_order, hand_picked
from crowdwise.data.pairing import Pairing, sides
from crowdwise.data.table import Bools, Floats, Ints, Labels
from crowdwise.errors import InputError

LISTED = 1000
"""Pairs in to_audit.csv."""


def pairs_to_audit(ids: pd.Index, groups: Ints, seed: int) -> tuple[Ints, Ints]:
    """Pairs of one group, drawn by lot with their sides. The order of the items has no say."""
    order, rng = audit_order(ids, seed), np.random.default_rng(seed)
    pairing = Pairing(groups[order])
    one, other = pairing.items(rng.choice(pairing.size, min(LISTED, pairing.size), replace=False))
    swap = rng.random(len(one)) < 0.5
    return order[np.where(swap, other, one)], order[np.where(swap, one, other)]


def check_pairs(audit: Labels, ids: pd.Index, groups: Ints, scores: Floats, seed: int, where: str) -> None:
    """Refuse an audit that cannot speak for the other pairs. Each of its pairs is of one group."""
    pairing = Pairing(groups)
    audited, listed = pairing.numbers(*sides(audit)), pairing.numbers(*pairs_to_audit(ids, groups, seed))
    if len(audit) < (fewest := min(FEWEST_AUDITED, pairing.size)):
        raise InputError(
            f"{where} has answers for {len(audit)} pair(s), which is too few to measure anything. Fill in at "
            f"least the top {fewest} rows of to_audit.csv."
        )
    every = np.append(listed, np.setdiff1d(audited, listed))
    one, other = pairing.items(every)
    statistics = [np.abs(scores[one] - scores[other]), scores[one] + scores[other], other * 1.0]
    if hand_picked(np.arange(len(every)), np.flatnonzero(np.isin(every, audited)), lambda: statistics):
        raise InputError(
            f"{where} is not the top of to_audit.csv, and looks hand-picked: its pairs differ from the rest, "
            "so it would give a wrong error. Fill in the top rows with none left out."
        )


def share_misordered(missed: Bools, total: int) -> Error:
    """Of `total` pairs, from a sample. The interval is Clopper and Pearson's, unless the sample is all."""
    from scipy.stats import beta

    share, audited = float(missed.mean()), len(missed)

    def ends(size: int) -> Floats:
        if size >= total:
            return np.array([share, share])
        wrong, right = share * size, (1 - share) * size
        low = beta.ppf(0.025, wrong, right + 1) if wrong else 0.0
        return np.array([low, beta.ppf(0.975, wrong + 1, right) if right else 1.0])

    low, high = ends(audited).tolist()
    room = range(min(total, LISTED) - audited + 1)
    more = bisect_left(room, True, key=lambda more: np.ptp(ends(audited + more)) <= (high - low) / 2)
    return Error(share, low, high, "audit", audited, more if 0 < more < len(room) else None)
