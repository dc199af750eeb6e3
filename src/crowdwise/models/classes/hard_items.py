"""Items that are hard for everybody, and the weighted vote that they do not mislead.

Confusion tables take each label for fresh evidence. Where people err on the same items, the tables explain
that by moving the classes' borders, and are sure of it. A vote with one weight for each annotator cannot.
"""

import numpy as np

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Floats, picked, total
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.votes import LARGE, normalised

STANDARD_ERRORS = 2.0
"""The overcount is taken this far below its estimate, so that an independent crowd has none."""
HARMLESS, HALF_SAY = 0.05, 0.13
"""The overcounts at which the vote begins to have a say, and at which it has as much as the tables."""
CORRELATION = 0.25
"""Between the mistakes on an item, in the vote. No number of labels counts for more than its inverse."""
LEAST_INFORMED = 0.1
"""Someone whose table is less than this of the way from chance to flawless has less of a vote, or none."""
IMAGINED_LABELS = 5.0
"""Of the crowd's usual accuracy, added to each annotator's."""
ROUNDS = 5


def overcount(fit: ClassPosterior) -> float:
    """How far the variance of an item's number of right answers exceeds the model's, as a share of it.

    Given the class, a voice's residual has mean 0 whatever was said before. So the products of two voices'
    residuals have mean 0 too, even if a policy chose whom to ask.
    """
    votes = fit.votes.thinned(LARGE)
    if len(votes.alone) == len(votes):
        return 0
    at, size, of_voice = fit.votes.seen.searchsorted(votes.seen), len(votes.seen), votes.voiced_items
    cross, squares, item, single = np.zeros(size), 0.0, votes.item.astype(np.intp), votes.voice == 0
    for name, belief in enumerate(normalised(fit.regression.logits[:, at] + picked(fit.from_labels, at))):
        residual = votes.say * (
            (votes.answer == name) - picked(fit.confusion[name, :, name], votes.annotator)
        )
        own = total(item, single * residual**2, size)
        if votes.is_split:
            own += total(of_voice, total(votes.voice, residual, 0)[1:] ** 2, size)
        cross += belief * (total(item, residual, size) ** 2 - own)
        squares += belief @ own
    return max(float(cross.sum() - STANDARD_ERRORS * np.linalg.norm(cross)) / squares, 0)


def say_of_vote(fit: ClassPosterior) -> float:
    """0 to 1: the vote's weight against the tables."""
    return float(1 - 1 / (1 + (max(overcount(fit) - HARMLESS, 0) / (HALF_SAY - HARMLESS)) ** 2))


def weighted_vote(fit: ClassPosterior) -> Floats:
    """Classes x items seen: what the vote adds to the logits. A label weighs the log odds that its author
    sides with the result. The features keep their say, but the classes are as common as the answers are.
    """
    votes, logits, heard = fit.votes, fit.regression.logits, fit.from_labels
    informed = np.clip(fit.informedness / LEAST_INFORMED, 0, 1)
    shift, result = np.log(votes.answer_shares / fit.prevalence)[:, None], np.empty_like(heard)
    count = votes.answer_counts.sum(axis=1)
    count -= total(votes.annotator[votes.alone], votes.share[votes.alone], len(count))
    for _ in range(ROUNDS):
        for some in blocks(len(votes.seen)):
            result[:, some] = normalised(logits[:, some] + shift + heard[:, some])
        result[:, votes.item[votes.alone]] = 0
        sided, heard = np.zeros(len(count)), result
        for block in votes.blocks():
            agreed = votes.share[block.entries] * picked(result.ravel(), votes.places(block.entries))
            sided[block.annotators.keys] += block.annotators.sums(agreed)
        usual = (sided.sum() + 1.5) / (count.sum() + 2)
        accuracy = (sided + IMAGINED_LABELS * usual) / (count + IMAGINED_LABELS)
        weight = np.maximum(np.log((votes.n_classes - 1) * accuracy / (1 - accuracy)), 0)
        heard = votes.tally(votes.say, informed * weight)
    del result
    heard /= 1 + CORRELATION * np.maximum(votes.tally(votes.say, informed).sum(axis=0) - 1, 0)
    heard += shift
    return heard
