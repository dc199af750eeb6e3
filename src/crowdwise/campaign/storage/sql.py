"""The store on disk. It speaks to the drivers directly, and leaves only migrations to SQLAlchemy, whose
import and whose work on each statement cost several times what an answer does."""

import hashlib
import json
import os
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from crowdwise.campaign.storage.cache import Cache
from crowdwise.campaign.storage.codec import decode, encode
from crowdwise.campaign.storage.databases import Connection, Database, database_at
from crowdwise.campaign.storage.records import Record, Settings
from crowdwise.campaign.storage.store import NAMING
from crowdwise.data.progress import progress
from crowdwise.data.table import Id
from crowdwise.errors import CrowdwiseError, InputError, note

VERSIONS = ("1", "2")
"""The revisions in `migrations/versions`, oldest first."""
AT_ONCE = 20_000
"""Records that one query reads."""

# In one statement, so that the ids are all from before an erasure or all from after it.
_LAST_AND_NAMES = (
    "SELECT max(position), NULL FROM crowdwise_journal "
    "UNION ALL SELECT position, name FROM crowdwise_names WHERE position >= ?"
)
_NAME = "INSERT INTO crowdwise_names (position, name) VALUES (?, ?)"
_MARK = re.compile(r',"mark":"(\w+)"}$')
_TAIL = 30
"""The characters at the end of a body that hold its mark."""
_ROWS = "SELECT position, body, arrays FROM crowdwise_journal"


class SqlStore:
    """One thread at a time may use an instance. Any number of instances may share a database."""

    def __init__(self, database: Database) -> None:
        self._database, self.title = database, Path(database.name).name if database.file else "Campaign"
        self._open: Connection | None = None
        self._writing = self._renamed = self._latest = False
        self._failure: str | None = None
        self._seen: tuple[int, str] | None = None
        """The position and the end of the last record that was read or written."""
        self._served: os.stat_result | None = None
        self._log: int | None = None
        """The descriptor of the write-ahead log, if it is `sync` that syncs it and not the commit."""

    @classmethod
    def create(cls, location: str | os.PathLike[str], first: Sequence[Record]) -> Self:
        """The tables and the first records appear together or not at all."""
        store = cls(database := database_at(location, create=True))
        with store._closing_on_failure(), store._locked() as upgrade:
            if ("crowdwise_version",) in (tables := store._run(database.tables)):
                raise InputError(
                    f"{database.name} is a campaign already. Use it as it is, or choose another name."
                )
            if tables and database.file:
                raise InputError(f"{database.name} is another program's database. Choose another name.")
            upgrade()
            for position, record in enumerate(first):
                store.append(position, record)
        store._latest = True
        return store

    @classmethod
    def open(cls, location: str | os.PathLike[str]) -> Self:
        store = cls(database := database_at(location, create=False))
        with store._closing_on_failure():
            if ("crowdwise_version",) not in store._run(database.tables):
                raise InputError(
                    f"{database.name} is not a campaign. Check the name, or start one with init."
                )
            store._latest = store._version() == VERSIONS[-1]
        return store

    def read(self, start: int) -> Sequence[Record]:
        return list(self.stream(start))

    def stream(self, start: int) -> Iterator[Record]:
        found = self._run(_LAST_AND_NAMES, start)
        names = {position: name for position, name in found if name is not None}
        end = 1 + next(last or 0 for last, name in found if name is None)
        if self._writing and end < start:  # The next record would leave a gap.
            self._refuse_older()
        if not start and end < 2:
            raise self._damaged("it has no settings or no items")
        if end > start or self._writing:
            self._refuse_if_replaced()
        if end > start:
            quiet = nullcontext(lambda done, total: None)
            with progress("Reading the campaign") if end - start > AT_ONCE else quiet as update:
                yield from self._records(start, end, names, update)

    def _records(
        self, start: int, end: int, names: dict[int, str], update: Callable[[int, int], None]
    ) -> Iterator[Record]:
        for first in range(start, end, AT_ONCE):
            update(first - start, end - start)
            wanted = range(first, min(first + AT_ONCE, end))
            rows = self._run(f"{_ROWS} WHERE position BETWEEN ? AND ?", first, wanted[-1])
            stored = {position: row for position, *row in rows}
            for position in wanted:
                yield self._record(position, row := stored.pop(position, []), names)
            self._seen = wanted[-1], row[0][-_TAIL:]

    def records_at(self, positions: Sequence[int]) -> dict[int, Record]:
        names = dict(self._run("SELECT position, name FROM crowdwise_names"))
        stored: dict[int, list[Any]] = {}
        for first in range(0, len(positions), AT_ONCE):
            listed = ",".join(f"{position:d}" for position in positions[first : first + AT_ONCE])
            stored |= {position: row for position, *row in self._run(f"{_ROWS} WHERE position IN ({listed})")}
        return {position: self._record(position, stored.pop(position, ()), names) for position in positions}

    @property
    def cache(self) -> Cache | None:
        self._refuse_if_replaced()
        with suppress(OSError, RuntimeError):  # The user has no home folder.
            if (file := self._database.file) is not None:
                return Cache(Path(f"{file}-cache"), self._mark)
            home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            own = hashlib.sha256(f"{self._database.name} {self._mark(1)}".encode()).hexdigest()[:16]
            return Cache(home / "crowdwise" / own, self._mark)
        return None

    def _mark(self, length: int) -> str | None:
        """Each record is stored with a random mark, so the last one stands for all before it, even among
        copies that have gone their own ways. Where an earlier release wrote the last one, all are read."""
        if (tail := self._tail(length - 1)) is None:
            return None
        self._seen = max(self._seen or (0, ""), (length - 1, tail))
        if marked := _MARK.search(tail):
            return marked[1]
        digest = hashlib.sha256()
        for first in range(0, length, AT_ONCE):
            last = min(first + AT_ONCE, length) - 1
            for _, body, arrays in self._run(
                f"{_ROWS} WHERE position BETWEEN ? AND ? ORDER BY 1", first, last
            ):
                digest.update(body.encode() + (arrays or b""))
        return digest.hexdigest()[:32]

    def _tail(self, position: int) -> str | None:
        rows = self._run("SELECT body FROM crowdwise_journal WHERE position = ?", position)
        return rows[0][0][-_TAIL:] if rows else None

    def _refuse_if_replaced(self) -> None:
        """A state that is of two journals must not reach a snapshot, where it would outlive this process."""
        if self._seen is not None and self._tail(self._seen[0]) != self._seen[1]:
            self._refuse_older()

    def _record(self, position: int, row: Sequence[Any], names: dict[int, str]) -> Record:
        try:
            record = decode(*row)
            if field := NAMING.get(type(record)):
                record = replace(record, **{field: json.loads(names[position])})
        except MemoryError:
            raise
        except Exception:  # Damaged bytes raise nearly anything in zipfile and NumPy.
            record = None
        if not isinstance(record, Record) or isinstance(record, Settings) != (not position):
            self._version()  # It may be a newer release's record.
            raise self._damaged(f"record {position} cannot be read")
        return record

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._renamed = False
        self._refuse_if_moved()
        with self._locked() as upgrade:
            # Only now, so that an older campaign that is read-only can still be looked at.
            if self._version() != VERSIONS[-1]:
                upgrade()
            yield
        self._latest = True
        self._database.checkpoint()
        if self._renamed and not self._scrubbed():
            note(
                f"The id is erased, but its bytes may still be in the files of {self._database.name}, which "
                "is in use or is not yours. docs/reference/storage.md says how to remove them."
            )

    def _scrubbed(self) -> bool:
        with suppress(CrowdwiseError), self._connection() as connection:
            return self._database.scrub(connection)
        return False

    def append(self, position: int, record: Record) -> None:
        stored: Any = record
        if field := NAMING.get(type(record)):
            self._run(_NAME, position, json.dumps(getattr(record, field)))
            stored = replace(stored, **{field: None})
        body, arrays = encode(stored, mark=secrets.token_hex(8))
        self._run(
            "INSERT INTO crowdwise_journal (position, body, arrays) VALUES (?, ?, ?)", position, body, arrays
        )
        self._seen = position, body[-_TAIL:]

    def rename(self, old: Id, new: Id) -> None:
        # The id 7 may be stored as a number in one record and as text in another.
        forms = [json.dumps(str(old))] + ([str(old)] if str(old).removeprefix("-").isdigit() else [])
        rows = [
            (position, json.dumps(new) if name in forms else name)
            for position, name in self._run("SELECT position, name FROM crowdwise_names ORDER BY position")
        ]
        # Not an UPDATE: SQLite leaves copies of rows that it has moved, and zeroes only what it frees.
        self._run("DELETE FROM crowdwise_names")
        with self._connection() as connection:
            connection.cursor().executemany(_NAME.replace("?", self._database.slot), rows)
        self._renamed = True

    def recall(self) -> Any:
        rows = self._run("SELECT body, arrays FROM crowdwise_cache")
        with suppress(Exception):
            return decode(*rows[0])
        return None

    def remember(self, cache: object) -> None:
        self._run("DELETE FROM crowdwise_cache")
        self._run("INSERT INTO crowdwise_cache (body, arrays) VALUES (?, ?)", *encode(cache))

    def expect_traffic(self) -> None:
        """With a write-ahead log SQLite syncs once for a change, not five times, and readers delay nobody."""
        if (file := self._database.file) is None or self._served is not None:
            return
        with self._connection() as connection:
            mode = connection.execute("PRAGMA journal_mode = WAL").fetchone()[0]
            self._version()  # From its first read on, a connection keeps the log in place.
            self._served = file.stat()
            if mode == "wal" and sys.platform == "linux":
                # NORMAL lacks only the sync of the log after each commit, and of its folder at first.
                os.fsync(folder := os.open(file.parent, os.O_RDONLY))
                os.close(folder)
                log = os.open(f"{file}-wal", os.O_RDONLY)
                if self._log is not None:  # Another thread may be syncing, so its number stays good.
                    os.dup2(log, self._log, inheritable=False)
                    os.close(log)
                self._log = self._log or log
                connection.execute("PRAGMA synchronous = NORMAL").close()

    def sync(self) -> None:
        if (log := self._log) is not None:
            try:
                os.fsync(log)
            except OSError as error:
                raise CrowdwiseError(
                    f"{self._database.name} cannot be synced ({error.strerror}), so the last change may be "
                    "lost. Check the disk."
                ) from None

    def end_traffic(self) -> None:
        """The last to do so folds a write-ahead log back into the file, even one left by a killed server."""
        if self._database.file and os.path.exists(f"{self._database.file}-wal"):
            with suppress(CrowdwiseError), self._connection() as connection:
                for statement in ("PRAGMA busy_timeout = 0", "PRAGMA journal_mode = DELETE"):
                    connection.execute(statement).close()
        self._disconnect()
        self._served = None

    def close(self) -> None:
        self.end_traffic()
        log, self._log = self._log, None
        if log is not None:
            os.close(log)

    def _refuse_if_moved(self) -> None:
        """SQLite notices this by itself only with a rollback journal."""
        if self._served is not None and self._database.file:
            with suppress(OSError):
                if os.path.samestat(self._served, self._database.file.stat()):
                    return
            raise self._moved()

    def _moved(self) -> CrowdwiseError:
        name = self._database.name
        return CrowdwiseError(f"{name} was moved or deleted while it was open. Nothing was changed.")

    def _version(self) -> str:
        (version,) = next(iter(self._run("SELECT version_num FROM crowdwise_version")), (None,))
        if version is None:
            raise self._damaged("it has no format version")
        if version not in VERSIONS:
            raise InputError(
                f"{self._database.name} was written by a newer release (format version {version}; this one "
                f"reads up to {VERSIONS[-1]}). It has not been touched. Upgrade crowdwise."
            )
        return str(version)

    @contextmanager
    def _locked(self) -> Iterator[Callable[[], None]]:
        """Yields the function that upgrades the tables."""
        with ExitStack() as stack:
            upgrade, seen = self._refuse_older, self._seen
            if not self._latest:
                from crowdwise.campaign.storage.schema import upgrader

                self._run("SELECT 1")
                connection = stack.enter_context(self._connection())
                upgrade = stack.enter_context(upgrader(self._database.dialect, connection))
            try:
                self._run(self._database.begin)
                self._writing = True
                yield upgrade
                self._run("COMMIT")
            except BaseException:
                self._seen = self._seen and seen
                self._roll_back()
                raise
            finally:
                self._writing, self._failure = False, None

    def _roll_back(self) -> None:
        if self._open is not None:
            try:
                self._open.rollback()
            except self._database.error:
                self._disconnect()

    def _refuse_older(self) -> None:
        self._seen = None
        raise CrowdwiseError(
            f"{self._database.name} was replaced by an older copy while it was open. Open it again."
        )

    def _refuse_after_failure(self) -> None:
        """A caller may catch a failure and go on, but the database has dropped the transaction. SQLite would
        store the later records on their own, and PostgreSQL would seem to commit."""
        if self._failure is not None:
            raise CrowdwiseError(f"A step of this transaction failed, so none was kept. {self._failure}")

    def _run(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        """A server may have dropped a connection that lay idle. Outside a transaction, a new one is tried."""
        may_retry = self._open is not None and not self._writing
        try:
            with self._connection() as connection:
                cursor = connection.execute(statement.replace("?", self._database.slot), values)
                return cursor.fetchall() if cursor.description else []
        except CrowdwiseError:
            if may_retry and self._open is None:
                return self._run(statement, *values)
            raise

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        """The database's failures become messages for the user."""
        self._refuse_after_failure()
        try:
            if self._open is None:
                self._open = self._database.connect()
            yield self._open
        except self._database.error as error:
            explained = self._explained(error)
            self._failure = str(explained) if self._writing else None
            if getattr(self._open, "closed", False):
                self._open = None
            raise explained from None  # Without its cause, whose text could hold a password.

    def _disconnect(self) -> None:
        connection, self._open = self._open, None
        if self._writing:
            self._failure = "The campaign was closed meanwhile."
        if connection is not None:
            connection.close()

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._disconnect()
            raise

    def _explained(self, error: Exception) -> CrowdwiseError:
        name, cause = self._database.name, self._database.hide(" ".join(str(error).split()))
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
        if code == "SQLITE_NOTADB":
            return InputError(f"{name} exists and is not a campaign. Check the name.")
        if code.startswith("SQLITE_CORRUPT"):
            return self._damaged(cause)
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "53100")):
            return CrowdwiseError(
                f"{name} cannot be written ({cause}). The disk is probably full. Nothing was changed, and "
                "all that was stored before is safe. Free some space and try again."
            )
        if code == "SQLITE_READONLY_DBMOVED":
            return self._moved()
        if code.startswith(("SQLITE_BUSY", "55P03")):
            return CrowdwiseError(
                f"Another process has held {name} for too long. Nothing was changed. Try again."
            )
        return CrowdwiseError(f"{name} cannot be used: {cause.rstrip('.')}. Put that right and try again.")

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"The campaign {self._database.name} is damaged: {cause}. Restore it from a copy.")
