"""Kills, a full disk, and many processes at once."""

import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from campaign import workers
from campaign.helpers import balanced, in_a_file, sql, stored

from crowdwise import Campaign


@pytest.fixture
def launch():
    """Starts a worker, and returns it with the pipe that it writes to. None outlives the test."""
    started = []

    def run(work, *arguments):
        ours, theirs = workers.processes.Pipe(duplex=False)
        process = workers.processes.Process(target=work, args=(*arguments, theirs))
        process.start()
        theirs.close()
        started.append(process)
        return process, ours

    yield run
    for process in started:
        if process.is_alive():
            process.kill()
        process.join()


def received(pipe):
    assert pipe.poll(120)
    return pipe.recv()


def labels_of(tables):
    return dict(zip(tables["labels"]["request"], tables["labels"]["label"], strict=True))


@stored
@pytest.mark.slow
def test_a_kill_loses_nothing_that_was_acknowledged(start, location, launch, pytestconfig):
    start(items=list(range(5000)), budget="1000", price="0.07", fee="0.2", model="mean").close()
    rng, kills = np.random.default_rng(0), pytestconfig.getoption("kills")
    handed, told, torn = set(), {}, 0
    for _ in range(kills):
        process, pipe = launch(workers.until_killed, location)
        messages = [received(pipe) for _ in range(rng.integers(1, 4))]
        began = time.monotonic()
        messages.append(received(pipe))
        time.sleep(rng.uniform(0, 2) * (time.monotonic() - began))  # About a step, on any machine.
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        with suppress(EOFError), pipe:
            while True:
                messages.append(pipe.recv())
        for message in messages:
            if isinstance(message, int):
                told[message] = workers.answer(message)
            else:
                handed |= {(request.id, request.item, request.annotator) for request in message}
        torn += isinstance(location, Path) and Path(f"{location}-journal").exists()
        with Campaign.open(location) as campaign:
            tables = balanced(campaign)
        assert told.items() <= labels_of(tables).items()
        assert handed <= set(tables["requests"][["request", "item", "annotator"]].itertuples(index=False))
    if isinstance(location, Path):
        assert sql(location, "PRAGMA integrity_check") == [("ok",)]
    print(
        f"\n{kills} kills, {torn} with a SQLite journal left behind; {len(told)} labels acknowledged and kept"
    )


@in_a_file
def test_a_full_disk_is_explained_and_loses_nothing(start, location, launch, opened):
    start(items=list(range(500)), budget="1000").close()
    told, (full, dropped) = received(launch(workers.until_full, location)[1])
    assert "The disk is probably full. Nothing was changed" in full
    assert "none was kept" in dropped
    assert "The disk is probably full" in dropped
    campaign = opened(Campaign.open(location))
    assert len(told) > 1
    assert labels_of(balanced(campaign)) == {request: workers.answer(request) for request in told}
    assert campaign.status().budget == 1000


@stored
@pytest.mark.slow
def test_eight_processes_share_the_pairs_and_the_budget(start, location, launch):
    campaign = start(annotators=list("abcd"), budget="9.65", price="0.10", fee="0.2", policy="default")
    everyone = workers.processes.Barrier(8)
    pipes = [launch(workers.until_stopped, location, everyone)[1] for _ in range(8)]
    results = [received(pipe) for pipe in pipes]
    assert [result for result in results if isinstance(result, str)] == []
    handed = [request for result in results for request in result]
    assert sorted(request.id for request in handed) == list(range(1, len(handed) + 1))
    assert len({(request.item, request.annotator) for request in handed}) == len(handed)
    assert labels_of(balanced(campaign)) == {r.id: workers.answer(r.id) for r in handed if r.id % 5}
    assert (campaign.status().labels, campaign.status().pending) == (80, 0)
