"""The books as plain figures and tables."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.campaign.account import ZERO
from crowdwise.campaign.books import Books
from crowdwise.campaign.money import tidy, written


@dataclass(frozen=True)
class Status:
    """Money includes the platform's fee. `budget` and `free` are None if there is no limit.

    `pending` counts the open requests. `reserved` is their cost, and the largest bonus of every label that
    no payout has settled. `owed` is for late answers that the budget cannot pay yet. `fees` is the platform's
    part of `spent`.
    """

    labels: int
    pending: int
    budget: Decimal | None
    spent: Decimal
    reserved: Decimal
    owed: Decimal
    free: Decimal | None
    fees: Decimal


def status(books: Books) -> Status:
    account = books.account
    budget, free = (None if amount is None else tidy(amount) for amount in (account.budget, account.free))
    fees = account.spent - account.spent / (1 + books.settings.fee)
    spent, reserved, owed = map(tidy, (account.spent, account.reserved, account.owed))
    return Status(books.n_labels, len(books.pending), budget, spent, reserved, owed, free, tidy(fees))


def terms(books: Books) -> pd.DataFrame:
    """For each annotator: standing, terms, open requests, the price of their answers, and bonus paid."""
    earned, held = [ZERO] * len(books.people), [0] * len(books.people)
    for order in books.orders:
        earned[order.annotator] += ZERO if order.answered is None else order.price
        held[order.annotator] += order.state == "open"
    columns = {
        "standing": [person.standing for person in books.people],
        "price": [tidy(person.price) for person in books.people],
        "cap": pd.array([person.cap for person in books.people], dtype="Int64"),
        "pending": held,
        "earned": [tidy(amount) for amount in earned],
        "bonus": [tidy(person.bonus) for person in books.people],
    }
    return pd.DataFrame(columns, index=books.annotators.rename("annotator"))


def records_as_tables(books: Books) -> dict[str, pd.DataFrame]:
    """Everything that was put into the campaign or happened in it, by the name of its file."""
    items, annotators, labels = books.items.index, books.annotators, books.labels()
    paid = [request + 1 for request in sorted(books.answers)]
    orders, numbers = books.orders, range(len(books.orders))
    requests = {
        "request": [number + 1 for number in numbers],
        "item": items[[order.item for order in orders]],
        "annotator": annotators[[order.annotator for order in orders]],
        "state": [order.state for order in orders],
        "price": [written(order.price) for order in orders],
        "cost": [written(order.cost) for order in orders],
        "asked": [_time(order.asked) for order in orders],
        "answered": [_time(order.answered) for order in orders],
        "seconds": pd.array([order.seconds for order in orders], dtype="Float64"),
        "owed": [number in books.account.debts for number in numbers],
    }
    return {
        "items": books.items.copy(),
        "labels": pd.DataFrame(
            {
                "item": items[labels.item],
                "annotator": annotators[labels.annotator],
                "label": books.task.decode(labels.value),
                "request": pd.array([None] * (len(labels) - len(paid)) + [*paid], dtype="Int64"),
            }
        ),
        "gold": pd.DataFrame(
            {"item": items[list(books.gold)], "gold": _decoded(books, list(books.gold.values()))}
        ),
        "requests": pd.DataFrame(requests),
        "events": pd.DataFrame(
            {
                "time": [_time(time) for time, *_ in books.changes],
                "request": [request + 1 for _, request, *_ in books.changes],
                "event": [event for *_, event, _ in books.changes],
                "label": _decoded(books, [value for *_, value in books.changes]),
            }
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
                for entry in books.account.entries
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
                for number, paid in enumerate(books.payouts, 1)
                for line in paid.lines
            ],
            columns=["payout", "time", "annotator", "labels", "base", "bonus", "total", "score"],
        ),
        "history": history(books),
    }


def history(books: Books) -> pd.DataFrame:
    rows = [(labels, tidy(spent), error) for labels, spent, error in books.history]
    return pd.DataFrame(rows, columns=["labels", "spent", "estimated_error"])


def _decoded(books: Books, values: list[Any]) -> "pd.Series[Any]":
    given = iter(books.task.decode(np.array([v for v in values if v is not None], np.float64)).tolist())
    return pd.Series([None if value is None else next(given) for value in values], dtype=object)


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
