"""The latest result of a slow analysis, which is renewed in the background."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock, Thread
from typing import Generic, TypeVar

from crowdwise.errors import CrowdwiseError

T = TypeVar("T")
SECONDS_AFTER_FAILURE = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """A value or else a problem, for one version of the campaign. It is not renewed before `until`."""

    version: int
    value: T | None
    problem: str | None
    until: float


class Latest(Generic[T]):
    """One analysis runs at a time, while someone looks, and then rests `rest` times as long as it took."""

    def __init__(self, rest: float) -> None:
        self._rest, self._lock = rest, Lock()
        self._outcome: Outcome[T] | None = None
        self._running: Thread | None = None

    def get(self, version: int, analyse: Callable[[], T], patience: float) -> Outcome[T] | None:
        """Waits at most `patience` seconds, and gives what there is, perhaps of an earlier version."""
        with self._lock:
            last, started = self._outcome, None
            due = last is None or (
                (last.version != version or last.problem is not None) and time.monotonic() >= last.until
            )
            if due and not (self._running and self._running.is_alive()):
                started = self._running = Thread(target=self._renew, args=(version, analyse), daemon=True)
                started.start()
        if started is not None:
            started.join(patience)
        return self._outcome

    def _renew(self, version: int, analyse: Callable[[], T]) -> None:
        began = time.monotonic()
        try:
            value = analyse()
        except Exception as error:
            known = isinstance(error, CrowdwiseError)
            log.error("An analysis for the dashboard failed. %s", error, exc_info=not known)
            problem = str(error) if known else "The server's log has the cause."
            self._outcome = Outcome(version, None, problem, time.monotonic() + SECONDS_AFTER_FAILURE)
        else:
            now = time.monotonic()
            self._outcome = Outcome(version, value, None, now + self._rest * (now - began))
