"""Working out a campaign's progress from its model."""

import numpy as np
import pandas as pd

from crowdwise.campaign import findings, requests, routing, tables
from crowdwise.campaign.forecast import forecasts
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.model import loss_of
from crowdwise.campaign.money.account import ZERO
from crowdwise.campaign.money.amounts import tidy
from crowdwise.campaign.progress import Progress, labelled, together, with_names
from crowdwise.campaign.state import State
from crowdwise.planning.forecast import along_curve, estimated_error

AHEAD = 100


def progress_of_all(journal: Journal, state: State) -> Progress:
    return together([progress(one, state.of(one.index)) for one in journal.each().values()], journal.names)


def progress(journal: Journal, state: State) -> Progress:
    return with_names(anonymous_progress(journal, state), state)


def anonymous_progress(journal: Journal, state: State) -> Progress:
    """All that needs a model, and nothing that names an annotator."""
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
    return Progress(
        task=state.task.name,
        goal=settings.goal,
        items=labels.n_items,
        labelled=labelled(state),
        estimated_error=error,
        wanted_error=state.wanted_error,
        history=history,
        next_labels=len(picks),
        next_cost=tidy(sum((state.largest_cost(who) for _, who in picks), ZERO)),
        next_error=ahead,
        notes=notes + (f"The audit measures nothing now: {why}",) * bool(why),
        error=found.error,
        agreement=found.agreement,
        audited=state.n_audited,
        reached=findings.reached(journal),
        routed=routed,
        forecasts=forecasts(journal, state),
        pool=None if state.pool is None else state.pool["size"],
    )
