"""Where a campaign's guarantee stands, and the records that take it further.

The standing is worked out afresh from the walk's steps and the expert's answers as they are now. So a late
answer, a correction or a withdrawal needs no rule of its own.

Several questions share one walk and its coins, since the expert answers them all at once. Each counts its own
catches, and the walk ends as soon as one has enough. To end early only lets fewer wrong labels pass.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from weakref import WeakKeyDictionary

import numpy as np

from crowdwise.assurance.guarantee import allowed_wrong, catches_allowed, coins, outcome, salt_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.table import Bools, Floats, Ints

MOST_SKIPS = 3
"""An expert is not asked again about an item that they have skipped so often."""


@dataclass(frozen=True)
class Standing:
    """By item: whether it has a `trusted` answer, is `out` with an expert, or is `declined` by every expert.
    It is `complete` if it has a trusted answer to every question.

    By step of the walk: the `item`, its fixed `value`, and whether it was `checked`, `caught`, has `passed`,
    or is `void`.
    """

    trusted: Bools
    out: Bools
    declined: Bools
    item: Ints
    value: Floats
    checked: Bools
    caught: Bools
    passed: Bools
    void: Bools
    ended: bool
    complete: Bools
    most_caught: int
    withdrawn: Bools

    def among(self, steps: Bools | slice) -> Bools:
        """By item, whether it is at one of these steps."""
        found = np.zeros(len(self.trusted), bool)
        found[self.item[steps]] = True
        return found

    @cached_property
    def unsettled(self) -> Bools:
        return ~self.trusted & ~self.withdrawn & ~self.among(self.passed)

    @cached_property
    def untaken(self) -> Bools:
        """The items that the walk can still take, and that a cheap label could still help."""
        return ~self.complete & ~self.withdrawn & ~self.out & ~self.among(slice(None)) & (not self.ended)


_standings = WeakKeyDictionary[State, tuple[int, list[Standing]]]()


def standing_of(state: State) -> Standing:
    oversight, standings = _standings.get(state.of(0), (-1, []))
    if oversight != state.oversight:
        _standings[state.of(0)] = state.oversight, (standings := _standings_now(state))
    return standings[state.index]


def _standings_now(state: State) -> list[Standing]:
    views, (out, declined) = state.each(), np.zeros((2, len(state.items)), bool)
    trusted = [np.bincount(view.trusted().item, minlength=len(out)) > 0 for view in views]
    complete, experts = (
        np.all(trusted, axis=0),
        [k for k in state.experts if state.annotators[k].standing == "active"],
    )
    out[[request.item for request in state.pending.values() if request.annotator in state.experts]] = True
    declined[
        [item for item, _ in state.skips if all(state.skips[item, code] >= MOST_SKIPS for code in experts)]
    ] = True
    withdrawn = (
        np.bincount(list(state.withdrawn), minlength=len(out)) > 0 if state.withdrawn else np.zeros_like(out)
    )
    # The check of a withdrawn item is never answered, and so counts as a catch.
    declined = (declined & bool(experts) | withdrawn) & ~complete
    item = np.concatenate([np.empty(0, np.int64), *(step.item for step in state.steps)])
    checked = np.concatenate([np.empty(0, bool), *(step.checked for step in state.steps)])
    values, catches, outcomes = [], [], []
    for view, has in zip(views, trusted, strict=True):
        value = np.concatenate(
            [view.question.coded([]), *((step.value, *step.more)[view.index] for step in state.steps)]
        )
        known, answered, caught = view.trusted(), checked & has[item], checked & declined[item]
        answers = known.value[np.searchsorted(known.item, item[answered])]
        caught[answered] = view.task.differs(value[answered], answers, view.tolerance)
        # Gold clears no catch of the expert's, since the labels that pass are held against the expert too.
        if (overruled := checked & np.isin(item, list(view.question.gold))).any():
            theirs = view.experts_answers()
            overruled &= np.isin(item, list(theirs))
            said = view.question.coded(theirs[one] for one in item[overruled].tolist())
            caught[overruled] |= view.task.differs(value[overruled], said, view.tolerance)
        values.append(value)
        catches.append(caught)
        outcomes.append(
            outcome(checked, caught, checked & ~answered, state.walk.catches if state.walk else 1)
        )
    passed, void = (
        np.all([one.passed for one in outcomes], axis=0),
        np.any([one.void for one in outcomes], axis=0),
    )
    ended, most = any(one.ended for one in outcomes), max(int(caught.sum()) for caught in catches)
    return [
        Standing(
            has, out, declined, item, value, checked, caught, passed, void, ended, complete, most, withdrawn
        )
        for has, value, caught in zip(trusted, values, catches, strict=True)
    ]


def is_met(state: State) -> bool:
    return state.guarantee is not None and not any(standing_of(view).unsettled.any() for view in state.each())


def due(state: State) -> Ints:
    """What the experts must answer and have not been asked: the audit, the checks, and what a walk has left.

    Those that an expert has skipped come last.
    """
    now = standing_of(state)
    rest = np.flatnonzero(now.among(now.void) | ~now.among(slice(None))) if now.ended else now.item[:0]
    drawn = np.array(state.drawn if state.walk is None else [], np.int64)
    items = np.concatenate([drawn, now.item[now.checked & ~now.void], rest])
    items = items[~(now.complete | now.out | now.declined)[items]]
    return items[np.argsort(np.isin(items, [item for item, _ in state.skips]), kind="stable")]


def begin(journal: Journal, terms: records.GuaranteeSet, rate: float) -> None:
    """The rate is fixed for good, before any coin is looked at."""
    with journal.writing() as state:
        if state.walk is None and state.guarantee == terms and terms.share is not None:
            allowed = allowed_wrong(terms.share, len(state.items) - len(state.withdrawn))
            journal.add(
                records.WalkBegun(
                    len(state.items),
                    allowed,
                    rate,
                    catches_allowed(allowed, rate, terms.confidence),
                    reduce(lambda salt, view: salt_of(view.evidence(), salt), state.each(), len(state.risks)),
                )
            )


def take(journal: Journal, items: Ints, values: list[Floats]) -> None:
    """Fix every question's labels, in this order. Only then are the coins looked at, and stored with them."""
    with journal.writing() as state:
        if state.walk is not None and (free := standing_of(state).untaken[items]).any():
            checked = coins(state.settings.seed, state.walk.salt, len(state.items), state.walk.rate)[
                items[free]
            ]
            journal.add(
                records.Walked(items[free], values[0][free], checked, tuple(one[free] for one in values[1:]))
            )
