"""Keeping the state in step with a store that other processes write to as well."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from threading import Lock, RLock
from typing import TYPE_CHECKING, Self

from crowdwise.campaign import snapshot
from crowdwise.campaign.money.amounts import exactly
from crowdwise.campaign.replay import apply
from crowdwise.campaign.state import State
from crowdwise.campaign.storage.records import OfQuestion, Record
from crowdwise.campaign.storage.store import Store
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.models.posterior import Fit
from crowdwise.planning.policy import Method

if TYPE_CHECKING:
    from crowdwise.campaign.model import Model

Location = str | os.PathLike[str]
LONGEST_TAIL = 3_000
"""Records, requests and changes after the last snapshot, beyond which opening or closing makes a new one."""


class Journal:
    """What the modules of this package work on. `Campaign` is its public face.

    Its state and model are of one question. `of` gives the same journal for another, and `each` for all.
    """

    __slots__ = ("__dict__", "index")

    def __init__(self, store: Store, method: tuple[Method, Fit] | None = None) -> None:
        self.store, self.index = store, 0
        self._state, self._saved = State(), 0
        self._lock, self._readers = RLock(), 0
        self._writing = self._spoilt = False
        with self.reading() as state:
            self.names = [one.name for one in state.questions]
            self._tasks = [one.task for one in state.questions]
            self._choice = state.settings.policy, state.settings.model
            self._save()
        self._method, self._models, self._choosing = method, list["Model"](), Lock()

    @property
    def model(self) -> Model:
        """Made on first use, because an answer is stored without it."""
        from crowdwise.campaign.model import models_of

        with self._choosing:
            if not self._models:
                chosen = [self._method or task.method(*self._choice) for task in self._tasks]
                self._models = models_of(chosen, self.store)
        return self._models[self.index]

    def of(self, index: int) -> Journal:
        view = Journal.__new__(Journal)
        view.__dict__, view.index = self.__dict__, index
        return view

    def each(self) -> dict[str, Journal]:
        return {name: self.of(index) for index, name in enumerate(self.names)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            if self._lock.acquire(blocking=False):  # Another thread may be fitting, or waiting for a writer.
                with suppress(CrowdwiseError), ExitStack() as held:
                    held.callback(self._lock.release)
                    self._save()
        finally:
            self.store.close()

    @classmethod
    def open(cls, location: Location) -> Self:
        from crowdwise.campaign.storage.sql import SqlStore

        return cls(SqlStore.open(location))

    @contextmanager
    def reading(self) -> Iterator[State]:
        """The state as it is now. It stays so for the whole block, and any blocks inside it."""
        with self._lock, exactly():
            if not (self._writing or self._readers):
                self._catch_up()
            self._readers += 1
            try:
                yield self._state.of(self.index)
            finally:
                self._readers -= 1

    @contextmanager
    def writing(self, sync: bool = True) -> Iterator[State]:
        """All that is added inside the outermost block is stored as one, when that block ends.

        Without `sync` it outlasts a kill at once, and a power cut once the caller has called `store.sync`.
        """
        with self._lock, exactly():
            if self._writing:
                start = self._state.position
                try:
                    yield self._state.of(self.index)
                except BaseException:
                    self._spoilt |= self._state.position != start
                    raise
                return
            start = -1
            try:
                with self.store.writing():
                    self._catch_up()
                    start, self._writing, self._spoilt = self._state.position, True, False
                    yield self._state.of(self.index)
                    if self._spoilt:
                        raise CrowdwiseError("A step of this transaction failed half way, so none was kept.")
            except BaseException:
                if self._state.position != start or self._spoilt:
                    self._state = State()  # It holds what the store does not, and is read again.
                raise
            finally:
                self._writing = False
        if sync:
            self.store.sync()  # Outside the lock, so that the next writer need not wait for the disk as well.

    @contextmanager
    def traffic(self) -> Iterator[None]:
        """For a block with many small changes a second."""
        with self._lock:
            if self._writing:
                raise InputError("Judges cannot run inside a transaction: each answer is stored as it comes.")
            with suppress(CrowdwiseError):  # It is only slower without.
                self.store.expect_traffic()
        try:
            yield
        finally:
            with self._lock:
                self.store.end_traffic()

    def version(self) -> int:
        """It grows with every change to the campaign."""
        with self.reading() as state:
            return state.position

    def glance(self) -> State:
        """The state without the lock: it may be behind the store, or in the middle of a change."""
        return self._state.of(self.index)

    def add(self, record: Record) -> None:
        """Only inside `writing`. A record that is of a question is of this journal's."""
        if self.index and isinstance(record, OfQuestion):
            record = replace(record, question=self.index)
        spoilt, self._spoilt = self._spoilt, True
        self.store.append(self._state.position, record)
        apply(self._state, record)
        self._spoilt = spoilt

    def _catch_up(self) -> None:
        try:
            if not self._state.position:
                self._state = snapshot.load(self.store) or State()
                self._saved = _size(self._state)
            for record in self.store.stream(self._state.position):
                apply(self._state, record)
        except BaseException:
            self._state = State()
            raise

    def _save(self) -> None:
        if not self._writing and _size(self._state) > self._saved + LONGEST_TAIL:
            self._saved = _size(self._state)
            with suppress(TypeError):  # A state that it refuses is only slower to open.
                snapshot.save(self._state, self.store)


def _size(state: State) -> int:
    return state.position + len(state.requests) + len(state.changes)
