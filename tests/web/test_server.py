"""The real command, with its worker processes, on loopback."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from urllib.parse import urlsplit

import httpx
import pytest
from web.served import ask, bearer, create, tell

from crowdwise import Campaign
from crowdwise.campaign.annotators import find
from crowdwise.campaign.answers import tell_own
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.queues import Suggestions
from crowdwise.errors import InputError
from crowdwise.web.planner import Planner
from crowdwise.web.worker import Worker, WorkerLost

pytestmark = pytest.mark.served


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_kill_loses_no_acknowledged_answer_and_leaves_no_process(tmp_path, request, store):
    path = tmp_path / "job.db" if store == "sqlite" else request.getfixturevalue("postgres_url")
    with create(path, items=list(range(20_000))) as campaign:
        secrets = [campaign.invite(who) for who in range(3)]
    acknowledged = {}

    def work(secret):
        with suppress(httpx.TransportError):
            for _ in range(2000):
                request = ask(client, secret)
                assert tell(client, secret, request["id"], request["item"] / 8).status_code == 204
                acknowledged[request["id"]] = request["item"] / 8
                time.sleep(0.15)

    command = [sys.executable, "-m", "crowdwise", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            server.stdout.readline()
            address, owner = re.findall(r"(http://127.0.0.1:\d+)/owner/(\S+)", server.stdout.readline())[0]
            with (
                httpx.Client(base_url=address, timeout=120, trust_env=False) as client,
                ThreadPoolExecutor() as pool,
            ):
                jobs = [pool.submit(work, secret) for secret in secrets]
                try:
                    assert client.get(f"/a/{secrets[0]}").status_code == 200
                    until(lambda: client.get("/api/status", headers=bearer(owner)).json()["planned"] >= 3)
                    dashboard = client.get(f"/owner/{owner}").raise_for_status().text
                finally:
                    server.kill()
                for job in jobs:
                    job.result()
        finally:
            server.kill()
        # The workers share this pipe, so it ends only when all of them have.
        printed = server.communicate(timeout=60)[0]
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert not any(secret in printed or secret.encode() in stored for secret in [*secrets, owner])
    with Campaign.open(path) as campaign:
        labels = campaign.tables()["labels"].set_index("request")["label"].to_dict()
    assert acknowledged
    assert acknowledged.items() <= labels.items()
    assert os.listdir(tmp_path) == (["job.db"] if store == "sqlite" else [])
    assert store == "sqlite" or urlsplit(path).password not in printed + dashboard


def test_a_worker_passes_on_errors_and_is_replaced_when_it_dies(tmp_path):
    create(tmp_path / "job.db").close()
    worker = Worker(tmp_path / "job.db")
    try:
        with pytest.raises(InputError, match="no annotator"):
            worker.call(find, "nobody")
        os.kill(worker._running[0].pid, signal.SIGKILL)
        with suppress(WorkerLost):
            worker.call(Journal.version)
        assert worker.call(Journal.version) == 2
    finally:
        worker.close()
    assert not worker._running[0].is_alive()
    with pytest.raises(WorkerLost):
        worker.call(Journal.version)


def test_nobody_waits_for_a_plan_and_a_failed_one_is_tried_again(monkeypatch):
    monkeypatch.setattr("crowdwise.web.planner.REST_AFTER_FAILURE", 0)
    finish, failures = Event(), [WorkerLost("Stopped.")]

    class Slow:
        close = finish.set

        def call(self, _, present, each):
            finish.wait()
            if present and failures:
                raise failures.pop()
            return Suggestions({name: [39, 38] for name in present}, False, 0, None)

    journal = create(None, annotators=["ana"])._journal
    planner = Planner(journal, Slow())
    try:
        first = planner.next("ana")
        tell_own(journal, "ana", first.id, 1)
        finish.set()
        until(lambda: planner._queues)
        assert planner.next("ana").item == ("i38" if first.item == "i39" else "i39")
        assert (planner.sources, failures) == ({"by_lot": 1, "planned": 1}, [])
    finally:
        planner.close()
