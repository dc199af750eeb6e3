"""What is found of one question's labels as a whole: their error, the shares, and the labels in doubt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement
from crowdwise.assurance.error import Error
from crowdwise.assurance.sample import audit_order, hand_picked, require_rows
from crowdwise.assurance.shares import Shares
from crowdwise.data.blocks import slices
from crowdwise.data.table import Array, Beliefs, Bools, Evidence, Floats, Gold, Ints, Labels
from crowdwise.errors import InputError

_WHY = (
    "The error is the model's own estimate, and only a floor: it cannot see a mistake that annotators share."
)
FLOOR = f"{_WHY} To measure it, fill in the top 100 rows of to_audit.csv and give it back with --audit."
TARGET_FLOOR = f"{_WHY} To measure it, have the target answer the top 100 rows of to_audit.csv, and compare."
"""Where an annotator is the target, an audit is refused."""
FEWEST_TO_ESTIMATE = 30
"""With fewer labels the estimated error is mostly the prior's. It is not shown, and stops nothing."""
LEAST_DOUBT = 0.5
"""A label is a suspect if it is at least this likely to be wrong."""


class Loss(Protocol):
    """The part of a task that judges estimates."""

    @property
    def share_names(self) -> tuple[object, ...]: ...

    def decode(self, values: Floats) -> Array: ...

    def describe(self, beliefs: Beliefs) -> dict[str, Array]: ...

    def expected_error(self, beliefs: Beliefs) -> float: ...

    def measured_error(self, beliefs: Beliefs, truth: Floats, unknown: int, total: int) -> Error: ...

    def shares(self, beliefs: Beliefs, trusted: Gold) -> Shares: ...

    def agreement(self, labels: Labels) -> Agreement: ...

    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats: ...


@dataclass(frozen=True)
class Findings:
    """`beliefs` is the consensus of every item, and `held_out` the same without the `sample`'s own answers.

    The sample is those of the trusted items that stand for the items without a trusted answer.
    A model that has not `judged` the annotators claims no error. `seed` orders the items to audit.
    """

    loss: Loss
    ids: pd.Index
    annotators: pd.Index
    labels: Labels
    trusted: Gold
    beliefs: Beliefs
    held_out: Beliefs
    sample: Ints
    judged: bool
    seed: int
    passed: Bools | bool = False
    """The items that count as labelled whether or not they have a label, since a guarantee covers them."""

    @cached_property
    def labelled(self) -> Ints:
        counted = (self.labels.per_item() > 0) | self.passed
        counted[self.trusted.item] = True
        return np.flatnonzero(counted)

    def of_labelled(self, beliefs: Beliefs) -> Beliefs:
        """With no copy where that is all of them."""
        return beliefs if len(self.labelled) == len(beliefs) else beliefs[self.labelled]

    @cached_property
    def error(self) -> Error:
        audit, total = self.trusted.select(np.isin(self.trusted.item, self.sample)), len(self.labelled)
        if len(audit):
            return self.loss.measured_error(
                self.held_out[audit.item], audit.value, total - len(self.trusted), total
            )
        if (
            not self.judged
            or len(self.labels) < FEWEST_TO_ESTIMATE
            or not np.ptp(self.labels.value, axis=0).any()
        ):
            return Error(None, None, None, "model")
        return Error(self.loss.expected_error(self.of_labelled(self.beliefs)), None, None, "model")

    @cached_property
    def shares(self) -> pd.DataFrame:
        names = pd.Index(self.loss.share_names if len(self.labelled) else (), name="class")
        if names.empty:
            return pd.DataFrame(index=names, columns=["share", "low", "high"])
        item, drawn = (np.searchsorted(self.labelled, one) for one in (self.trusted.item, self.sample))
        found = self.loss.shares(
            self.of_labelled(self.held_out), replace(self.trusted, item=item, drawn=drawn)
        )
        return pd.DataFrame({name: column[: len(names)] for name, column in vars(found).items()}, names)

    @cached_property
    def agreement(self) -> Agreement:
        return self.loss.agreement(self.labels)

    def table(self, labels: Labels) -> pd.DataFrame:
        """As the user gives labels."""
        columns = {"item": self.ids[labels.item], "annotator": self.annotators[labels.annotator]}
        return pd.DataFrame(columns).assign(label=self.loss.decode(labels.value))

    def suspects(self) -> pd.DataFrame:
        """The labels that are more likely wrong than right, the most doubtful first."""
        doubt, item = np.empty(len(self.labels)), self.labels.item
        for some in slices(len(doubt), self.beliefs.shape[1]):
            doubt[some] = self.loss.label_doubt(self.beliefs[item[some]], self.labels.value[some])
        rows = np.flatnonzero(doubt >= LEAST_DOUBT)
        rows = rows[np.argsort(-doubt[rows], kind="stable")]
        labels = self.labels.select(rows)
        return pd.DataFrame(
            {
                "item": self.ids[labels.item],
                "annotator": self.annotators[labels.annotator],
                "label": self.loss.decode(labels.value),
                "estimate": self.loss.describe(self.beliefs)["estimate"][labels.item],
                "doubt": doubt[rows],
            }
        )

    def summary(self) -> dict[str, object]:
        return {"error": vars(self.error), "agreement": vars(self.agreement)}


def to_audit(ids: pd.Index, labels: Labels, trusted: Gold, seed: int) -> Ints:
    """The labelled items in random order, without those that the owner chose for gold."""
    count = labels.per_item()
    count[trusted.item[~trusted.audited]] = 0
    items = np.flatnonzero(count)
    return items[audit_order(ids[items], seed)]


def check_audit(
    loss: Loss,
    evidence: Evidence,
    ids: pd.Index,
    seed: int,
    consensus: Callable[[Evidence], Beliefs],
    where: str,
) -> None:
    """Refuse an audit that cannot speak for the other items."""
    trusted = evidence.gold
    if evidence.target is not None and evidence.target < evidence.labels.n_annotators:
        raise InputError(
            f"{where}: an audit measures the error against one truth, and here an annotator is the target. "
            "Give the answers as the target's labels, or make the gold the target."
        )
    require_rows(len(trusted.drawn), len(evidence.seen()) - len(trusted), where)

    def statistics() -> list[Array]:
        columns = loss.describe(consensus(replace(evidence, gold=trusted.select(~trusted.audited)))).values()
        return [
            np.nan_to_num(one) if one.dtype.kind == "f" else pd.factorize(one)[0] * 1.0 for one in columns
        ]

    if hand_picked(to_audit(ids, evidence.labels, trusted, seed), trusted.drawn, statistics):
        raise InputError(
            f"{where} is not the top of to_audit.csv, and looks hand-picked: its items differ from the rest "
            "in their estimates or in how sure those are, so it would give a wrong error. Fill in the top "
            "rows with none left out, or give these answers as gold."
        )
