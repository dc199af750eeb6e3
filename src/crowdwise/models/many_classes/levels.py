"""How often an annotator knows the class, falls for the item's lure, or guesses."""

import numpy as np
from scipy.special import entr

from crowdwise.data.table import Floats

KNOWN, LURED, GUESSED = range(3)
KNOWS = np.array([0, 0.1, 0.25, 0.4, 0.52, 0.63, 0.73, 0.82, 0.89, 0.94, 0.98])
FIRST_KNOWS = np.array([0.08, 0.02, 0.04, 0.07, 0.09, 0.12, 0.15, 0.16, 0.13, 0.09, 0.05])
"""The levels of knowing, and their expected shares among annotators."""
LURES = np.array([0.01, 0.25, 0.5])
"""The share of the other answers that go to the lure."""
FIRST_SHARES = np.outer(FIRST_KNOWS, np.full(len(LURES), 1 / len(LURES))).ravel()
FINE_KNOWS = np.append(0, np.arange(0.0025, 1, 0.005))


def mixes(knows: Floats, lures: Floats) -> Floats:
    """The three chances. Nobody prefers the lure to the class, or the two could trade names."""
    lured = np.minimum(lures * (1 - knows), 0.8 * knows)
    return np.stack(np.broadcast_arrays(knows, lured, 1 - knows - lured))


MIXES = mixes(KNOWS[:, None], LURES).reshape(3, -1)


def quality(knows: Floats, prevalence: Floats) -> Floats:
    """The share of the classes' entropy that a label removes, if its mistakes say nothing of the class.

    The classes are taken for so many even ones as have the same entropy.
    """
    entropy = entr(prevalence).sum()
    wrong = (1 - knows) * -np.expm1(-entropy)
    left = entr(wrong) + entr(1 - wrong) + wrong * np.log(np.expm1(entropy))
    return np.where(knows > 0, np.clip(1 - left / entropy, 0, 1), 0)
