"""Annotators' changes, stored in groups: one lock, one commit and one wait for the disk serve them all."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

from crowdwise.campaign.journal import Journal
from crowdwise.errors import CrowdwiseError

T = TypeVar("T")
GATHER, BUSY = 0.015, 0.05
"""The least seconds from the start of one group to that of the next, while the server is busy: for the second
figure's seconds after a group of several steps. Someone who works alone never waits."""
LARGEST = 50
"""Other writers get their turn after so many steps."""


@dataclass(eq=False)
class _Step:
    run: Callable[[], Any]
    reply: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Commits:
    """The steps run in a thread of their own, so that the event loop never waits for a lock or a disk."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self._waiting, self._closed = journal, SimpleQueue[_Step | None](), False
        self._closing = threading.Lock()
        self._thread = threading.Thread(target=self._work, name="commits", daemon=True)
        self._thread.start()

    async def run(self, step: Callable[[], T]) -> T:
        """As if `step` were a transaction of its own. It returns once the step and all before it are on disk.

        A step is run again if another one of its group has spoilt the transaction.
        """
        with self._closing:
            if self._closed:
                raise CrowdwiseError("The server is stopping.")
            self._waiting.put(waiting := _Step(step, asyncio.get_running_loop().create_future()))
        return await waiting.reply

    def close(self) -> None:
        with self._closing:
            self._closed = True
            self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        crowded = -BUSY
        while not (self._closed and self._waiting.empty()):
            taken = [self._waiting.get()]
            began = time.monotonic()
            while len(taken) < LARGEST and not self._waiting.empty():
                taken.append(self._waiting.get())
            if group := [step for step in taken if step is not None]:
                self._store(group)
            for loop in {step.reply.get_loop() for step in group}:
                with suppress(RuntimeError):  # The loop has ended, and nobody waits.
                    loop.call_soon_threadsafe(_reply, [one for one in group if one.reply.get_loop() is loop])
            crowded = began if len(group) > 1 else crowded
            if began < crowded + BUSY:
                time.sleep(max(began + GATHER - time.monotonic(), 0))

    def _store(self, group: list[_Step]) -> None:
        try:
            self._commit(group)
            self._journal.store.sync()
        except Exception as error:
            for step in group:
                step.error = error

    def _commit(self, group: list[_Step]) -> None:
        """If that fails, it is tried again without the steps that failed by themselves, if there are any."""
        try:
            with self._journal.writing(sync=False) as state:
                for step in group:
                    start = state.position
                    try:
                        step.result = step.run()
                    except Exception as error:
                        step.error = error
                        if state.position != start:
                            raise
        except Exception:
            if len(others := [step for step in group if step.error is None]) == len(group):
                raise
            if others:
                self._commit(others)


def _reply(group: list[_Step]) -> None:
    for step in group:
        if step.reply.cancelled():
            continue
        if step.error is None:
            step.reply.set_result(step.result)
        else:
            step.reply.set_exception(step.error)
