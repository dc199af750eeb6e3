"""How the annotators' own confidence changes the odds of the classes that they chose."""

import numpy as np
from scipy.special import expit, logit

from crowdwise.data.table import Floats, Ints, total
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.votes import normalised
from crowdwise.models.confidence import ranks, worths

SUREST = 0.98


def from_confidence(fit: ClassPosterior) -> tuple[Floats, Floats]:
    """What to add to the logits, as classes x items seen, and the worth of each annotator's confidence.

    The rank is among the labels with the same answer, since the tables know how reliable each answer is.
    """
    labels, votes = fit.evidence.labels, fit.votes
    entry = votes.of_label
    answer, item, cell = votes.answer[entry], votes.item[entry], votes.cell[entry]
    rank = ranks(labels, cell)
    joint = fit.prevalence[:, None, None] * fit.confusion
    right = (np.einsum("kjk->jk", joint) / joint.sum(axis=0)).ravel()[cell].clip(1 - SUREST, SUREST)
    # How much likelier everything else that is known of the item is, if the label is right or wrong.
    others, usual = fit.support()[0][entry], normalised(fit.regression.logits)[answer, item]
    if_right, if_wrong = others / usual, (1 - others) / np.maximum(1 - usual, 1e-12)

    def log_likelihood(rows: Ints, lift: Floats) -> Floats:
        chance = expit(logit(right[rows]) + lift)
        return np.log(chance * if_right[rows] + (1 - chance) * if_wrong[rows] + 1e-300)

    checked = ~np.isin(entry, votes.alone)
    worth = worths(labels, rank, fit.evidence.gold, checked, log_likelihood)
    shift = total(entry, worth[labels.annotator] * rank, len(votes)) / np.bincount(
        entry, minlength=len(votes)
    )
    # Annotators are unsure of the same items, so several confidences are not so many pieces of news.
    voices = total(votes.item, votes.say * (shift != 0), len(votes.seen))
    return votes.tally(votes.say * shift) / np.sqrt(np.maximum(voices, 1)), worth
