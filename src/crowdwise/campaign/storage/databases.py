"""What differs between SQLite and PostgreSQL: connecting, locking, scrubbing, and hiding a password."""

import os
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from crowdwise.errors import CrowdwiseError, InputError

PATIENCE = 600
"""Seconds to wait for another writer, who may be running a sampler."""
LONGEST_LOG = 4 * 2**20
"""Bytes of SQLite's write-ahead log, beyond which it is copied into the file."""
SCRUB_TRIES, SCRUB_PAUSE = 20, 0.05

_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/")


Connection = Any
"""Of sqlite3 or psycopg, which begins no transaction by itself."""


@dataclass(frozen=True)
class Database:
    """`name` is safe to show. `begin` starts a transaction that shuts other writers out, and `scrub` removes
    what is left of a replaced id, and says whether it could. `checkpoint` shortens a long write-ahead log.

    `dialect` is SQLAlchemy's name for it, `error` is what its driver raises, and `slot` stands for a value in
    a statement. `tables` is the query for the names of the tables.
    """

    name: str
    connect: Callable[[], Connection] = field(repr=False)
    dialect: str
    error: type[Exception]
    slot: str
    tables: str
    begin: str
    scrub: Callable[[Connection], bool]
    checkpoint: Callable[[], None] = lambda: None
    file: Path | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)

    def hide(self, message: str) -> str:
        for secret in self.secrets:
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        return message


def database_at(location: str | os.PathLike[str], create: bool) -> Database:
    text = os.fspath(location)
    if scheme := _SCHEME.match(text):
        if scheme[1].partition("+")[0] in ("postgres", "postgresql"):
            return _postgres(text)
        raise InputError(f"A campaign is a file's path or a postgresql:// URL, not a {scheme[1]}:// URL.")
    # A mistyped URL must not be shown as the name of a missing file, nor become the name of a new one.
    if re.search(r"\bpassword\s*=|:.*@", os.path.splitdrive(text)[1]) and not os.path.exists(text):
        raise InputError("Give a PostgreSQL campaign as a URL: postgresql://USER:PASSWORD@HOST/DATABASE.")
    return _sqlite(Path(text), create)


def _sqlite(path: Path, create: bool) -> Database:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, and a campaign is one file. Give the file's name.")
    if not create and not os.path.exists(path):
        raise InputError(f"There is no campaign at {path}. Check the path, or start one with init (create).")
    if os.path.exists(path) and os.path.getsize(path) == 1:  # SQLite would take it for an empty file.
        raise InputError(f"{path} exists and is not a campaign. Check the name.")
    if not os.path.isdir(path.parent):
        raise InputError(f"The folder {path.parent} does not exist. Make it, or choose another.")
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"

    def connect() -> sqlite3.Connection:
        # A rollback journal, so that a campaign at rest is one file. A write-ahead log is for traffic.
        connection = sqlite3.connect(uri, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
        log = ("wal_autocheckpoint = 0", f"journal_size_limit = {LONGEST_LOG}")
        for pragma in ("synchronous = EXTRA", "fullfsync = ON", "secure_delete = ON", *log):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def checkpoint() -> None:
        """With the writers' lock, which SQLite's automatic checkpoints do not take. Up to 3.51.2, a commit
        that resets the log just as a checkpoint starts can be lost: sqlite.org/wal.html#walresetbug."""
        with suppress(OSError, sqlite3.Error):  # There is no log, or the next writer tries again.
            if os.path.getsize(f"{file}-wal") > LONGEST_LOG:
                with closing(connect()) as lock, closing(connect()) as copier:
                    lock.execute("PRAGMA busy_timeout = 0")
                    lock.execute("BEGIN IMMEDIATE")
                    copier.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    file = path.resolve()
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    return Database(
        str(path),
        connect,
        "sqlite",
        sqlite3.Error,
        "?",
        tables,
        "BEGIN IMMEDIATE",
        _empty_log,
        checkpoint,
        file,
    )


def _empty_log(connection: Connection) -> bool:
    """This kind of checkpoint takes the writers' lock by itself."""
    return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def _rewrite_names(connection: Connection) -> bool:
    """Only while nobody uses the table. If it waited for a long reader, all others would wait behind it."""
    file = "SELECT pg_relation_filenode('crowdwise_names')"
    connection.execute("SET statement_timeout = 0")
    try:
        before = connection.execute(file).fetchone()[0]
        for _ in range(SCRUB_TRIES):
            connection.execute("VACUUM (FULL, SKIP_LOCKED) crowdwise_names")
            if connection.execute(file).fetchone()[0] != before:
                return True
            time.sleep(SCRUB_PAUSE)
        return False
    finally:
        connection.execute("RESET statement_timeout")


def _postgres(text: str) -> Database:
    options, name = _options(text)
    try:
        import psycopg
    except ImportError:
        raise CrowdwiseError(
            "PostgreSQL needs the extra 'postgres': in crowdwise's folder, pip install '.[postgres]'."
        ) from None
    given = [value for key, value in options.items() if "password" in key]
    begin = (
        "BEGIN ISOLATION LEVEL READ COMMITTED;"
        f"SET LOCAL lock_timeout = '{PATIENCE}s';"
        "SET LOCAL synchronous_commit = on;"
        # By the table, which users with different search paths agree on. Until it exists, by 0.
        "SELECT pg_advisory_xact_lock("
        "hashtext('crowdwise'), coalesce(to_regclass('crowdwise_journal')::oid::int, 0))"
    )
    return Database(
        name,
        lambda: psycopg.connect(psycopg.conninfo.make_conninfo(**options), autocommit=True),
        "postgresql+psycopg",
        psycopg.Error,
        "%s",
        "SELECT relname FROM pg_class WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid)",
        begin,
        _rewrite_names,
        secrets=tuple({form for secret in given if secret for form in (secret, unquote(secret))}),
    )


def _options(text: str) -> tuple[dict[str, str], str]:
    """What a URL tells libpq, and the URL without its user, password and query."""
    login, _, place = (rest := text.partition("://")[2]).rpartition("@")
    user, _, password = login.partition(":")
    try:
        url = urlsplit(f"//{place}", allow_fragments=False)
        port = str(url.port or "")
        # An unescaped @ in a password, even in the query, would make part of it a host's name, which is
        # shown.
        if "://" not in text or "/" in user or re.search(r"[@?].*@", rest):
            raise ValueError
    except ValueError:
        raise InputError(
            "This is not a valid PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
            "any @ : / ? in the user or the password percent-encoded (@ is %40)."
        ) from None
    host, database = url.hostname or "", unquote(url.path[1:])
    options = {
        "user": unquote(user),
        "password": unquote(password),
        "host": host,
        "port": port,
        "dbname": database,
    }
    options |= {key: ",".join(values) for key, values in parse_qs(url.query).items()}
    hosts = [re.fullmatch(r"([\w.-]*)(?::(\d+))?", one) for one in options["host"].split(",")]
    if all(hosts) and ":" in options["host"]:  # As in ?host=one:5432&host=two:5433
        options["host"], options["port"] = (",".join(one[k] or "" for one in hosts if one) for k in (1, 2))
    if not re.fullmatch(r"[0-9,]*", options["port"]):
        raise InputError("The host or the port in this PostgreSQL URL is not valid. Correct it.")
    name = f"postgresql://{host}{f':{port}' if port else ''}/{database}"
    return {key: value for key, value in options.items() if value}, name
