"""A Gaussian belief about the weights of a linear model, and predictions from it."""

from dataclasses import dataclass

import numpy as np

from crowdwise.labels.table import Floats
from crowdwise.labels.tasks import Beliefs


def with_intercept(features: Floats) -> Floats:
    return np.column_stack([np.ones(len(features)), features])


def quadratic(rows: Floats, matrix: Floats) -> Floats:
    """xᵀ M x for every row x."""
    return np.einsum("ij,ij->i", rows @ matrix, rows)


@dataclass(frozen=True)
class LinearPredictor:
    """value = w·(1, x) + e, with w ~ N(mean, covariance) and e ~ N(0, unexplained), in the labels' unit."""

    mean: Floats
    covariance: Floats
    unexplained: float

    def predict(self, features: Floats) -> Beliefs:
        design = with_intercept(features)
        variance = np.maximum(quadratic(design, self.covariance), 0) + self.unexplained
        return np.column_stack([design @ self.mean, np.sqrt(variance)])
