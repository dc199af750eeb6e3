"""A snapshot and the records after it give what the whole journal does, and any snapshot is safe to lose."""

import os
import shutil
import sqlite3
import time
from array import array
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from decimal import Decimal
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from campaign.helpers import ITEMS, contents, in_a_file, money, on_a_server, stored

from crowdwise import Campaign, CrowdwiseError
from crowdwise.campaign import journal, snapshot
from crowdwise.campaign.replay import apply
from crowdwise.campaign.request_tables import RequestState
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import cache, records
from crowdwise.campaign.storage.codec import encode
from crowdwise.judges.endpoint import Endpoint

PEOPLE = ["person-ana", "person-ben", "person-cy"]
QUESTIONS = pd.DataFrame(
    {
        "question": list("nkst"),
        "task": ["number", "class", "scale", "ticks"],
        "classes": ["", "", "1|2|3", "1|2|3"],
    }
)
KINDS = {
    "number": {"bonus": "0.05", "fee": "20%"},
    "class": {"task": "class", "bonus": "0.05"},
    "scale": {"task": "scale", "classes": [1, 2, 3]},
    "ticks": {"task": "ticks", "classes": ["1", "2", "3"]},
    "pair": {"task": "pair"},
    "target": {"task": "class", "target": PEOPLE[0], "model": "majority"},
    "questions": {"task": None, "questions": QUESTIONS},
    "guarantee": {
        "task": "class",
        "classes": [1, 2, 3],
        "policy": "default",
        "expert": "person-eva",
        "guarantee": 0.3,
    },
}


@pytest.fixture(autouse=True)
def _short_tails(monkeypatch):
    monkeypatch.setattr(journal, "LONGEST_TAIL", 5)


def spelt(value):
    """Everything that a value holds, with its types and its order, as something to compare."""
    if isinstance(value, records.Record):
        return encode(value)[0], [one.tolist() for one in vars(value).values() if isinstance(one, np.ndarray)]
    if isinstance(value, RequestState):
        return value.number, value.state, value.cost
    if isinstance(value, array | np.ndarray):
        return type(value), value.tobytes()
    if isinstance(value, dict):
        return type(value), spelt(list(value.items()))
    if isinstance(value, list | tuple | set | deque):
        parts = sorted(value, key=repr) if isinstance(value, set) else value
        return type(value), getattr(value, "maxlen", None), list(map(spelt, parts))
    if hasattr(value, "__dict__"):
        own = {name: part for name, part in snapshot.attributes(value).items() if name != "records"}
        return type(value), spelt(dict(sorted(own.items())))
    return repr(value)


def seen(state):
    """With what is worked out from the attributes."""
    items = [sorted(who.items) for who in state.annotators]
    return spelt(state), state.codes, state.target, state.asked, items


def replayed(given):
    state = State()
    for record in given:
        apply(state, record)
    return state


def lived(start, kind):
    """A campaign with answers, corrections, late answers, debts, payouts and an erasure."""
    campaign = start(annotators=PEOPLE, budget=200, price="0.10", **KINDS[kind])
    rng, names = np.random.default_rng(0), campaign._journal.names

    def tell(request, **options):
        label = str(rng.choice(["left", "tie", "right"] if kind == "pair" else ["1", "1", "1", "2"]))
        label = "1" if kind == "guarantee" and request.item != "i0" else label
        campaign.tell(request.id, dict.fromkeys(names, label), seconds=2.5, **options)

    for turn in range(12 if kind == "guarantee" else 2):
        for request in (batch := campaign.ask(12))[0 if turn else 3 :]:
            tell(request, confidence=0.8 if request.id % 3 else None)
        if not turn:
            campaign.skip(batch[0].id)
            campaign.expire(batch[1].id, batch[2].id)
            tell(batch[1])
            campaign.withdraw(batch[3].id)
            tell(batch[4], correct=True)
            campaign.add_annotators(PEOPLE[:1], price="0.1", cap=20)
            campaign.pay(commit=True)
    campaign.invite(PEOPLE[1])
    campaign.top_up(5, once="token")
    campaign.erase(PEOPLE[0])
    campaign.ask(2)
    return campaign


def every_other_record(campaign):
    """Those that only the server, the judges, Label Studio or a long history would add."""
    campaign.add_items(ITEMS.iloc[:2].set_axis(["new", "newer"]))
    campaign.add_labels(
        pd.DataFrame({"item": ["i1", "new"], "annotator": ["person-di", 7], "label": ["1", "9"]})
    )
    campaign.add_annotators(["judge", "program"])
    one, cent = np.array([3, 4]), Decimal("0.01")
    endpoint = Endpoint("http://localhost", "model", None, "", None, None, (cent, cent), 9, 1.5)
    with campaign._journal.writing() as state:
        judge, first = state.code("judge"), len(state.requests)
        for record in [
            records.JudgeSet(judge, endpoint, judge),
            records.JudgeSet(judge + 1, None, judge + 1),
            records.Asked([0, 1, 2, 3, 4], [judge] * 3 + [1, 2], 1.0),
            records.CallsBegun([first, first + 1, first + 2], [cent] * 3, "runner", 2.0),
            records.CallsEnded([first, first + 1], [cent / 7, None], 3.0),
            records.Enrolled(1, "study", "person-session", "code", 4.0),
            records.StudySet("code", 5, 5),
            records.Flagged(first + 3, "broken", "person-ben says so", False, 5.0),
            records.ExpertNamed(2),
            records.Closed([first + 4], "skipped", 6.0),
            records.ItemReviewed(9, True),
            records.GoldAdded(one, one * 0.0, 0, one, np.arange(9)),
            records.AuditDrawn(one),
            records.PairsAudited(one, one + 1, one * 0.0, 9),
            records.GuaranteeSet(0.2, 0.9, None),
            records.WalkBegun(32, 6, 0.5, 2, 2**63),
            records.Walked(one, one * 0.0, one > 3),
            records.Synced(1, (1, "then"), [(0, 1)], [], 3),
            records.Described("Title", "EUR"),
            records.InstructionsSet("Look closely."),
            records.MinimumSet(cent),
            records.ErrorWanted(0.1),
            records.ErrorEstimated(9, np.float64(np.inf)),
            records.TermsChanged(1, Decimal(500), None),
            records.Asked([20], [1], 7.0),
            records.Closed([first + 5], "expired", 8.0),
            records.Answered([first + 5], [0.0], 9.0),
        ]:
            campaign._journal.add(record)
    campaign.erase(PEOPLE[1])
    campaign.invite(7)


def assert_every_snapshot_holds(store, step):
    given, state = store.read(0), State()
    whole = seen(replayed(given))
    for position, record in enumerate(given, 1):
        apply(state, record)
        if position > 1 and (len(given) - position) % step == 0:
            snapshot.save(state, store)
            loaded = snapshot.load(store)
            assert seen(loaded) == seen(state)
            for later in given[position:]:
                apply(loaded, later)
            assert seen(loaded) == whole


@stored
@pytest.mark.parametrize("kind", KINDS)
def test_a_snapshot_and_its_tail_are_the_whole_journal(start, location, opened, kind):
    campaign = lived(start, kind)
    live, store = campaign._journal.glance(), campaign._journal.store
    assert bool(live.steps) == (kind == "guarantee")
    assert_every_snapshot_holds(store, 7)
    campaign.close()  # Its own snapshot is of a state that has met the erased id.
    assert snapshot.load(store).position == live.position
    assert seen(opened(Campaign.open(location))._journal.glance()) == seen(replayed(store.read(0)))


@stored
@pytest.mark.slow
def test_every_kind_of_record_and_every_attribute_is_covered(start, location):
    """It fails for a new attribute of the state, until this campaign gives it a value."""
    every_other_record(campaign := lived(start, "class"))
    state, given = campaign._journal.glance(), campaign._journal.store.read(0)
    assert set(map(type, given)) == set(get_args(records.Record))
    assert {name for name, value in snapshot.attributes(state).items() if not value} == {"pool"}
    assert state.account.debts
    assert_every_snapshot_holds(campaign._journal.store, 2)


@in_a_file
def test_a_new_attribute_is_kept_or_else_refused(start):
    store = (campaign := start())._journal.store
    state = campaign._journal.glance()
    state.new, state.annotators[0].new = {1: [Decimal("0.10")]}, {2}
    snapshot.save(state, store)
    assert (snapshot.load(store).new, snapshot.load(store).annotators[0].new) == (state.new, {2})
    state.new = frozenset()
    with pytest.raises(TypeError, match="cannot hold a frozenset"):
        snapshot.save(state, store)
    del state.new


@stored
def test_no_id_is_in_a_snapshot_and_one_from_before_an_erasure_does_not_bring_it_back(
    start, location, opened
):
    every_other_record(campaign := lived(start, "target"))
    campaign.close()
    folder = campaign._journal.store.cache.folder
    assert b"person-" not in (before := (folder / "state").read_bytes())
    campaign.erase(PEOPLE[2])
    state = opened(Campaign.open(location))._journal.glance()
    assert (folder / "state").read_bytes() == before
    assert [who.id for who in state.annotators[:3]] == ["erased-1", "erased-2", "erased-3"]
    assert state.settings.target == "erased-1"


@in_a_file
@pytest.mark.parametrize("kind", ["number", "class", "guarantee"])
def test_requests_and_money_are_the_same_without_it(start, location, monkeypatch, kind):
    lived(start, kind).close()
    shutil.copy(location, copy := location.with_name("copy.db"))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    found = []
    for path in (location, copy):
        assert Path(f"{path}-cache").exists() == (path == location)
        with Campaign.open(path) as campaign:
            found.append((campaign.ask(5), campaign.pay(final=True).total, contents(campaign)))
    assert found[0] == found[1]


def told(location, answers):
    """Returns what it has spent."""
    with Campaign.open(location) as campaign:
        for request in campaign.ask(answers):
            campaign.tell(request.id, 1)
        campaign.stop_at(None)
        return campaign.status().spent


@in_a_file
def test_opening_reads_only_the_tail(start, location, monkeypatch):
    start().close()
    told(location, 10)
    told(location, 0)
    applied = []
    monkeypatch.setattr(
        journal, "apply", lambda state, record: applied.append(record) or apply(state, record)
    )
    Campaign.open(location).close()
    assert applied == [records.ErrorWanted(None)]


@in_a_file
def test_any_damage_is_noticed_and_mended(start, location):
    store = start()._journal.store
    told(location, 10)
    whole = (file := store.cache.folder / "state").read_bytes()
    places = [*range(whole.index(b"\n")), *range(0, len(whole), 37), len(whole) - 1]
    flipped = [whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :] for k in places]
    for damaged in [*flipped, *(whole[:k] for k in places), bytes(len(whole)), b"\xff\n"]:
        file.write_bytes(damaged)
        assert snapshot.load(store) is None
    assert told(location, 0) == 10
    assert snapshot.load(store) is not None


@in_a_file
def test_another_releases_snapshot_is_ignored(start, location, monkeypatch):
    store = start()._journal.store
    told(location, 10)
    monkeypatch.setattr(cache, "SOURCE", "another")
    assert snapshot.load(store) is None


def without_marks(path):
    """As releases that stored none wrote it."""
    with closing(sqlite3.connect(path)) as database, database:
        for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            database.execute(f"DROP TRIGGER {name}")
        database.execute(
            "UPDATE crowdwise_journal SET body = substr(body, 1, length(body) - 27) || '}' "
            "WHERE body LIKE '%\"mark\"%'"
        )


@in_a_file
@pytest.mark.parametrize("marked", [True, False])
def test_the_snapshot_of_a_longer_copy_or_of_one_that_went_its_own_way_is_ignored(start, location, marked):
    """The two copies have the same length, and the same last record."""
    start().close()
    older, copy = location.read_bytes(), location.with_name("copy.db")
    for path, price in ((location, 1), (copy, 2)):
        path.write_bytes(older)
        with Campaign.open(path) as campaign:
            campaign.add_annotators(["ana", "ben"], price, 99)
        told(path, 10)
        if not marked:
            without_marks(path)
            Campaign.open(path).close()
    for content, spent in ((location.read_bytes(), 10), (copy.read_bytes(), 20), (older, 0)):
        location.write_bytes(content)
        with Campaign.open(location) as campaign:
            assert campaign.status().spent == spent


@in_a_file
def test_a_process_whose_file_was_replaced_leaves_no_snapshot_of_the_old_one(start, location):
    campaign = start()
    shutil.copy(location, copy := location.with_name("copy.db"))
    campaign.ask(10)
    told(copy, 20)
    location.write_bytes(copy.read_bytes())
    campaign.close()
    assert told(location, 0) == 20
    with Campaign.open(copy) as other:
        other.ask(1)
        told(location, 1)
        copy.write_bytes(location.read_bytes())
        assert money(other) == "21.00 0.00 0.00"


@stored
def test_nothing_that_was_rolled_back_reaches_a_snapshot(start, location):
    campaign = start()
    with suppress(KeyError), campaign.transaction():
        campaign.ask(10)
        raise KeyError
    campaign.close()
    assert told(location, 10) == 10
    assert campaign.status().pending == 0


@in_a_file
def test_a_campaign_works_where_no_cache_can_be_written(start, location):
    start().close()
    Path(f"{location}-cache").write_text("A file is in the folder's place.")
    assert (told(location, 10), told(location, 10)) == (10, 20)


@in_a_file
def test_writers_and_readers_at_once_see_whole_files_and_clear_up_after_the_killed(start, location):
    start()
    told(location, 10)
    (left := Path(f"{location}-cache", "killed.part")).touch()
    os.utime(left, (0, 0))

    def work(_):
        with Campaign.open(location) as campaign:
            state, store = campaign._journal.glance(), campaign._journal.store
            return [snapshot.save(state, store) or snapshot.load(store).account.spent for _ in range(10)]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [[10] * 10] * 3
    assert os.listdir(left.parent) == ["state"]


@in_a_file
def test_only_its_writer_can_read_the_cache(start, location):
    start().close()
    location.chmod(0o640)
    told(location, 10)
    assert Path(f"{location}-cache", "state").stat().st_mode & 0o777 == 0o600


@in_a_file
def test_a_copy_of_the_same_length_that_is_restored_under_a_process_is_refused(start, location):
    start().close()
    shutil.copy(location, copy := location.with_name("copy.db"))
    with Campaign.open(copy) as other:
        other.add_annotators(["new"], 1)
    with Campaign.open(location) as campaign:
        campaign.add_annotators(["new"], 2)
        with closing(sqlite3.connect(copy)) as source, closing(sqlite3.connect(location)) as into:
            source.backup(into)
        with pytest.raises(CrowdwiseError):
            campaign.ask(1)


@on_a_server
def test_a_servers_campaign_has_a_private_folder_in_the_users_cache(start, location):
    start().close()
    told(location, 10)
    (file,) = Path(os.environ["XDG_CACHE_HOME"]).glob("crowdwise/*/state")
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
