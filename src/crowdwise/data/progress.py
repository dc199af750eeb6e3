"""How far a long step has come, for whoever listens. If nobody does, it goes to the logger `crowdwise`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from threading import Event, Thread
from time import monotonic

Bar = AbstractContextManager[Callable[[int, int], None]]
"""Yields `update(done, total)`."""

FIRST_LINE, LINES_APART = 10.0, 30.0
POLL = 0.2
"""In seconds."""


def duration(seconds: float) -> str:
    """Roughly, in words."""
    if seconds < 90:
        return f"{max(5 * round(seconds / 5), 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:,.0f} hours"


@contextmanager
def in_lines(title: str, write: Callable[[str], None]) -> Iterator[Callable[[int, int], None]]:
    """A bar for a log: a line now and then, and none for a short step. Its clock starts with the first
    work."""
    began, first, due = 0.0, 0, 0.0

    def update(done: int, total: int) -> None:
        nonlocal began, first, due
        now = monotonic()
        if not first:
            began, first, due = now, done, now + FIRST_LINE
        elif now >= due and first < done < total:
            left = (now - began) / (done - first) * (total - done)
            write(f"{title}: {done:,} of {total:,} done, about {duration(left)} left.")
            due = now + max(LINES_APART, (now - began) / 4)

    yield update


def _logged(title: str) -> Bar:
    """Only the first line is a warning, which Python shows unless it is told otherwise."""
    levels = iter([logging.WARNING])
    return in_lines(title, lambda line: logging.getLogger("crowdwise").log(next(levels, logging.INFO), line))


_bars = ContextVar[Callable[[str], Bar]]("bars", default=_logged)


def progress(title: str) -> Bar:
    return _bars.get()(title)


@contextmanager
def polled(title: str, done: Callable[[], int], total: int) -> Iterator[None]:
    """`progress` of work that cannot call back, such as compiled code. A thread asks how much is `done`."""
    over = Event()

    def poll() -> None:
        while not over.wait(POLL):
            if count := done():
                update(count, total)

    with progress(title) as update:
        thread = Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()
        update(done(), total)


@contextmanager
def progress_to(bars: Callable[[str], Bar]) -> Iterator[None]:
    token = _bars.set(bars)
    try:
        yield
    finally:
        _bars.reset(token)
