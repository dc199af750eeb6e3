"""The server under load: 200 simulated annotators answer once a second, on 100,000 simulated items.

python benchmarks/load.py [--task number|class] [--page] [--guarantee] [--people N] [--seconds N]

The server runs on loopback, the owner keeps the dashboard open, and the run ends with a SIGKILL in mid-flow.
Needs Linux.
"""

import argparse
import asyncio
import gc
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd

from crowdwise import Campaign

ITEMS, FEATURES, EARLIER_LABELS = 100_000, 20, 5_000
CLASSES = ["no", "yes"]
JSON = "Content-Type: application/json"
FORM = "Content-Type: application/x-www-form-urlencoded\r\nPrefer: return=representation"
OWNER = os.urandom(16).hex()
EXPERT = 0
"""Under a guarantee, this one of the annotators is the expert."""
Answer = Callable[[int, int], Any]


class Refused(Exception):
    pass


class Connection:
    """As little of HTTP as is needed, since the annotators share the processor with the server."""

    def __init__(self, port: int, secret: str) -> None:
        self._port, self._secret = port, secret
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, method: str, route: str, body: str = "", headers: str = JSON) -> bytes:
        if self._streams is None or self._streams[0].at_eof():
            self.close()
            self._streams = await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._streams
        writer.write(
            f"{method} {route} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._secret}\r\n"
            f"{headers}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"content-length: (\d+)", head)
        content = await reader.readexactly(int(length[1]) if length else 0)
        if (status := int(head[9:12])) >= 400:
            raise Refused(f"Status {status}")
        return content

    def close(self) -> None:
        if self._streams is not None:
            self._streams[1].close()
        self._streams = None


class ByApi(Connection):
    async def ask(self) -> tuple[int, int] | str:
        """A request and its item, or why there is none."""
        asked = json.loads(await self.call("POST", "/api/ask"))
        return asked["stopped"] or (asked["request"]["id"], asked["request"]["item"])

    async def tell(self, request: int, label: Any) -> None:
        await self.call("POST", "/api/tell", json.dumps({"request": request, "label": label, "seconds": 1.0}))


class ByPage(Connection):
    """What the page's script does: it posts the form, and the reply is the next page."""

    items: dict[tuple[float, float], int]
    """By their first two features, which the page shows."""
    _page = b""

    async def ask(self) -> tuple[int, int] | str:
        page, self._page = self._page or await self.call("GET", f"/a/{self._secret}"), b""
        if (
            found := re.search(rb'data-request="(\d+)".*?<dd[^>]*>(.*?)<.*?<dd[^>]*>(.*?)<', page, re.S)
        ) is None:
            return re.findall(rb"<h1>(.*?)</h1>", page)[0].decode()
        return int(found[1]), self.items[float(found[2]), float(found[3])]

    async def tell(self, request: int, label: Any) -> None:
        given = {"choice": CLASSES.index(label)} if label in CLASSES else {"label": label}
        form = urlencode({"request": request, "seconds": 1.0, **given})
        self._page = await self.call("POST", f"/a/{self._secret}", form, FORM)


@dataclass
class Run:
    port: int
    killed: bool = False
    waits: list[tuple[float, float]] = field(default_factory=list)
    """When each item was due, and how much later it came."""
    awaited: dict[int, float] = field(default_factory=dict)
    """By annotator, when the item that they are waiting for was due."""
    idle: Counter[str] = field(default_factory=Counter)
    acknowledged: dict[int, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    statuses: list[dict[str, Any]] = field(default_factory=list)

    def failed(self, error: Exception) -> None:
        if not self.killed:
            self.errors.append(repr(error))


def prepare(path: Path, task: str, people: int, guarantee: bool) -> tuple[list[str], Answer]:
    """The annotators' secrets, and how each answers an item."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ITEMS, FEATURES)).round(4)
    ByPage.items = {(one, other): item for item, (one, other) in enumerate(features[:, :2].tolist())}
    truth = features.sum(axis=1) / np.sqrt(FEATURES) + 0.5 * rng.normal(size=ITEMS)
    offset, noise = rng.normal(0, 0.3, people), rng.uniform(0.2, 1.5, people)
    terms: dict[str, Any] = {"classes": CLASSES} if task == "class" else {}
    if guarantee:
        offset[EXPERT] = noise[EXPERT] = 0
        terms |= {"annotators": {EXPERT: "1"}, "expert": EXPERT, "guarantee": 0.05}
        terms |= {"tolerance": 1.0} if task == "number" else {}

    def answer(item: int, who: int) -> Any:
        value = float(truth[item] + offset[who] + noise[who] * rng.normal())
        return round(value, 4) if task == "number" else CLASSES[value > 0]

    items, whos = np.arange(EARLIER_LABELS) % (EARLIER_LABELS - 999), np.arange(EARLIER_LABELS) % people
    with Campaign.create(path, items=features, task=task, budget="100000", price="0.05", **terms) as campaign:
        secrets = [campaign.invite(who) for who in range(people)]
        rows = [(item, who, answer(item, who)) for item, who in zip(items, whos, strict=True)]
        campaign.add_labels(pd.DataFrame(rows, columns=["item", "annotator", "label"]))
        # Until the expert has answered the first audit, there is next to no work for the others.
        with campaign.transaction():
            for request in campaign.ask(EARLIER_LABELS) if guarantee else ():
                campaign.tell(request.id, answer(request.item, request.annotator))
    return secrets, answer


async def annotate(run: Run, who: int, connection: ByApi | ByPage, answer: Answer) -> None:
    """A wait runs from when an answer is due until the next item is in hand, so falling behind counts.

    Whoever is told that there is no item asks again a second later, and is counted apart.
    """
    due, asked = time.monotonic() + np.random.default_rng(who).random(), None
    while not run.killed:
        await asyncio.sleep(due - time.monotonic())
        run.awaited[who] = due
        try:
            if isinstance(asked, tuple):
                await connection.tell(asked[0], label := answer(asked[1], who))
                run.acknowledged[asked[0]], asked = label, None
            if isinstance(asked := await connection.ask(), str):
                run.idle[asked] += 1
                due = time.monotonic()
            else:
                run.waits.append((due, time.monotonic() - due))
        except (OSError, EOFError, Refused) as error:
            run.failed(error)
            connection.close()
        del run.awaited[who]
        due += 1
    connection.close()


async def watch(run: Run, dashboard: bool) -> None:
    """The dashboard's script asks for its page every two seconds."""
    connection = Connection(run.port, OWNER)
    while not run.killed:
        try:
            if dashboard:
                await connection.call("GET", f"/owner/{OWNER}")
            run.statuses.append(json.loads(await connection.call("GET", "/api/status")))
        except (OSError, EOFError, Refused) as error:
            run.failed(error)
        await asyncio.sleep(2)
    connection.close()


def family(pid: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += listing.read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def megabytes(pid: int, file: str = "status", figure: str = "VmHWM") -> float:
    """By default the most that a process has had in memory. It is 0 once the process has ended."""
    with suppress(OSError):
        if found := re.search(rf"{figure}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text()):
            return int(found[1]) * 1024 / 1e6
    return 0


def memory_now(pid: int) -> float:
    return sum(megabytes(member, "smaps_rollup", "Pss") for member in family(pid))


def processor_seconds(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Usage:
    """`busy` and `peaks` are by process, the server's own first."""

    busy: dict[int, float]
    peaks: dict[int, float]
    together: float
    generator: float


async def drive(
    run: Run, server: subprocess.Popen[str], secrets: list[str], answer: Answer, how: argparse.Namespace
) -> Usage:
    await (first := Connection(run.port, secrets[0])).call("GET", "/api/me")
    first.close()
    before, own = processor_seconds(server.pid), time.process_time()
    route = ByPage if how.page else ByApi
    jobs = [annotate(run, who, route(run.port, secret), answer) for who, secret in enumerate(secrets)]
    everyone = asyncio.gather(*jobs, watch(run, how.dashboard))
    together, end = 0.0, time.monotonic() + how.seconds
    while time.monotonic() < end:
        await asyncio.sleep(1)
        together = max(together, await asyncio.to_thread(memory_now, server.pid))
    members = family(server.pid)
    busy = {pid: processor_seconds(pid) - before * (pid == server.pid) for pid in members}
    usage = Usage(busy, {pid: megabytes(pid) for pid in members}, together, time.process_time() - own)
    # Whoever has already waited too long must not drop out of the count.
    run.waits += [(due, wait) for due in run.awaited.values() if (wait := time.monotonic() - due) > 0.1]
    run.killed = True
    server.kill()
    await everyone
    return usage


def measure(path: Path, how: argparse.Namespace) -> None:
    secrets, answer = prepare(path, how.task, how.people, how.guarantee)
    gc.collect()
    gc.freeze()  # Or this process's own pauses would count as waits.
    command = [sys.executable, "-m", "crowdwise", "serve", str(path), "--port", "0"]
    environment = os.environ | {"CROWDWISE_OWNER_SECRET": OWNER}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            run = Run(int(re.findall(r"port (\d+)", server.stderr.readline())[0]))
            usage = asyncio.run(drive(run, server, secrets, answer, how))
        finally:
            server.kill()
        deadline = time.monotonic() + 10
        while any(map(megabytes, usage.peaks)) and time.monotonic() < deadline:
            time.sleep(0.1)
        left = sum(megabytes(pid) > 0 for pid in usage.peaks)
        logged = server.stderr.read().splitlines()[1:] if not left else []
    with Campaign.open(path) as campaign:
        stored = campaign.tables()["labels"].dropna(subset="request").set_index("request")["label"].to_dict()
    lost = sum(stored.get(request) != label for request, label in run.acknowledged.items())
    report(run, usage, how)
    print(f"Errors: {len(run.errors)}, and lines logged: {len(logged)}", *run.errors[:3], *logged[:3])
    print(
        f"After SIGKILL: {lost} of {len(run.acknowledged)} acknowledged answers lost, {left} processes left"
    )


def report(run: Run, usage: Usage, how: argparse.Namespace) -> None:
    waits = 1000 * np.array(sorted(run.waits))[:, 1]
    print(f"{how.task}: {len(waits)} items in {how.seconds} s, {np.mean(waits <= 100):.2%} within 100 ms")
    print("Wait in ms: median {:.0f}, 99% {:.0f}, most {:.0f}".format(*np.percentile(waits, [50, 99, 100])))
    print(
        "Within 100 ms, by fifth of the items:",
        *(f"{one.mean():.1%}" for one in np.array_split(waits <= 100, 5)),
    )
    print(f"Replies without an item: {run.idle.total()}", *(f"{n} {why!r}" for why, n in run.idle.items()))
    own, *others = usage.busy.values()
    print(f"The server's own processor time: {1000 * own / len(waits):.2f} ms an answer")
    print(
        f"Shares of a core: the server {own / how.seconds:.0%}, its other processes",
        " + ".join(f"{one / how.seconds:.0%}" for one in others) + ",",
        f"the annotators {usage.generator / how.seconds:.0%}",
    )
    print(f"Most memory at once, sampled once a second, shared pages counted once: {usage.together:.0f} MB")
    peaks = usage.peaks.values()
    print(f"Each process's own peak: {sum(peaks):.0f} =", " + ".join(f"{peak:.0f}" for peak in peaks))
    counts = np.array([(status["planned"], status["by_lot"]) for status in run.statuses])
    print("Chosen by the policy, from a cold start: {}, by lot: {}".format(*counts[-1]))
    print("In the second half of the run: {}, by lot: {}".format(*counts[-1] - counts[len(counts) // 2]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["number", "class"], default="number")
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--page", action="store_true", help="They use the labelling page, not the API.")
    parser.add_argument("--guarantee", action="store_true", help="One of them is the expert of a guarantee.")
    parser.add_argument("--dashboard", action=argparse.BooleanOptionalAction, default=True)
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder) / "load.db", parser.parse_args())
