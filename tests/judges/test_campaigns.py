"""Judges among people: how they join, are routed, and are judged."""

import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign, CrowdwiseError, InputError
from crowdwise.experiments.guarantees import THREE_TIERS, share_differing, three_tier_answers
from crowdwise.web.site import Options, Site


def test_another_model_prompt_or_instruction_is_another_annotator(start):
    job, server = start(lambda call: "ham", judge={"model": "misspelt"})

    def add(**terms):
        return job.add_judge("lm", url=server.url, **terms)

    assert add(model="m") == "lm"  # It has given no label yet.
    job.run()
    assert add(model="m", price="0.001") == "lm"
    assert add(model="large") == add(model="large") == "lm-2"
    job.run()
    assert add(model="large", prompt="Spam? {{ text }}") == "lm-3"
    job.run()
    job.set_instructions("Be strict.")
    assert add(model="large") == "lm-4"
    people = job.annotators()
    assert people["standing"].tolist() == ["paused"] * 3 + ["active"]
    assert people["labels"].tolist() == [3, 3, 3, 0]


@pytest.mark.parametrize(
    ("name", "terms", "words"),
    [
        ("ana", {"call": print}, "an annotator already"),
        ("x", {}, "a url and a model"),
        ("x", {"call": print, "model": "m"}, "nothing else"),
        ("x", {"url": "localhost:11434", "model": "m"}, "http://"),
        ("x", {"url": "https://models.example/v1", "model": "m"}, "what the judge costs"),
        (
            "x",
            {"url": "https://models.example/v1", "model": "m", "price": 1, "token_prices": (1, 2)},
            "not both",
        ),
        ("x", {"url": "https://models.example/v1", "model": "m", "token_prices": "12"}, "two amounts"),
    ],
)
def test_what_is_refused(name, terms, words):
    job = Campaign.create(items=[1, 2], task="class", classes=["a", "b"], annotators=["ana"])
    with pytest.raises(InputError, match=words):
        job.add_judge(name, **terms)
    with pytest.raises(InputError, match="no judge"):
        job.run()
    with pytest.raises(InputError, match="know the classes"):
        Campaign.create(items=[1, 2], task="class").add_judge("x", call=print)


def test_trying_stores_nothing(run, serve):
    server = serve(lambda call: "\x1b[2Jeggs" if call.number else '{"answer": "ham", "confidence": 0.75}')
    pd.DataFrame({"text": [f"Mail {k}" for k in range(100)]}).rename_axis("item").to_csv("items.csv")
    Path("guide.txt").write_text("Keine Werbung ist „ham“.", "utf-16")
    run(
        "init job.db --items items.csv --task class --classes spam,ham --budget 1 --price 1 --instructions "
        "guide.txt"
    )
    before = Path("job.db").read_bytes()
    printed = run(f"judge job.db lm --url {server.url} --model m --token-prices 1 10 --try 2")
    assert Path("job.db").read_bytes() == before
    assert printed.out.count("Keine Werbung ist „ham“.") == 2
    assert "Label: ham, with the confidence 0.75" in printed.out
    assert "No label" in printed.out
    assert "\x1b" not in printed.out
    assert (
        "1 of 2 items got a label, for 0.0004. One call for each of the 100 items would cost about 0.02."
        in printed.err
    )


def test_a_function_is_attached_again_after_each_open(tmp_path, caplog):
    def double(item):
        return None if item.name == "c" else (2 * item["x"], np.float32(150))

    items = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, ["a", "b", "c"])
    with Campaign.create(tmp_path / "job.db", items=items, task="number") as job:
        job.add_judge("mine", call=double, price="0.01")
        with pytest.raises(InputError, match="no link"):
            job.invite("mine")
    with Campaign.open(tmp_path / "job.db") as job:
        assert job.run().stopped == "judges"
        assert "attaches it again" in caplog.text
        job.add_judge("mine", call=lambda item: item["y"])
        with pytest.raises(CrowdwiseError, match="raised KeyError") as raised:
            job.run()
        assert isinstance(raised.value.__cause__, KeyError)
        assert job.add_judge("mine", call=double) == "mine"
        assert (job.run().labels, job.status().spent) == (2, Decimal("0.03"))
        labels = job.tables()["labels"].sort_values("item")
    assert labels[["item", "label", "confidence"]].to_numpy().tolist() == [["a", 2, 150], ["b", 4, 150]]


def test_a_function_that_breaks_stops_the_run_and_loses_no_item():
    def breaks(item):
        calls.append(item.name)
        return "a" if len(calls) != 5 else 1 / 0

    calls, job = [], Campaign.create(items=list(range(50)), task="class", classes=["a", "b"])
    job.add_judge("mine", call=breaks)
    with pytest.raises(CrowdwiseError, match="raised ZeroDivisionError"):
        job.run()
    assert (len(calls), job.status().labels, job.run().labels) == (5, 4, 46)


def test_a_changed_judge_keeps_its_role_but_not_its_price(start):
    job, server = start(lambda call: "ham")
    job.add_expert("lm")
    job.run()
    job.add_judge("lm", url=server.url, model="large")
    assert job.annotators()["expert"].to_dict() == {"lm": True, "lm-2": True}
    with pytest.raises(InputError, match="what the judge costs"):
        job.add_judge("lm", url="https://models.example/v1", model="large")


def three_tiers(size, **terms):
    answers = three_tier_answers(size, 1)
    people = {name: price for name, price in THREE_TIERS.items() if "judge" not in name}
    job = Campaign.create(
        items=list(range(size)), task="class", classes=list("abc"), annotators=people, expert="eva", **terms
    )
    for name in sorted(THREE_TIERS.keys() - people):
        job.add_judge(name, call=lambda item, own=answers[name]: own[item.name], price=THREE_TIERS[name])

    def people_answer(n=100):
        batch = job.ask(n)
        for request in batch:
            job.tell(request.id, answers.at[request.item, request.annotator])
        return batch

    return job, answers, people_answer


def test_judges_people_and_an_expert_reach_a_guarantee():
    job, answers, people_answer = three_tiers(500, guarantee=0.1)
    asked = set()
    while (done := job.run()).stopped == "people":
        asked |= {request.annotator for request in people_answer()}
    assert done.stopped == job.ask().stopped == "guarantee"
    assert asked == {"ana", "ben", "eva"}
    assert share_differing(job, answers["eva"]) <= 0.1
    assert job.status().spent < 0.6 * 250


def test_people_are_not_paid_for_what_a_judge_is_about_to_do():
    job, _, people_answer = three_tiers(500, guarantee=0.1)
    job.run()
    people_answer(3 * 34)  # the first audit
    assert len(batch := people_answer(400)) < 40
    assert "`run` has the judges do their part" in batch.reason


def test_a_dear_judge_that_guesses_leaves_the_work_to_people():
    rng = np.random.default_rng(0)
    truth = rng.choice(["a", "b"], 600)
    job = Campaign.create(
        items=list(range(600)), task="class", classes=["a", "b"], annotators=["ana", "ben"], price="0.05"
    )
    job.add_judge("coin", call=lambda item: "ab"[hash((item.name, 1)) % 1009 % 2], price="0.05")
    job.add_gold(dict(enumerate(truth[:60])))
    for name in ("ana", "ben", "coin"):
        job.add_labels(
            pd.DataFrame(
                {
                    "item": range(60),
                    "annotator": name,
                    "label": rng.permutation(truth[:60]) if name == "coin" else truth[:60],
                }
            )
        )
    done = job.run()
    assert done.stopped == "people"
    assert done.labels < 60


def test_the_report_sets_a_judge_beside_the_people(tmp_path):
    rng, size = np.random.default_rng(0), 300
    truth = rng.integers(2, size=size)
    given = {
        name: truth ^ (rng.random(size) > right)
        for name, right in [("ana", 0.8), ("ben", 0.8), ("<good>", 0.97), ("poor", 0.6)]
    }
    job = Campaign.create(
        items=list(range(size)),
        task="class",
        classes=[0, 1],
        annotators=["ana", "ben"],
        price="0.10",
        fee="50%",
    )
    for name in ("<good>", "poor"):
        job.add_judge(name, call=print, price="0.01")
    for name, answers in given.items():
        batch = job.ask(size, name)
        job.tell_all(
            pd.DataFrame([(one.id, answers[one.item]) for one in batch], columns=["request", "label"])
        )

    table = job.tables()["judges"]
    assert table["basis"].eq("people").all()
    assert table.at["poor", "people"] == pytest.approx(np.mean(given["ana"] == given["ben"]))
    assert table.at["poor", "judge"] == pytest.approx(
        np.mean([given["poor"] == given[name] for name in ("ana", "ben")])
    )

    audit = job.tables()["to_audit"]["item"][:150].to_numpy()
    job.add_audit(pd.Series(truth[audit], audit))
    table, people = job.tables()["judges"], job.annotators()
    right = {name: np.mean(answers[audit] == truth[audit]) for name, answers in given.items()}
    assert table["verdict"].to_dict() == {"<good>": "better", "poor": "worse"}
    assert table["judge"].tolist() == pytest.approx([right["<good>"], right["poor"]])
    assert table.at["<good>", "low"] < 0.97 - 0.8 < table.at["<good>", "high"]
    assert people["cost_per_right"][["ana", "poor"]].tolist() == pytest.approx(
        [0.15 / right["ana"], 0.01 / right["poor"]]
    )
    job.export(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Can a judge replace the people?" in page
    assert "<good>" not in page


@pytest.mark.slow
def test_a_server_runs_the_judges_in_the_background(start, tmp_path):
    job, _ = start(lambda call: "ham", location=tmp_path / "job.db")

    def reaches(labels):
        deadline = time.monotonic() + 90
        while job.status().labels < labels and time.monotonic() < deadline:
            time.sleep(0.05)
        return job.status().labels == labels

    site = Site(tmp_path / "job.db", Options(), "secret")
    try:
        assert reaches(3)
        job.add_items(pd.DataFrame({"text": ["One more."]}, [3]))
        assert reaches(4)
    finally:
        site.close()
        job.close()
