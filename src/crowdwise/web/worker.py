"""A process with its own open campaign, in which models are fitted so that the server never is busy."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from crowdwise.campaign.journal import Journal, Location
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.models.threads import one_thread

T = TypeVar("T")
NICER = 10


class WorkerLost(CrowdwiseError):
    """The process ended in the middle of a call. The next call starts a new one."""


class Worker:
    """It starts at the first call, takes one call at a time, and ends when the server does."""

    def __init__(self, location: Location) -> None:
        self._location, self._closed = location, False
        self._calling, self._starting = threading.Lock(), threading.Lock()
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """`function(journal, *arguments)`. The function must be at the top level of a module."""
        with self._calling:
            process, pipe = self._started()
            try:
                pipe.send((function, arguments))
                failed, result = pipe.recv()
            except (EOFError, OSError):
                process.kill()
                process.join()
                raise WorkerLost("The process that fits the model has stopped. Try again.") from None
        if failed:
            raise result
        return result

    def close(self) -> None:
        """A fit under way is cut short. It holds nothing that is not in the campaign."""
        with self._starting:
            self._closed = True
            if self._running is not None:
                self._running[0].kill()
                self._running[0].join()

    def _started(self) -> tuple[BaseProcess, Connection]:
        with self._starting:
            if self._closed:
                raise WorkerLost("The server is stopping.")
            if self._running is None or not self._running[0].is_alive():
                ours, theirs = multiprocessing.Pipe()
                process = start_behind(_work, self._location, theirs)
                theirs.close()
                self._running = process, ours
            return self._running


def start_behind(function: Callable[..., None], *arguments: object) -> BaseProcess:
    """A process that gives way to the server: annotators come first, even while it starts."""
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments, daemon=True)
    process.start()
    with suppress(AttributeError, OSError):
        os.setpriority(os.PRIO_PROCESS, process.pid or 0, os.getpriority(os.PRIO_PROCESS, 0) + NICER)
    return process


def attend_to_server() -> None:
    """The first thing that such a process does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then ends this process.
    threading.Thread(target=_end_with_server, daemon=True).start()


def _work(location: Location, pipe: Connection) -> None:
    attend_to_server()
    with suppress(EOFError, BrokenPipeError), one_thread(), Journal.open(location) as journal:
        while True:
            function, arguments = pipe.recv()
            try:
                pipe.send((False, function(journal, *arguments)))
            except CrowdwiseError as error:
                kind = InputError if isinstance(error, InputError) else CrowdwiseError
                pipe.send((True, kind(str(error))))
            except Exception:
                pipe.send((True, RuntimeError(f"In the worker process:\n{traceback.format_exc()}")))


def _end_with_server() -> None:
    if (server := multiprocessing.parent_process()) is not None:
        server.join()
        os._exit(0)
