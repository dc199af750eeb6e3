"""Requests for one annotator at a time, without waiting for a model.

`suggest` does the slow part, in another process, and reserves nothing. `next_request` turns a suggestion into
a request after checking it against the state, so a stale one can do no harm.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Literal

import numpy as np

from crowdwise.campaign import alerts, annotators, answers, findings, items, pool, requests, routing, walk
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.table import Id, Ints

NoWork = Literal["budget", "pool", "error", "paused", "quota", "guarantee", "waiting", "enough"]
BY_LOT = 32
"""With no suggestion, the least asked of so many random items is taken."""
SPARE = 200
"""Items drawn from a pool beyond those needed, since a draw reads the whole pool."""
KNOWN = 500
"""The labelled items among which checks are sought."""
GROWTH = 1.05
"""The estimated error goes into the history each time that the labels grow by this factor."""


@dataclass(frozen=True)
class Suggestions:
    """Items by position, best first. `reached` is whether the wanted error is; `error` is the estimate."""

    items: dict[str, list[int]]
    reached: bool
    labels: int
    error: float | None


def suggest(journal: Journal, present: Sequence[Id], each: int) -> Suggestions:
    """What the policy would ask of these people next. It fits under no lock."""
    model, shares = journal.model, alerts.watch(journal) if present else {}
    if present:
        restock(journal, len(present) * each)
    with journal.reading() as state:
        room = np.full(len(state.annotators), -1)
        room[[state.codes[str(name)] for name in present if str(name) in state.codes]] = each
        routed = np.array([routing.is_routed(state, code) for code in range(len(room))], bool) & (room > 0)
    # Routing may add a record, which others must see at once, so it does not run within the reading.
    picks = (
        routing.route(journal, each * routed, each * int(routed.sum()), requests.open_pairs).picks
        if routed.any()
        else []
    )
    with journal.reading() as state:
        room = np.pad(np.where(routed, -1, room), (0, len(state.annotators) - len(room)), constant_values=-1)
        picks += _planned(journal, state, room)
        queues: dict[str, list[int]] = {}
        for item, code in picks:
            queues.setdefault(str(state.annotators[code].id), []).append(item)
        checks = cache(partial(_checks, journal, state))
        for code, share in shares.items():
            rng = np.random.default_rng([state.settings.seed, len(state.requests), code])
            places = np.flatnonzero(rng.random(each) < share).tolist()
            if room[code] > 0 and places and (own := checks()(code, len(places), rng)):
                name = str(state.annotators[code].id)
                queues[name] = [item for item in queues.get(name, ()) if item not in own]
                for place, item in zip(places, own, strict=False):
                    queues[name].insert(place, item)
        made = Suggestions(queues, findings.reached(journal), state.n_labels, model.known_error(state))
        model.keep()
        return made


def _checks(journal: Journal, state: State) -> Callable[[int, int, np.random.Generator], list[int]]:
    """For an annotator, so many items that will show whether they are guessing: the trusted, and then the
    surest of those labelled."""
    seen = np.setdiff1d(state.evidence().seen(), [*state.held_back()]).astype(np.int64)
    if state.task.compares or not len(seen):
        return lambda code, n, rng: []
    doubts = state.task.doubts(journal.model.posterior(state).consensus(), None)

    def draw(code: int, n: int, rng: np.random.Generator) -> list[int]:
        had = state.annotators[code].items
        known = rng.choice(seen, min(KNOWN + len(had), len(seen)), replace=False)
        known = known[~np.isin(known, list(had))][:KNOWN]
        surest = known[np.argsort(doubts[known], kind="stable")[: max(n, len(known) // 2)]]
        return rng.permutation(surest)[:n].tolist()

    return draw


def _planned(journal: Journal, state: State, room: Ints) -> list[tuple[int, int]]:
    model, count = journal.model, int(room[room > 0].sum())
    situation = requests.situation_of(state, lambda: model.posterior(state))
    market = requests.market_of(state, situation.evidence.labels, room, None, None, count)
    policy = requests.settling(requests.policy_of(journal, state, count), state, count)
    picks = requests.plan(policy, situation, market, count, state.settings.seed)
    if policy is not model.method.policy:
        # Second opinions come first, and would exceed their share, as only a queue's head is used.
        np.random.default_rng([state.settings.seed, len(state.requests)]).shuffle(picks)
    return picks


def restock(journal: Journal, coming: int) -> None:
    """Draw as many items from a pool as `ask` would have, and some to spare."""
    with journal.reading() as state:
        if state.pool is None or len(state.items) >= state.pool["size"]:
            return
        drawn = len(state.items) - len(state.typical_features())
        short = pool.PER_REQUEST * (len(state.requests) + coming) - drawn
        if short <= 0 or findings.reached(journal):
            return
    items.add_drawn(journal, items.picked(journal, pool.shortlist(journal, short + max(SPARE, drawn // 10))))


def note_error(journal: Journal, made: Suggestions) -> None:
    """Takes the lock only if there is something to note."""

    def is_due(state: State) -> bool:
        return made.labels > (1 if made.reached else GROWTH) * (state.history[-1][0] if state.history else 0)

    with journal.reading() as state:
        due = is_due(state)
    if made.error is not None and due:
        with journal.writing() as state:
            if is_due(state):
                journal.add(records.ErrorEstimated(made.labels, made.error))


def next_request(
    journal: Journal, annotator: Id, suggested: Iterable[int], reached: bool | None = None
) -> requests.Request | NoWork:
    """Their oldest open request, or else a new one. `suggested` is read only as far as is needed.

    reached: whether the wanted error is, or None to go by the last estimate in the history.
    """
    with journal.writing() as state:
        answers.expire_due(journal)
        who = state.annotators[code := state.code(annotator)]
        if own := state.open_requests(code):
            return requests.describe(state, own[:1])[0]
        if who.quota is not None and annotators.describe(state, code).answered >= who.quota:
            return "quota"
        if who.standing != "active":
            return "paused"
        if walk.is_met(state):
            return "guarantee"
        if not requests.affordable(state, code, 1):
            return "budget"
        if has_enough(state, reached):
            return "error"
        if routing.is_routed(state, code):
            return _routed(journal, state, code, suggested)
        held = state.held_back()
        item = next(
            (
                item
                for item in chain(suggested, _by_lot(state, code))
                if item not in who.items and item not in held
            ),
            None,
        )
        return "pool" if item is None else requests.hand_out(journal, [(item, code)])[0]


def has_enough(state: State, reached: bool | None) -> bool:
    if state.wanted_error is None or reached is not None:
        return state.wanted_error is not None and bool(reached)
    plain = len(state.questions) == 1 and not (state.n_audited or state.guarantee)
    return plain and bool(state.history) and state.history[-1][2] <= state.wanted_error


def _routed(journal: Journal, state: State, code: int, suggested: Iterable[int]) -> requests.Request | NoWork:
    """Nothing goes by lot here, since only the plan knows whether a label is worth its price."""
    now, untaken = walk.standing_of(state), walk.standing_of(state).untaken
    if code in state.experts:
        items = chain(map(int, walk.due(state)), (item for item in suggested if untaken[item]))
        items = chain(item for item in items if state.skips[item, code] < walk.MOST_SKIPS)
    else:
        had, held = state.annotators[code].items, state.held_back()
        items = chain(
            item
            for item in suggested
            if item not in had and item not in held and (untaken[item] or item in state.drawn)
        )
    if (item := next(items, None)) is not None:
        return requests.hand_out(journal, [(item, code)])[0]
    if now.complete.all():
        return "pool"
    return "enough" if state.walk is not None and code not in state.experts else "waiting"


def _by_lot(state: State, code: int) -> Iterator[int]:
    """A few items that are seldom asked for, and then, if they have had all those, every item."""
    rng, size = np.random.default_rng([state.settings.seed, len(state.requests), code]), state.n_subjects
    yield from sorted(
        rng.integers(size, size=BY_LOT if size else 0).tolist(), key=lambda item: state.asked[item]
    )
    yield from rng.permutation(size).tolist()
