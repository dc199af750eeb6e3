"""What only a stored campaign can get wrong: its file, its format, its connection and its password."""

import os
import socket
import sqlite3
import time
import traceback
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from campaign.helpers import ITEMS, connected, contents, in_a_file, money, on_a_server, refused, sql, stored
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError

from crowdwise import Campaign, CrowdwiseError, InputError
from crowdwise.campaign.storage import databases, schema
from crowdwise.campaign.storage.sql import VERSIONS


def create(location):
    return Campaign.create(location, items=ITEMS, task="class")


def everything(location):
    """A file's bytes, or a server's rows."""
    if isinstance(location, Path):
        return {path.name: path.read_bytes() for path in location.parent.iterdir()}
    return [sql(location, f"SELECT * FROM {name}") for name in (*schema.metadata.tables, schema.version.name)]


@stored
def test_mistakes_change_no_byte(start, location):
    campaign = start(range=(0, 1))
    campaign.ask()
    before = everything(location)
    for mistake, message in [
        (lambda: create(location), "is a campaign already"),
        (lambda: campaign.tell(2, 1), "no request 2"),
        (lambda: campaign.tell(1, 2), "outside the range 0 to 1"),
    ]:
        with pytest.raises(InputError, match=message):
            mistake()
    assert everything(location) == before


@pytest.mark.parametrize("act", [Campaign.open, create])
@pytest.mark.parametrize(
    "content", [b"x", b"item,label\n", b"item,label\n" * 999, None], ids=["byte", "short", "long", "database"]
)
def test_a_file_that_is_no_campaign_is_left_alone(tmp_path, act, content):
    path = tmp_path / "other"
    path.write_bytes(content) if content else sql(path, "CREATE TABLE other (x)")
    before = everything(path)
    with pytest.raises(InputError, match=r"not a campaign|another program's"):
        act(path)
    assert everything(path) == before


def test_a_wrong_path_or_setting_makes_no_file(tmp_path):
    for act, message in [
        (lambda: Campaign.open(tmp_path / "none.db"), "no campaign at"),
        (lambda: create(tmp_path), "is a folder"),
        (lambda: create(tmp_path / "none" / "new.db"), "does not exist"),
        (lambda: Campaign.create(tmp_path / "new.db", items=ITEMS, task="number", gold={"?": 1}), "among"),
    ]:
        with pytest.raises(InputError, match=message):
            act()
    assert not list(tmp_path.iterdir())


def test_any_file_name_will_do(tmp_path):
    create(path := tmp_path / "é ?mode=ro#%20@.db").close()
    assert list(tmp_path.iterdir()) == [path]


@stored
def test_a_newer_version_is_refused_untouched(start, location):
    campaign = start()
    sql(location, "UPDATE crowdwise_version SET version_num = '999'")
    before = everything(location)
    for act in (lambda: Campaign.open(location), campaign.ask):
        with pytest.raises(InputError, match=r"newer release \(format version 999"):
            act()
    assert everything(location) == before


@stored
def test_the_migrations_give_the_schema(start, location):
    start()
    with connected(location) as connection:
        options = {"version_table": schema.version.name, "compare_type": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata) == []
    scripts = ScriptDirectory(str(Path(schema.__file__).with_name("migrations")))
    assert tuple(script.revision for script in scripts.walk_revisions())[::-1] == VERSIONS


@stored
def test_the_database_keeps_the_journal_append_only(start, location):
    start()
    changes = ["UPDATE crowdwise_journal SET body = ''", "DELETE FROM crowdwise_journal"]
    for change in changes + ["TRUNCATE crowdwise_journal"] * isinstance(location, str):
        with pytest.raises(DBAPIError, match="append-only"):
            sql(location, change)


@stored
@pytest.mark.parametrize(
    "row", ["4, '{'", """9, '{"kind":"record","name":"error-wanted","fields":{"error":1}}'"""]
)
def test_an_unreadable_or_missing_record_is_reported(start, location, row):
    start()
    sql(location, f"INSERT INTO crowdwise_journal (position, body) VALUES ({row})")
    with pytest.raises(InputError, match="damaged: record 4"):
        Campaign.open(location)


@in_a_file
def test_a_file_cut_short_is_reported(start, location):
    start().close()
    os.truncate(location, location.stat().st_size // 2)
    with pytest.raises(InputError, match="damaged"):
        Campaign.open(location)


@in_a_file
def test_no_label_goes_to_a_file_that_was_replaced_or_deleted(start, location):
    campaign = start()
    campaign.ask(2)
    older = location.read_bytes()
    campaign.tell(1, 1)
    location.write_bytes(older)
    with pytest.raises(CrowdwiseError, match="older copy"):
        campaign.tell(2, 1)
    assert location.read_bytes() == older
    location.unlink()
    with pytest.raises(CrowdwiseError, match="moved or deleted"):
        campaign.tell(2, 1)


@in_a_file
def test_a_backup_of_an_open_campaign_is_the_campaign(start, location, opened):
    campaign, copy = start(), location.with_name("copy.db")
    campaign.tell(campaign.ask(2)[0].id, 1)
    with closing(sqlite3.connect(location)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    assert contents(opened(Campaign.open(copy))) == contents(campaign)


@in_a_file
def test_an_erased_id_is_gone_from_the_file(start, location):
    """Enough ids to fill several pages, between which SQLite moves rows."""
    rng = np.random.default_rng(0)
    names = [f"<{k}{'x' * rng.integers(40)}>" for k in range(500)]
    campaign = start(annotators=names, task="class", target=names[0], model="majority")
    campaign.tell(campaign.ask(2, names[0])[0].id, "yes")
    for name in [names[0], *rng.permutation(names[1:])[:25].tolist()]:
        assert name.encode() in location.read_bytes()
        campaign.erase(name)
        assert name.encode() not in b"".join(everything(location).values())


@on_a_server
def test_an_erased_id_is_gone_from_the_servers_table(start, location):
    campaign, file = start(annotators=["someone", "ben"]), "SELECT pg_relation_filenode('crowdwise_names')"
    sql(location, "ANALYZE crowdwise_names")
    before = sql(location, file)
    campaign.erase("someone")
    assert sql(location, file) != before
    statistics = "SELECT pg_stats::text FROM pg_stats WHERE schemaname = current_schema()"
    assert "someone" not in str([everything(location), sql(location, statistics)])
    with refused(campaign, None, KeyError), campaign.transaction():  # The rewrite left no autocommit behind.
        campaign.ask()
        raise KeyError


@on_a_server
def test_erasing_does_not_wait_for_a_long_reader_and_says_what_remains(start, location, monkeypatch, caplog):
    monkeypatch.setattr(databases, "SCRUB_TRIES", 2)
    campaign = start(annotators=["someone", "ben"])
    with psycopg.connect(location) as backup:
        backup.execute("SET idle_in_transaction_session_timeout = '20s'")  # In place of a hang.
        backup.execute("SELECT * FROM crowdwise_names")
        campaign.erase("someone")
        assert backup.execute("SELECT 1").fetchone() == (1,)
    assert "its bytes may still be in the files" in caplog.text
    assert "someone" not in str(everything(location))


@on_a_server
def test_the_rewrite_is_free_of_a_statement_timeout_which_then_holds_again(start, location):
    start(annotators=["someone", "ben"])
    database, seen = databases.database_at(f"{location}%20-cstatement_timeout%3D9s", False), []

    def timeout():
        return connection.execute("SHOW statement_timeout").fetchone()[0]

    def watched(statement):
        seen.extend([timeout()] * statement.startswith("VACUUM"))
        return connection.execute(statement)

    with database.connect() as connection:
        assert database.scrub(SimpleNamespace(execute=watched))
        assert (set(seen), timeout()) == ({"0"}, "9s")


@in_a_file
def test_the_log_is_copied_only_while_nobody_can_write_and_stays_short(start, location, monkeypatch):
    """SQLite up to 3.51.2 can lose a commit that meets the start of a checkpoint."""
    connect, refusals, sizes = sqlite3.connect, [], []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(location, 0)) as other:
                refusals.append(True)
                other.execute("BEGIN IMMEDIATE")
                refusals[-1] = False

    def watched(*arguments, **options):
        (connection := connect(*arguments, **options)).set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    monkeypatch.setattr(databases, "LONGEST_LOG", 50_000)
    campaign = start()
    with campaign._journal.traffic():
        with campaign._journal.store._connection() as connection:
            assert connection.execute("PRAGMA wal_autocheckpoint").fetchone()[0] == 0
        for number in range(60):
            campaign.add_annotators([f"new {number}"])
            sizes.append(os.path.getsize(f"{location}-wal"))
    assert len(refusals) > 3
    assert all(refusals)
    assert max(sizes) < 100_000
    assert sql(location, "PRAGMA integrity_check") == [("ok",)]


@stored
def test_a_transaction_that_the_database_dropped_is_not_acknowledged(start, location):
    campaign = start()
    campaign.ask(2)
    store = campaign._journal.store
    with refused(campaign, "none was kept", CrowdwiseError), campaign.transaction():
        campaign.tell(1, 1)
        with suppress(CrowdwiseError), store._connection() as connection:
            connection.execute("SELECT nothing_known FROM nowhere")
    campaign.tell(2, 1)
    assert money(campaign) == "1.00 1.00 0.00"


@stored
def test_a_long_wait_is_explained_and_does_not_stop_readers(start, location, opened, monkeypatch):
    campaign = start()
    campaign.ask()
    monkeypatch.setattr("crowdwise.campaign.storage.databases.PATIENCE", 0.05)
    other, later = opened(Campaign.open(location)), time.time() + 1e7
    with campaign.transaction():
        campaign.tell(1, 1)
        with pytest.raises(CrowdwiseError, match=r"Another process has held .* Nothing was changed"):
            other.ask()
        monkeypatch.setattr(time, "time", lambda: later)  # The request is due, and cannot be marked so.
        assert money(other) == "0.00 1.00 0.00"
    assert money(other) == "1.00 0.00 0.00"


@on_a_server
def test_a_lost_connection_loses_only_what_was_not_acknowledged(start, location):
    campaign = start()
    campaign.ask(2)
    campaign.tell(1, 1)
    with refused(campaign, "cannot be used", CrowdwiseError), campaign.transaction():
        campaign.tell(2, 1)
        [(own,)] = campaign._journal.store._run("SELECT pg_backend_pid()")
        sql(location, f"SELECT pg_terminate_backend({own}, 5000)")
    campaign.tell(2, 2)
    assert money(campaign) == "2.00 0.00 0.00"


@on_a_server
def test_a_connection_that_was_dropped_while_idle_is_made_again(start, location):
    campaign = start()
    campaign.ask(2)
    for act in (campaign.status, lambda: campaign.tell(1, 1)):
        [(own,)] = campaign._journal.store._run("SELECT pg_backend_pid()")
        sql(location, f"SELECT pg_terminate_backend({own}, 5000)")
        act()
    assert money(campaign) == "1.00 1.00 0.00"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://",
        "postgresql:///db?host=/run/postgresql&port=5433",
        "postgresql+psycopg2://ana@one/db",
        "postgresql://an%40a:a%40b:c/d#e+f@one:5433/d%20b",
        "postgresql://ana:x@[::1]:5433/db?sslmode=require&options=-csearch_path%3Dx+-ca%3Db",
        "postgresql://ana:x@/db?host=one:1&host=two:2&host=three",
        "postgresql://ana:x@/db?host=one,two&port=1,2&password=y",
    ],
)
def test_a_url_means_what_it_does_to_sqlalchemy(url):
    parsed = make_url(url).set(drivername="postgresql+psycopg")
    theirs = parsed.get_dialect()().create_connect_args(parsed)[1]
    assert databases._options(url)[0] == {k: str(v) for k, v in theirs.items() if v and k != "context"}


@stored
def test_a_long_journal_is_read_in_parts(start, location, monkeypatch):
    campaign = start(annotators=list("abcdefg"))
    whole = repr(campaign._journal.store.read(1))
    monkeypatch.setattr("crowdwise.campaign.storage.sql.AT_ONCE", 3)
    assert repr(campaign._journal.store.read(1)) == whole


def shown_for(act, location):
    with pytest.raises(CrowdwiseError) as caught:
        act(location)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://ana:hunter2@{}/db",
        "postgres://ana:hunter2%40hunter2@{}/db",
        "postgresql://ana:hunter2/hunter2@{}/db",
        "postgresql://ana:hunter2@hunter2@{}/db",
        "postgresql://ana:hunter2@{}x/db",
        "postgresql://ana:hunter2@{}/db?port=x",
        "postgresql://ana:hunter2@{}/db?sslmode=hunter2",
        "postgresql://{}/db?password=hunter2",
        "postgresql://{0}/db?password=x@{0}/hunter2",
        "postgresql:/ana:hunter2@{}/db",
        "postgresql//ana:hunter2@{}/db",
        " postgresql://ana:hunter2@{}/db",
        "jdbc:postgresql://ana:hunter2@{}/db",
        "mysql://ana:hunter2@{}/db",
        "ana:hunter2@{}",
        "host={} password=hunter2",
    ],
)
def test_no_error_shows_a_password(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as deaf:  # A port of our own, on which nothing listens.
        deaf.bind(("127.0.0.1", 0))
        url = form.format(f"127.0.0.1:{deaf.getsockname()[1]}")
        for act in (Campaign.open, create):
            assert "hunter2" not in shown_for(act, url)
    assert not list(tmp_path.iterdir())


@on_a_server
def test_no_error_from_the_server_shows_a_password(start, location):
    url, secret = make_url(location), "hunter2"
    wrong = url.set(password=secret, database="none").render_as_string(hide_password=False)
    empty = shown_for(Campaign.open, location)
    start()
    messages = [empty, shown_for(create, location), shown_for(Campaign.open, wrong)]
    for message, cause in zip(
        messages, ["not a campaign", "campaign already", "cannot be used"], strict=True
    ):
        assert cause in message
        assert secret not in message
        assert f":{url.password}@" not in message
