"""Where a campaign's journal is kept."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from threading import RLock
from typing import Any, Protocol

from crowdwise.campaign.storage.cache import Cache
from crowdwise.campaign.storage.records import Enrolled, Joined, Record, Settings
from crowdwise.data.table import Id


class Store(Protocol):
    title: str
    """What a report calls the campaign. Never a URL, which can hold a password."""

    @property
    def cache(self) -> Cache | None:
        """None where the journal itself is in memory."""

    def records_at(self, positions: Sequence[int]) -> dict[int, Record]: ...

    def read(self, start: int) -> Sequence[Record]:
        """The records from position `start` on."""

    def stream(self, start: int) -> Iterator[Record]:
        """The same, without holding them all in memory."""

    def writing(self) -> AbstractContextManager[None]:
        """Shut other writers out. What is done inside is kept whole or, after an exception, not at all."""

    def append(self, position: int, record: Record) -> None:
        """Only while writing, at the position after the last."""

    def rename(self, old: Id, new: Id) -> None:
        """Replace an annotator's id in every record, leaving no trace of it. Only while writing."""

    def recall(self) -> Any:
        """What was last given to `remember`, or None. Losing it loses nothing but time."""

    def remember(self, cache: object) -> None:
        """Keep a sampler's state beside the journal. Only while writing."""

    def expect_traffic(self) -> None:
        """Prepare for many small changes a second, until `end_traffic`. No guarantee is weakened."""

    def end_traffic(self) -> None:
        """`close` does this too."""

    def sync(self) -> None:
        """Follows every `writing`, and returns once that is on disk. Many threads may call it at once."""

    def close(self) -> None: ...


NAMING = {Settings: "target", Joined: "id", Enrolled: "session"}
"""The only fields of the journal that hold an annotator's id, or another that would tell who they are."""


class MemoryStore:
    title, cache = "Campaign", None

    def __init__(self, first: Sequence[Record] = ()) -> None:
        self._records = list(first)
        self._cache: object = None
        self._lock = RLock()

    def read(self, start: int) -> Sequence[Record]:
        with self._lock:
            return self._records[start:]

    def stream(self, start: int) -> Iterator[Record]:
        return iter(self.read(start))

    def records_at(self, positions: Sequence[int]) -> dict[int, Record]:
        return {position: self._records[position] for position in positions}

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            records, length, cache = self._records, len(self._records), self._cache
            try:
                yield
            except BaseException:
                self._records, self._cache = records[:length], cache
                raise

    def append(self, position: int, record: Record) -> None:
        self._records.append(record)

    def rename(self, old: Id, new: Id) -> None:
        def renamed(record: Any) -> Any:
            name = getattr(record, field) if (field := NAMING.get(type(record), "")) else None
            return record if name is None or str(name) != str(old) else replace(record, **{field: new})

        self._records = [renamed(record) for record in self._records]

    def recall(self) -> Any:
        return self._cache

    def remember(self, cache: object) -> None:
        self._cache = cache

    def expect_traffic(self) -> None:
        pass

    def end_traffic(self) -> None:
        pass

    def sync(self) -> None:
        pass

    def close(self) -> None:
        pass
