"""What the estimators share: from the caller's tables to evidence, and from a posterior back to tables."""

import os
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils.validation import check_is_fitted

from crowdwise.assurance.error import Error
from crowdwise.assurance.findings import Findings, check_audit
from crowdwise.data.codes import (
    Answers,
    check_ids,
    code_audit,
    code_gold,
    code_labels,
    ids_in,
    locate,
    read_answers,
    read_audit,
    read_gold,
    refuse_export,
    without_nulls,
)
from crowdwise.data.places import source
from crowdwise.data.questions import refuse_several
from crowdwise.data.table import Array, Beliefs, Elsewhere, Evidence, Floats, Table, Trusted
from crowdwise.errors import InputError, choose
from crowdwise.estimators.callers import check_cross_validation, check_pipeline
from crowdwise.features.columns import Columns, as_items, known_items
from crowdwise.features.feature_map import FeatureMap, learn_feature_map
from crowdwise.features.text import FOR_ONE_FIT
from crowdwise.models.posterior import Posterior, Predictor, Report, annotators_table, held_out
from crowdwise.tasks.task import Task

T = TypeVar("T")
Seed = int | np.random.Generator | np.random.RandomState | None
Ignore = Iterable[Hashable] | None
Embeddings = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Fitted:
    """All that an estimator keeps from `fit`, and all that is saved."""

    task: Task
    columns: Columns
    feature_map: FeatureMap
    predictor: Predictor
    consensus: pd.DataFrame
    annotators: pd.DataFrame
    report: Report
    extras: dict[str, Any] = field(default_factory=dict)
    """What only one kind of estimator keeps."""
    error: Error | None = None
    shares: pd.DataFrame | None = None
    beliefs: Beliefs | None = None
    """Of the items of the consensus. Models of format 1 lack these three."""


@dataclass(frozen=True)
class Training:
    """What an estimator was fitted to, for its report. It is not saved."""

    where: str
    items: pd.DataFrame | None
    findings: Findings


class NotKept(InputError, AttributeError):
    """A saved model does not hold this."""


def generator(random_state: Seed) -> np.random.Generator:
    """With no seed, a fixed one: the same input always gives the same result."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(0 if random_state is None else random_state)
    except (TypeError, ValueError) as error:
        raise InputError(f"The seed must be a whole number, 0 or more, not {random_state!r}.") from error


class CrowdEstimator(BaseEstimator):  # type: ignore[misc]
    model: str
    basis: str
    ignore: Ignore
    embeddings: Embeddings
    random_state: Seed
    _fitted: Fitted
    _training: Training | None = None
    _elsewhere: pd.DataFrame | None = None
    _shared: dict[str, Any] | None = None
    """For one question of several: what the others show of each annotator, and the features that all use."""
    _kind: Task
    _components = FOR_ONE_FIT

    def _task(self, answers: Answers, gold: pd.Series, audit: pd.Series) -> Task:
        self._kind.check_labels(answers.item, answers.label, answers.where)
        task = self._kind.admitting(answers.label, answers.where).admitting(gold, source(gold, "gold"))
        if task.is_open and task.n_classes < 2:
            raise InputError(f"{answers.where} has only one class, so there is nothing to learn from it yet.")
        # An audit is typed by hand, so an answer that nobody else gave is a slip sooner than a new class.
        task.encode(audit, source(audit, "The audit"))
        return task.sorted()

    def _infer(self, evidence: Evidence, task: Task, answers: Answers, rng: np.random.Generator) -> Posterior:
        return choose(task.models, self.model, "model")(evidence, rng, None)

    def _aimed(self, evidence: Evidence, answers: Answers) -> Evidence:
        return evidence

    def _extend(self, fitted: Fitted, posterior: Any, raw: Floats) -> Fitted:
        """A chance to keep more of the posterior. `raw` holds the items' columns as numbers."""
        return fitted

    def fit(
        self,
        items: Table | None,
        y: Table | None = None,
        gold: Trusted | None = None,
        *,
        labels: Table | None = None,
        audit: Trusted | None = None,
    ) -> Self:
        """Learn from labels.

        items: a DataFrame indexed by id, an array, or None for no features.
        y, or by the name `labels`: a frame with the columns item, annotator and label (or task, worker and
            label); an items x annotators matrix with NaN for no answer; or a vector from one annotator.
        gold: trusted answers, as a Series or mapping by item id, or a frame with item and one more column.
        audit: the same for labelled items that were drawn at random, such as the top of to_audit.csv. They
            teach the model as gold does, and measure its error.
        """
        if y is not None and labels is not None:
            raise InputError("Give the labels once, as the second argument or by name.")
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected, of one annotator."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        if y is None and labels is None and isinstance(items, pd.DataFrame):
            refuse_export(items, "The table")
        refuse_several(labels if y is None else y, "Fit them with QuestionsModel, or keep the rows of one.")
        check_cross_validation()
        given = None if items is None else known_items(items)
        answers, trusted = read_answers(labels if y is None else y), read_gold(gold)
        if "source" not in getattr(
            labels if y is None else y, "attrs", {}
        ):  # A file's reader has seen to it.
            answers = without_nulls(answers, self._kind.choices or ())
        if not len(answers.label):
            raise InputError(f"{answers.where} has no labels: it is empty, or every answer is NaN.")
        table = pd.DataFrame(index=ids_in(answers, trusted)) if given is None else given
        audited = read_audit(audit) if audit is not None else trusted.iloc[:0]
        task = self._task(answers, trusted, audited)
        by_position = given is not None and not isinstance(items, pd.DataFrame)
        if answers.rows is None:
            check_pipeline(self, items, answers.item)
        if (answers.rows is None or not answers.named) and not isinstance(gold, np.ndarray | list | tuple):
            check_pipeline(self, items, trusted.index)
        coded = code_labels(answers, table.index, task, by_position)
        trusted = _aligned(trusted, gold, table.index, answers.rows if by_position else None)

        rng = generator(self.random_state)
        columns, raw = self._columns(table)
        targets = None if self.basis == "linear" else task.basis_targets(coded)
        feature_map = learn_feature_map(raw, self.basis, rng, targets, columns.emphasis(raw))
        evidence = Evidence(feature_map(raw), coded, code_gold(trusted, table.index, task), task.n_classes)
        if self._elsewhere is not None:
            evidence = replace(
                evidence, elsewhere=Elsewhere(*self._elsewhere.loc[answers.annotators].to_numpy().T)
            )
        seed = int(self.random_state) if isinstance(self.random_state, int | np.integer) else 0

        def refit(less: Evidence) -> Posterior:
            return self._infer(less, task, answers, np.random.default_rng(seed))

        if audit is not None:
            audited = _aligned(audited, audit, table.index, answers.rows if by_position else None)
            evidence = replace(evidence, gold=code_audit(audited, table.index, task, coded, evidence.gold))
            aimed, where = self._aimed(evidence, answers), source(audited, "The audit")
            check_audit(task, aimed, table.index, seed, lambda less: refit(less).consensus(), where)
        posterior = self._infer(evidence, task, answers, rng)
        beliefs, annotators = (
            posterior.consensus(),
            annotators_table(posterior, coded.per_annotator(), answers.annotators),
        )
        unaided = beliefs if audit is None else held_out(posterior, evidence, refit)
        judged = bool(annotators["quality"].notna().any())
        found = Findings(
            task,
            table.index,
            answers.annotators,
            coded,
            evidence.gold,
            beliefs,
            unaided,
            evidence.gold.drawn,
            judged,
            seed,
        )

        consensus = task.estimates(beliefs, table.index).assign(labels=coded.per_item())
        report = posterior.report
        fitted = Fitted(
            task,
            columns,
            feature_map,
            posterior.predictor,
            consensus if len(seen := evidence.seen()) == len(consensus) else consensus.iloc[seen],
            annotators,
            replace(report, notes=columns.notes + report.notes),
            error=found.error,
            shares=found.shares,
            beliefs=found.of_labelled(beliefs),
        )
        self._fitted = self._extend(fitted, posterior, raw)
        self._training = Training(answers.where, given, found)
        if not report.converged:
            message = f"The fit had not settled after {report.iterations} iterations; treat it as rough."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _columns(self, table: pd.DataFrame) -> tuple[Columns, Floats]:
        shared = {} if self._shared is None else self._shared
        if not shared:
            shared["columns"] = Columns.of(table, self.ignore, self.embeddings, self._components)
            shared["raw"] = shared["columns"].matrix(table)
        return shared["columns"], shared["raw"]

    def predict_table(self, items: Table) -> pd.DataFrame:
        """Predictions from features alone, by item id: `estimate`, and how sure it is."""
        table = as_items(items)
        return self._state.task.estimates(self._beliefs(table), table.index)

    def _scored(self, items: object, y: object) -> Answers:
        if (answers := read_answers(y)).rows is None:
            check_pipeline(self, items, answers.item)
        return answers

    def _features(self, items: Table) -> Floats:
        state = self._state
        return state.feature_map(state.columns.matrix(as_items(items), type(self).__name__))

    def _beliefs(self, items: Table) -> Beliefs:
        return self._state.predictor.predict(self._features(items))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _state(self) -> Fitted:
        check_is_fitted(self)
        return self._fitted

    @property
    def task_(self) -> str:
        """The kind of answer, such as "class" or "number"."""
        return self._state.task.name

    @property
    def consensus_(self) -> pd.DataFrame:
        """For each item with a label or gold: `estimate`, how sure it is, and its number of `labels`."""
        return self._state.consensus

    @property
    def annotators_(self) -> pd.DataFrame:
        """For each annotator: `labels`, and `quality` with its 90% interval, then the model's own columns."""
        return self._state.annotators

    @property
    def error_(self) -> Error:
        """Of the consensus. With an audit it has a 95% interval, and without one it is only a floor."""
        return kept(self._state.error, "the error")

    @property
    def shares_(self) -> pd.DataFrame:
        """Each class's `share` of the labelled items, or their mean. `low` and `high` need an audit."""
        return kept(self._state.shares, "the shares")

    @property
    def suspects_(self) -> pd.DataFrame:
        """The labels that are likely wrong, with the `estimate` and the `doubt`, the worst first."""
        return self._trained.findings.suspects()

    @property
    def _trained(self) -> Training:
        check_is_fitted(self)
        return kept(self._training, "its labels")

    @property
    def notes_(self) -> tuple[str, ...]:
        """Sentences on what the result rests on."""
        return self._state.report.notes

    @property
    def converged_(self) -> bool:
        """Whether the fit settled. If not, `fit` gave a warning."""
        return self._state.report.converged

    @property
    def n_iter_(self) -> int:
        """The number of rounds that the fit took."""
        return self._state.report.iterations

    @property
    def n_features_in_(self) -> int:
        """The number of the items' columns."""
        return self._state.columns.width

    @property
    def feature_names_in_(self) -> Array:
        """The names of the items' columns, if they had any."""
        if not self._state.columns.names:
            raise AttributeError("The items had no column names.")
        return np.array(self._state.columns.names, dtype=object)


def kept(value: T | None, what: str) -> T:
    if value is None:
        raise NotKept(f"A model that was loaded does not hold {what}. Fit it again.")
    return value


def _aligned(gold: pd.Series, given: Any, items: pd.Index, rows: pd.Index | None) -> pd.Series:
    """Gold by the ids of `items`. A plain vector goes by position; so do items that lost their ids in a
    Pipeline, where the `rows` of the labels still have them."""
    if isinstance(given, np.ndarray | list | tuple):
        if len(given) != len(items):
            raise InputError(f"There are {len(items)} items but {len(given)} rows of gold. Use NaN for none.")
        return gold.set_axis(items[gold.index])
    if rows is None or not len(gold):
        return gold
    check_ids(rows, "labels")
    return gold.set_axis(items[locate(gold.index.to_series(), rows, "gold")])
