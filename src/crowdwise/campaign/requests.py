"""Choosing a batch of requests, or saying why there is none."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from itertools import count, islice
from typing import Literal, cast

import numpy as np
import pandas as pd

from crowdwise.assurance.findings import FLOOR, TARGET_FLOOR
from crowdwise.campaign import findings, items, pool, routing, walk
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.payouts import assess, assess_all, unsettled
from crowdwise.campaign.pairs import numbers_of, with_sides
from crowdwise.campaign.state import RequestState, State, pairs
from crowdwise.campaign.storage import records
from crowdwise.data.codes import locate
from crowdwise.data.names import listed
from crowdwise.data.places import shown
from crowdwise.data.table import GOLD, Id, Ints, Labels
from crowdwise.errors import InputError
from crowdwise.models.posterior import Posterior
from crowdwise.pay.rules import FEWEST_CHECKS
from crowdwise.planning.market import Market, Pairs
from crowdwise.planning.overlap import OVERLAP_SHARE, second_opinions
from crowdwise.planning.policy import Policy, Situation

Stop = Literal["budget", "pool", "error", "annotators", "guarantee", "waiting"]
STOPS = {
    "guarantee": "the guarantee is met. `export` writes the labels and the statement.",
    "waiting": "the next requests depend on answers that are still to come, or are for someone else. "
    "Tell the open ones, and pause anyone who will not come.",
    "budget": "the free budget pays for no more. `add --budget AMOUNT` tops it up.",
    "pool": "the pool is used up: every item has been asked of everyone available. Add items or annotators.",
    "error": "the wanted error is reached. `add --stop-at` sets another, or never.",
    "annotators": "every annotator with an item left is paused, gone or at their cap. Tell their answers, "
    "or resume or add someone.",
}
BY_AUDIT = " The top of the audit's interval is within it too."
NO_EXPERT = "no expert is at work, or all have skipped the items that are left. Add an expert, or gold."
ALONE = "the next requests depend on the answers to the open ones. Tell those, and ask again."
NO_PEOPLE = "there is nothing for people to do just now."
JUDGES = "`run` has the judges do their part: {}."
NOBODY = "nobody has joined. Those whose labels were imported are asked once `add --annotators` names them."


@dataclass(frozen=True)
class Request:
    """In a campaign of pairs, `item` is shown on the left and `other` on the right."""

    id: int
    item: Id
    annotator: Id
    price: Decimal
    asked: datetime
    questions: tuple[str, ...] = ()
    other: Id | None = None


class Batch(list[Request]):
    """`stopped` says why there are fewer requests than were asked for, and is otherwise None.

    It is a key of `STOPS`, and `reason` is a sentence that gives the cure too.
    """

    stopped: Stop | None = None
    reason: str | None = None


def ask(journal: Journal, n: int, annotator: Id | None, among: pd.DataFrame | None) -> Batch:
    drawn, model = None, journal.model
    if among is None and (size := _to_draw(journal, n, annotator)):
        drawn = items.picked(journal, pool.shortlist(journal, size))
    with journal.writing() as state:
        items.add_drawn(journal, drawn)
        code = None if annotator is None else state.code(annotator)
        if code is not None and state.annotators[code].standing == "imported":
            journal.add(records.StandingChanged(code, "active"))
        if code is not None and (standing := state.annotators[code].standing) != "active":
            raise InputError(f"The annotator {shown(annotator)} is not asked, being marked as {standing}.")
        if not state.annotators:
            raise InputError("There is nobody to ask yet. Add annotators first.")
        room = room_for(state, n)
        room[list(state.judges) if code is None else np.arange(len(room)) != code] = -1
        reached, offered = findings.reached(journal), _offered(state, among)
        routed = routing.is_routed(state, code) and not reached
        if routed:
            found = routing.route(journal, room, n, partial(open_pairs, offered=offered))
            picks, stop, is_fitted = found.picks, cast(Stop, found.stop), model.is_current(state)
        else:
            room[list(state.experts)] = -1
            fitted = cache(lambda: model.advance(state))
            situation = situation_of(state, fitted)
            market = market_of(state, situation.evidence.labels, room, state.account.free, offered, n)
            picks = (
                []
                if reached
                else plan(
                    settling(policy_of(journal, state, n), state, n),
                    situation,
                    market,
                    n,
                    state.settings.seed,
                )
            )
            stop, is_fitted = (
                "error" if reached else market.shortage(),
                reached or fitted.cache_info().currsize > 0,
            )
        noted = state.history and state.history[-1][0] == state.n_labels
        if is_fitted and not noted and (error := model.known_error(state)) is not None:
            journal.add(records.ErrorEstimated(state.n_labels, error))
        batch = hand_out(journal, picks)
        if len(batch) < n:
            batch.stopped, batch.reason = stop, _reason(state, stop, routed)
        return batch


def _reason(state: State, stop: Stop, routed: bool) -> str:
    if stop == "error":
        floor = FLOOR if state.settings.target in (None, GOLD) else TARGET_FLOOR
        return STOPS[stop] + (BY_AUDIT if state.n_audited else f" No audit backs it. {floor}")
    if stop == "pool" and state.task.compares:
        return STOPS[stop].replace("every item", "every pair")
    if stop == "annotators" and routed:
        return NO_EXPERT
    at_work = [
        state.annotators[code].id for code in state.judges if state.annotators[code].standing == "active"
    ]
    if stop in ("waiting", "annotators", "pool") and at_work:
        first = STOPS[stop] if state.pending or stop == "pool" else NO_PEOPLE
        return f"{first} {JUDGES.format(listed(at_work))}"
    if stop == "waiting" and routing.crowd_is_too_dear(state):
        return f"{STOPS[stop]} Only the expert is asked: {routing.TOO_DEAR}"
    if stop == "waiting" and sum(who.standing == "active" for who in state.annotators) == 1:
        return ALONE
    return STOPS[stop] if any(who.standing != "imported" for who in state.annotators) else NOBODY


def open_pairs(state: State, offered: Pairs | None = None) -> Market:
    """Only to tell which pairs have been asked."""
    return market_of(state, state.labels(), np.zeros(len(state.annotators), np.int64), None, offered, 0)


def hand_out(journal: Journal, picks: list[tuple[int, int]]) -> Batch:
    with journal.writing() as state:
        if picks:
            items, others = with_sides(state, [item for item, _ in picks])
            journal.add(records.Asked(items, [who for _, who in picks], time.time(), others))
        return Batch(describe(state, range(len(state.requests) - len(picks), len(state.requests))))


def affordable(state: State, annotator: int, n: int) -> int:
    """How many of `n` new requests of theirs the free money pays for."""
    free, cost = state.account.free, state.largest_cost(annotator)
    return n if free is None or not cost else min(int(free / cost), n)


def _to_draw(journal: Journal, n: int, annotator: Id | None) -> int:
    """How many items to take from the pool: none for requests that cannot be made."""
    with journal.reading() as state:
        if state.pool is None:
            return 0
        room = room_for(state, n).clip(0)
        asked = [k for k in np.flatnonzero(room).tolist() if annotator is None or k == state.code(annotator)]
        if not asked or findings.reached(journal):
            return 0
        return pool.PER_REQUEST * min(int(room[asked].sum()), max(affordable(state, k, n) for k in asked))


def plan(policy: Policy, situation: Situation, market: Market, n: int, seed: int) -> list[tuple[int, int]]:
    return list(picks_of(policy, situation, market, n, seed))


def picks_of(
    policy: Policy, situation: Situation, market: Market, n: int, seed: int
) -> Iterator[tuple[int, int]]:
    """The draws are seeded by the campaign's place in its own history."""
    rng = np.random.default_rng([seed, situation.rounds, len(situation.evidence.labels)])
    for item, annotator in islice(policy(situation, market, rng), n) if len(market.annotators()) else ():
        market.take(item, annotator)
        yield int(item), int(annotator)


def policy_of(journal: Journal, state: State, n: int) -> Policy:
    """With several questions, each one's policy picks a part of the batch, knowing the picks before it."""
    if len(state.questions) == 1:
        return journal.model.method.policy
    fitted = [(view, journal.of(view.index).model) for view in state.each()]
    parts = [(model.method.policy, view.evidence(), model.posterior(view)) for view, model in fitted]

    def in_turn(situation: Situation, market: Market, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        picks: list[tuple[int, int]] = []
        for turn in count(int(rng.integers(len(parts)))):
            (policy, evidence, posterior), before = parts[turn % len(parts)], len(picks)
            own = replace(situation.awaiting(picks), evidence=evidence, posterior=partial(_given, posterior))
            for pick in (
                islice(policy(own, market, rng), -(-n // len(parts))) if len(market.annotators()) else ()
            ):
                picks.append(pick)
                yield pick
            if len(picks) == before:
                return

    return in_turn


def _given(posterior: Posterior) -> Posterior:
    return posterior


def settling(policy: Policy, state: State, n: int) -> Policy:
    """`policy`, after the second opinions that held bonuses are waiting for."""

    def both(situation: Situation, market: Market, rng: np.random.Generator) -> Iterator[tuple[int, int]]:
        first: list[tuple[int, int]] = []
        if wanted := rng.binomial(n, OVERLAP_SHARE):
            labels = situation.evidence.labels
            # Agreement with the whole crowd stands in for a target's groups, which need a long sampler run.
            found = (
                assess_all(state)
                if len(state.questions) > 1
                else assess(state, state.task.without_target(), replace(situation.evidence, target=None))
            )
            enough = labels.per_annotator() >= FEWEST_CHECKS
            held = unsettled(state) & (enough & ~found.settled)[labels.annotator]
            gold = situation.evidence.gold  # It checks a request only if it answers every question.
            whole = replace(situation.evidence, gold=gold.select(walk.standing_of(state).complete[gold.item]))
            opinions = second_opinions(replace(situation, evidence=whole), market, held, found.score, rng)
            for pair in islice(opinions, wanted):
                first.append(pair)
                yield pair
        if len(market.annotators()):
            yield from policy(situation.awaiting(first), market, rng)

    # Any comparison checks others, so pairs need no second opinion.
    return (
        both if state.unsettled and state.settings.rule == "default" and not state.task.compares else policy
    )


def situation_of(state: State, posterior: Callable[[], Posterior]) -> Situation:
    prices = np.array([who.price + state.settings.bonus for who in state.annotators], np.float64)
    for code in state.judges:  # The others' prices are without the fee, which a judge does not cost.
        prices[code] = state.annotators[code].price / (1 + state.settings.fee)
    pending = state.planned(state.pending.values())
    goal, bonus = state.settings.goal, state.settings.bonus > 0
    return Situation(state.evidence(), posterior, pending, prices, goal, len(state.requests), bonus)


def market_of(
    state: State, labels: Labels, room: Ints, money: Decimal | None, offered: Pairs | None, n: int
) -> Market:
    """A pair is asked once, whatever became of its request. Only a judge may get a second chance."""

    def stands(number: int, one: RequestState) -> bool:
        judge = state.judges.get(one.annotator)
        return judge is None or not (
            one.state == "expired" or (one.state == "skipped" and number < judge.renewed)
        )

    asked = state.planned(one for one in state.unanswered() if stands(one.number, one))
    held = np.meshgrid(np.array(sorted(state.held_back()), np.int64), np.arange(len(state.annotators)))
    # A request is for every question, so a label from elsewhere to any of them rules it out.
    given: list[Labels | records.LabelsAdded] = [labels]
    given += [part for one in state.questions if one is not state.question for part in one.imported]
    used = Pairs(
        np.concatenate(
            [*(state.subjects(one.item, one.other) for one in given), asked.item, held[0].ravel()]
        ),
        np.concatenate([*(one.annotator for one in given), asked.annotator, held[1].ravel()]),
    )
    costs = [state.largest_cost(code) for code in range(len(state.annotators))]
    return Market(state.n_subjects, used, room, costs, money, offered, _held(state), n)


def room_for(state: State, n: int) -> Ints:
    """How many of `n` new requests each annotator may get, or -1 if they are not being asked."""
    limits = [
        -1 if who.standing != "active" else n if who.cap is None else min(n, max(who.cap - held, 0))
        for who, held in zip(state.annotators, _held(state).tolist(), strict=True)
    ]
    return np.array(limits, np.int64)


def describe(state: State, numbers: Iterable[int]) -> list[Request]:
    asked, questions = {k: state.requests[k] for k in numbers}, tuple(one.name for one in state.questions)
    ids = state.items.index[[one.item for one in asked.values()]].tolist()
    return [
        Request(
            k + 1,
            item,
            state.annotators[one.annotator].id,
            one.price,
            datetime.fromtimestamp(one.asked, UTC),
            questions,
            None if one.other is None else state.items.index[[one.other]].tolist()[0],
        )
        for item, (k, one) in zip(ids, asked.items(), strict=True)
    ]


def _held(state: State) -> Ints:
    return np.bincount(pairs(state.pending.values()).annotator, minlength=len(state.annotators))


def _offered(state: State, among: pd.DataFrame | None) -> Pairs | None:
    if among is None:
        return None
    item = (
        numbers_of(state, among, "among")
        if state.task.compares
        else locate(among["item"], state.items.index, "among")
    )
    return Pairs(item, locate(among["annotator"], state.annotator_ids, "among", "annotator"))
