"""How the annotators' own confidence changes the weight of their numbers."""

from dataclasses import replace

import numpy as np

from crowdwise.data.table import Evidence, Floats, Ints, total
from crowdwise.models.confidence import ranks, worths
from crowdwise.models.numbers.posterior import NumberPosterior
from crowdwise.models.numbers.spans import rows_of
from crowdwise.models.numbers.values import Normal

FROM_NOISE = 0.8
"""An unchecked label is left nearly as it is, so its own noise is taken for this share of its variance."""
TAILS = 5
"""The degrees of freedom of a label's miss, so that one slip does not decide what a confidence is worth."""


def reweighted(
    bare: NumberPosterior, evidence: Evidence, voice: Ints, precision: Floats
) -> tuple[NumberPosterior, Floats, Floats]:
    """The fit with each precision lifted by its confidence, a factor on its variances, and each one's worth.

    `bare` was fitted to the annotators' `voice`s, without gold, and `precision` is of each of its labels.
    """
    heard, habits = bare.labels, bare.habits
    labels, gold = evidence.labels, evidence.gold
    place = np.full(labels.n_items, -1)
    place[bare.seen] = np.arange(len(bare.seen))
    row = rows_of(heard, place[labels.item], voice[labels.annotator])
    labels, row = labels.select(row >= 0), row[row >= 0]
    who, rank = heard.annotator[row], ranks(labels, labels.annotator)

    truth = np.full(labels.n_items, np.nan)
    truth[gold.item] = gold.value
    trusted, off = np.isfinite(truth[labels.item]), np.nan_to_num(labels.value - truth[labels.item])
    count = np.maximum(total(labels.annotator, 1.0 * trusted, labels.n_annotators), 1)
    off = (off - (total(labels.annotator, off, labels.n_annotators) / count)[labels.annotator]) / bare.unit
    expected = habits.offset[who] + habits.scale[who] * bare.others.mean[row]
    miss = np.where(trusted, off, (labels.value - bare.centre) / bare.unit - expected)
    unknown = ~trusted * habits.scale[who] ** 2 * bare.others.variance[row]

    def log_likelihood(rows: Ints, lift: Floats) -> Floats:
        variance = unknown[rows] + habits.noise[who[rows]] * np.exp(-lift)
        return -(np.log(variance) + (TAILS + 1) * np.log1p(miss[rows] ** 2 / variance / TAILS)) / 2

    worth = worths(labels, rank, gold, trusted | (heard.per_item() > 1)[heard.item[row]], log_likelihood)
    noisier = np.exp(-worth[labels.annotator] * rank)
    per_annotator = np.maximum(labels.per_annotator(), 1)
    noisier /= (total(labels.annotator, noisier, labels.n_annotators) / per_annotator)[labels.annotator]
    members = np.bincount(row, minlength=len(heard))
    factor = np.where(members > 0, members / np.maximum(total(row, noisier, len(heard)), 1e-12), 1)

    if bare.unchecked:  # Nothing shows how far to shrink a label, so only the doubt about it changes.
        return bare, 1 + FROM_NOISE * total(heard.item, 1 / factor - 1, heard.n_items), worth
    extra, scale = precision * (factor - 1), habits.scale[heard.annotator]
    away = heard.value - habits.offset[heard.annotator] - scale * bare.values.mean[heard.item]
    pull = total(heard.item, extra * away * scale / np.maximum(scale**2, 1e-6), heard.n_items)
    before = 1 / bare.values.variance
    after = np.maximum(
        before + total(heard.item, extra, heard.n_items), 1 / bare.regression.from_others.variance
    )
    return (
        replace(bare, values=Normal(bare.values.mean + pull / after, 1 / after)),
        np.ones(heard.n_items),
        worth,
    )
