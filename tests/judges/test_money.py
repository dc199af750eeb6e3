import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pandas as pd
import pytest
from scripted_judge import completion

from crowdwise import Campaign

BY_TOKEN = {"token_prices": ("0.15", "0.60"), "max_tokens": 50}


def test_tokens_are_counted_exactly_with_no_fee_bonus_or_payout(start):
    usage = {0: (101, 7), 1: (103, 9, 120), 2: (107, 11)}  # One has thinking that shows only in its total.
    job, _ = start(
        lambda call: completion("eggs" if call.number == 2 else "ham", usage=usage[call.number]),
        judge=BY_TOKEN,
        fee="20%",
        bonus="0.10",
        budget=5,
    )
    job.run()
    billed = (311 * Decimal("0.15") + 35 * Decimal("0.60")) / 10**6
    status, tables = job.status(), job.tables()
    assert (status.spent, status.reserved, status.fees, status.labels) == (billed, 0, 0, 2)
    assert sum(map(Decimal, tables["requests"]["cost"])) == tables["annotators"].at["lm", "earned"] == billed
    assert tables["annotators"].loc["lm", ["right", "cost_per_right"]].isna().all()  # Nothing checks it.
    job.add_gold(dict.fromkeys(range(3), "ham"))
    assert job.annotators().at["lm", "cost_per_right"] == pytest.approx(float(billed) / 2)
    job.add_annotators(["ana"], price="0.10")
    job.tell(job.ask()[0].id, "ham")
    assert job.status().fees == Decimal("0.02")
    assert job.pay(final=True).table.index.tolist() == ["ana"]


@pytest.mark.parametrize("judge", [{"price": "0.00003"}, BY_TOKEN], ids=["by label", "by token"])
@pytest.mark.slow
def test_the_budget_holds_with_calls_in_flight(start, judge):
    bills = []

    def script(call):
        usage = len(call.prompt) // 3, 50
        bills.append(Decimal(judge.get("price") or f"{15 * usage[0] + 60 * usage[1]}e-8"))
        time.sleep(0.02)
        return completion("ham" if call.number % 3 else "eggs", usage=usage)

    job, server = start(script, size=200, judge=judge, budget="0.002")
    assert job.run(parallel=16).stopped == "budget"
    status = job.status()
    assert Decimal("0.0018") < status.spent == sum(bills) <= Decimal("0.002")
    assert (status.reserved, status.pending, status.owed) == (0, 0, 0)
    assert 1 < server.most_flying <= 16
    job.top_up(1)
    assert job.run(parallel=16).stopped == "pool"
    assert len({call.prompt for call in server.calls}) == len(server.calls) == 200


def test_a_reply_without_usage_costs_its_limit(start):
    job, server = start(lambda call: completion("ham", usage=None), size=1, judge=BY_TOKEN)
    most = (len(server.calls[0].prompt) if job.run().labels else 0) * Decimal("0.15") + 50 * Decimal("0.60")
    assert job.status().spent >= most / 10**6 > Decimal("0.00003")


def test_a_server_that_bills_past_the_limit_is_believed_from_then_on(start):
    job, server = start(
        lambda call: completion("ham", usage=(10_000, 0)), size=50, judge=BY_TOKEN, budget="0.01"
    )
    assert job.run().stopped == "budget"
    assert (len(server.calls), job.status().spent, job.status().owed) == (6, Decimal("0.009"), 0)


def test_two_runs_share_the_work(start, tmp_path):
    job, server = start(lambda call: time.sleep(0.01) or "ham", size=80, location=tmp_path / "job.db")
    with job, Campaign.open(tmp_path / "job.db") as other, ThreadPoolExecutor() as threads:
        runs = list(threads.map(Campaign.run, (job, other)))
        assert sum(one.labels for one in runs) == len(server.calls) == 80
        assert job.status().spent == Decimal("0.16")


@pytest.mark.slow
def test_a_kill_repeats_only_the_calls_in_flight(start, tmp_path):
    release = threading.Event()
    job, server = start(
        lambda call: (call.number < 20 or release.wait(60)) and "ham", size=40, location=tmp_path / "job.db"
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "crowdwise", "run", tmp_path / "job.db", "--parallel", "4"]
    )
    try:
        while len(server.calls) < 24 and process.poll() is None:
            time.sleep(0.02)
        job.expire(*(request.id for request in job.pending()))  # The calls in flight keep their money.
        assert job.status().reserved == Decimal("0.008")
    finally:
        process.kill()
        process.wait()
        release.set()
    with job:
        assert job.status().labels == 20
        assert job.run().labels == 20
        assert sorted(Counter(Counter(call.prompt for call in server.calls).values()).items()) == [
            (1, 36),
            (2, 4),
        ]
        assert (job.status().spent, job.status().reserved) == (44 * Decimal("0.002"), 0)


def test_an_interruption_keeps_the_answers_in_flight(start):
    def progress(done, total):
        if done >= 5 and not raised:
            raised.append(done)
            interrupted.set()
            raise KeyboardInterrupt

    def script(call):
        """One call is sure to be in flight."""
        if call.number == 3:
            interrupted.wait(60)
        return time.sleep(0.02) or "ham"

    raised, interrupted, (job, server) = [], threading.Event(), start(script, size=60)
    with pytest.raises(KeyboardInterrupt):
        job.run(progress=progress)
    assert raised[0] < job.status().labels == len(server.calls) < 60


def test_one_dear_item_leaves_the_others_their_labels(start):
    items = pd.DataFrame({"text": [f"Mail number {k}." for k in range(60)] + ["word " * 80_000]})
    job, _ = start(lambda call: "ham", items=items, judge=BY_TOKEN, budget="0.05")
    done = job.run()
    assert (done.labels, done.stopped, job.status().pending) == (60, "budget", 0)


def test_a_run_follows_a_change_of_terms(start):
    def script(call):
        if call.number in changes:
            job.add_judge("lm", url=server.url, **changes[call.number])
        return "ham"

    changes = {2: {"model": "m", "price": "0.01"}, 5: {"model": "other", "price": 1}}
    job, server = start(script, size=20)
    job.run(parallel=1)
    assert [call.body["model"] for call in server.calls] == ["m"] * 6
    assert job.status().spent == 3 * Decimal("0.002") + 3 * Decimal("0.01")
    assert job.annotators()["labels"].to_dict() == {"lm": 6, "lm-2": 0}
