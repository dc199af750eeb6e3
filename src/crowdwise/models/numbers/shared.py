"""The default model for numbers, in which annotators may share their errors.

The crowd is fitted without the trusted answers, and these then correct it. So thousands of labels cannot
outvote them, and each of them can be left out again at no cost.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from crowdwise.data.blocks import added, joined
from crowdwise.data.table import Elsewhere, Evidence, Floats, Gold, Labels, distinct, total
from crowdwise.models.linear import fitting_design
from crowdwise.models.numbers.blocs import Blocs, find_blocs
from crowdwise.models.numbers.confidence import reweighted
from crowdwise.models.numbers.correction import Correction, correct
from crowdwise.models.numbers.crowd import QUIETEST, SHARED_ERROR_GUESS, Crowd, Kinds, judge
from crowdwise.models.numbers.habits import Habits, Misses, likelihood, messages, misses, strays, tally
from crowdwise.models.numbers.inference import settle
from crowdwise.models.numbers.posterior import NumberPosterior
from crowdwise.models.numbers.regression import regress
from crowdwise.models.numbers.restraint import Restraint, ties
from crowdwise.models.numbers.shared_posterior import SharedPosterior
from crowdwise.models.numbers.spans import Block, in_blocks, rows_of
from crowdwise.models.numbers.standardised import standardised
from crowdwise.models.numbers.values import Message, Normal

ORDINARY_LABELS = 8.0
"""An item is taken to be of ordinary difficulty as firmly as if so many labels had shown it."""
MOST_REVIEWS = 12
SETTLED = 0.03
"""Steps on the annotators' habits, with the items' values held still, and a step that counts as none."""
LEAST_SCALE = 0.5
"""Bounds the doubt that is put down to a label of someone who hardly follows the truth."""
KNOWN = 1e6
"""The precision of a trusted answer, as a multiple of 1 / τ²."""


def fit_shared(evidence: Evidence) -> SharedPosterior:
    given = standardised(evidence)
    labels, trusted = given.parted()
    blocs, voices = find_blocs(labels)
    restraint = Restraint(ties(voices), blocs.camp, blocs.credible)
    bare = settle(replace(evidence, gold=Gold()), replace(given, labels=voices), restraint)

    size, lone = labels.n_annotators, voices.per_item() == 1
    ordinary, blocks, apart = (
        np.full(size, given.unit.bulk / given.unit.sd),
        in_blocks(voices, lone),
        bare.others,
    )
    missed = partial(misses, blocks, lambda block: apart[block.rows], bare.habits, ordinary)
    factor, worth = np.ones(labels.n_items), None
    if evidence.labels.confidence is not None and len(voices):
        sent = messages(missed(), bare.habits, tally(missed(), size).gaussianity, bare.crowd.noise)
        precision = np.concatenate([message.precision for _, message in sent])
        bare, factor, worth = reweighted(bare, evidence, blocs.voice, precision)
    variance = _variance(bare, missed(), blocs)
    audited = np.isin(given.seen[trusted.item], evidence.gold.drawn)
    correction = correct(bare, variance, trusted, audited)
    line, others = _corrected(bare, correction)

    checked_by = bare.others.variance
    if voices is not labels:
        # A member of a bloc is held against what is known without the whole bloc.
        row, blocks = rows_of(voices, labels.item, blocs.voice[labels.annotator]), in_blocks(labels, lone)
        others, checked_by = Normal(others.mean[row], others.variance[row]), checked_by[row]
    posterior = SharedPosterior(
        **vars(replace(bare, evidence=evidence, labels=labels, others=others)),
        blocs=blocs,
        trusted=trusted,
        correction=correction,
        line=line,
        uncorrected=Normal(bare.estimates.mean, variance),
        checked_by=checked_by,
        worth=worth,
        told=factor,
    )
    if not (len(trusted) or blocs.bloc.any() or restraint.ties):
        return posterior

    start = Habits(bare.habits.mean[blocs.voice], bare.habits.covariance[blocs.voice])
    vouched = _vouched(trusted, correction, line, bare.crowd)

    def known(block: Block) -> Normal:
        return others[block.rows].times(Message(vouched.precision[block.item], vouched.shift[block.item]))

    against = partial(misses, blocks, known, ordinary=ordinary)
    habits, kinds, last, gaussianity = _reviewed(against, start, bare.crowd, evidence.elsewhere)
    dropped = given.dropped + strays(against(last), size)
    heard, repetition = np.zeros(labels.n_items), _repetition(labels, blocs)
    for block, message in messages(against(last), habits, gaussianity, bare.crowd.noise):
        np.add.at(heard, block.item, message.precision / repetition[block.rows])
    heard[trusted.item] = KNOWN / bare.unexplained
    said = Message(heard, heard * bare.values.mean)
    covariance = regress(fitting_design(evidence.features, given.seen), said, bare.prior).covariance
    regression = replace(bare.regression, covariance=covariance)
    return replace(posterior, habits=habits, kinds=kinds, strays=dropped, said=said, regression=regression)


def _variance(bare: NumberPosterior, missed: Iterable[Misses], blocs: Blocs) -> Floats:
    """Of each estimate. It is larger for a hard item, and no number of labels removes all of it."""
    labels, surprise = bare.labels, np.zeros(bare.labels.n_items)
    for miss in missed:
        np.add.at(surprise, miss.block.item, miss.squared)
    usual = (surprise.sum() + 1) / (len(labels) + 1)
    difficulty = (surprise / usual + ORDINARY_LABELS) / (labels.per_item() + ORDINARY_LABELS)
    own = bare.estimates.variance + SHARED_ERROR_GUESS * bare.crowd.noise
    return own * difficulty + blocs.disputed * bare.population[1]


def _corrected(bare: NumberPosterior, correction: Correction) -> tuple[Floats, Normal]:
    """The level and spread that turn values into truths, and each label's item as corrected without it.

    What a label itself adds to the correction is unknown to the others, so it counts as their doubt, of
    the size that gives the label its covariance with the corrected estimate.
    """
    if not len(correction.held_out):
        return np.array([0.0, 1.0]), bare.others
    labels, others, (middle, variance) = bare.labels, bare.others, bare.population
    who, item, size = labels.annotator, labels.item, labels.n_annotators
    slope, habits, estimate = correction.spread, bare.habits, bare.estimates.mean
    pull, root = correction.trust * habits.scale, np.sqrt(np.maximum(labels.per_item(), 1))
    pulls = total(item, pull[who], labels.n_items)

    def products(some: slice) -> Floats:
        away = labels.value[some] - habits.offset[who[some]] - habits.scale[who[some]] * estimate[item[some]]
        return total(who[some], correction.by_label[some] * away, size)

    covariance = added(products, len(labels), groups=size) / np.maximum(labels.per_annotator(), 1)
    # The annotator's scale against the truth is their scale against the values over the slope.
    unknown = np.maximum(covariance * slope / np.maximum(habits.scale, LEAST_SCALE), 0)
    spread = np.copysign(np.sqrt(slope**2 + correction.moved.var() / variance + 1e-24), slope)

    def part(some: slice) -> list[Floats]:
        at, author, known = item[some], who[some], others[some]
        moved = correction.moved[at] - correction.by_label[some]
        # The other labels' distances were measured from an estimate that this label had a part in.
        moved += (estimate[at] - known.mean) * (pulls[at] - pull[author]) / root[at]
        mean = middle + (slope * (known.mean - middle) + moved) / spread
        return [mean, (slope**2 * known.variance + unknown[author]) / spread**2 + 1e-12]

    line = np.array([correction.level + (slope - spread) * middle, spread])
    return line, Normal(*joined(part, len(labels)))


def _vouched(trusted: Labels, correction: Correction, line: Floats, crowd: Crowd) -> Message:
    """For each item, what a trusted answer says of its value."""
    gain = np.full(
        len(trusted), line[1] / max(correction.shared, line[1] ** 2 * SHARED_ERROR_GUESS * crowd.noise)
    )
    return Message(gain * line[1], gain * (trusted.value - line[0])).summed(trusted.item, trusted.n_items)


def _reviewed(
    against: Callable[[Habits], Iterator[Misses]], habits: Habits, crowd: Crowd, known: Elsewhere | None
) -> tuple[Habits, Kinds, Habits, Floats]:
    """Everyone's own habits, free of any restraint, against values that they cannot move.

    Also the habits that the last misses were taken against, and how Gaussian those were.
    """
    for _ in range(MOST_REVIEWS):
        last, tallied = habits, tally(against(habits), len(habits.mean))
        kinds = judge(crowd, likelihood(tallied, habits), known)
        target = kinds.merged()
        longest = np.maximum(np.abs(habits.mean) * [1, 0.5, 0], [2, 0.8, 1.5])
        mean = habits.mean + np.clip(target.mean - habits.mean, -longest, longest)
        mean[:, 2] = np.maximum(mean[:, 2], np.log(crowd.noise * QUIETEST))
        step, habits = mean - habits.mean, Habits(mean, target.covariance)
        if np.abs(step * [1, 1, 0.25]).max() < SETTLED:
            break
    return habits, kinds, last, tallied.gaussianity


def _repetition(labels: Labels, blocs: Blocs) -> Floats:
    """For each label, the design effect of its bloc's n labels on its item: 1 + (n − 1) · likeness."""
    if not blocs.likeness.any():
        return np.broadcast_to(1.0, len(labels))
    _, row, count = distinct(labels.item * labels.n_annotators + blocs.bloc[labels.annotator])
    return 1 + (count[row] - 1) * blocs.likeness[labels.annotator]
