"""How far a campaign has come, and what more labels should buy."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from crowdwise.campaign import asking, views
from crowdwise.campaign.account import ZERO
from crowdwise.campaign.books import Books
from crowdwise.campaign.fitting import Fitter
from crowdwise.campaign.money import tidy
from crowdwise.planning.forecast import error_after, estimated_error
from crowdwise.planning.policy import Policy

AHEAD = 100


@dataclass(frozen=True)
class Progress:
    """Errors are the model's own estimates, of an RMSE or an error rate, for the campaign's `goal`.

    `history` has `labels`, `spent` and `estimated_error`, up to now. `next_error` is expected once the open
    requests and `next_labels` more have been answered; those would cost up to `next_cost`, whatever the
    budget. The errors are None while there are too few labels, or if the model gives none.
    `items` counts the campaign's own, and `pool` those of the pool that it draws from, if it has one.
    """

    task: str
    goal: str
    items: int
    labelled: int
    estimated_error: float | None
    wanted_error: float | None
    history: pd.DataFrame
    next_labels: int
    next_cost: Decimal
    next_error: float | None
    notes: tuple[str, ...]
    pool: int | None = None


def progress(books: Books, fitter: Fitter, policy: Policy) -> Progress:
    history, labels, settings = views.history(books), books.labels(), books.settings
    error, ahead, picks, notes = None, None, [], tuple[str, ...]()
    if asking.can_estimate(books) and np.isfinite(fitter.error(books)):
        error, posterior = fitter.error(books), fitter.posterior(books)
        now = pd.DataFrame([(len(labels), tidy(books.account.spent), error)], columns=history.columns)
        earlier = history[history["labels"] != len(labels)]
        history = pd.concat([earlier, now], ignore_index=True) if len(earlier) else now

        situation = asking.situation_of(books, lambda: posterior)
        room = np.array([AHEAD if person.standing == "active" else -1 for person in books.people], np.int64)
        picks = asking.plan(
            policy, situation, asking.market_of(books, labels, room, None, None, AHEAD), AHEAD, settings.seed
        )
        coming = situation.awaiting(picks).pending
        rng, warm = np.random.default_rng(settings.seed), getattr(posterior, "warm", None)
        ahead = error_after(books.task, situation, coming, lambda less: fitter.model(less, rng, warm), rng)
        if books.pool is not None and ahead > 0:  # It is of all the items, and `error` of the typical ones.
            ahead *= error / estimated_error(books.task, posterior, books.features, settings.goal)
        notes = posterior.report.notes
    return Progress(
        task=settings.task,
        goal=settings.goal,
        items=labels.n_items,
        labelled=int(np.count_nonzero(labels.per_item())),
        estimated_error=error,
        wanted_error=books.wanted_error,
        history=history,
        next_labels=len(picks),
        next_cost=tidy(sum((books.cost(books.people[who].price + settings.bonus) for _, who in picks), ZERO)),
        next_error=ahead,
        notes=notes,
        pool=None if books.pool is None else books.pool["size"],
    )
