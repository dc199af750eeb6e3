"""What to ask of whom in a campaign that has an expert.

First the expert answers a small random audit, which the crowd labels too. Then cheap labels are bought while
they save more of the expert's time than they cost. Under a guarantee the walk follows, and without one the
expert gets the doubtful items that the budget covers.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from crowdwise.assurance.guarantee import allowed_wrong
from crowdwise.assurance.sample import audit_order
from crowdwise.campaign import walk
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State, pairs
from crowdwise.campaign.storage import records
from crowdwise.data.table import Bools, Floats, Ints
from crowdwise.errors import note
from crowdwise.planning import checking, purchases
from crowdwise.planning.market import Market

Stop = Literal["budget", "pool", "annotators", "waiting", "guarantee"]
TOO_DEAR = (
    "nobody else is cheaper. Give the expert a price, the worth of their time, with `add --annotators`."
)
AUDIT_BUDGET = 0.15
"""Without a guarantee, the first audit takes at most this share of the budget."""
HORIZON = 0.1
"""Without a guarantee or a budget, it plans as if it could send this share of the items to the expert."""
SHORTLIST = 12
"""The annotators whose labels are valued on every item in one round."""
CHOICE, MOST_PAIRS = 2, 500_000
"""The others' are valued on so many items for each request that they have room for, so many pairs at once."""
AT_A_TIME = 4096
"""Of the best buys. Between two such parts, those of annotators with no more room are dropped."""
FEW_WAITING = 0.05
"""The walk begins once no more than this share of the items are waiting for a cheap label."""
STRIDE = 0.05
"""The walk takes at least this share of the items at a time. Between two strides the model is fitted
again."""
SURELY_SENT = 2.0
"""An item whose doubt is so many times the limit goes to the expert before the walk, and teaches the
model."""


class Basket:
    """The picks of one batch, within each annotator's room and the free money."""

    def __init__(self, state: State, room: Ints, n: int) -> None:
        self.picks: list[tuple[int, int]] = []
        self.room, self.priced_out, self._n = room.clip(0), False, n
        self._state, self._money = state, state.account.free
        self._held = Counter(request.annotator for request in state.pending.values())

    @property
    def wanted(self) -> int:
        return self._n - len(self.picks)

    def add(self, item: int, annotator: int) -> bool:
        if not self.wanted or not self.room[annotator]:
            return False
        if self._money is not None:
            if (cost := self._state.largest_cost(annotator)) > self._money:
                self.room[annotator], self.priced_out = 0, True
                return False
            self._money -= cost
        self.picks.append((item, annotator))
        self.room[annotator] -= 1
        self._held[annotator] += 1
        return True

    def add_for_expert(self, item: int) -> bool:
        """It goes to whoever has skipped it least, and then has least to do."""
        skips = self._state.skips
        able = sorted(self._state.experts, key=lambda code: (skips[item, code], self._held[code], code))
        return any(self.add(item, code) for code in able if skips[item, code] < walk.MOST_SKIPS)

    @property
    def experts_free(self) -> bool:
        return self.wanted > 0 and bool(self.room[list(self._state.experts)].any())


@dataclass(frozen=True)
class Route:
    """Either `picks` and why there are no more, or a record to add `first`, after which to route again."""

    picks: list[tuple[int, int]]
    stop: Stop = "waiting"
    first: Callable[[], None] | None = None


def is_routed(state: State, annotator: int | None = None) -> bool:
    """For the goal `model` the crowd keeps to its policy, and an expert works only when named."""
    aims_at_labels = state.guarantee is not None or state.settings.goal == "labels"
    return bool(state.experts) and (aims_at_labels or annotator in state.experts)


def route(journal: Journal, room: Ints, n: int, market: Callable[[State], Market]) -> Route:
    """It holds the lock only to add a record, unless the caller holds it throughout."""
    while True:
        with journal.reading() as state:
            padded = np.pad(room, (0, len(state.annotators) - len(room)), constant_values=-1)
            found = _next(journal, state, Basket(state, padded, n), market)
        if found.first is None:
            return found
        found.first()


def _next(journal: Journal, state: State, basket: Basket, market: Callable[[State], Market]) -> Route:
    now, price = walk.standing_of(state), expert_price(state)
    if walk.is_met(state):
        return Route([], "guarantee")
    if price is None:
        return Route([], "annotators")
    if not state.drawn and len(sample := _sample(state, now, price)):
        return Route([], first=partial(_draw, journal, sample))
    for item in (due := walk.due(state)).tolist():
        if not basket.experts_free:
            break
        basket.add_for_expert(item)
    untaken = np.flatnonzero(now.untaken & ~now.declined)
    if (
        basket.wanted
        and (state.walk is not None or is_audited(state, price, market, basket))
        and len(untaken)
    ):
        first = _buy(journal, state, basket, untaken, price, market)
        if first is not None:
            return Route([], first=first)
    if basket.priced_out:
        return Route(basket.picks, "budget")
    if basket.picks or state.pending or len(due) or len(untaken):
        return Route(basket.picks)
    return Route([], "annotators" if (now.declined & ~now.withdrawn).any() else "pool")


def expert_price(state: State) -> float | None:
    """The mean cost of the experts at work, or None if there is none."""
    costs = [float(state.largest_cost(k)) for k in state.experts if state.annotators[k].standing == "active"]
    return float(np.mean(costs)) if costs else None


def cheaper_crowd(state: State, price: float) -> tuple[Ints, Floats]:
    """Those at work who cost less than the expert, or are free judges, and their cost as a share of that."""
    costs = np.array([float(state.largest_cost(code)) for code in range(len(state.annotators))])
    active = np.array([who.standing == "active" for who in state.annotators])
    free = np.isin(np.arange(len(costs)), list(state.judges)) & (costs == 0)
    crowd = np.setdiff1d(np.flatnonzero(active & ((costs < price) | free)), list(state.experts)).astype(
        np.int64
    )
    return crowd, costs[crowd] / (price or 1)


def _sample(state: State, now: walk.Standing, price: float) -> Ints:
    size = checking.audit_size(len(state.items)) - min(len(one.audited) for one in state.questions)
    if state.guarantee is None and state.account.budget is not None and price:
        size = min(size, int(AUDIT_BUDGET * float(state.account.budget) / price))
    if size <= 0 or state.walk is not None:
        return now.item[:0]
    items = np.flatnonzero(~now.complete & ~now.withdrawn)
    return items[audit_order(state.items.index[items], state.settings.seed)[:size]]


def _draw(journal: Journal, items: Ints) -> None:
    with journal.writing() as state:
        if not state.drawn:
            journal.add(records.AuditDrawn(items))
            if crowd_is_too_dear(state):
                note(f"Only the expert is asked: {TOO_DEAR}")


def crowd_is_too_dear(state: State) -> bool:
    others = {code for code, who in enumerate(state.annotators) if who.standing == "active"} - {
        *state.experts
    }
    return bool(others) and not len(cheaper_crowd(state, expert_price(state) or 0)[0])


def is_audited(
    state: State, price: float, market: Callable[[State], Market], basket: Basket | None = None
) -> bool:
    """Whether enough of the first audit, and of the crowd's labels on it, is in. Those labels go in
    `basket`."""
    now = walk.standing_of(state)
    items, (crowd, cost) = np.array(state.drawn, np.int64), cheaper_crowd(state, price)
    waiting = ~(now.complete | now.declined)[items] | np.isin(items, pairs(state.pending.values()).item)
    if len(crowd) and len(items):
        asked = ~market(state).is_open(items, crowd[:, None])
        if basket is not None:
            for row, column in purchases.trials(asked, cost, basket.room[crowd] > 0):
                basket.add(int(items[column]), int(crowd[row]))
        waiting[[column for _, column in purchases.trials(asked, cost, cost >= 0)]] = True
    return bool(waiting.sum() <= FEW_WAITING * len(items))


def doubts_of(journal: Journal, state: State) -> Floats:
    """The chance that each item's estimate differs from the expert's answer."""
    return np.minimum(together(each := _doubts(journal, state)) * each.sum(axis=0), 1)


def _doubts(journal: Journal, state: State) -> Floats:
    """Questions x items."""
    return np.array(
        [
            one.task.doubts(one.task.cautious(journal.of(one.index).model.posterior(one)), one.tolerance)
            for one in state.each()
        ]
    )


def together(doubts: Floats) -> float:
    """The factor on the sum of questions x items doubts. The question with most mistakes ends the walk."""
    return float(doubts.sum(axis=1).max() / doubts.sum()) if len(doubts) > 1 and doubts.any() else 1.0


def _outlook(
    journal: Journal, state: State, items: Ints, crowd: Ints, cost: Floats, market: Callable[[State], Market]
) -> purchases.Outlook:
    factor, each = together(every := _doubts(journal, state)), every[:, items]
    doubt = np.minimum(factor * each.sum(axis=0), 1)
    if not len(crowd):
        return purchases.Outlook(doubt, [], [], cost, [])
    outcomes = [
        one.task.doubts_after(journal.of(one.index).model.posterior(one), items, crowd, one.tolerance)
        for one in state.each()
    ]
    chances, after = zip(*(purchases.of_all(own, each) for own in zip(*outcomes, strict=True)), strict=True)
    is_open = list(market(state).is_open(items, crowd[:, None]))
    return purchases.Outlook(doubt, list(chances), [factor * one for one in after], cost, is_open)


def prospect_of(state: State, doubts: Floats, share: float | None = None) -> checking.Prospect:
    """Of the walk under way, or else of the best new one, for the guarantee's share or another."""
    assert state.guarantee is not None
    if state.walk is not None and share is None:
        now = walk.standing_of(state)
        return checking.prospect(doubts, state.walk.rate, state.walk.catches - now.most_caught)
    allowed = allowed_wrong(share or state.guarantee.share or 0, len(state.items) - len(state.withdrawn))
    return checking.best_prospect(doubts, allowed, state.guarantee.confidence)


def _buy(
    journal: Journal,
    state: State,
    basket: Basket,
    items: Ints,
    price: float,
    market: Callable[[State], Market],
) -> Callable[[], None] | None:
    """Fills the basket, or gives the walk's next record if the expert has nothing else to do."""
    rng = np.random.default_rng([state.settings.seed, len(state.requests), state.n_labels])
    (crowd, cost), market = _shortlist(journal, state, basket, price, rng), cache(market)
    outlook = _outlook(journal, state, items, crowd, cost, market)
    busy = np.isin(items, [*pairs(state.pending.values()).item.tolist(), *(item for item, _ in basket.picks)])
    if (terms := state.guarantee) is None:
        free = state.account.free
        money = (
            float(free) / price if free is not None and price else max(HORIZON * len(items), basket.wanted)
        )
        limit = purchases.limit_for(outlook, money)
        unchecked, sent = 1.0, outlook.doubt / limit
    else:
        plan = prospect_of(state, outlook.doubt)
        limit = max(plan.limit, float(purchases.LIMITS[-1]))
        unchecked, sent = 1 - plan.rate, outlook.doubt / limit / SURELY_SENT
    returns = outlook.returns(limit) * unchecked
    returns[:, busy] = 0
    busy |= (wanting := returns.max(axis=0, initial=0) > 1)
    taken = _fill(state, basket, np.vstack([returns, np.where(busy, 0, sent)]), items, crowd, rng)
    # Where the shortlist has no room for all the labels that are worth buying, the others get their turn.
    others, cost = cheaper_crowd(state, price)
    able = np.flatnonzero((basket.room[others] > 0) & ~np.isin(others, crowd))
    for group, own in _dealt(basket, others, able, items[wanting & ~np.isin(items, list(taken))], rng):
        returns = _outlook(journal, state, own, others[group], cost[group], market).returns(limit) * unchecked
        _fill(state, basket, returns, own, others[group], rng)
    if terms is None:
        _spend_the_rest(basket, items, outlook.doubt, busy, state)
    elif basket.experts_free and not busy.all() and (state.walk is not None or busy.mean() <= FEW_WAITING):
        if state.walk is None:
            return partial(walk.begin, journal, terms, plan.rate)
        size = int(max(basket.wanted / plan.rate, STRIDE * len(state.items), 1))
        surest = np.lexsort((rng.random(len(items)), outlook.doubt))
        chosen = items[surest[~busy[surest] & ~np.isin(items[surest], list(taken))][:size]]
        if len(chosen):
            return partial(
                walk.take,
                journal,
                chosen,
                [_labels_for(journal.of(one.index), one, chosen) for one in state.each()],
            )
    return None


def _dealt(
    basket: Basket, crowd: Ints, able: Ints, items: Ints, rng: np.random.Generator
) -> list[tuple[Ints, Ints]]:
    """Groups of the `able`, who are places in `crowd`, each with its own random items to choose from."""
    if not (size := min(CHOICE * min(int(basket.room[crowd[able]].sum()), basket.wanted), len(items))):
        return []
    groups = min(int(np.ceil(np.sqrt(size * len(able) / MOST_PAIRS))), size, len(able))
    shares = np.array_split(rng.permutation(items)[:size], groups)
    return list(zip(np.array_split(rng.permutation(able), groups), map(np.sort, shares), strict=True))


def _fill(
    state: State, basket: Basket, returns: Floats, items: Ints, crowd: Ints, rng: np.random.Generator
) -> set[int]:
    """The best buys first, and each item once. A row of `returns` after those of the crowd is the
    experts'."""
    (rows, columns, _), taken = purchases.best_buys(returns, rng), set[int]()
    for start in range(0, len(rows), AT_A_TIME):
        able = np.append((basket.room[crowd] > 0) | np.isin(crowd, list(state.judges)), basket.experts_free)
        part = start + np.flatnonzero(able[rows[start : start + AT_A_TIME]])
        for row, item in zip(rows[part].tolist(), items[columns[part]].tolist(), strict=True):
            if not basket.wanted:
                return taken
            if item not in taken and (
                basket.add(item, int(crowd[row])) if row < len(crowd) else basket.add_for_expert(item)
            ):
                taken.add(item)
            elif row < len(crowd) and crowd[row] in state.judges and not basket.room[crowd[row]]:
                taken.add(item)  # A judge will get to it soon, so no dearer label is bought in the meantime.
    return taken


def _labels_for(journal: Journal, state: State, items: Ints) -> Floats:
    """Where everybody answers in whole numbers, so does a fixed label: 2.9 would be more than 1 from a 4."""
    best, evidence = state.task.best(journal.model.posterior(state).consensus()[items]), state.evidence()
    return best if (evidence.labels.value % 1).any() or (evidence.gold.value % 1).any() else np.round(best)


def _spend_the_rest(basket: Basket, items: Ints, doubt: Floats, busy: Bools, state: State) -> None:
    """With nothing else to wait for, the most doubtful items go to the expert."""
    if not busy.any() and not basket.picks:
        for item in items[np.argsort(-doubt, kind="stable")[: basket.wanted]].tolist():
            basket.add_for_expert(item)


def _shortlist(
    journal: Journal, state: State, basket: Basket, price: float, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Those who are being asked come first, and among them the best for their price, by a draw of each."""
    crowd, cost = cheaper_crowd(state, price)
    if len(crowd) <= SHORTLIST:
        return crowd, cost
    figures = journal.model.posterior(state).annotators()
    quality = rng.uniform(figures["quality_low"][crowd], figures["quality_high"][crowd])
    worth = (
        quality
        / np.maximum(cost, 1e-4)
        * [len(state.annotators[code].items) < len(state.items) for code in crowd]
    )
    best = np.lexsort((-worth, basket.room[crowd] == 0))[:SHORTLIST]
    return crowd[best], cost[best]
