"""The error that the model expects of itself."""

import numpy as np

from crowdwise.labels.table import Floats
from crowdwise.labels.tasks import Task
from crowdwise.models.posterior import Posterior
from crowdwise.planning.market import Pairs
from crowdwise.planning.policy import Goal, Situation

POOL_SAMPLE = 2000
"""Items that stand for the pool when predictions are judged."""


def estimated_error(task: Task, posterior: Posterior, features: Floats, goal: Goal) -> float:
    """Of predictions for items like the pool's, for the goal `model`, and else of the pool's consensus."""
    if goal == "labels":
        return task.expected_error(posterior.consensus())
    return task.expected_error(posterior.predictor.predict(features[:: len(features) // POOL_SAMPLE + 1]))


def error_after(
    task: Task, situation: Situation, coming: Pairs, now: float, rng: np.random.Generator
) -> float | None:
    """The estimated error once the `coming` labels are in, or None for a model that cannot say."""
    return None
