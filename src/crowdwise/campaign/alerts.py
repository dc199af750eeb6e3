"""Watching the annotators: who is guessing, who has changed, and who is too fast."""

from dataclasses import dataclass, replace
from statistics import median
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from crowdwise.campaign.annotators import set_standing
from crowdwise.campaign.columns import taken
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State
from crowdwise.data.table import Id, Ints
from crowdwise.pay.conduct import Conduct, checker, conduct

CLEAR = np.log(100)
"""The log odds at which someone is taken to be guessing. Honest work reaches them once in a hundred at
most."""
CHANGED, LEAST_CHANGE = np.log(50), 0.15
CLEARED, DOUBTED, MOST_CHECKS = -2.0, 0.5, 80
"""Someone gets extra checks until the log odds of guessing are below the first, or they have had so many.
They get them again while those of their latest checks are above the second."""
SPOT_CHECKS, OVERLAP = 1 / 6, 0.75
"""The share of checks among the requests of someone who is cleared, unless the second share of their labels
has a check anyway."""
FEWEST_TIMINGS, LATEST_TIMINGS = 10, 20
FASTEST, OF_THE_USUAL = 0.6, 0.25
"""An answer is too fast in under so many seconds, or in under this share of the others' usual time."""
LEAST_NEW, NEW_SHARE = 3, 0.01
"""A server looks again after so many new labels, and this share more."""
GUESSING = "the answers agree with trusted answers and other people's no more than guesses would"


@dataclass(frozen=True)
class Alert:
    annotator: Id
    kind: Literal["paused", "guessing", "changed", "fast"]
    words: str


def alerts(journal: Journal) -> list[Alert]:
    with journal.reading() as state:
        each, found = _conduct(state), _too_fast(state)
        guessing = _guessing(state, each)
        for code, who in enumerate(state.annotators):
            if who.cause:
                found.append(Alert(who.id, "paused", f"Paused automatically: {who.cause}."))
            elif who.standing == "active" and code in guessing:
                found.append(Alert(who.id, "guessing", f"It looks like guessing: {GUESSING}."))
            for name, one in each.items() if who.standing == "active" else ():
                if one.change[code] > CHANGED and abs(one.after[code] - one.before[code]) > LEAST_CHANGE:
                    on = f" on {name}" * (len(state.questions) > 1)
                    span = f"from about {one.before[code]:.2f} to {one.after[code]:.2f}"
                    found.append(Alert(who.id, "changed", f"The quality{on} went {span}."))
        return found


_watched = WeakKeyDictionary[State, tuple[int, dict[str, Conduct]]]()


def watch(journal: Journal) -> dict[int, float]:
    """For a server: pause those who are clearly guessing. Returns the share of checks that others need."""
    with journal.reading() as state:
        labels, each = _watched.get(state, (0, {}))
        if state.n_labels >= labels * (1 + NEW_SHARE) + LEAST_NEW:
            _watched[state] = labels, each = state.n_labels, _conduct(state)
        guessing = [code for code in _guessing(state, each) if _is_watched(state, code)]
    for code in guessing:
        with journal.writing() as state:
            if _is_watched(state, code):
                set_standing(journal, state.annotators[code].id, "paused", GUESSING)
    if not each:
        return {}
    whole, lately, checked = (
        np.sum([getattr(one, name) for one in each.values()], axis=0)
        for name in ("guessing", "lately", "checked")
    )
    doubted = ((whole > CLEARED) & (checked < MOST_CHECKS * len(each))) | (lately > DOUBTED)
    shares = {}
    for code, who in enumerate(state.annotators):
        if code >= len(doubted) or doubted[code]:
            shares[code] = 1.0
        elif checked[code] < OVERLAP * len(who.items) * len(each):
            shares[code] = SPOT_CHECKS
    return {code: share for code, share in shares.items() if _is_watched(state, code)}


def _is_watched(state: State, code: int) -> bool:
    who = state.annotators[code]
    return who.standing == "active" and not (who.vouched or code in state.judges or code in state.experts)


def _guessing(state: State, each: dict[str, Conduct]) -> list[int]:
    """On all the questions together."""
    odds = np.sum([one.guessing for one in each.values()], axis=0)
    return np.flatnonzero(odds > CLEAR).tolist()


def _conduct(state: State) -> dict[str, Conduct]:
    found = {}
    for view in state.each() if state.question.answers else ():
        check = checker(view.task.pay_rules["default"])
        checks = check(view.evidence()) if check else None
        if checks is not None and len(checks.item):
            found[view.question.name] = conduct(checks, _ages(view, checks.item, checks.annotator))
    return found


def _ages(state: State, item: Ints, annotator: Ints) -> Ints:
    """Labels from elsewhere count as the oldest."""
    numbers, size = state.question.answers.requests.numbers(), len(state.annotators)
    asked = state.requests.pairs(numbers)
    asked = replace(asked, item=state.subjects(asked.item, taken(state.requests.other, numbers)))
    order = pd.Series(np.arange(len(asked)), asked.item * size + asked.annotator).groupby(level=0).last()
    when = order.reindex(item * size + annotator).fillna(
        pd.Series(-1 - item, item * size + annotator).groupby(level=0).last()
    )
    return when.groupby(annotator).rank(method="dense", ascending=False).to_numpy(np.int64) - 1


def _too_fast(state: State) -> list[Alert]:
    paces = {}
    for code, who in enumerate(state.annotators):
        timings = taken(state.requests.seconds, taken(who.requests))
        if len(timings := timings[~np.isnan(timings)]) >= FEWEST_TIMINGS and code not in state.judges:
            paces[code] = float(np.median(timings[-LATEST_TIMINGS:]))
    usual = median(paces.values()) if len(paces) > 2 else None
    return [
        Alert(
            state.annotators[code].id,
            "fast",
            f"The latest answers took {pace:.2g} seconds each"
            + (f", and {usual:.2g} is usual." if usual else "."),
        )
        for code, pace in paces.items()
        if state.annotators[code].standing == "active" and pace < max(FASTEST, OF_THE_USUAL * (usual or 0))
    ]
