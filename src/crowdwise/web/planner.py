"""Keeping a short queue of the policy's choices for each annotator who is present."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future

from crowdwise.campaign import walk
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.queues import NoWork, next_request, note_error, suggest
from crowdwise.campaign.requests import Request
from crowdwise.campaign.routing import is_routed
from crowdwise.data.table import Id
from crowdwise.web.worker import Worker

PRESENT = 300
"""Someone is planned for until so many seconds after they last asked."""
SHORTEST, LONGEST = 4, 64
PATIENCE = 8.0
"""The most seconds that someone waits for a plan, in a campaign with an expert."""
RECENT = 200
REST, REST_AFTER_FAILURE = 0.2, 3.0

log = logging.getLogger(__name__)


class Planner:
    """Whoever has used up their queue, or has none yet, gets a seldom asked item rather than a wait.

    `sources` counts the requests since the start that were "planned", and those chosen "by_lot".
    """

    def __init__(self, journal: Journal, worker: Worker) -> None:
        self._journal, self._worker = journal, worker
        self.sources = Counter[str]()
        self._latest = deque[bool](maxlen=RECENT)
        self._queues: dict[str, deque[int]] = {}
        self._seen: dict[str, float] = {}
        self._taken: set[int] = set()
        self._draws = Counter[str]()
        """The items taken from queues, and each one's draws, since the plan under way began."""
        self._each = SHORTEST
        self._reached: bool | None = None
        self._error: float | None = None
        self._version = -1
        self._lock, self._wanted, self._stopped = threading.Lock(), threading.Event(), threading.Event()
        self._coming, self._owed = Future[None](), list[Future[None]]()
        """The end of the next plan to begin, and of those that have begun and not succeeded."""
        self._wanted.set()  # The process starts, and fits the model, before anyone comes.
        self._thread = threading.Thread(target=self._run, name="planner", daemon=True)
        self._thread.start()

    def next(self, annotator: Id) -> Request | NoWork:
        name, drawn = str(annotator), list[int | None]()
        found = next_request(self._journal, annotator, self._draw(name, drawn), self._reached)
        with self._lock:
            if isinstance(found, Request) and drawn:
                self.sources["by_lot" if drawn[-1] is None else "planned"] += 1
                self._draws[name] += 1
                self._latest.append(drawn[-1] is None)
            if isinstance(found, Request) or found in ("error", "waiting", "enough"):
                self._seen[name] = time.monotonic()
                self._wanted.set()
            else:
                self._seen.pop(name, None)
        return found

    def awaited(self, annotator: Id) -> Future[None] | None:
        """The plan that they should wait a moment for, where nothing goes by lot. Do that under no lock."""
        with self._journal.reading() as state:
            code = state.code(annotator)
            if not is_routed(state, code) or self._queues.get(str(annotator)):
                return None
            if state.open_requests(code) or walk.is_met(state):
                return None
            if code in state.experts and len(walk.due(state)):
                return None
        with self._lock:
            self._seen[str(annotator)] = time.monotonic()
            self._wanted.set()
            return self._coming

    def estimated_error(self, version: int) -> float | None:
        """That of the last plan. A new `version` of the campaign starts another, even with nobody at work."""
        with self._lock:
            if version != self._version:
                self._version = version
                self._wanted.set()
            return self._error

    @property
    def reached(self) -> bool | None:
        """Whether the wanted error is, by the last plan, or None before there is one."""
        return self._reached

    def share_by_lot(self) -> float:
        """Of the latest requests, or 0 until there are enough to tell."""
        with self._lock:
            return sum(self._latest) / RECENT if len(self._latest) == RECENT else 0

    def close(self) -> None:
        self._stopped.set()
        self._wanted.set()
        self._worker.close()
        self._thread.join()

    def _draw(self, name: str, drawn: list[int | None]) -> Iterator[int]:
        """Notes in `drawn` what it gives, and None when it runs out."""
        while True:
            with self._lock:
                drawn.append(item := queue.popleft() if (queue := self._queues.get(name)) else None)
                if item is None:
                    return
                self._taken.add(item)
            yield item

    def _run(self) -> None:
        while self._wanted.wait() and not self._stopped.is_set():
            try:
                self._plan()
                self._stopped.wait(REST)
            except Exception as error:
                if not self._stopped.is_set():
                    log.warning("Planning failed. Until it works again, items are chosen by lot. %s", error)
                    self._stopped.wait(REST_AFTER_FAILURE)
                    self._version = -1
                    if self._seen:
                        self._wanted.set()

    def _plan(self) -> None:
        with self._lock:
            self._wanted.clear()
            self._owed.append(self._coming)
            self._coming = Future()
            if self._stopped.is_set():
                self._wanted.set()
            self._seen = {name: at for name, at in self._seen.items() if at > time.monotonic() - PRESENT}
            # A queue must outlast the next plan, even after losing what is handed out during this one.
            # It grows by steps, or one slow plan would make the next one long, and so slower still. It
            # shrinks by steps too, since one quick plan says little of the next.
            needed = SHORTEST + 2 * max(self._draws.values(), default=0)
            each = self._each = min(max(needed, 3 * self._each // 4), 2 * self._each, LONGEST)
            present, self._taken, self._draws = list(self._seen), set(), Counter()
        made = self._worker.call(suggest, present, each)
        with self._lock:
            self._reached, self._error = made.reached, made.error
            self._queues = {
                name: deque(item for item in items if item not in self._taken)
                for name, items in made.items.items()
            }
        while self._owed:
            self._owed.pop().set_result(None)
        note_error(self._journal, made)
