"""Variational regression from a crowd, as published by Padmanabhan et al. (2016), section 3.

    label_ij = w·x_i + noise of precision β_j,    w ~ N(μ₀, Λ₀⁻¹),    β_j ~ Gamma(a₀, b₀)

With no features x_i is the indicator of item i, so each item has a weight of its own.

The paper has no gold. With features, gold is the work of one more annotator, whose precision is learned:
an exact answer still differs from w·x by what the features miss. With none, it fixes its item's weight.
Either way a gold item's consensus is its gold. The model has no offsets, so gold cannot correct a bias that
the crowd shares.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv, gammaln

from crowdwise.data.table import Beliefs, Evidence, Floats, Gold, Ints, Labels
from crowdwise.models.linear import LinearPredictor, doubt_about, with_intercept
from crowdwise.models.posterior import INTERVAL, Report
from crowdwise.models.published.prior import RegressionPrior, centre_and_spread, noise_prior, weight_prior
from crowdwise.models.published.weights import Update, Weights, one_per_item, update_for


@dataclass(frozen=True)
class PublishedPosterior:
    """`item_mean` is μ·x and `item_variance` is xᵀΛ⁻¹x, for every item; q(β_j) is Gamma(shape, rate).

    `value_variance` is the variance of the labelled items' values, and `bound` is the lower bound on the log
    evidence after each iteration.
    """

    predictor: LinearPredictor
    report: Report
    item_mean: Floats
    item_variance: Floats
    shape: Floats
    rate: Floats
    value_variance: float
    bound: Floats
    known: Gold
    """The gold."""
    labelled: Ints
    """The items that have a label or gold."""

    @property
    def precision(self) -> Floats:
        """E[β] for each annotator."""
        return self.shape / self.rate

    def consensus(self) -> Beliefs:
        beliefs = np.column_stack([self.item_mean, np.sqrt(self.item_variance)])
        if len(self.predictor.mean) == 1:
            unlabelled = np.delete(np.arange(len(beliefs)), self.labelled)
            beliefs[unlabelled] = self.predictor.predict(np.empty((1, 0)))
        beliefs[self.known.item, 0], beliefs[self.known.item, 1] = self.known.value, 0
        return beliefs

    def annotators(self) -> dict[str, Floats]:
        """Quality is V / (V + 1/β). `noise` is the sd of a label about w·x."""

        def quality(precision: Floats) -> Floats:
            signal = self.value_variance * precision
            return signal / (1 + signal)

        low, high = (gammaincinv(self.shape, level) / self.rate for level in INTERVAL)
        return {
            "quality": quality(self.precision),
            "quality_low": quality(low),
            # The mean of a very skewed Gamma lies above its upper quantile.
            "quality_high": quality(np.maximum(high, self.precision)),
            "noise": self.precision**-0.5,
        }


def fit_published(
    evidence: Evidence,
    prior: RegressionPrior | None = None,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 2000,
) -> PublishedPosterior:
    """Repeat Eqs 1-4 until no annotator's precision moves by more than the share `tolerance`."""
    prior = prior or RegressionPrior()
    labels, gold, features = _averaged(evidence.labels), evidence.gold, evidence.features
    crowd = labels.n_annotators
    centre, spread = centre_and_spread(np.concatenate([labels.value, gold.value]))
    shape, rate = noise_prior(prior, crowd, spread)
    labelled = evidence.seen()

    # The sums of squares are taken about the centre, or a distant origin would cancel their digits.
    labels = replace(labels, value=labels.value - centre)
    centred_gold = replace(gold, value=gold.value - centre)
    per_item = not features.shape[1]
    size = labels.n_items if per_item else features.shape[1] + 1
    mean, precision = weight_prior(prior, size, centre, spread, per_item=per_item)
    if per_item:
        update = one_per_item(labels, centred_gold, mean - centre, precision)
    else:
        origin = np.r_[centre, np.zeros(len(mean) - 1)]
        labels = _with_gold_as_annotator(labels, centred_gold)
        gold_shape, gold_rate = noise_prior(RegressionPrior(), 1, spread)
        shape, rate = np.r_[shape, gold_shape], np.r_[rate, gold_rate]
        update = update_for(with_intercept(features), labels, mean - origin, precision)

    counts = np.diff(np.searchsorted(labels.annotator, np.arange(labels.n_annotators + 1)))
    weights, shape, rate, bound, converged = _ascend(update, counts, shape, rate, tolerance, max_iterations)

    if per_item:
        item_mean, item_variance = weights.mean + centre, weights.covariance
    else:
        item_mean = features @ weights.mean[1:] + (weights.mean[0] + centre)
        item_variance = np.maximum(doubt_about(features, weights.covariance), 0)
    level, value_variance = centre, spread**2
    if len(labelled):
        level = float(item_mean[labelled].mean())
        value_variance = float(item_mean[labelled].var() + item_variance[labelled].mean())
    if per_item:
        # A new item's weight is known only as one more of those seen.
        doubt = value_variance / max(len(labelled), 1)
        predictor = LinearPredictor(np.array([level]), np.array([[doubt]]), value_variance)
    else:
        predictor = LinearPredictor(weights.mean + origin, weights.covariance, 0.0)
    return PublishedPosterior(
        predictor=predictor,
        report=Report(converged, len(bound), _notes(per_item, gold)),
        item_mean=item_mean,
        item_variance=item_variance,
        shape=shape[:crowd],
        rate=rate[:crowd],
        value_variance=value_variance,
        bound=bound,
        known=gold,
        labelled=labelled,
    )


def _ascend(
    update: Update, counts: Ints, shape_0: Floats, rate_0: Floats, tolerance: float, max_iterations: int
) -> tuple[Weights, Floats, Floats, Floats, bool]:
    """Coordinate ascent from the prior. Gives q(w), the shapes and rates, the bounds, and whether it settled.

    Just after Eq 4 the terms in E[β] and E[log β] cancel, which leaves the bound as the ratio of the Gamma
    normalisers less the divergence of q(w).
    """
    shape = shape_0 + counts / 2  # Eq 3
    constant = np.sum(
        gammaln(shape) - gammaln(shape_0) + shape_0 * np.log(rate_0) - counts / 2 * np.log(2 * np.pi)
    )
    beta, bound = shape_0 / rate_0, []
    for _ in range(max_iterations):
        weights = update(beta)
        rate = rate_0 + weights.squares / 2  # Eq 4
        bound.append(constant - shape @ np.log(rate) - weights.divergence)
        before, beta = beta, shape / rate
        converged = bool(np.all(np.abs(beta - before) <= tolerance * beta))
        if converged:
            break
    return weights, shape, rate, np.array(bound), converged


def _averaged(labels: Labels) -> Labels:
    """One row for each pair, sorted by annotator, which is the order of their sums."""
    turned = Labels(
        labels.annotator, labels.item, labels.value, labels.n_annotators, labels.n_items
    ).averaged()
    return Labels(turned.annotator, turned.item, turned.value, labels.n_items, labels.n_annotators)


def _with_gold_as_annotator(labels: Labels, gold: Gold) -> Labels:
    if not len(gold):
        return replace(labels, n_annotators=labels.n_annotators + 1)
    return Labels(
        np.concatenate([labels.item, gold.item]),
        np.concatenate([labels.annotator, np.full(len(gold), labels.n_annotators)]),
        np.concatenate([labels.value, gold.value]),
        labels.n_items,
        labels.n_annotators + 1,
    )


def _notes(per_item: bool, gold: Gold) -> tuple[str, ...]:
    notes = [
        "The published model takes every annotator as unbiased, and may rank a constant answerer highly."
    ]
    if not per_item:
        notes.append(
            "It charges what the features miss to the annotators' noise, and leaves it out of each item's sd."
        )
    if len(gold):
        notes.append("It does not use gold to correct a bias that the crowd shares. The default model does.")
    else:
        notes.append("There is no gold, so the level of the estimates rests on the crowd alone.")
    return tuple(notes)
