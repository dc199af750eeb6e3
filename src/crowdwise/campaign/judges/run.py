"""A run: the judges that can work, and round after round of requests for them."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from crowdwise.campaign import answers
from crowdwise.campaign.arguments import whole
from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.judges import calls, roster
from crowdwise.campaign.judges.dispatch import LOOK, Dispatcher, Lane, terms_now
from crowdwise.campaign.judges.pace import Pace
from crowdwise.campaign.judges.rounds import Ending, Round
from crowdwise.campaign.money.amounts import tidy
from crowdwise.campaign.requests import NO_EXPERT, STOPS
from crowdwise.campaign.state import State
from crowdwise.data.places import shown
from crowdwise.data.table import Id
from crowdwise.errors import InputError, note
from crowdwise.judges.function import Function, FunctionJudge
from crowdwise.judges.judge import Judge

Stop = Ending | Literal["judges", "interrupted"]
REASONS: dict[str, str] = {
    **STOPS,
    "annotators": NO_EXPERT,
    "people": "only people's work is left. Hand it out with `ask`, and run again once it is told.",
    "judges": "no judge can work. Add, resume or attach one.",
    "interrupted": "it was interrupted. Every answer is stored, and `run` goes on from here.",
}
MOST_AT_ONCE = 256
LEAST_ROUND, ROUND_PER_CALL = 20, 4
"""A round has at least so many requests, and so many for each call that can be in flight."""
FREE_QUEUE = 100
"""Calls of a function that costs nothing are entered so many at a time, which spares the disk."""


@dataclass(frozen=True)
class Run:
    """`failed` counts the requests that got no label, and `paused` has the cause for each judge it paused.

    `stopped` says why it ended in one word, such as "guarantee" or "budget", and `reason` is a sentence that
    gives the cure too.
    """

    labels: int
    failed: int
    spent: Decimal
    stopped: Stop
    reason: str
    paused: dict[Id, str]


def run_judges(
    journal: Journal,
    functions: Mapping[str, Function],
    *,
    parallel: int | None = None,
    media: Location | None = None,
    progress: Callable[[int, int], None] | None = None,
    stop: threading.Event | None = None,
    patient: bool = False,
) -> Run:
    """If it is `patient`, as a server's is, a judge that cannot work is no error, and the others go on."""
    if parallel is not None and (parallel := whole(parallel, "The calls at a time", 1)) > MOST_AT_ONCE:
        raise InputError(f"The calls at a time must be at most {MOST_AT_ONCE}.")
    with calls.runner() as name, journal.traffic(), ExitStack() as stack:
        calls.write_off(journal)
        answers.expire_due(journal)
        dispatcher = Dispatcher(journal, name, [], stop or threading.Event(), patient)

        def connect() -> None:
            """Judges whose terms have changed are connected again."""
            with journal.reading() as state:
                kept = [lane for lane in dispatcher.lanes if not lane.is_stale(state)]
                wanted = {lane.code for lane in dispatcher.lanes} - {lane.code for lane in kept}
                for code, judge, price in _able(
                    state, wanted if dispatcher.lanes else state.judges, functions, patient
                ):
                    stack.enter_context(closing(judge))
                    threads = ThreadPoolExecutor(at_once := parallel or judge.at_once)
                    stack.callback(threads.shutdown, wait=False, cancel_futures=True)
                    ahead = FREE_QUEUE if isinstance(judge, FunctionJudge) and not price else 0
                    kept.append(
                        Lane(code, judge, Pace(at_once + ahead), threads, at_once, terms_now(state, code))
                    )
            dispatcher.lanes[:] = kept

        try:
            stopped = _rounds(dispatcher, connect, media, progress)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt):
                note("Waiting for the calls in flight, so that their answers are kept.")
            dispatcher.stop.set()
            dispatcher.work(None)
            raise
    if (tally := dispatcher.tally).error is not None:
        raise tally.error
    if tally.causes and not tally.paused:
        note(
            "Why requests got no label: "
            f"{'; '.join(f'{cause} ({count:,})' for cause, count in tally.causes.most_common(3))}."
        )
    return Run(tally.labels, tally.failed, tidy(tally.spent), stopped, REASONS[stopped], tally.paused)


def _able(
    state: State, codes: Iterable[int], functions: Mapping[str, Function], patient: bool
) -> Iterator[tuple[int, Judge, Decimal]]:
    if not state.judges:
        raise InputError("This campaign has no judge. Add one with `crowdwise judge` (add_judge).")
    for code in codes:
        who, endpoint = state.annotators[code], state.judges[code].endpoint
        try:
            if who.standing != "active":
                continue
            if judge := roster.connected(endpoint, functions.get(str(who.id)), who.price):
                yield code, judge, who.price
            else:
                note(
                    f"The judge {shown(who.id)} is a Python function. Pause it, unless add_judge attaches "
                    "it again."
                )
        except InputError as error:
            if not patient:
                raise InputError(f"The judge {shown(who.id)} cannot work. {error}") from None
            note(f"The judge {shown(who.id)} cannot work. {error}")


def _rounds(
    dispatcher: Dispatcher,
    connect: Callable[[], None],
    media: Location | None,
    progress: Callable[[int, int], None] | None,
) -> Stop:
    """What is open comes first: an earlier run may have left it, or `ask` may have named a judge."""
    journal, lanes, tally, plan = dispatcher.journal, dispatcher.lanes, dispatcher.tally, None
    while True:
        connect()
        before = tally.calls + tally.failed
        with journal.reading() as state:
            for lane in lanes:
                lane.queue = deque(state.open_requests(lane.code))
        dispatcher.work(roster.setting_of(journal, media), plan, progress)
        with journal.reading() as state:
            able = [lane for lane in lanes if lane.is_active(state) and not lane.pace.stopped]
            stale = any(lane.is_stale(state) for lane in lanes)
        if dispatcher.stop.is_set():
            return "interrupted"
        if stale:
            plan = None
            continue
        if not able:
            return "judges"
        if not (able := [lane for lane in able if not lane.priced_out]):
            return "budget"
        if plan is not None and (ending := plan.ending) is not None:
            return "budget" if ending == "pool" and any(lane.priced_out for lane in lanes) else ending
        if plan is not None and tally.calls + tally.failed == before:
            if any(lane.too_dear for lane in able):
                return "budget"
            time.sleep(LOOK)  # Another run has taken the same picks.
        plan = Round(
            journal,
            [lane.code for lane in able],
            max(LEAST_ROUND, ROUND_PER_CALL * sum(lane.at_once for lane in able)),
        )
