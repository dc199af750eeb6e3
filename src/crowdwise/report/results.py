"""The plain tables that a report is made from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Results:
    """`labels` has item, annotator and label. The other tables are indexed by id, as models give them.

    `gold` holds the ids of the items with gold. `campaign` has the fields of its status and its progress.
    """

    name: str
    task: str
    labels: pd.DataFrame
    annotators: pd.DataFrame
    consensus: pd.DataFrame
    items: pd.DataFrame | None = None
    gold: Sequence[Any] = ()
    weights: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    campaign: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_fit(
        cls, name: str, task: str, model: Any, labels: pd.DataFrame, items: pd.DataFrame | None, gold: Any
    ) -> Self:
        """From an estimator and what it was fitted to. `gold` is a Series or None."""
        return cls(
            name,
            task,
            labels,
            model.annotators_,
            model.consensus_,
            items,
            () if gold is None else gold.index.tolist(),
            getattr(model, "weights_", None),
            model.notes_,
        )

    @classmethod
    def of_campaign(
        cls,
        name: str,
        tables: Mapping[str, pd.DataFrame],
        status: Any,
        progress: Any,
        weights: pd.DataFrame | None = None,
    ) -> Self:
        """From what a campaign's `tables`, `status` and `progress` return, and its groups' weights."""
        return cls(
            name,
            progress.task,
            tables["labels"],
            tables["annotators"],
            tables["consensus"],
            tables["items"],
            tables["gold"]["item"].tolist(),
            weights,
            progress.notes,
            vars(status) | vars(progress),
        )

    @property
    def numeric(self) -> bool:
        return self.task == "number"

    @cached_property
    def heard(self) -> pd.DataFrame:
        """The annotators who have given a label."""
        return self.annotators[self.annotators["labels"] > 0]

    @property
    def judged(self) -> bool:
        """Whether the model gives a quality."""
        return bool(self.heard["quality"].notna().any())

    @property
    def has_target(self) -> bool:
        return "group" in self.annotators

    @cached_property
    def target(self) -> Any:
        """The annotator whose answers are predicted, whose quality alone is surely 1. None for the gold."""
        sure = self.annotators.index[self.annotators["quality_low"] == 1]
        return sure[0] if self.has_target and len(sure) else None

    @property
    def target_name(self) -> str:
        return "the gold" if self.target is None else short(self.target)

    @cached_property
    def answers(self) -> pd.DataFrame:
        """A row for each pair, with the item's `estimate` and whether that is `given`. Classes are text.

        A person's several labels for an item count once: the mean of numbers, or the commonest class.
        """
        pair = ["item", "annotator"]
        table = self.labels[[*pair, "label"]].astype({"label": float if self.numeric else str})
        if table.duplicated(pair).any():
            if self.numeric:
                table = table.groupby(pair, sort=False, observed=True)[["label"]].mean().reset_index()
            else:
                times = table.groupby([*pair, "label"], sort=False, observed=True).size()
                table = times.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
                table = table.drop_duplicates(pair)
        estimate = self.consensus["estimate"].astype(float if self.numeric else str)
        return table.reset_index(drop=True).assign(
            estimate=estimate.reindex(table["item"]).to_numpy(),
            given=table["item"].isin(self._given).to_numpy(),
        )

    @cached_property
    def estimated(self) -> pd.DataFrame:
        """The consensus of the labelled items whose answer is not simply given."""
        return self.consensus[(self.consensus["labels"] > 0) & ~self.consensus.index.isin(self._given)]

    @cached_property
    def _given(self) -> list[Any]:
        """The items whose answer is taken as it stands, from the target or else from the gold."""
        if self.target is None:
            return list(self.gold)
        return self.labels.loc[self.labels["annotator"] == self.target, "item"].tolist()

    @cached_property
    def spread(self) -> float:
        """For numbers: the standard deviation of the labelled items' estimates."""
        values = self.consensus.loc[self.consensus["labels"] > 0, "estimate"].dropna().to_numpy(np.float64)
        return float(values.std()) if len(values) else 0.0

    def shown(self, answer: Any) -> str:
        """A class by its name, and a number as finely as the differences between items call for."""
        if not self.numeric:
            return short(answer)
        text = figure(answer, self.spread)
        return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def figure(value: float, beside: float = 0) -> str:
    """`value` to the second significant digit of `beside`, or of itself."""
    size = abs(beside or value)
    if not math.isfinite(value):
        return "–"
    if size and not (size > 1e-7 and abs(value) < 1e13):
        return f"{value:.3g}"
    places = max(0, 1 - math.floor(math.log10(size))) if size else 0
    return f"{round(value, places) + 0.0:,.{places}f}".replace("-", "−")


def percent(share: float) -> str:
    """Rounding never makes something look certain or impossible."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def short(text: Any, most: int = 60) -> str:
    """Long ids tend to differ at one end, so the middle goes."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 16]}…{text[-15:]}"
