"""What every model gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import pandas as pd

from crowdwise.data.table import Array, Beliefs, Evidence, Floats, Ints

FOLDS = 5
INTERVAL = (0.05, 0.95)
"""The quantiles behind `quality_low` and `quality_high`."""
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""Quantiles of an annotator's skill, each as likely as the next, from which a policy draws."""
NO_SECOND_LABEL = (
    "No item has labels from two annotators, so their mistakes can hardly be told from hard items. Quality "
    "is a rough guess until some have a second label."
)


@dataclass(frozen=True)
class Report:
    """How the inference went. `notes` are sentences for the user about what the result rests on."""

    converged: bool
    iterations: int
    notes: tuple[str, ...] = ()


class Predictor(Protocol):
    """The part of a posterior that is saved: a frozen dataclass of arrays and plain values."""

    def predict(self, features: Floats) -> Beliefs: ...

    def doubt(self, features: Floats) -> Floats:
        """How unsure the weights leave each prediction. Among equals, a pool's items are drawn by lot."""
        return np.zeros(len(features))

    def anonymous(self) -> Self:
        """With nothing on any annotator, for a cluster's workers."""
        return self


class Posterior(Protocol):
    @property
    def predictor(self) -> Predictor: ...

    @property
    def report(self) -> Report: ...

    def consensus(self) -> Beliefs:
        """For every item of the evidence. An item with no label gets its prediction."""

    def annotators(self) -> dict[str, Array]:
        """`quality`, `quality_low` and `quality_high`, then the model's own columns, for every annotator."""


Model = Callable[[Evidence], Posterior]
"""A cold fit. It accepts evidence with no labels, and items and annotators that have none."""
Warm = dict[str, Array]
Fit = Callable[[Evidence, np.random.Generator, Warm | None], Posterior]
"""A model that may draw, and may resume from the `warm` attribute of an earlier posterior."""


def cold(**models: Model) -> dict[str, Fit]:
    def as_fit(model: Model) -> Fit:
        return lambda evidence, rng, warm: model(evidence)

    return {name: as_fit(model) for name, model in models.items()}


def annotators_table(posterior: Posterior, labels: Ints, ids: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"labels": labels, **posterior.annotators()}, index=ids.rename("annotator"))


def held_out(posterior: Posterior, evidence: Evidence, model: Model) -> Beliefs:
    """The consensus, with each audited item's row from a fit that did not have its answer."""
    gold = evidence.gold
    if len(gold.drawn) and hasattr(posterior, "held_out"):
        return posterior.held_out()
    beliefs = posterior.consensus()
    for held in (gold.drawn[fold::FOLDS] for fold in range(min(FOLDS, len(gold.drawn)))):
        fit = model(replace(evidence, gold=gold.select(~np.isin(gold.item, held))))
        beliefs[held] = fit.of_items(held) if hasattr(fit, "of_items") else fit.consensus()[held]
    return beliefs
