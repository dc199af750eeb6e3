"""A softmax regression on uncertain classes, which learns its penalty and predicts each item without it.

The weights are at their posterior mode. Around it all classes share one covariance, so the cost grows with
the number of classes and not with its cube.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from crowdwise.data.blocks import added, blocks, joined, slices
from crowdwise.data.table import Beliefs, Floats
from crowdwise.models.classes.votes import log_sum, normalised
from crowdwise.models.linear import doubt_about, gram, quadratic
from crowdwise.models.posterior import Predictor

EXPECTED_IMBALANCE = 0.1
"""The variance expected of the intercepts."""
EXPECTED_SPREAD = 2.0
"""The variance that all the features together are expected to give a logit. It counts as one known weight."""
SHARPNESS_PRECISION = 2.0
"""Of the prior on `sharpness`, around 1."""
PROOF = 4.0
"""The gain in left-out log likelihood at which the features have half their say against the labels."""
STEPS = 8
MOST_UPDATES, SETTLED = 15, 5e-3
"""Updates end once they move the left-out probabilities by less than this, in root mean square."""


@dataclass(frozen=True)
class SoftmaxPredictor(Predictor):
    """softmax(W (1, x)), flattened where the weights' `covariance` leaves the logits in doubt."""

    weights: Floats
    covariance: Floats

    def predict(self, features: Floats) -> Beliefs:
        beliefs = np.empty((len(self.weights), len(features))).T
        for some in slices(*beliefs.shape):
            rows = features[some] if features.shape[1] else features[:1]
            logits = self.weights[:, 1:] @ rows.T + self.weights[:, :1]
            beliefs[some] = normalised(_moderated(logits, doubt_about(rows, self.covariance))).T
        return beliefs

    def doubt(self, features: Floats) -> Floats:
        sure = [
            np.sum(self.predict(features[some]) ** 2, axis=1)
            for some in slices(len(features), len(self.weights))
        ]
        return doubt_about(features, self.covariance) * (1 - np.concatenate(sure))


@dataclass(frozen=True)
class Regression:
    """`variance` is the prior's, for each column, and `sharpness` calibrates the logits: it is a
    factor on their distance from the `typical` ones.

    `logits` and `doubt` (their variance) are for each fitted item, as if it had been left out.
    """

    weights: Floats
    covariance: Floats
    variance: Floats
    sharpness: float
    typical: Floats
    logits: Floats
    doubt: Floats
    curvature: Floats

    @classmethod
    def first(cls, design: Floats, prevalence: Floats) -> Self:
        (size, width), intercepts = design.shape, np.log(prevalence) - np.log(prevalence).mean()
        variance = np.append(1.0, np.full(width - 1, _expected_variance(design)))
        return cls(
            np.outer(intercepts, np.eye(1, width)),
            np.diag(variance),
            variance,
            1.0,
            intercepts,
            np.broadcast_to(intercepts[:, None], (len(intercepts), size)),
            np.broadcast_to(0.0, size),
            np.broadcast_to(0.5 / len(prevalence), size),
        )

    @classmethod
    def fitted(cls, design: Floats, likelihood: Floats, prevalence: Floats) -> Self:
        """To a `likelihood` that no longer changes."""
        return cls.first(design, prevalence).settled(design, likelihood)

    def settled(self, design: Floats, likelihood: Floats) -> Self:
        now = self
        for _ in range(MOST_UPDATES if len(design) else 0):
            before, now = now, now.updated(design, likelihood / likelihood.sum(axis=0))
            if np.sum((normalised(now.logits) - normalised(before.logits)) ** 2) < SETTLED**2 * len(design):
                break
        return now

    @property
    def predictor(self) -> SoftmaxPredictor:
        weights = self.sharpness * self.weights
        weights[:, 0] += (1 - self.sharpness) * self.typical
        return SoftmaxPredictor(weights, self.covariance)

    def applied(self, design: Floats, fitted: int) -> Self:
        """As a start for other items than the number that it was `fitted` to."""
        size, weights = len(design), self.predictor.weights
        logits = weights @ design.T if design.shape[1] > 1 else np.broadcast_to(weights, (len(weights), size))
        doubt, curvature = (np.broadcast_to(one.mean(), size) for one in (self.doubt, self.curvature))
        return replace(self, logits=logits, doubt=doubt * (fitted / size), curvature=curvature)

    def updated(self, design: Floats, likelihood: Floats) -> Self:
        """A few steps towards the fit to `likelihood`, classes x items. Repeat it until it settles."""
        penalty, free, size = 1 / self.variance, len(likelihood) - 1, len(design)
        root = covariance_root(design, self.curvature, penalty)
        weights = mode(design, likelihood, penalty, self.weights, root)

        def bend(some: slice) -> list[Floats]:
            prior = normalised(_logits(weights, design[some]))
            return [_curvature(prior, _times(prior, likelihood[:, some]), self.doubt[some])]

        curvature = joined(bend, size)[0]
        root = covariance_root(design, curvature, penalty)
        covariance = root @ root.T

        # MacKay's fixed-point step on the evidence.
        known, squares = free * (1 - np.diag(covariance) * penalty), np.sum(weights**2, axis=0)
        shared = (squares[1:].sum() + _expected_variance(design)) / (known[1:].sum() + 1)
        variance = np.full(len(known), shared)
        variance[0] = (squares[0] + EXPECTED_IMBALANCE) / (known[0] + 1)

        typical = weights @ design.mean(axis=0)
        if design.shape[1] == 1:
            logits = np.broadcast_to(weights, likelihood.shape)
            return type(self)(weights, covariance, variance, 1.0, typical, logits, self.doubt, curvature)

        # The classes' overall shares are kept as fitted. Left out, they would lean against every label, and
        # with nothing else to go on that would pass for evidence that the annotators are wrong.
        spread = np.maximum(quadratic(design, covariance) - 1 / (curvature.sum() + penalty[0]), 0)
        doubt, distance = spread / np.maximum(1 - curvature * spread, 0.05), np.empty(likelihood.shape)
        for some in blocks(size):
            prior = normalised(logits := weights @ design[some].T)
            left_out = logits - doubt[some] * (_times(prior, likelihood[:, some]) - prior)
            distance[:, some] = _moderated(left_out - typical[:, None], doubt[some])
        base = _moderated(typical[:, None], doubt)
        sharpness = _sharpened(self.sharpness, base, distance, likelihood)
        distance *= sharpness
        distance *= _proven(base, distance, likelihood)
        base += distance
        return type(self)(weights, covariance, variance, sharpness, typical, base, doubt, curvature)

    def moved(self, design: Floats, change: Floats) -> Self:
        """The weights that would be fitted if the items' class probabilities differed by `change`."""
        start, penalty = self.weights, 1 / self.variance
        prior = normalised(_logits(start, design))
        wanted = added(lambda some: change[:, some] @ design[some], len(design))
        # Without features all the items are alike, and one stands for them.
        rows, count = (design, 1) if design.shape[1] > 1 else (design[:1], len(design))
        wanted += count * prior @ rows
        root = covariance_root(rows, count * (prior * (1 - prior)).sum(axis=0) / (len(prior) - 1), penalty)

        def loss(step: Floats) -> tuple[float, Floats]:
            shift = step.reshape(start.shape) @ root.T
            value, slope = np.sum(shift * (penalty * shift / 2 - wanted)), penalty * shift - wanted
            for some in blocks(len(rows)):
                belief = normalised(logits := (start + shift) @ rows[some].T)
                value += count * log_sum(logits, belief)
                slope += count * belief @ rows[some]
            return value, (slope @ root).ravel()

        options = {"maxiter": 3 * STEPS, "gtol": 0.01, "ftol": 0}
        step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
        weights = start + step.reshape(start.shape) @ root.T
        return replace(self, weights=weights, typical=weights @ design.mean(axis=0))


def mode(
    design: Floats, likelihood: Floats, penalty: Floats, start: Floats, root: Floats, steps: int = STEPS
) -> Floats:
    """Climb Σ_i log Σ_k softmax(W x_i)_k likelihood_ki − ½ Σ penalty W², in steps whitened by `root`."""

    def loss(step: Floats) -> tuple[float, Floats]:
        weights = start + step.reshape(start.shape) @ root.T
        value, slope = np.sum(penalty * weights**2) / 2, penalty * weights
        for some in slices(len(design), len(start)):
            prior, likely = (
                normalised(_logits(weights, design[some])),
                likelihood[:, some].astype(np.float64, copy=False),
            )
            if prior.shape == likely.shape:
                joint = prior * likely
                evidence = joint.sum(axis=0)
                slope += (prior - joint / evidence) @ design[some]
            else:
                evidence = prior[:, 0] @ likely
                slope += prior * (len(evidence) - likely @ (1 / evidence))[:, None]
            value -= np.log(evidence).sum()
        return value, (slope @ root).ravel()

    options = {"maxiter": steps, "gtol": 0.01, "ftol": 0}
    step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
    return start + step.reshape(start.shape) @ root.T


def _logits(weights: Floats, design: Floats) -> Floats:
    """Classes x items, or one column for all of them if there is only an intercept."""
    return weights @ design[: 1 if design.shape[1] == 1 else None].T


def _curvature(prior: Floats, posterior: Floats, doubt: Floats) -> Floats:
    """The precision that each item adds to every class's logit.

    The item's Hessian has the trace |posterior|² − |prior|², but only among the few classes in contention,
    where it soon saturates. This is the even precision that would remove as much variance in all.
    """
    free, spread = len(prior) - 1, prior * (1 - prior) + 1e-12
    trace = np.maximum((posterior**2 - prior**2).sum(axis=0), 0)
    rank = np.clip(spread.sum(axis=0) ** 2 / (spread**2).sum(axis=0) - 1, 1, free)
    return trace / (free + doubt * trace * (free / rank - 1))


def _sharpened(sharpness: float, base: Floats, distance: Floats, likelihood: Floats) -> float:
    """One Newton step on the factor that best predicts left-out items."""

    def sums(some: slice) -> Floats:
        prior = normalised(base[:, some] + sharpness * distance[:, some])
        change = _times(prior, likelihood[:, some]) - prior
        slopes = np.einsum("ki,ki->i", change, distance[:, some])
        centred = distance[:, some] - np.einsum("ki,ki->i", prior, distance[:, some])
        return np.array([slopes.sum(), slopes @ slopes, np.sum(change * centred**2)])

    slope, squares, spread = added(sums, base.shape[1])
    # The second derivative, or where that is too flat to trust, its estimate from the slopes.
    bend = max(squares - spread, squares)
    step = (slope + SHARPNESS_PRECISION * (1 - sharpness)) / (bend + SHARPNESS_PRECISION)
    return float(max(sharpness + np.clip(0.7 * step, -1, 0.3), 0))


def _proven(base: Floats, distance: Floats, likelihood: Floats) -> float:
    """0 to 1. Without it, features that fit by chance would count as evidence against the annotators."""

    def gained(some: slice) -> Floats:
        both = base[:, some], base[:, some] + distance[:, some]
        plain, informed = ((normalised(one) * likelihood[:, some]).sum(axis=0) for one in both)
        return np.log(informed / plain).sum()

    gain = max(float(added(gained, base.shape[1])), 0)
    return gain**2 / (gain**2 + PROOF**2)


def _times(prior: Floats, likelihood: Floats) -> Floats:
    joint = prior * likelihood
    return joint / joint.sum(axis=0)


def _moderated(logits: Floats, variance: Floats) -> Floats:
    """MacKay's approximation to averaging over the logits. A difference of two has twice their variance."""
    return logits / np.sqrt(1 + np.pi / 4 * np.maximum(variance, 0))


def covariance_root(design: Floats, curvature: Floats, penalty: Floats) -> Floats:
    return solve_triangular(cholesky(gram(design, curvature) + np.diag(penalty)), np.eye(len(penalty)))


def _expected_variance(design: Floats) -> float:
    return EXPECTED_SPREAD / max(design.shape[1] - 1, 1)
