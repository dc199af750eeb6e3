"""What the trusted answers add to the estimates that the crowd gives without them.

    answer − estimate = level + slope · estimate + Σ_j trust_j · (how far j's label is from the estimate)
                        + the effects of errors in each j's offset and scale and in w + noise

This is a Bayesian linear regression, averaged over a few widths of its prior and many of its noise. So the
crowd's estimate stands unless the answers speak against it, and every answer can be left out exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from crowdwise.data.blocks import joined
from crowdwise.data.table import Bools, Floats, Ints, Labels, median, total
from crowdwise.models.linear import fitting_design
from crowdwise.models.numbers.crowd import TRUTH_VARIANCE
from crowdwise.models.numbers.posterior import NumberPosterior

LINES = {0.1: 0.5, 1.0: 0.5}
"""Widths of the prior on the level and slope, as multiples of `TRUTH_VARIANCE`'s, and their probabilities."""
OTHER_UNIT = 1e-3
FEWEST_FOR_OTHER_UNIT = 3
"""The probability that the answers are in another unit altogether, which takes so many of them to show."""
SMALLER_UNIT = 1 / 3
IN_STEP = 0.7
"""Hand-picked answers show it only by lying mostly outside the labels' range, or by varying less than this
share of what the estimates do and yet having this correlation with them."""
TRUSTS = {0.0: 0.5, 0.2: 0.3, 0.6: 0.2}
"""Widths of the prior on each annotator's change of weight, for an item with one label."""
NOISE_WIDTH = 1.5
NOISE_STEP = 0.5
LEAST_NOISE = -12.0
"""The noise is a multiple of the model's own variance. Its log has a Student-t prior of this width, on a
grid with this step and start. It is at least 1 unless the unit is another."""
PICKED_VARIANCE = 6.0
PICKED_FADING = 13.0
"""Added to the noise of a hand-picked answer, times exp(−(trusted answers / PICKED_FADING)²). They are often
the items that looked wrong, so it takes many to move the rest."""
ORDINARY = 0.1, 0.4
"""Items were evidently not picked for being wrong if the crowd's estimate was within one sd of many. Between
these shares of such items, the result moves from the one with that added noise to the one without."""
NEGLIGIBLE = 1e-3
AUDIT_WEIGHT = 0.1
"""Each audited item adds this share to the noise of the hand-picked ones."""
MOST_ANNOTATORS = 16, 200
CELLS = 10_000
"""So many annotators get terms of their own: those with most labels on trusted items, and fewer the more
trusted items there are."""


@dataclass(frozen=True)
class Hypotheses:
    """Rows of prior sds for the coefficients, multiples of the noise, and each pair's log probability."""

    widths: Floats
    multiples: Floats
    log_chances: Floats


@dataclass(frozen=True)
class Correction:
    """The truth is level + spread · estimate + `moved`, for each item seen, in sds of the labels.

    `weights` is the change in w. `trust` is the change in each annotator's weight, for an item with one
    label, and `by_label` each label's part of `moved`. `held_out` estimates each trusted answer from all the
    others. `noise` is each answer's variance about the crowd's value, as the regression has it, and `shared`
    is the part of the held-out misses that the crowd's own variance does not explain.
    """

    level: float
    spread: float
    weights: Floats
    moved: Floats
    trust: Floats
    by_label: Floats
    held_out: Floats
    noise: Floats
    shared: float


def correct(bare: NumberPosterior, variance: Floats, trusted: Labels, audited: Bools) -> Correction:
    """`bare` was fitted without the `trusted` answers, and `variance` is that of its estimates."""
    labels, estimate, at = bare.labels, bare.estimates.mean, trusted.item
    if not len(trusted):
        none, trust = np.zeros(0), np.zeros(labels.n_annotators)
        return Correction(0, 1, 0 * bare.regression.mean, 0 * estimate, trust, none, none, none, 0)
    rows = np.flatnonzero(np.isin(labels.item, at))
    column, label_terms = _columns(labels, rows, len(at)), _label_terms(bare)
    size, rows = int(column.max()) + 1, rows[column[labels.annotator[rows]] >= 0]
    places = np.tile(labels.item[rows], 3), (column[labels.annotator[rows]] + size * np.c_[:3]).ravel()
    by_annotator = csr_array((label_terms(rows).ravel(), places), (labels.n_items, 3 * size))
    follows = 1 / (1 + bare.unexplained * bare.said.precision)
    root = _root(bare.regression.covariance[1:, 1:])
    by_feature = follows[at, None] * bare.evidence.features[bare.seen[at]] @ root
    design = np.column_stack([np.ones(len(at)), estimate[at], by_annotator[at].toarray(), by_feature])

    miss, own = trusted.value - estimate[at], (variance[at] + variance[at].mean()) / 2
    noise = own * (1 + ~audited * AUDIT_WEIGHT * audited.sum())
    reach = 10 ** np.ceil(np.log10(max(median(np.abs(miss)), 1)))
    other_unit = audited.sum() >= FEWEST_FOR_OTHER_UNIT or _in_other_unit(trusted.value, estimate[at], labels)
    prior = _prior(size, design.shape[1], reach, other_unit)
    coefficients, unforeseen, noise = _gently(design, miss, noise, prior, ~audited)

    (level, slope), of_labels, of_features = np.split(coefficients, [2, 2 + 3 * size])
    each = np.column_stack([of_labels.reshape(3, size), np.zeros(3)])[:, column]
    (by_label,) = joined(
        lambda some: [np.sum(each[:, labels.annotator[some]] * label_terms(some), axis=0)], len(labels)
    )
    weights = np.append(0, root @ of_features)
    moved = total(labels.item, by_label, labels.n_items)
    moved += follows * (fitting_design(bare.evidence.features, bare.seen) @ weights)
    held_out = trusted.value - unforeseen
    shared = max(float(np.mean(unforeseen**2 - (1 + slope) ** 2 * bare.values.variance[at])), 0)
    return Correction(level, 1 + slope, weights, moved, each[0], by_label, held_out, noise, shared)


def _gently(
    design: Floats, miss: Floats, noise: Floats, prior: Hypotheses, picked: Bools
) -> tuple[Floats, Floats, Floats]:
    """`averaged_regression`, guarded against hand-picked answers. The last is each answer's noise."""
    plain, plain_misses, multiple = averaged_regression(design, miss, noise, prior)
    added = picked * PICKED_VARIANCE * np.exp(-((len(miss) / PICKED_FADING) ** 2))
    if added.max() < NEGLIGIBLE * noise.min():
        return plain, plain_misses, multiple * noise
    gentle, gentle_misses, _ = averaged_regression(design, miss, noise + added, prior)
    # One ordinary item proves nothing, and an item that is left out has no say.
    ordinary = picked & (miss**2 < noise)
    share = np.interp((ordinary.sum() - 1) / (picked.sum() + 1), ORDINARY, (0, 1))
    shares = np.interp((ordinary.sum() - ordinary - 1) / (picked.sum() - picked + 1), ORDINARY, (0, 1))
    return (
        gentle + share * (plain - gentle),
        gentle_misses + shares * (plain_misses - gentle_misses),
        multiple * noise + (1 - share) * added,
    )


def _columns(labels: Labels, rows: Ints, trusted: int) -> Ints:
    """Each annotator's place among those with terms of their own, or −1. `rows` are of the trusted items."""
    count, column = labels.select(rows).per_annotator(), np.full(labels.n_annotators, -1)
    order = np.lexsort((total(labels.annotator, labels.value, len(count)), -labels.per_annotator(), -count))
    chosen = order[: min(int(np.clip(CELLS // trusted, *MOST_ANNOTATORS)), np.count_nonzero(count))]
    column[chosen] = np.arange(len(chosen))
    return column


def _label_terms(bare: NumberPosterior) -> Callable[[Ints | slice], Floats]:
    """For some labels: the distance from the estimate, and the effects of one sd of doubt about the
    author."""
    labels, habits = bare.labels, bare.habits
    gain = habits.scale / (habits.noise + habits.covariance[:, 0, 0])
    heard = total(labels.item, (gain * habits.scale)[labels.annotator], labels.n_items) + 1 / bare.unexplained
    doubt, root = np.sqrt(np.abs(habits.covariance[:, [0, 1], [0, 1]])).T, np.sqrt(labels.per_item())

    def terms(rows: Ints | slice) -> Floats:
        who, item = labels.annotator[rows], labels.item[rows]
        estimate, share = bare.estimates.mean[item], gain[who] / heard[item]
        away = labels.value[rows] - habits.offset[who] - habits.scale[who] * estimate
        return np.array(
            [away.clip(-4, 4) / root[item], share * doubt[0, who], share * doubt[1, who] * estimate]
        )

    return terms


def _root(covariance: Floats) -> Floats:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0))


def _in_other_unit(answers: Floats, estimates: Floats, labels: Labels) -> bool:
    if len(answers) < FEWEST_FOR_OTHER_UNIT:
        return False
    outside = (answers < labels.value.min(initial=np.inf)) | (answers > labels.value.max(initial=-np.inf))
    (own, both), (_, theirs) = np.cov(answers, estimates)
    in_step = both > IN_STEP * np.sqrt(own * theirs)
    return bool(outside.mean() > 0.5 or (in_step and 0 < own < SMALLER_UNIT**2 * theirs))


def _prior(annotators: int, size: int, reach: float, other_unit: bool) -> Hypotheses:
    """For `size` coefficients. `reach` is the order of magnitude of the misses."""
    logs = np.arange(LEAST_NOISE, 2 * np.log(reach) - LEAST_NOISE, NOISE_STEP)
    any_noise = -1.5 * np.log1p((logs / NOISE_WIDTH) ** 2 / 2)
    no_less = np.where(logs >= 0, any_noise, -np.inf)
    lines = [(width, 1.0, np.log(chance) + no_less) for width, chance in LINES.items()]
    if other_unit:
        lines.append((10 * reach, reach, np.log(OTHER_UNIT) + any_noise))
    widths, log_chances = [], []
    for (line, unit, log_chance), (trust, chance) in product(lines, TRUSTS.items()):
        rest = np.where(np.arange(size - 2) < annotators, trust, 1)
        widths.append(np.append(line * np.sqrt(TRUTH_VARIANCE[:2]), unit * rest))
        log_chances.append(log_chance + np.log(chance))
    return Hypotheses(np.array(widths), np.exp(logs), np.array(log_chances))


def averaged_regression(
    design: Floats, target: Floats, noise: Floats, prior: Hypotheses
) -> tuple[Floats, Floats, float]:
    """target ~ N(design · c, m · noise) with c ~ N(0, widths_h²), averaged over h and m.

    Returns the mean of c, each row's miss when it is predicted from the others, and the typical m. A row that
    is left out has no say in the weights of h and m either.
    """
    multiples, sd = prior.multiples, np.sqrt(noise)
    y, m = target / sd, multiples[:, None]
    fits, means, misses, fits_without = [], [], [], []
    for width, log_chance in zip(prior.widths, prior.log_chances, strict=True):
        left, singular, right = np.linalg.svd(design * width / sd[:, None], full_matrices=False)
        along, inverse, spare = y @ left, 1 / (m + singular**2), len(y) - len(singular)
        solved, diagonal = (inverse * along) @ left.T, inverse @ left.T**2
        squares = inverse @ along**2
        if spare:
            rest = y - left @ along
            solved, squares = solved + rest / m, squares + rest @ rest / multiples
            diagonal += np.maximum(1 - np.sum(left**2, axis=1), 0) / m
        fit = (np.log(inverse).sum(axis=1) - spare * np.log(multiples) - squares) / 2
        fits.append(fit + log_chance)
        means.append((inverse * singular * along) @ right * width)
        misses.append(solved / diagonal)
        fits_without.append(fits[-1][:, None] + (solved * misses[-1] - np.log(diagonal)) / 2)
    weight = softmax(np.array(fits), axis=(0, 1))
    missed = np.sum(softmax(np.array(fits_without), axis=(0, 1)) * misses, axis=(0, 1))
    typical = float(np.exp(weight.sum(axis=0) @ np.log(multiples)))
    return np.einsum("hm,hmc->c", weight, means), sd * missed, typical
