"""A campaign as plain tables."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from crowdwise.campaign.annotators import describe
from crowdwise.campaign.answers import current
from crowdwise.campaign.estimates import predicted
from crowdwise.campaign.findings import consensus
from crowdwise.campaign.flags import flags_table
from crowdwise.campaign.guarantee import walk_table
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.amounts import tidy, written
from crowdwise.campaign.money.worth import cost_per_right, judges_table
from crowdwise.campaign.pairs import audit_table, subject_columns
from crowdwise.campaign.state import State
from crowdwise.campaign.storage.records import Value
from crowdwise.models.posterior import annotators_table

_QUALITY = ["quality", "quality_low", "quality_high"]


def annotators(journal: Journal) -> pd.DataFrame:
    """Each one's figures from the model, then standing, terms, open requests, earnings and bonus paid."""
    with current(journal) as state:
        figures = _figures(journal, state)
        done = [describe(state, code) for code in range(len(state.annotators))]
        terms = {
            "standing": [one.standing for one in done],
            "price": [one.price for one in done],
            "cap": pd.array([who.cap for who in state.annotators], dtype="Int64"),
            "pending": [one.pending for one in done],
            "earned": [one.earned for one in done],
            "bonus": [tidy(who.bonus) for who in state.annotators],
        }
        if state.experts:
            terms["expert"] = np.isin(np.arange(len(figures)), list(state.experts))
        if state.judges:
            terms["judge"] = [code in state.judges for code in range(len(figures))]
        if any(who.cause for who in state.annotators):
            terms["cause"] = [who.cause for who in state.annotators]
        return figures.join(pd.DataFrame(terms | cost_per_right(journal, state), figures.index))


def qualities(journal: Journal, state: State) -> pd.DataFrame:
    return _figures(journal, state)[_QUALITY]


def _figures(journal: Journal, state: State) -> pd.DataFrame:
    posterior = journal.model.posterior(state)
    figures = annotators_table(posterior, state.labels().per_annotator(), state.annotator_ids)
    if state.experts:  # The model has none of their answers as labels, and so no figures of them.
        expert = np.isin(np.arange(len(figures)), list(state.experts))
        figures.loc[expert, figures.select_dtypes(float).columns] = np.nan
        figures.loc[expert, _QUALITY] = 1.0
    return figures


def question_tables(journal: Journal) -> dict[str, pd.DataFrame]:
    """Those that each question has its own of."""
    with current(journal) as state:
        steps = {"guarantee": walk_table(state)} if state.risks or state.guarantee else {}
        judges = {"judges": judges_table(journal, state)} if state.judges else {}
        estimates = {
            "annotators": annotators(journal),
            "consensus": consensus(journal),
            "predictions": predicted(journal, state.features, state.items.index),
        }
        return _answers_given(state) | steps | judges | estimates


def _answers_given(state: State) -> dict[str, pd.DataFrame]:
    labels, question = state.labels(), state.question
    paid = [request + 1 for request in sorted(question.answers)]
    return {
        "labels": pd.DataFrame(
            {
                **subject_columns(state, labels.item, labels.other),
                "annotator": state.annotator_ids[labels.annotator],
                "label": state.task.decode(labels.value),
                "request": pd.array([None] * (len(labels) - len(paid)) + [*paid], dtype="Int64"),
                **({} if labels.confidence is None else {"confidence": labels.confidence}),
            }
        ),
        "gold": _answers(state, "gold", [item for item in question.gold if item not in question.audited]),
        "audit": audit_table(state)
        if state.task.compares
        else _answers(state, "label", sorted(question.audited)),
        "history": history(state),
    }


def _events(state: State) -> pd.DataFrame:
    changes = list(state.changes)
    labels = [iter(_decoded(one, [c[3] for c in changes if c[4] == one.index])) for one in state.each()]
    names = [None if value is None else state.questions[k].name for *_, value, k in changes]
    return pd.DataFrame(
        {
            "time": [_time(time) for time, *_ in changes],
            "request": [request + 1 for _, request, *_ in changes],
            "event": [event for _, _, event, *_ in changes],
            **({"question": names} if len(labels) > 1 else {}),
            "label": pd.Series([next(labels[k]) for *_, k in changes], dtype=object),
        }
    )


def common_tables(state: State) -> dict[str, pd.DataFrame]:
    """The items, and all that happened to the requests and the money, by the name of its file."""
    annotators = state.annotator_ids
    studies = [
        (who.id, one.study, one.session.partition(" ")[2], _time(one.time))
        for who in state.annotators
        for one, _ in who.studies
    ]
    asked, numbers = state.requests, range(len(state.requests))
    requests = {
        "request": [number + 1 for number in numbers],
        **subject_columns(state, [one.item for one in asked], [one.other for one in asked]),
        "annotator": annotators[[one.annotator for one in asked]],
        "state": [one.state for one in asked],
        "price": [written(one.price) for one in asked],
        "cost": [written(one.cost + (one.billed or 0)) for one in asked],
        "asked": [_time(one.asked) for one in asked],
        "answered": [_time(one.answered) for one in asked],
        "seconds": pd.array([one.seconds for one in asked], dtype="Float64"),
        "owed": [number in state.account.debts for number in numbers],
    }
    return {
        "items": state.items.copy(),
        "requests": pd.DataFrame(requests),
        "events": _events(state),
        **({"flags": flags_table(state)} if state.flags else {}),
        **(
            {"participants": pd.DataFrame(studies, columns=["annotator", "study", "session", "time"])}
            if studies
            else {}
        ),
        "ledger": pd.DataFrame(
            [
                (
                    _time(entry.time),
                    entry.kind,
                    None if entry.request is None else entry.request + 1,
                    written(entry.amount),
                    entry.purpose,
                )
                for entry in state.account.entries
            ],
            columns=["time", "kind", "request", "amount", "purpose"],
        ).astype({"request": "Int64"}),
        "payouts": pd.DataFrame(
            [
                (
                    number,
                    _time(paid.time),
                    annotators[line.annotator],
                    line.labels,
                    line.base,
                    line.bonus,
                    line.base + line.bonus,
                    line.score,
                )
                for number, paid in enumerate(state.payouts, 1)
                for line in paid.lines
            ],
            columns=["payout", "time", "annotator", "labels", "base", "bonus", "total", "score"],
        ),
    }


def history(state: State) -> pd.DataFrame:
    rows = [(labels, tidy(spent), error) for labels, spent, error in state.history]
    return pd.DataFrame(rows, columns=["labels", "spent", "estimated_error"])


def _answers(state: State, column: str, items: list[int]) -> pd.DataFrame:
    values = _decoded(state, [state.question.gold[item] for item in items])
    return pd.DataFrame({"item": state.items.index[items], column: values})


def _decoded(state: State, values: list[Value | None]) -> pd.Series:
    given = iter(state.task.decode(state.question.coded(v for v in values if v is not None)).tolist())
    return pd.Series([None if value is None else next(given) for value in values], dtype=object)


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
