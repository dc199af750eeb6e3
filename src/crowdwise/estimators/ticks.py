"""The estimator for answers that tick any of several options."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd

from crowdwise.data.codes import Answers
from crowdwise.data.table import Array
from crowdwise.errors import InputError
from crowdwise.estimators.base import Embeddings, Ignore, Seed
from crowdwise.estimators.classifier import ClassEstimator
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Class, Task


@dataclass(eq=False, repr=False)
class TicksClassifier(ClassEstimator):
    """Learn which options apply to items, and a classifier that predicts them, from annotators' ticks.

    A label is options joined by "|", a list of them, or "none". `classes_` are the options, and their
    probabilities need not sum to 1.

    classes: the options. Without it, they are those that somebody ticked.
    model: "default" learns who ticks too little or too much. "majority" is a vote on each option.
    basis, ignore, embeddings, random_state: as for `CrowdClassifier`.
    """

    classes: Sequence[Class] | None = None
    _: KW_ONLY
    model: str = "default"
    basis: str = "linear"
    ignore: Ignore = None
    embeddings: Embeddings = None
    random_state: Seed = None

    @property
    def _kind(self) -> Task:  # type: ignore[override]
        return task_named("ticks").declaring(self.classes, None)

    @property
    def classes_(self) -> Array:
        """The options that can be ticked."""
        return np.array(self._state.task.classes)

    def _task(self, answers: Answers, gold: pd.Series, audit: pd.Series) -> Task:
        if answers.rows is not None and len(answers.annotators) > 1 and answers.label.isin([0, 1]).all():
            raise InputError(
                f"{answers.where} has only 0 and 1, but its columns are taken for annotators, not for "
                'options. Give each answer as its options joined by "|".'
            )
        return super()._task(answers, gold, audit)
