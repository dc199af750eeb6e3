"""Working out a payout, and fixing it for good."""

import time
from collections import defaultdict
from decimal import ROUND_FLOOR, Decimal

import numpy as np

from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.account import ZERO
from crowdwise.campaign.money.statements import Payout, payout_of
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.table import Bools, Evidence
from crowdwise.pay.rules import Assessment
from crowdwise.tasks.task import Task

CENT = Decimal("0.01")


def pay(journal: Journal, commit: bool, final: bool) -> Payout:
    with journal.writing() if commit else journal.reading() as state:
        paid = _due(state, final)
        if commit and any(line.labels or line.base for line in paid.lines):
            journal.add(paid)
            return payout_of(state, paid, len(state.payouts))
        return payout_of(state, paid, None)


def assess(state: State, task: Task, evidence: Evidence) -> Assessment:
    settings, rng = state.settings, np.random.default_rng(state.settings.seed)
    found = task.assess(settings.rule, evidence, settings.band or task.band, unsettled(state), rng)
    # Someone who was made an expert is not judged against the crowd, and gets what was held for them.
    expert = np.isin(np.arange(len(state.annotators)), list(state.experts))
    return Assessment(
        np.where(expert, 1, found.score),
        np.where(expert, 1, found.share),
        found.settled | expert,
        found.checked,
    )


def assess_all(state: State) -> Assessment:
    """A request earns the mean of its questions' shares, once every one of them is settled.

    A question that everybody has always answered alike can show nobody's care, and is left out.
    """
    every = [(assess(one, one.task, one.evidence()), one.evidence().labels.value) for one in state.each()]
    telling = [found for found, said in every if found.checked.any() or (said != said[:1]).any()]
    each = telling or [found for found, _ in every]
    score, share, settled, checked = (
        np.array(part) for part in zip(*(vars(one).values() for one in each), strict=True)
    )
    return Assessment(score.mean(axis=0), share.mean(axis=0), settled.min(axis=0), checked.min(axis=0))


def unsettled(state: State) -> Bools:
    """For each label of the evidence, whether its bonus is still to be settled."""
    theirs = state.unsettled.holds(state.question.answers.requests.numbers())
    every = np.append(np.zeros(state.n_labels - len(theirs), bool), theirs)
    return every[state.of_crowd(state.labels())] if state.experts or state.withdrawn else every


def _due(state: State, final: bool) -> records.Paid:
    """What the budget has not covered yet, being late, waits for a top-up."""
    account, settings = state.account, state.settings
    unpaid, waiting = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for request in sorted(state.unpaid - account.debts.keys()):
        unpaid[state.requests[request].annotator].append(request)
    for request in sorted(state.unsettled):
        waiting[state.requests[request].annotator].append(request)
    found = assess_all(state) if waiting else None

    lines, spare = [], account.free
    for code, who in enumerate(state.annotators):
        if not (unpaid[code] or waiting[code] or (final and who.carried)):
            continue
        score, share, checked, settled = None, ZERO, 0, []
        if found is not None and waiting[code]:
            score, checked = float(found.score[code]), int(found.checked[code])
            share = Decimal(f"{found.share[code]:.4f}")
            if final or found.settled[code]:
                settled = [request for request in waiting[code] if request in account.bonuses]
        # A withdrawn label keeps its price, and earns no bonus.
        counted = sum(request in state.question.answers for request in settled)
        bonus = (settings.bonus * share * counted).quantize(CENT, ROUND_FLOOR)
        earned = who.carried + sum(state.requests[request].price for request in unpaid[code])
        base, rounding = earned.quantize(CENT, ROUND_FLOOR), ZERO
        if final and base < earned and (spare is None or state.cost(base + CENT - earned) <= spare):
            base, rounding = base + CENT, base + CENT - earned
            spare = None if spare is None else spare - state.cost(rounding)
        cautious = found is not None and bool(settled) and not found.settled[code]
        held = len(waiting[code]) - len(settled)
        lines.append(
            records.PayLine(
                code,
                unpaid[code],
                settled,
                counted,
                held,
                base,
                rounding,
                bonus,
                score,
                share,
                checked,
                cautious,
            )
        )
    return records.Paid(lines, final, time.time())
