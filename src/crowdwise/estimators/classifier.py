"""The estimators for classes that have one right answer, and what they share with the one for a target."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from crowdwise.data.codes import code_labels
from crowdwise.data.table import Array, Floats, Table
from crowdwise.estimators.base import CrowdEstimator, Embeddings, Ignore, Seed, kept
from crowdwise.features.columns import as_items
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Class, Task


class ClassEstimator(ClassifierMixin, CrowdEstimator):  # type: ignore[misc]
    _kind = task_named("class")

    @property
    def classes_(self) -> Array:
        """In the order of the columns of `predict_proba`."""
        task = self._state.task
        return task.decode(np.arange(task.n_classes, dtype=np.float64))

    @property
    def probabilities_(self) -> pd.DataFrame:
        """The items of `consensus_` by `classes_`: each class's probability, from labels and features."""
        return pd.DataFrame(
            kept(self._state.beliefs, "the probabilities"), self.consensus_.index, self.classes_
        )

    def predict_proba(self, items: Table) -> Floats:
        """The probability of each of `classes_`, from the features alone."""
        return self._beliefs(items)

    def predict(self, items: Table) -> Array:
        """Each item's likeliest class, from its features alone."""
        return self._state.task.describe(self._beliefs(items))["estimate"]

    def score(self, items: Table, y: Table, sample_weight: ArrayLike | None = None) -> float:
        """The share of each item's labels that the prediction matches, averaged over the labelled items.

        `y` takes any form that `fit` does. For a vector this is the accuracy.
        """
        table, answers, task = as_items(items), self._scored(items, y), self._state.task
        wider = task.admitting(answers.label, answers.where)
        labels = code_labels(answers, table.index, wider, not isinstance(items, pd.DataFrame))
        predicted = task.encode(pd.Series(self.predict(table)), "predictions")
        weight = 1 / labels.per_item()[labels.item]
        if sample_weight is not None:
            weight *= np.asarray(sample_weight)[labels.item]
        return float(np.average(~task.differs(predicted[labels.item], labels.value), weights=weight))


@dataclass(eq=False, repr=False)
class CrowdClassifier(ClassEstimator):
    """Learn items' true classes, and a classifier that predicts them, from many annotators' answers.

    classes: the only answers allowed. Each has a column, even if nobody used it. `classes_` has them sorted.
    model: "default" learns how each annotator confuses the classes, and who errs together. "independent"
        takes everyone to err alone. "majority" is a logistic regression on each item's majority vote.
    basis: "linear", "nystrom" (non-linear) or "sigmoid".
    ignore: the names of columns that must not become features.
    embeddings: a sentence model's name on the Hugging Face hub, or its folder. None means TF-IDF for text.
    random_state: seeds the choice of a non-linear basis. The inference itself draws nothing.
    """

    _: KW_ONLY
    classes: Sequence[Class] | None = None
    model: str = "default"
    basis: str = "linear"
    ignore: Ignore = None
    embeddings: Embeddings = None
    random_state: Seed = None

    @property
    def _kind(self) -> Task:  # type: ignore[override]
        return task_named("class").declaring(self.classes, None)
