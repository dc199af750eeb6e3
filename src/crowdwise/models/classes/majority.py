"""The usual practice, as a baseline: each item's majority vote, and a logistic regression on those votes."""

from dataclasses import dataclass

import numpy as np

from crowdwise.data.table import Beliefs, Evidence, Floats, Ints
from crowdwise.models.classes.regression import SoftmaxPredictor, covariance_root, mode
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.linear import with_intercept
from crowdwise.models.posterior import Report

PENALTIES = np.logspace(3, -2, 11)
INTERCEPT_PENALTY = 0.1
"""Slight, but it keeps the weights finite for a class that never wins."""
FOLDS = 5


@dataclass(frozen=True)
class MajorityPosterior:
    """`shares` are those of the votes, one row for each item `seen`."""

    evidence: Evidence
    seen: Ints
    shares: Beliefs
    predictor: SoftmaxPredictor
    report: Report

    def consensus(self) -> Beliefs:
        beliefs = self.predictor.predict(self.evidence.features)
        beliefs[self.seen] = self.shares
        return beliefs

    def annotators(self) -> dict[str, Floats]:
        """A vote judges nobody."""
        unknown = np.full(self.evidence.labels.n_annotators, np.nan)
        return {"quality": unknown, "quality_low": unknown, "quality_high": unknown}


def fit_majority(evidence: Evidence) -> MajorityPosterior:
    """Gold replaces an item's votes. In the regression, an item with a tie may be of any class that tied."""
    votes = Votes.of(evidence)
    counts, gold = votes.tally(votes.share), np.flatnonzero(votes.has_gold)
    counts[:, gold] = np.arange(votes.n_classes)[:, None] == votes.truth[gold]
    winners = counts >= counts.max(axis=0) - 1e-9
    weights = _tuned(with_intercept(evidence.features[votes.seen]), winners)
    predictor = SoftmaxPredictor(weights, np.zeros((weights.shape[1],) * 2))
    counts /= counts.sum(axis=0)
    report = Report(True, 1, ("The model 'majority' treats all annotators alike, so it gives no quality.",))
    return MajorityPosterior(evidence, votes.seen, counts.T, predictor, report)


def _tuned(design: Floats, winners: Floats) -> Floats:
    """Weaken the penalty until the cross-validated log loss rises. The folds ignore the order of the rows."""
    weights, chosen, least = np.zeros((FOLDS, len(winners), design.shape[1])), PENALTIES[0], np.inf
    if design.shape[1] > 1 and len(design) >= FOLDS:
        fold = np.argsort(np.lexsort(design.T)) % FOLDS
        for penalty in PENALTIES:
            loss = 0.0
            for number, held in enumerate(fold == np.arange(FOLDS)[:, None]):
                weights[number] = _logistic(design[~held], winners[:, ~held], penalty, weights[number])
                loss -= np.log((normalised(weights[number] @ design[held].T) * winners[:, held]).sum(0)).sum()
            if loss > least:
                break
            chosen, least = penalty, loss
    return _logistic(design, winners, chosen, weights.mean(axis=0))


def _logistic(design: Floats, winners: Floats, penalty: float, start: Floats) -> Floats:
    penalties = np.append(INTERCEPT_PENALTY, np.full(design.shape[1] - 1, penalty))
    root = covariance_root(design, np.full(len(design), 0.5 / len(winners)), penalties)
    return mode(design, winners, penalties, start, root, steps=100)
