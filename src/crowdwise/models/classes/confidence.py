"""How the annotators' own confidence changes the odds of the classes that they chose."""

import numpy as np
from scipy.special import expit, logit

from crowdwise.data.table import Evidence, Floats, Ints, total
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.confidence import ranks, worths

SUREST = 0.98


def from_confidence(fit: ClassPosterior) -> tuple[Floats, Floats]:
    """What to add to the logits, as classes x items seen, and the worth of each annotator's confidence.

    The rank is among the labels with the same answer, since the tables know how reliable each answer is.
    """
    votes, cell = fit.votes, fit.votes.cell
    joint = fit.prevalence[:, None, None] * fit.confusion
    right = (np.einsum("kjk->jk", joint) / joint.sum(axis=0)).ravel()[cell]
    usual = normalised(fit.regression.logits)[votes.answer, votes.item]
    shift, worth = shifts(fit.evidence, votes, cell, right, fit.support()[0], usual)
    return votes.tally(shift), worth


def shifts(
    evidence: Evidence, votes: Votes, group: Ints, right: Floats, others: Floats, usual: Floats
) -> tuple[Floats, Floats]:
    """What each vote's confidence adds to the log odds of its answer, and each annotator's worth.

    For each vote come the `group` in which it is ranked, and the chance that it is right: by its author's
    record, by all the `others` and the features, and as is `usual` by the features alone.
    """
    labels, entry = evidence.labels, votes.of_label
    rank, right = ranks(labels, group[entry]), right[entry].clip(1 - SUREST, SUREST)
    # How much likelier everything else that is known of the item is, if the label is right or wrong.
    if_right, if_wrong = (others / usual)[entry], ((1 - others) / np.maximum(1 - usual, 1e-12))[entry]

    def log_likelihood(rows: Ints, lift: Floats) -> Floats:
        chance = expit(logit(right[rows]) + lift)
        return np.log(chance * if_right[rows] + (1 - chance) * if_wrong[rows] + 1e-300)

    worth = worths(labels, rank, evidence.gold, ~np.isin(entry, votes.alone), log_likelihood)
    shift = total(entry, worth[labels.annotator] * rank, len(votes)) / np.bincount(
        entry, minlength=len(votes)
    )
    # Annotators are unsure of the same items, so several confidences are not so many pieces of news.
    voices = total(votes.item, votes.say * (shift != 0), len(votes.seen))
    return votes.say * shift / np.sqrt(np.maximum(voices, 1))[votes.item], worth
