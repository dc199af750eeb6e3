"""Which items of a pool are worth a label, judged one by one from the part of a posterior that is saved."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Floats
from crowdwise.models.linear import LinearPredictor, with_intercept
from crowdwise.models.posterior import Posterior, Predictor
from crowdwise.planning.market import Pairs

COMPARED = 30
"""Items drawn by lot for each one that the default rule keeps. See `default.CANDIDATES`."""


@dataclass(frozen=True)
class Rule:
    """The best by `score` among `compared` random items for each one wanted, or with None among all.

    A score takes a predictor, the items' features, and the squared length that is usual for them.
    """

    score: Callable[[Predictor, Floats, float], Floats] | None
    compared: int | None


def weight_variance(predictor: Predictor, features: Floats, usual: float) -> Floats:
    """xᵀΛ⁻¹x, the rule of Padmanabhan et al. (2016)."""
    return predictor.doubt(features)


def once_answered(posterior: Posterior, features: Floats, out: Pairs) -> LinearPredictor:
    """The published model's predictor with Λ += β x xᵀ for each request still out, whatever it will say."""
    from crowdwise.models.published.inference import PublishedPosterior

    assert isinstance(posterior, PublishedPosterior)
    predictor, rows = posterior.predictor, with_intercept(features[out.item])
    added = (rows.T * posterior.precision[out.annotator]) @ rows
    covariance = np.linalg.solve(np.eye(len(added)) + predictor.covariance @ added, predictor.covariance)
    return replace(predictor, covariance=np.asarray(covariance, np.float64))


def trusted_doubt(predictor: Predictor, features: Floats, usual: float) -> Floats:
    """How unsure the weights leave each prediction, marked down far from the other items.

    A linear model is least to be trusted there, so the mark is that of `variance.VarianceOutlook`.
    """
    distance = 1 + np.einsum("ij,ij->i", features, features)
    return predictor.doubt(features) / (1 + np.maximum(distance / (1 + usual) - 1, 0) ** 2)


DEFAULT = Rule(trusted_doubt, COMPARED)
PUBLISHED = Rule(weight_variance, None)
BY_LOT = Rule(None, 1)
