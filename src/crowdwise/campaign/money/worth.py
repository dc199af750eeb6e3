"""What each annotator's right labels have cost, and how each judge stands beside the people."""

from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from crowdwise.assurance.comparison import Comparison, Differs, compare
from crowdwise.campaign import pairs
from crowdwise.campaign.annotators import describe
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State
from crowdwise.data.blocks import slices
from crowdwise.data.table import Floats, Gold, Labels, distinct, total

FEWEST_AUDITED = 20
"""With fewer of their labels on randomly drawn trusted items, someone is held against the consensus."""


def tolerance_of(journal: Journal, state: State) -> float | None:
    """How far a label may be off and count as right: the guarantee's, or else the task's own."""
    if not state.task.needs_tolerance:
        return None
    return state.tolerance or state.task.usual_tolerance(journal.model.posterior(state).consensus())


def cost_per_right(journal: Journal, state: State) -> dict[str, object]:
    """Columns by annotator. The cost has fees, the bonus paid so far, and calls that gave no label."""
    (labels, trusted, best), size = _held_against(journal, state), len(state.annotators)
    right, audit = ~_differs(journal, state)(labels.value, best), trusted.select(trusted.audited)
    drawn = np.isin(labels.item, audit.item).astype(np.float64)
    checked = (labels.per_item()[labels.item] > 1) | np.isin(labels.item, trusted.item)
    audited = total(labels.annotator, drawn, size) >= FEWEST_AUDITED
    weight = np.where(audited[labels.annotator], drawn, checked)
    bought = np.bincount(
        state.requests.pairs(state.question.answers.requests.numbers()).annotator, minlength=size
    )
    costs = [
        float(earned if code in state.judges else state.cost(earned + who.bonus))
        for code, who in enumerate(state.annotators)
        for earned in [describe(state, code).earned]
    ]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = total(labels.annotator, weight * right, size) / total(labels.annotator, weight, size)
        each = np.array(costs) / (bought * share)
    basis = np.where(np.isnan(share), "", np.where(audited, "audit", "consensus"))
    return {"right": share, "right_basis": basis, "cost_per_right": np.where(np.isfinite(each), each, np.nan)}


def judges_table(journal: Journal, state: State) -> pd.DataFrame:
    """Experts are on neither side: their answers are what both are held against."""
    (labels, trusted, _), differs = _held_against(journal, state), _differs(journal, state)
    audit = trusted.select(trusted.audited)
    people = labels.select(~np.isin(labels.annotator, [*state.judges, *state.experts]))
    codes = [code for code in state.judges if code not in state.experts]
    found = [compare(labels.select(labels.annotator == code), people, audit, differs) for code in codes]
    rows = [asdict(one) | {"verdict": one.verdict} for one in found]
    columns = [*asdict(Comparison("audit", 0)), "verdict"]
    return pd.DataFrame(rows, state.annotator_ids[codes].rename("annotator"), columns)


def _held_against(journal: Journal, state: State) -> tuple[Labels, Gold, Floats]:
    """The labels, the trusted answers, and the estimate beside each label."""
    if state.task.compares:
        return pairs.as_items(journal)
    labels = state.labels()
    beliefs = journal.model.posterior(state).consensus()
    if not len(labels):
        return labels, state.trusted(), labels.value
    items, row, _ = distinct(labels.item)
    best = [state.task.best(beliefs[items[some]]) for some in slices(len(items), beliefs.shape[1])]
    return labels, state.trusted(), np.concatenate(best)[row]


def _differs(journal: Journal, state: State) -> Differs:
    return partial(state.task.differs, tolerance=tolerance_of(journal, state))
