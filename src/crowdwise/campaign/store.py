"""Where a campaign's journal is kept."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from threading import RLock
from typing import Any, Protocol

from crowdwise.campaign.records import Record


class Store(Protocol):
    def read(self, start: int) -> Sequence[Record]:
        """The records from position `start` on."""

    def writing(self) -> AbstractContextManager[list[Record]]:
        """Shut other writers out. What is put in the list is appended at the end, whole or not at all."""

    def recall(self) -> Any:
        """What was last given to `remember`, or None. Losing it loses nothing but time."""

    def remember(self, cache: Any) -> None:
        """Keep a sampler's state beside the journal. Only while writing."""


class MemoryStore:
    def __init__(self) -> None:
        self._records: list[Record] = []
        self._lock = RLock()
        self._cache: Any = None

    def recall(self) -> Any:
        return self._cache

    def remember(self, cache: Any) -> None:
        self._cache = cache

    def read(self, start: int) -> Sequence[Record]:
        return self._records[start:]

    @contextmanager
    def writing(self) -> Iterator[list[Record]]:
        with self._lock:
            new: list[Record] = []
            yield new
            self._records += new
