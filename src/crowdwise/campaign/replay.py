"""What each record of the journal does to the state."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.campaign.judges.state import Flight, JudgeState
from crowdwise.campaign.money.account import ZERO, Account
from crowdwise.campaign.state import AnnotatorState, QuestionState, State
from crowdwise.campaign.storage import records
from crowdwise.data.table import Id, Ints, sorting
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Task

_EVIDENCE = (
    records.ItemsAdded,
    records.ClassesAdded,
    records.Joined,
    records.GoldAdded,
    records.LabelsAdded,
    records.Answered,
    records.ExpertNamed,
    records.AuditDrawn,
    records.ItemReviewed,
)
_TRAFFIC = records.Asked, records.Answered, records.Closed, records.CallsBegun, records.CallsEnded
"""The records of which a journal can have millions."""
_ROUTINE = *_TRAFFIC, records.ErrorEstimated, records.ToppedUp, records.LinkSet, records.Synced, records.Paid


def apply(state: State, record: records.Record) -> None:
    if not isinstance(record, _TRAFFIC):
        state.records[state.position] = record
    match record:
        case records.Answered():
            _answer(state, record)
        case records.Asked():
            _hand_out(state, record)
        case records.Settings():
            state.settings, state.account = record, Account(record.budget)
            state.questions = [
                QuestionState.of(one.name, _task_of(one, record.target), one.text) for one in record.questions
            ]
        case records.ItemsAdded():
            state.stock += [record] if len(record.table) else []
            state.pool = record.pool or state.pool
            for derived in ("items", "item_names", "features", "pairing"):
                state.__dict__.pop(derived, None)
        case records.ClassesAdded(names, question):
            asked = state.questions[question]
            asked.task = asked.task.admitting(pd.Series(names, dtype=object), "The journal")
        case records.Joined(name, price, cap):
            state.codes[str(name)] = len(state.annotators)
            state.annotators.append(AnnotatorState(record, price, cap))
        case records.TermsChanged(annotator, price, cap):
            state.annotators[annotator].price, state.annotators[annotator].cap = price, cap
        case records.StandingChanged(annotator, standing, alias, cause):
            who = state.annotators[annotator]
            who.vouched |= bool(who.cause) and standing == "active"
            who.standing, who.cause = standing, cause
            if standing == "active" and annotator in state.judges:
                _renew(state, annotator)
            if alias is not None:
                _erase(state, annotator, alias)
        case records.LinkSet(annotator, digest, quota):
            _link(state, annotator, digest)
            state.annotators[annotator].quota = quota
        case records.GoldAdded(item, value, question, drawn, frame):
            state.questions[question].gold.update(zip(item.tolist(), value.tolist(), strict=True))
            if drawn is not None and frame is not None:
                state.questions[question].audited.update(drawn.tolist())
                state.questions[question].frames.append(frame)
        case records.LabelsAdded():
            state.questions[record.question].imported.append(record)
            _import(state, state.subjects(record.item, record.other), record.annotator)
        case records.Closed():
            _close(state, record)
        case records.ToppedUp(amount, time, once):
            state.top_ups.add(once)
            state.account.top_up(amount, time)
        case records.ErrorWanted(error):
            state.wanted_error = error
        case records.ErrorEstimated(labels, error, question):
            state.questions[question].history.append((labels, state.account.spent, error))
        case records.MinimumSet(hourly):
            state.hourly_minimum = hourly
        case records.Paid():
            _pay(state, record)
        case records.Synced():
            state.syncs.append(record)
        case records.ExpertNamed(annotator):
            state.experts.add(annotator)
        case records.AuditDrawn(item):
            state.drawn = item.tolist()
        case records.PairsAudited():
            state.audited_pairs = record
        case records.GuaranteeSet():
            state.guarantee = None if record.share is None else record
            state.walk, state.steps = (state.walk, state.steps) if record.keeps else (None, [])
        case records.WalkBegun():
            assert state.guarantee is not None
            state.walk = record
            state.risks.append(1 - state.guarantee.confidence)
        case records.Walked():
            state.steps.append(record)
        case records.Described(title, currency):
            state.title, state.currency = title, currency
        case records.Flagged(number):
            state.annotators[state.requests[number].annotator].flagged[number] = record.confirmed
            state.flags.setdefault(state.requests[number].item, []).append(record)
        case records.ItemReviewed(item, withdrawn):
            state.flags.pop(item, None)
            state.withdrawn = state.withdrawn | {item} if withdrawn else state.withdrawn - {item}
        case records.StudySet():
            state.study = record
        case records.Enrolled(annotator):
            state.annotators[annotator].studies.append((record, len(state.annotators[annotator].requests)))
        case records.InstructionsSet(text):
            state.instructions = text
        case records.JudgeSet(annotator, endpoint, first):
            state.judges.setdefault(annotator, JudgeState(endpoint, first)).endpoint = endpoint
            _renew(state, annotator)
        case records.CallsBegun():
            _begin_calls(state, record)
        case records.CallsEnded():
            _end_calls(state, record)
    state.position += 1
    if not isinstance(record, _ROUTINE):
        state.routine_from = state.position
    state.oversight += not _is_crowds(state, record)
    state.revision += isinstance(record, _EVIDENCE) or getattr(record, "state", None) == "withdrawn"


def _is_crowds(state: State, record: records.Record) -> bool:
    if isinstance(record, records.Asked):
        return state.experts.isdisjoint(record.annotator)
    whose = state.requests.annotator
    return isinstance(record, _TRAFFIC) and state.experts.isdisjoint(whose[k] for k in record.request)


def _erase(state: State, annotator: int, alias: str) -> None:
    """The records that name them become as the store has them from now on."""

    def renamed(record: Any, **name: str) -> Any:
        position = next(position for position, one in state.records.items() if one is record)
        state.records[position] = replace(record, **name)
        return state.records[position]

    who = state.annotators[annotator]
    _link(state, annotator, None)
    if annotator == state.target:
        state.settings = renamed(state.settings, target=alias)
    who.studies = [(renamed(one, session=alias), first) for one, first in who.studies]
    state.codes[alias] = state.codes.pop(str(who.id))
    who.joined = renamed(who.joined, id=alias)


def _renew(state: State, judge: int) -> None:
    state.judges[judge].renewed = len(state.requests)
    state.skips = Counter({pair: count for pair, count in state.skips.items() if pair[1] != judge})


def _link(state: State, annotator: int, digest: str | None) -> None:
    who = state.annotators[annotator]
    state.links.pop(who.link or "", None)
    who.link = digest
    if digest is not None:
        state.links[digest] = annotator


def _import(state: State, subjects: Ints, annotators: Ints) -> None:
    order = sorting(annotators)
    starts = np.flatnonzero(np.diff(annotators[order], prepend=-1))
    for code, own in zip(
        annotators[order[starts]].tolist(), np.split(subjects[order], starts)[1:], strict=True
    ):
        state.note_subjects(code, own.tolist())


def _hand_out(state: State, batch: records.Asked) -> None:
    subjects = state.subjects(batch.item, batch.other).tolist() if batch.other else batch.item
    for item, subject, annotator, other in zip_longest(
        batch.item, subjects, batch.annotator, batch.other or ()
    ):
        price, number = state.annotators[annotator].price, len(state.requests)
        cost = price if annotator in state.judges else state.cost(price)
        state.requests.add(item, other, annotator, price, cost, batch.time)
        state.pending[number] = state.requests[number]
        state.annotators[annotator].requests.append(number)
        state.note_subjects(annotator, [subject])
        if annotator in state.judges:
            state.account.reserve_call(number, ZERO, cost, batch.time)
            continue
        state.account.reserve(number, cost, batch.time)
        state.account.reserve_bonus(number, state.cost(state.bonus(annotator)), batch.time)


def _begin_calls(state: State, batch: records.CallsBegun) -> None:
    """The call takes over the request's money, so closing the request meanwhile frees none of it."""
    for number, limit in zip(batch.request, batch.limit, strict=True):
        request, state.flights[number] = state.requests[number], Flight(batch.runner, limit, batch.time)
        state.account.reserve_call(number, request.cost, limit, batch.time)
        state.requests.cost[number] = ZERO


def _end_calls(state: State, batch: records.CallsEnded) -> None:
    for number, cost in zip(batch.request, batch.cost, strict=True):
        request, limit = state.requests[number], state.flights.pop(number).limit
        state.account.pay_call(number, limit, cost, batch.time)
        judge, spent = state.judges[request.annotator], limit if cost is None else cost
        state.requests.billed[number], judge.billed = (request.billed or ZERO) + spent, judge.billed + spent
        if cost:
            judge.heard(cost)
            if judge.by_token:
                state.annotators[request.annotator].price = judge.usual_price


def _answer(state: State, batch: records.Answered) -> None:
    question, table = state.questions[batch.question], state.requests
    for number, value, seconds in zip_longest(batch.request, batch.value, batch.seconds or ()):
        request = state.requests[number]
        # The answers to a request's other questions come in records of their own, at the same moment.
        event = (
            "answered" if number not in question.answers and request.answered == batch.time else "corrected"
        )
        if request.answered is None:
            if state.pending.pop(number, None):
                state.account.pay_reserved(number, request.cost, batch.time)
            else:
                state.account.pay_late(number, request.cost, batch.time)
                state.account.reserve_bonus(number, state.cost(state.bonus(request.annotator)), batch.time)
            if request.annotator not in state.judges:
                state.unpaid.add(number)
            if state.bonus(request.annotator) or number in state.account.bonuses:
                state.unsettled.add(number)
            table.answered[number], table.seconds[number] = batch.time, nan if seconds is None else seconds
            event = "answered"
        table.state[number], question.answers[number] = "answered", value
        table.told[number] = len(state.changes)
        question.confidence.requests.discard(number)
        state.changes.add(batch.time, number, event, value, batch.question)
    for number, sure in zip(batch.request, batch.confidence or (), strict=False):
        if sure is not None:
            question.confidence[number] = sure


def _close(state: State, batch: records.Closed) -> None:
    for number in batch.request:
        if state.pending.pop(number, None):
            state.account.release(number, state.requests[number].cost, batch.time)
        for question in state.questions:
            question.answers.requests.discard(number)
        request = state.requests[number]
        state.requests.state[number] = batch.state
        if batch.state == "skipped" and request.annotator in state.experts:
            state.skips[request.item, request.annotator] += 1
        state.changes.add(batch.time, number, batch.state, None, 0)


def _pay(state: State, payout: records.Paid) -> None:
    extras = []
    for line in payout.lines:
        who = state.annotators[line.annotator]
        who.carried += (
            sum(state.requests.price[request] for request in line.based) + line.rounding - line.base
        )
        who.bonus += line.bonus
        state.unpaid -= set(line.based)
        state.unsettled -= set(line.settled)
        extras += [("bonus", state.cost(line.bonus)), ("rounding", state.cost(line.rounding))]
    state.account.pay_out([request for line in payout.lines for request in line.settled], extras, payout.time)
    state.payouts.append(payout)


def _task_of(question: records.Question, target: Id | None) -> Task:
    return task_named(question.task, target is not None).declaring(question.classes, question.range)
