"""Telling the user of the wait while Numba compiles the sampler."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context

from numba.core.event import Event, Listener, install_listener

from crowdwise.errors import note


class _Announcer(Listener):
    """Numba sends no event for code that it finds in its cache. It compiles on whichever thread asks
    first."""

    def __init__(self, function: object) -> None:
        self._function, self._caller = function, copy_context()

    def on_start(self, event: Event) -> None:
        dispatcher = event.data["dispatcher"]
        kept = dispatcher.stats.cache_path
        if dispatcher is self._function:
            again = (
                "It is kept, so this happens only once."
                if kept
                else "There is no folder to keep it in: set NUMBA_CACHE_DIR to one, or every run will wait."
            )
            self._caller.run(note, f"Compiling the sampler, which takes about half a minute. {again}")

    def on_end(self, event: Event) -> None:
        pass


@contextmanager
def announcing(function: object) -> Iterator[None]:
    with install_listener("numba:compile", _Announcer(function)):
        yield
