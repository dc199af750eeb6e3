"""The estimator for several questions about the same items."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from crowdwise.assurance.error import Error
from crowdwise.data.codes import read_answers, read_audit
from crowdwise.data.places import shown
from crowdwise.data.questions import by_question, questions_in, stacked
from crowdwise.data.table import Table, Trusted
from crowdwise.errors import InputError, notes_to
from crowdwise.estimators.base import CrowdEstimator, Embeddings, Fitted, Ignore, Seed
from crowdwise.estimators.generic import estimator_for
from crowdwise.models.sharing import elsewhere
from crowdwise.tasks import guess_task, task_named
from crowdwise.tasks.questions import Questions, check_together, questions_of
from crowdwise.tasks.task import Task


@dataclass(eq=False, repr=False)
class QuestionsModel(BaseEstimator):  # type: ignore[misc]
    """Fit each question by its own task's model. What is learned of an annotator on one informs the others.

    questions: a table as `read_questions` gives it, or a mapping from each name to its task. Without it, they
        are those of the labels.
    task: for the questions that name none. Without it, their labels decide.
    The rest are as for `CrowdClassifier`.
    """

    questions: Questions | None = None
    _: KW_ONLY
    task: str | None = None
    model: str = "default"
    basis: str = "linear"
    ignore: Ignore = None
    embeddings: Embeddings = None
    random_state: Seed = None

    def fit(
        self,
        items: Table | None,
        labels: Table | Mapping[str, pd.DataFrame],
        gold: Trusted | None = None,
        *,
        audit: Trusted | None = None,
    ) -> Self:
        """Each table has a column `question`, or a column for each question."""
        given: Any = self.questions
        if given is None and not (given := questions_in(labels)):
            raise InputError(
                "The labels need a column 'question', with several for an item. Or name the questions."
            )
        questions = questions_of(given, None if self.task is None else task_named(self.task))
        names = [one.name for one in check_together(questions)]
        parts: list[dict[str, Any]] = [
            by_question(one, names, what)
            for one, what in ((labels, "labels"), (gold, "gold"), (audit, "the audit"))
        ]
        if silent := [name for name in names if name not in parts[0]]:
            raise InputError(
                f"The question {shown(silent[0])} has no labels. Check its name, or leave it out."
            )
        tasks = {
            one.name: one.task or guess_task(read_answers(parts[0][one.name]).label.astype(str))
            for one in questions
        }
        shared: dict[str, Any] = {}

        def fitted(name: str, known: pd.DataFrame | None) -> CrowdEstimator:
            model = self._blank(tasks[name])
            model._elsewhere, model._shared = known, None if items is None else shared
            try:
                return model.fit(items, parts[0][name], parts[1].get(name), audit=_filled(parts[2].get(name)))
            except InputError as error:
                raise InputError(f"Question {shown(name)}: {error}") from None
            finally:
                model._shared = None

        with warnings.catch_warnings(action="ignore"), notes_to(lambda _: None):
            alone = [fitted(name, None) for name in names]
        self.models_ = {name: fitted(name, known) for name, known in zip(names, _known(alone), strict=True)}
        return self

    def _blank(self, task: Task) -> CrowdEstimator:
        model = estimator_for(task, self.model, False, None)
        shared = ("basis", "ignore", "embeddings", "random_state")
        return model.set_params(**{name: getattr(self, name) for name in shared})

    @property
    def _fitted(self) -> dict[str, Fitted] | None:
        """All that is saved."""
        return (
            {name: model._fitted for name, model in self.models_.items()}
            if hasattr(self, "models_")
            else None
        )

    @_fitted.setter
    def _fitted(self, saved: dict[str, Fitted]) -> None:
        self.models_ = {name: self._blank(one.task) for name, one in saved.items()}
        for name, one in saved.items():
            self.models_[name]._fitted = one

    def _each(self, name: str) -> dict[str, Any]:
        check_is_fitted(self, "models_")
        return {question: getattr(model, name) for question, model in self.models_.items()}

    def predict_table(self, items: Table) -> pd.DataFrame:
        """Predictions from features alone, with a row for each item and question."""
        return stacked({name: predict(items) for name, predict in self._each("predict_table").items()})

    @property
    def consensus_(self) -> pd.DataFrame:
        """Each question's `consensus_`, in one table with a column `question`."""
        return stacked(self._each("consensus_"))

    @property
    def annotators_(self) -> pd.DataFrame:
        """Each question's `annotators_`, in one table with a column `question`."""
        return stacked(self._each("annotators_"))

    @property
    def suspects_(self) -> pd.DataFrame:
        """Each question's `suspects_`, in one table with a column `question`."""
        return stacked(self._each("suspects_"))

    @property
    def shares_(self) -> pd.DataFrame:
        """Each question's `shares_`, in one table with a column `question`."""
        return stacked(self._each("shares_"))

    @property
    def error_(self) -> dict[str, Error]:
        """Each question's `error_`, by its name."""
        return self._each("error_")


def _filled(audit: Any) -> Any:
    """None for a question whose rows are all still empty."""
    return None if audit is None or not len(read_audit(audit)) else audit


def _known(alone: list[CrowdEstimator]) -> list[pd.DataFrame]:
    """For each question, the fields of `Elsewhere` by annotator."""
    everyone = pd.concat([model.annotators_[[]] for model in alone]).index.unique()
    tables = [model.annotators_.reindex(everyone).fillna({"labels": 0}) for model in alone]
    spreads = [float(np.std(model._trained.findings.labels.value)) for model in alone]
    found = elsewhere(
        [{str(name): cells.to_numpy() for name, cells in one.items()} for one in tables], spreads
    )
    return [pd.DataFrame(vars(one), everyone) for one in found]
