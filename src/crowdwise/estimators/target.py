"""The estimator of how one chosen annotator would answer."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from crowdwise.data.codes import Answers
from crowdwise.data.places import shown
from crowdwise.data.progress import duration
from crowdwise.data.table import Array, Evidence, Floats, Id, Table
from crowdwise.errors import InputError, note
from crowdwise.estimators.base import Embeddings, Fitted, Ignore, Seed
from crowdwise.estimators.classifier import ClassEstimator
from crowdwise.features.text import FOR_SAMPLING
from crowdwise.models.posterior import Warm
from crowdwise.models.target.answers import count_votes
from crowdwise.models.target.diagnostics import crowded, sweeps_wanted, unsettled
from crowdwise.models.target.inference import BiasSettings, fit_bias, renumbered
from crowdwise.models.target.posterior import BiasPosterior
from crowdwise.models.target.samples import BiasPredictor
from crowdwise.models.target.weights import weights_table
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Task


@dataclass(eq=False, repr=False)
class SharedBiasClassifier(ClassEstimator):
    """Learn how one annotator would label, helped by a crowd that partly disagrees (BBMC).

    target: an annotator's id. None means the gold or, with no gold, the only annotator.
    basis: "linear", "nystrom" (non-linear) or "sigmoid".
    ignore: the names of columns that must not become features.
    embeddings: a sentence model's name on the Hugging Face hub, or its folder. None means TF-IDF for text.
    sigma: the prior sd of a bias's weight on a standardised feature. None learns it.
    alpha: the number of biases that an annotator is expected to have, roughly. None means 1.
    K: the most biases. None means 12.
    chains, sweeps: each chain's length, after a burn-in half as long. None means 2,000, or fewer if large.
    warm_start: `fit` resumes the last fit's chains. Give it all the labels, old and new.
    """

    _kind = task_named("class", targeted=True)
    _components = FOR_SAMPLING

    target: Id | None = None
    _: KW_ONLY
    basis: str = "linear"
    sigma: float | None = None
    alpha: float | None = None
    K: int | None = None
    chains: int = 4
    sweeps: int | None = None
    warm_start: bool = False
    ignore: Ignore = None
    embeddings: Embeddings = None
    random_state: Seed = None

    def _infer(
        self, evidence: Evidence, task: Task, answers: Answers, rng: np.random.Generator
    ) -> BiasPosterior:
        if self.sweeps is not None and not (isinstance(self.sweeps, int | np.integer) and self.sweeps > 0):
            raise InputError(f"sweeps must be None or a whole number, 1 or more, not {self.sweeps!r}.")
        settings = BiasSettings(self.sigma, self.alpha, self.K, self.chains, samples=self.sweeps)
        if not evidence.features.shape[1]:
            raise InputError(
                "Learning a target's way of labelling needs features, and the items have no usable column "
                "that varies. Give items with features, or use no target (CrowdClassifier)."
            )
        return fit_bias(self._aimed(evidence, answers), rng, self._warm(task, answers), settings)

    def _aimed(self, evidence: Evidence, answers: Answers) -> Evidence:
        return replace(evidence, target=self._target(evidence, answers))

    def _target(self, evidence: Evidence, answers: Answers) -> int:
        ids = answers.annotators
        if self.target is not None:
            row = _position(ids, self.target, f"{answers.where} has no labels from the target")
        elif len(evidence.gold):
            return len(ids)
        elif len(ids) == 1:
            row = 0
        else:
            raise InputError(
                f"Name the target, or give gold to stand as it. The annotators are: {_listed(ids)}."
            )
        if row not in count_votes(evidence).row:
            cause = (
                "only labels that contradict each other" if row in evidence.labels.annotator else "no labels"
            )
            raise InputError(
                f"{answers.where} has {cause} from the target {shown(ids[row])}. "
                "Have them label some items, or choose another target."
            )
        return row

    def _warm(self, task: Task, answers: Answers) -> Warm | None:
        """The last state, matched by ids and class names. Other bases change with each fit."""
        last = getattr(self, "_fitted", None)
        if not self.warm_start or last is None or {self.basis, last.feature_map.basis} != {"linear"}:
            return None
        codes = {name: code for code, name in enumerate(task.classes or ())}
        classes = np.array([codes.get(name, -1) for name in last.task.classes])
        return renumbered(last.extras["warm"], last.annotators.index.get_indexer(answers.annotators), classes)

    def _extend(self, fitted: Fitted, posterior: BiasPosterior, raw: Floats) -> Fitted:
        mapping, columns, names = fitted.feature_map, fitted.columns, fitted.task.classes or ()
        weights = weights_table(posterior, columns, mapping, replace(mapping, basis="linear")(raw), names)
        notes = fitted.report.notes
        if len(posterior.evidence.gold) and posterior.predictor.target < len(fitted.annotators):
            notes += ("The gold counts as one more annotator, since somebody else is the target.",)
        if len(backwards := fitted.annotators.index[fitted.annotators["backwards"]]):
            notes += (f"These answer against the target; their labels are still used: {_listed(backwards)}.",)
        if unsettled(posterior.diagnostics):
            notes += (_lengthening(posterior),)
        for message in crowded(posterior.predictor):
            warnings.warn(message, UserWarning, stacklevel=3)
        extras = {"weights": weights, "diagnostics": posterior.diagnostics, "warm": posterior.warm}
        return replace(fitted, extras=extras, report=replace(fitted.report, notes=notes))

    def predict_proba(self, items: Table, annotator: Id | None = None) -> Floats:
        """The probability that the target, or `annotator`, answers each of `classes_`."""
        state = self._state
        row = (
            None
            if annotator is None
            else _position(state.annotators.index, annotator, "There is no annotator")
        )
        return cast(BiasPredictor, state.predictor).predict(self._features(items), row)

    def predict(self, items: Table, annotator: Id | None = None) -> Array:
        beliefs = self.predict_proba(items, annotator)
        return self._state.task.describe(beliefs)["estimate"]

    @property
    def weights_(self) -> pd.DataFrame:
        """By group, class and feature: the `weight` of one sd, and its `difference` from the target's."""
        return self._state.extras["weights"]

    @property
    def diagnostics_(self) -> pd.DataFrame:
        """`r_hat` and `effective_samples` of the target's scores, the likelihood and the biases in use."""
        return self._state.extras["diagnostics"]


def _lengthening(posterior: BiasPosterior) -> str:
    """What should settle the chains. Its time is told at once, since the seed alone must decide a result."""
    wanted, sweeps = sweeps_wanted(posterior.diagnostics, posterior.sweeps), posterior.sweeps
    if not posterior.report.converged:
        wait = duration(1.5 * posterior.seconds * wanted / sweeps)  # The burn-in is half as long again.
        note(f"The chains have not settled. With sweeps={wanted} they should, in about {wait} here.")
    return (
        f"About {wanted:,} sweeps in place of {sweeps:,} should settle the chains. Give sweeps={wanted} in "
        f"Python, or --sweeps {wanted} to the command fit."
    )


def _listed(ids: pd.Index) -> str:
    return ", ".join(map(str, ids[:10])) + (f" and {len(ids) - 10:,} more" if len(ids) > 10 else "")


def _position(ids: pd.Index, wanted: Any, problem: str) -> int:
    known = ids.tolist()
    if pd.api.types.is_hashable(wanted) and wanted in set(known):
        return known.index(wanted)
    cure = f"Choose one of: {_listed(ids)}."
    if str(wanted) in map(str, known):
        cure = "The id is text in one place and a number in the other: give both alike."
    raise InputError(f"{problem} {shown(wanted)}. {cure}")
