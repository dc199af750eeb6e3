"""Where a campaign's journal is kept."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from threading import RLock
from typing import Protocol

from crowdwise.campaign.records import Record


class Store(Protocol):
    def read(self, start: int) -> Sequence[Record]:
        """The records from position `start` on."""

    def writing(self) -> AbstractContextManager[list[Record]]:
        """Shut other writers out. What is put in the list is appended at the end, whole or not at all."""


class MemoryStore:
    def __init__(self) -> None:
        self._records: list[Record] = []
        self._lock = RLock()

    def read(self, start: int) -> Sequence[Record]:
        return self._records[start:]

    @contextmanager
    def writing(self) -> Iterator[list[Record]]:
        with self._lock:
            new: list[Record] = []
            yield new
            self._records += new
