"""Which classes are taken for each other."""

import numpy as np

from crowdwise.data.table import Floats, Ints, distinct, total

STRENGTHS = 4.0 ** np.arange(7)
"""The lures that the classes' overall shares may count as, in each class's own list."""


def lure_chances(classes: Ints, pairs: Floats, prevalence: Floats) -> Floats:
    """Slots x slots x items: the chance that the first as the class has the second as its lure.

    `pairs` is of the same shape, and is what was last believed of that. Each item's chances are learned from
    the other items. A mix-up is taken to go both ways, since two labels that differ do not show its way.
    """
    size, shares = len(prevalence) + 1, np.append(prevalence, 0)
    both = pairs + pairs.transpose(1, 0, 2)
    named = classes < len(prevalence)
    first, second, item = np.nonzero(named & named[:, None] & ~np.eye(len(classes), dtype=bool)[..., None])
    truth, lure, own = classes[first, item], classes[second, item], both[first, second, item]
    cell = distinct(truth * size + lure)[1]
    alike = np.maximum(total(cell, own, 0)[cell] - own, 0)
    among = np.maximum(total(truth, own, size)[truth] - both.sum(axis=1)[first, item], 0)

    def chance(strength: float) -> Floats:
        return (alike + strength * shares[lure]) / (among + strength)

    chances = np.zeros(pairs.shape)
    chances[first, second, item] = chance(max(STRENGTHS[::-1], key=lambda one: own @ np.log(chance(one))))
    return chances
