"""The tables as they are today, and the way there from any earlier version."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    StaticPool,
    Table,
    Text,
    create_engine,
)
from sqlalchemy.exc import DBAPIError

metadata = MetaData()
journal = Table(
    "crowdwise_journal",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("body", Text, nullable=False),
    Column("arrays", LargeBinary),
)
# Annotators' ids, as JSON, by the position of the record that names them. They stand apart so that one can be
# erased while the journal stays untouched.
names = Table(
    "crowdwise_names",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
)
cache = Table(
    "crowdwise_cache", metadata, Column("body", Text, nullable=False), Column("arrays", LargeBinary)
)
version = Table("crowdwise_version", MetaData(), Column("version_num", Text))

_ALEMBIC = Lock()
"""Alembic keeps the connection that it works on in a global."""


@contextmanager
def upgrader(dialect: str, connection: Any) -> Iterator[Callable[[], None]]:
    """Yields a function that brings the tables to the latest version, inside the driver's own transaction.

    That must begin and end within the block, because SQLAlchemy rolls back on entering and leaving it.
    """
    engine = create_engine(f"{dialect}://", creator=lambda: connection, poolclass=StaticPool)
    try:
        with engine.connect() as wrapped:
            wrapped.begin()  # Or Alembic would commit.
            yield partial(_upgrade, wrapped)
    except DBAPIError as error:
        raise error.orig or error from None


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": version.name})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        with _ALEMBIC:
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise error.orig or error from None
