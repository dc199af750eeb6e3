"""Changes that are stored as a group behave as if each were stored alone."""

import asyncio
import os
from contextlib import closing
from threading import Event

import pytest
from web.served import create

from crowdwise import Campaign
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.web.commits import Commits


@pytest.fixture
def campaign(tmp_path):
    with create(tmp_path / "job.db", annotators=["ana"]) as job:
        job._journal.store.expect_traffic()
        job.ask(4)
        yield job


def as_one_group(campaign, steps, heard=lambda: None):
    """What each step gave or raised. They gather while an earlier step holds the thread."""
    begun, gathered = Event(), Event()

    async def run(commits):
        first = asyncio.create_task(commits.run(lambda: begun.set() or gathered.wait()))
        await asyncio.to_thread(begun.wait)
        replies = [asyncio.create_task(commits.run(step)) for step in steps]
        for reply in replies:
            reply.add_done_callback(lambda _: heard())
        await asyncio.sleep(0)
        gathered.set()
        return (await asyncio.gather(first, *replies, return_exceptions=True))[1:]

    with closing(Commits(campaign._journal)) as commits:
        return asyncio.run(run(commits))


def stored(folder):
    with Campaign.open(folder / "job.db") as again:
        return again.tables()["labels"].set_index("request")["label"].to_dict()


def test_a_group_is_synced_once_and_before_any_reply(campaign, tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(campaign._journal.store, "sync", lambda: events.append(len(stored(tmp_path))))
    steps = [lambda k=k: campaign.tell(k, k / 2) or k for k in (1, 2, 3)]
    assert as_one_group(campaign, steps, lambda: events.append("reply")) == [1, 2, 3]
    assert events == [0, 3, "reply", "reply", "reply"]


def test_a_step_that_fails_takes_no_other_with_it_and_leaves_nothing(campaign, tmp_path):
    def half_way():
        campaign.tell(2, 7)
        raise KeyError

    steps = [
        lambda: campaign.tell(1, 5),
        half_way,
        lambda: campaign.tell(3, "x"),
        lambda: campaign.tell(4, 6),
    ]
    assert [type(one) for one in as_one_group(campaign, steps)] == [
        type(None),
        KeyError,
        InputError,
        type(None),
    ]
    assert (stored(tmp_path), campaign.status().labels) == ({1: 5, 4: 6}, 2)


def test_a_record_that_cannot_be_stored_fails_alone(campaign, tmp_path):
    steps = [
        lambda: campaign.tell(1, 5),
        lambda: campaign._journal.add(object()),
        lambda: campaign.tell(2, 6),
    ]
    assert [one is None for one in as_one_group(campaign, steps)] == [True, False, True]
    assert stored(tmp_path) == {1: 5, 2: 6}


def test_no_step_is_acknowledged_if_the_disk_fails(campaign, monkeypatch):
    def fail(descriptor):
        raise OSError(5, "Input/output error")

    if campaign._journal.store._log is None:
        pytest.skip("On this system the commit itself syncs.")
    monkeypatch.setattr(os, "fsync", fail)
    found = as_one_group(campaign, [lambda: campaign.tell(1, 5), lambda: campaign.tell(1, 5)])
    assert [(type(one), "cannot be synced" in str(one)) for one in found] == [(CrowdwiseError, True)] * 2
