"""The usual practice, as a baseline: each item's majority vote, and a logistic regression on those votes."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from crowdwise.labels.table import Evidence, Floats, Ints
from crowdwise.labels.tasks import Beliefs
from crowdwise.models.classes.regression import SoftmaxPredictor
from crowdwise.models.classes.votes import IMPOSSIBLE, Votes, normalised, totals
from crowdwise.models.linear import with_intercept
from crowdwise.models.posterior import Report

INVERSE_PENALTIES = np.logspace(-3, 2, 11)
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
    """Gold replaces an item's votes. In the regression, classes that tie share the item."""
    votes = Votes.of(evidence)
    cast = (np.arange(votes.n_classes)[:, None] == votes.answer) * votes.share
    counts = np.where(votes.gold.any(axis=0), votes.gold == 0, totals(votes.item, cast, len(votes.seen)))
    winners = counts >= counts.max(axis=0) - 1e-9
    weights = _tuned(evidence.features[votes.seen], winners / winners.sum(axis=0))
    predictor = SoftmaxPredictor(weights, np.zeros((weights.shape[1],) * 2))
    report = Report(True, 1, ("The model 'majority' treats all annotators alike, so it gives no quality.",))
    return MajorityPosterior(evidence, votes.seen, (counts / counts.sum(axis=0)).T, predictor, report)


def _tuned(features: Floats, targets: Floats) -> Floats:
    """The penalty is chosen by cross-validated log loss, on folds that do not depend on the rows' order."""
    if not features.shape[1] or len(features) < FOLDS:
        return _path(features[:, :0], targets, INVERSE_PENALTIES[:1], features.shape[1])[0]
    fold, losses = np.argsort(np.lexsort(features.T)) % FOLDS, np.zeros(len(INVERSE_PENALTIES))
    for held in (fold == number for number in range(FOLDS)):
        design = with_intercept(features[held])
        path = _path(features[~held], targets[:, ~held], INVERSE_PENALTIES, features.shape[1])
        losses -= [np.sum(targets[:, held] * np.log(normalised(w @ design.T) + 1e-6)) for w in path]
    return _path(features, targets, INVERSE_PENALTIES[[losses.argmin()]], features.shape[1])[0]


def _path(features: Floats, targets: Floats, inverse_penalties: Floats, width: int) -> Floats:
    """Penalties x classes x weights. With nothing to regress on, the weights give the classes' shares."""
    path = np.zeros((len(inverse_penalties), len(targets), width + 1))
    winner, item = np.nonzero(targets)
    met = np.unique(winner)
    if not features.shape[1] or len(met) < 2:
        path[:, :, 0] = np.log(targets.sum(axis=1) + 0.5)
        return path
    path[:, :, 0] = IMPOSSIBLE
    model = LogisticRegression(warm_start=True, max_iter=300)
    with warnings.catch_warnings():
        # The weakest penalties converge slowly, and a small sample may have nearly as many classes as items.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        for weights, inverse_penalty in zip(path, inverse_penalties, strict=True):
            model.set_params(C=inverse_penalty).fit(features[item], winner, targets[winner, item])
            fitted = np.column_stack([model.intercept_, model.coef_])
            weights[met] = fitted if len(met) > 2 else fitted * [[-0.5], [0.5]]
    return path
