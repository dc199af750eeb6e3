"""The judges at work in the background, in a process of their own, whenever the campaign has changed."""

import logging
import multiprocessing
import threading
from contextlib import suppress
from decimal import Decimal
from multiprocessing.process import BaseProcess
from multiprocessing.synchronize import Event
from pathlib import Path

from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.state import State
from crowdwise.errors import CrowdwiseError, notes_to
from crowdwise.models.threads import one_thread
from crowdwise.web.worker import attend_to_server, start_behind

LOOK, REST, REST_AFTER_FAILURE = 1.0, 2.0, 30.0
PATIENCE = 5.0
"""The seconds that a server which is stopping waits for the calls in flight."""

log = logging.getLogger(__name__)


class BackgroundJudges:
    """The process starts once the campaign has a judge that is a language model, and again if it dies."""

    def __init__(self, journal: Journal, location: Location, media: Path | None) -> None:
        self._journal, self._arguments = journal, (location, media)
        self._closed, self._process = threading.Event(), list[tuple[BaseProcess, Event]]()
        self._thread = threading.Thread(target=self._watch, name="judges", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        for process, stop in self._process:
            if process.is_alive():
                stop.set()
            process.join(PATIENCE)
            process.kill()
            process.join()

    def _watch(self) -> None:
        while True:
            with suppress(CrowdwiseError):
                with self._journal.reading() as state:
                    wanted = any(judge.endpoint for judge in state.judges.values())
                if wanted and not any(process.is_alive() for process, _ in self._process):
                    stop = multiprocessing.get_context("spawn").Event()
                    self._process = [(start_behind(_work, *self._arguments, stop), stop)]
            if self._closed.wait(REST_AFTER_FAILURE if self._process else LOOK):
                return


def _means(state: State) -> tuple[Decimal, list[object]]:
    """After a run that the budget has stopped, only more free money or other terms are worth a new one."""
    terms = [
        (judge.endpoint, state.annotators[code].price, judge.renewed) for code, judge in state.judges.items()
    ]
    return state.account.free or Decimal(0), [*terms]


def _work(location: Location, media: Path | None, stop: threading.Event) -> None:
    from crowdwise.campaign.judges.run import run_judges

    attend_to_server()
    told: set[str] = set()

    def tell_once(message: str) -> None:
        if message not in told:
            told.add(message)
            log.warning("%s", message)

    with one_thread(), notes_to(tell_once), Journal.open(location) as journal:
        seen, short = -1, None
        while not stop.is_set():
            try:
                with journal.reading() as state:
                    version, means = state.position, _means(state)
                # Its own changes count too, so the last run is one that finds nothing to do.
                if version != seen and (short is None or means[0] > short[0] or means[1] != short[1]):
                    stopped = run_judges(journal, {}, media=media, stop=stop, patient=True).stopped
                    with journal.reading() as state:
                        seen, short = version, _means(state) if stopped == "budget" else None
                stop.wait(REST)
            except CrowdwiseError as error:
                tell_once(f"The judges cannot work. {error}")
                stop.wait(REST_AFTER_FAILURE)
