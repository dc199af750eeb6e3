"""Answers come in, and requests are closed without one."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from crowdwise.campaign.arguments import positive, whole
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import RequestState, State
from crowdwise.campaign.storage import records
from crowdwise.data.names import listed
from crowdwise.data.places import blank, refuse, shown
from crowdwise.data.questions import unknown_question
from crowdwise.data.table import Id
from crowdwise.data.ticks import JOINER
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.tasks.task import Task

RECENT = 5
"""The answers that an annotator can go back to."""


@dataclass(frozen=True)
class Receipt:
    """What became of the rows of a sheet. `late` counts those of the `new` whose request was closed."""

    new: int
    late: int
    corrected: int
    unchanged: int
    blank: int


class NotYours(InputError):
    """The request is someone else's, or does not exist. The message is the same for both."""


class AlreadyClosed(InputError):
    """The request was answered otherwise, or skipped. Only the owner can change that."""


def tell(
    journal: Journal,
    request: int,
    label: object,
    correct: bool,
    seconds: float | None,
    confidence: float | None = None,
) -> None:
    timing = None if seconds is None else positive(seconds, "The time in seconds")
    if not (confidence is None or (isinstance(confidence, Real) and 0 <= confidence <= 1)):
        raise InputError(f"The confidence must be a number from 0 to 1, not {shown(confidence)}.")
    label = label.item() if isinstance(label, np.ndarray) and label.size == 1 else label
    with journal.writing() as state:
        number, names = number_of(state, request), journal.names
        if isinstance(label, Mapping) and (len(names) > 1 or set(label) == set(names)):
            given = {str(name): answer for name, answer in label.items()}
        elif len(names) > 1:
            raise InputError(f"A request takes a mapping from each question to its answer: {listed(names)}.")
        else:
            given = {names[0]: label}
        if unknown := [name for name in given if name not in names]:
            raise InputError(unknown_question(shown(unknown[0]), names))
        sure = None if confidence is None else [float(confidence)]
        rows = {name: Rows([number], {number + 1: one}, [timing], sure) for name, one in given.items()}
        record_all(journal, rows, "answers", correct)


def tell_own(
    journal: Journal,
    annotator: Id,
    request: int,
    label: object,
    seconds: float | None = None,
    confidence: float | None = None,
) -> None:
    with journal.writing() as state:
        own = own_request(state, annotator, request)
        # Or they could gather any number of requests by skipping, and answer past the budget and quota.
        if own.state == "skipped":
            raise AlreadyClosed(f"You have skipped request {request}, so it takes no answer.")
        try:
            tell(journal, request, label, False, seconds, confidence)
        except InputError:
            if own.answered is None:
                raise
            raise AlreadyClosed(f"You have given request {request} another answer already.") from None


def correctable(state: State, annotator: Id) -> list[int]:
    """The ids of their latest few answers, the newest first, unless a payout has fixed them."""
    own = reversed(state.annotators[state.code(annotator)].requests)
    latest = islice((k for k in own if state.requests[k].answered is not None), RECENT)
    return [k + 1 for k in latest if state.requests[k].state == "answered" and k in state.unpaid]


def correct_own(journal: Journal, annotator: Id, request: int, label: object) -> None:
    """It earns nothing. A label that a guarantee has fixed stays, and an expert's checks are counted
    afresh."""
    with journal.writing() as state:
        own_request(state, annotator, request)
        if request not in correctable(state, annotator):
            raise AlreadyClosed(f"Only your last {RECENT} answers can be changed, until they are paid.")
        tell(journal, request, label, True, None)


def skip_own(journal: Journal, annotator: Id, request: int) -> None:
    with journal.writing() as state:
        if own_request(state, annotator, request).answered is not None:
            raise AlreadyClosed(f"You have answered request {request}, so it cannot be skipped.")
        close(journal, [request], "skipped")


def own_request(state: State, annotator: Id, request: int) -> RequestState:
    if not (
        1 <= request <= len(state.requests) and state.requests[request - 1].annotator == state.code(annotator)
    ):
        raise NotYours(f"You have no request {shown(request)}.")
    return state.requests[request - 1]


def number_of(state: State, request: object, place: str = "") -> int:
    """The position of the request with this id."""
    with suppress(InputError):
        if (number := whole(request, "", 1)) <= len(state.requests):
            return number - 1
    there = f"{place}there" if place else "There"
    raise InputError(f"{there} is no request {shown(request)}. Use the id of one that ask gave.")


@dataclass(frozen=True)
class Rows:
    """Answers to one question. `labels` is indexed by whatever names their rows in a message."""

    numbers: list[int]
    labels: pd.Series | dict[int, object]
    seconds: Sequence[float | None]
    confidence: Sequence[float | None] | None = None


def record_all(journal: Journal, rows: Mapping[str, Rows], where: str, correct: bool) -> Receipt:
    """By question. A request's first answers must be to all the questions, and later ones may correct any."""
    with journal.writing() as state:
        asked, now = {name: set(one.numbers) for name, one in rows.items()}, time.time()
        for one in rows.values() if len(journal.names) > 1 else ():
            for row, number in zip(one.labels.keys(), one.numbers, strict=True):
                lacking = [name for name in journal.names if number not in asked.get(name, ())]
                if lacking and state.requests[number].state != "answered":
                    raise InputError(
                        f"{where}, row {row}: request {number + 1} has no answer to {listed(lacking)}. "
                        "Answer all "
                        "its questions, or none."
                    )
        before = {number: state.requests[number].state for numbers in asked.values() for number in numbers}
        views = journal.each()
        places = {name: f"{where}, question {shown(name)}" if len(views) > 1 else where for name in rows}
        checked = {
            name: _checked(state.of(views[name].index), one, places[name], correct, now)
            for name, one in rows.items()
        }
        for name, (task, answered) in checked.items():
            if answered.request:
                admit(views[name], state.of(views[name].index), task)
                views[name].add(answered)
    stages = Counter(before[k] for _, answered in checked.values() for k in answered.request)
    corrected, late = stages["answered"] + stages["withdrawn"], stages["expired"] + stages["skipped"]
    unchanged = sum(len(one.numbers) for one in rows.values()) - stages.total()
    return Receipt(stages.total() - corrected, late, corrected, unchanged, 0)


def admit(journal: Journal, state: State, task: Task) -> None:
    """Record the classes that `task` has beyond the campaign's."""
    if new := (task.classes or ())[state.task.n_classes :]:
        journal.add(records.ClassesAdded(new))


def _is_several(label: object, task: Task) -> bool:
    """A list of single options is one answer of ticks."""
    return pd.api.types.is_list_like(label) and (not task.shape or JOINER in str(label))


def _coded(task: Task, labels: pd.Series | dict[int, object], where: str) -> tuple[Task, list[records.Value]]:
    if isinstance(labels, dict):
        plain = [code for label in labels.values() if (code := task.plain_code(label)) is not None]
        if len(plain) == len(labels):
            return task, plain
        labels = pd.Series(list(labels.values()), list(labels), object)
    several = np.array([_is_several(label, task) for label in labels], bool)
    refuse(labels, several, where, "{} is several answers, and a request takes one.".format)
    task = task.admitting(labels, where)
    values = task.encode(labels, where).tolist()
    refuse(labels, blank(labels), where, lambda _: f"the answer is missing. For no tick, give {task.none!r}.")
    return task, values


def _checked(
    state: State, rows: Rows, where: str, correct: bool, now: float
) -> tuple[Task, records.Answered]:
    """The task with any new classes, and the answers that change something."""
    numbers, labels, seconds, confidence = rows.numbers, rows.labels, rows.seconds, rows.confidence
    (task, values), fresh = _coded(state.task, labels, where), {}
    seen: dict[int, records.Value] = {}
    for row, number, value in zip(labels.keys(), numbers, values, strict=True):
        request, place = state.requests[number], f"{where}, row {row}: request {number + 1}"
        if seen.setdefault(number, value) != value:
            raise InputError(f"{place} has another answer in an earlier row. Keep one of them.")
        if state.question.answers.get(number) == value:
            continue
        if request.answered is not None and not correct:
            problem = "was withdrawn" if request.state == "withdrawn" else "already has a different answer"
            raise InputError(f"{place} {problem}. To replace it, tell it with --correct (correct=True).")
        if request.answered is None and state.annotators[request.annotator].standing == "erased":
            raise InputError(f"{place} went to an annotator who has been erased. Remove this row.")
        fresh[number] = value
    timed, stated = (
        dict(zip(numbers, seconds, strict=True)),
        dict(zip(numbers, confidence or (), strict=False)),
    )
    timings = [timed[number] for number in fresh] if any(seconds) else None
    sure = [stated[number] for number in fresh] if stated else None
    return task, records.Answered(list(fresh), list(fresh.values()), now, timings, confidence=sure)


def close(
    journal: Journal, requests: Iterable[int], ending: Literal["skipped", "expired", "withdrawn"]
) -> None:
    """Closing a request again changes nothing."""
    with journal.writing() as state:
        changed = []
        for number in dict.fromkeys(number_of(state, request) for request in requests):
            if (state.requests[number].answered is not None) != (ending == "withdrawn"):
                problem = "has no answer to withdraw" if ending == "withdrawn" else "has been answered"
                raise InputError(f"Request {number + 1} {problem}, so it cannot be {ending}.")
            if state.requests[number].state in ("open", "answered"):
                changed.append(number)
        if changed:
            journal.add(records.Closed(changed, ending, time.time()))


def expire_due(journal: Journal) -> None:
    """Takes the lock only if there is something to do."""
    with journal.reading() as state:
        if not state.due(time.time()):
            return
    with journal.writing() as state:
        if due := state.due(now := time.time()):
            journal.add(records.Closed(due, "expired", now))


@contextmanager
def current(journal: Journal) -> Iterator[State]:
    """As `journal.reading`, after any requests whose time is up have expired."""
    with suppress(CrowdwiseError):  # A read-only copy, or one on a full disk, can still be looked at.
        expire_due(journal)
    with journal.reading() as state:
        yield state
