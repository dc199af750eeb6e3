"""How far a campaign has come, and what more labels should buy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement
from crowdwise.assurance.error import Error
from crowdwise.campaign import findings, requests, routing, tables
from crowdwise.campaign.forecast import Forecast, forecasts
from crowdwise.campaign.guarantee import Guarantee, guarantee_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.model import loss_of
from crowdwise.campaign.money.account import ZERO
from crowdwise.campaign.money.amounts import tidy
from crowdwise.campaign.state import State
from crowdwise.data.table import Id
from crowdwise.planning.forecast import along_curve, estimated_error

AHEAD = 100


@dataclass(frozen=True)
class Progress:
    """`error` is that of the labelled items' consensus, which an audit of so many `audited` items measures.

    The other errors are the model's own estimates for the campaign's `goal`, and so only floors. `reached` is
    whether the wanted error is. Where requests are `routed` around an expert, the next labels are not
    forecast, and the `forecasts` are of the cost to finish the `guarantee`, a looser one and a tighter one.

    `history` has `labels`, `spent` and `estimated_error`, up to now. `next_error` is expected once the open
    requests and `next_labels` more have been answered; those would cost up to `next_cost`, whatever the
    budget. The errors are None while there are too few labels, or if the model gives none.
    `items` counts the campaign's own, and `pool` those of the pool that it draws from, if it has one.

    With several `questions`, each has its own. The fields beside it are then the first one's.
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
    error: Error = field(default=Error(None, None, None, "model"))
    agreement: Agreement = field(default=Agreement(None, None, None))
    audited: int = 0
    reached: bool = False
    routed: bool = False
    guarantee: Guarantee | None = None
    forecasts: tuple[Forecast, ...] = ()
    target: Id | None = None
    questions: Mapping[str, "Progress"] = field(default_factory=dict)


def progress_of_all(journal: Journal, state: State) -> Progress:
    each = {name: progress(one, state.of(one.index)) for name, one in journal.each().items()}
    first = next(iter(each.values()))
    return replace(first, questions=each) if len(each) > 1 else first


def progress(journal: Journal, state: State) -> Progress:
    model, routed = journal.model, routing.is_routed(state)
    history, labels, settings = tables.history(state), state.labels(), state.settings
    ahead, picks, notes = None, [], tuple[str, ...]()
    if (error := model.known_error(state)) is not None:
        posterior, loss, policy = model.posterior(state), loss_of(state), model.method.policy
        last = pd.DataFrame([(len(labels), tidy(state.account.spent), error)], columns=history.columns)
        earlier = history[history["labels"] != len(labels)]
        history = pd.concat([earlier, last], ignore_index=True) if len(earlier) else last

        situation = requests.situation_of(state, lambda: posterior)
        room = np.array([AHEAD if who.standing == "active" else -1 for who in state.annotators], np.int64)
        room[slice(None) if routed else list(state.experts)] = -1
        picks = requests.plan(
            policy,
            situation,
            requests.market_of(state, labels, room, None, None, AHEAD),
            AHEAD,
            settings.seed,
        )
        coming = situation.awaiting(picks).pending
        rng, warm = np.random.default_rng(settings.seed), getattr(posterior, "warm", None)
        now = estimated_error(loss, posterior, state.features, settings.goal)
        if (ahead := state.task.error_after(now, situation, coming, rng)) is None:
            ahead = along_curve(loss, now, situation, coming, lambda less: model.fit(less, rng, warm))
        if state.pool is not None and ahead > 0:  # It is of all the items, and `error` of the typical ones.
            ahead *= error / now
        notes = posterior.report.notes
    found, why = findings.findings(journal), findings.outdated(state)
    paused = tuple(f"{who.id} is paused: {who.cause}." for who in state.annotators if who.cause)
    return Progress(
        task=state.task.name,
        goal=settings.goal,
        items=labels.n_items,
        labelled=int(np.count_nonzero(np.delete(labels.per_item(), list(state.withdrawn)))),
        estimated_error=error,
        wanted_error=state.wanted_error,
        history=history,
        next_labels=len(picks),
        next_cost=tidy(sum((state.largest_cost(who) for _, who in picks), ZERO)),
        next_error=ahead,
        notes=notes + (f"The audit measures nothing now: {why}",) * bool(why) + paused,
        error=found.error,
        agreement=found.agreement,
        audited=state.n_audited,
        reached=findings.reached(journal),
        routed=routed,
        target=settings.target,
        guarantee=guarantee_of(state),
        forecasts=forecasts(journal, state),
        pool=None if state.pool is None else state.pool["size"],
    )
