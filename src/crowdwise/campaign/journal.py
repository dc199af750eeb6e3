"""Keeping the books in step with a store that other processes write to as well."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from crowdwise.campaign.books import Books
from crowdwise.campaign.money import exactly
from crowdwise.campaign.records import Record
from crowdwise.campaign.store import Store
from crowdwise.errors import CrowdwiseError


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._books = Books()
        self._lock, self._readers = RLock(), 0
        self._writing = self._spoilt = False

    @contextmanager
    def reading(self) -> Iterator[Books]:
        """The books as they stand now. They stay so for the whole block, and any blocks inside it."""
        with self._lock, exactly():
            if not (self._writing or self._readers):
                self._catch_up()
            self._readers += 1
            try:
                yield self._books
            finally:
                self._readers -= 1

    @contextmanager
    def writing(self) -> Iterator[Books]:
        """All that is added inside the outermost block is stored as one, when that block ends."""
        with self._lock, exactly():
            if self._writing:
                start = self._books.position
                try:
                    yield self._books
                except BaseException:
                    self._spoilt |= self._books.position != start
                    raise
                return
            start = -1
            try:
                with self.store.writing():
                    self._catch_up()
                    start, self._writing, self._spoilt = self._books.position, True, False
                    yield self._books
                    if self._spoilt:
                        raise CrowdwiseError("A step of this transaction failed half way, so none was kept.")
            except BaseException:
                if self._books.position != start or self._spoilt:
                    self._books = Books()  # They hold what the store does not, and are read again.
                raise
            finally:
                self._writing = False
        self.store.sync()  # Outside the lock, so that the next writer need not wait for the disk as well.

    def glance(self) -> Books:
        """The books without the lock: they may be behind the store, or in the middle of a change."""
        return self._books

    def add(self, record: Record) -> None:
        """Only inside `writing`."""
        spoilt, self._spoilt = self._spoilt, True
        self.store.append(self._books.position, record)
        self._books.apply(record)
        self._spoilt = spoilt

    def _catch_up(self) -> None:
        try:
            for record in self.store.read(self._books.position):
                self._books.apply(record)
        except BaseException:
            self._books = Books()
            raise
