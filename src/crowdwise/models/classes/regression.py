"""A softmax regression on uncertain classes, which learns its penalty and predicts each item without it.

The weights are at their posterior mode. Around it all classes share one covariance, so the cost grows with
the number of classes and not with its cube.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from crowdwise.labels.table import Floats
from crowdwise.labels.tasks import Beliefs
from crowdwise.models.classes.votes import normalised
from crowdwise.models.linear import quadratic, with_intercept

INTERCEPT_VARIANCE = 1.0
EXPECTED_SPREAD = 2.0
"""The variance that all the features together are expected to give a logit. It counts as one known weight."""
SHARPNESS_PRECISION = 10.0
"""Of the prior on the log of `sharpness`."""
STEPS = 8


@dataclass(frozen=True)
class SoftmaxPredictor:
    """softmax(W (1, x)), flattened where the weights' `covariance` leaves the logits in doubt."""

    weights: Floats
    covariance: Floats

    def predict(self, features: Floats) -> Beliefs:
        design = with_intercept(features)
        return normalised(_moderated(self.weights @ design.T, quadratic(design, self.covariance))).T


@dataclass(frozen=True)
class Regression:
    """`variance` is the prior's, for each weight, and `sharpness` a factor on the logits that calibrates them.

    `logits` and `doubt` (their variance) are for each fitted item, as if it had been left out.
    """

    weights: Floats
    covariance: Floats
    variance: float
    sharpness: float
    logits: Floats
    doubt: Floats
    curvature: Floats

    @classmethod
    def first(cls, design: Floats, n_classes: int) -> Self:
        (size, width), variance = design.shape, _expected_variance(design)
        return cls(
            np.zeros((n_classes, width)),
            np.diag(1 / _penalty(width, variance)),
            variance,
            1.0,
            np.zeros((n_classes, size)),
            np.zeros(size),
            np.full(size, 0.5 / n_classes),
        )

    @property
    def predictor(self) -> SoftmaxPredictor:
        return SoftmaxPredictor(self.sharpness * self.weights, self.covariance)

    def updated(self, design: Floats, likelihood: Floats) -> Self:
        """A few steps towards the fit to `likelihood`, classes x items. Repeat it until it settles."""
        penalty, free = _penalty(design.shape[1], self.variance), len(likelihood) - 1
        root = _covariance_root(design, self.curvature, penalty)
        weights = mode(design, likelihood, penalty, self.weights, root)
        logits = weights @ design.T
        prior = normalised(logits)
        posterior = _times(prior, likelihood)

        curvature = _curvature(prior, posterior, self.doubt)
        root = _covariance_root(design, curvature, penalty)
        covariance = root @ root.T
        spread = quadratic(design, covariance)
        doubt = spread / np.maximum(1 - curvature * spread, 0.05)
        left_out = _moderated(logits - doubt * (posterior - prior), doubt)

        # MacKay's fixed-point step on the evidence.
        known = free * np.sum(1 - np.diag(covariance)[1:] / self.variance)
        variance = float((np.sum(weights[:, 1:] ** 2) + _expected_variance(design)) / (known + 1))
        sharpness = _sharpened(self.sharpness, left_out, likelihood) if design.shape[1] > 1 else 1.0
        return type(self)(weights, covariance, variance, sharpness, sharpness * left_out, doubt, curvature)


def mode(design: Floats, likelihood: Floats, penalty: Floats, start: Floats, root: Floats) -> Floats:
    """Climb Σ_i log Σ_k softmax(W x_i)_k likelihood_ki − ½ Σ penalty W², in coordinates whitened by `root`."""

    def loss(step: Floats) -> tuple[float, Floats]:
        weights = start + step.reshape(start.shape) @ root.T
        prior = normalised(weights @ design.T)
        joint = prior * likelihood
        evidence = joint.sum(axis=0)
        slope = (prior - joint / evidence) @ design + penalty * weights
        return np.sum(penalty * weights**2) / 2 - np.log(evidence).sum(), (slope @ root).ravel()

    options = {"maxiter": STEPS, "gtol": 0.01, "ftol": 0}
    step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
    return start + step.reshape(start.shape) @ root.T


def _curvature(prior: Floats, posterior: Floats, doubt: Floats) -> Floats:
    """The precision that each item adds to every class's logit.

    The item's Hessian has the trace |posterior|² − |prior|², but only among the few classes in contention,
    where it soon saturates. This is the even precision that would remove as much variance in all.
    """
    free, spread = len(prior) - 1, prior * (1 - prior) + 1e-12
    trace = np.maximum((posterior**2 - prior**2).sum(axis=0), 0)
    rank = np.clip(spread.sum(axis=0) ** 2 / (spread**2).sum(axis=0) - 1, 1, free)
    return trace / (free + doubt * trace * (free / rank - 1))


def _sharpened(sharpness: float, logits: Floats, likelihood: Floats) -> float:
    """One Gauss-Newton step on the log of the factor that best predicts left-out items."""
    logits = sharpness * logits
    prior = normalised(logits)
    slopes = np.einsum("ki,ki->i", _times(prior, likelihood) - prior, logits)
    step = (slopes.sum() - SHARPNESS_PRECISION * np.log(sharpness)) / (slopes @ slopes + SHARPNESS_PRECISION)
    return float(sharpness * np.exp(np.clip(0.7 * step, -0.3, 0.3)))


def _times(prior: Floats, likelihood: Floats) -> Floats:
    joint = prior * likelihood
    return joint / joint.sum(axis=0)


def _moderated(logits: Floats, variance: Floats) -> Floats:
    """MacKay's approximation to averaging over the logits. A difference of two has twice their variance."""
    return logits / np.sqrt(1 + np.pi / 4 * np.maximum(variance, 0))


def _covariance_root(design: Floats, curvature: Floats, penalty: Floats) -> Floats:
    scaled = design * np.sqrt(curvature)[:, None]
    return solve_triangular(cholesky(scaled.T @ scaled + np.diag(penalty)), np.eye(len(penalty)))


def _penalty(width: int, variance: float) -> Floats:
    return 1 / np.append(INTERCEPT_VARIANCE, np.full(width - 1, variance))


def _expected_variance(design: Floats) -> float:
    return EXPECTED_SPREAD / max(design.shape[1] - 1, 1)
