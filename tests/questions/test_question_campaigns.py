import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import nbinom
from scripted_judge import completion, scripted
from simulated_questions import FILE, QUESTIONS, crowd, long
from web.pages import application, in_process, open_request, send, without_workers

from crowdwise import Campaign, InputError
from crowdwise.campaign.requests import hand_out, market_of, settling, situation_of

ANSWER = {"topic": "billing", "mood": "high", "flags": "rude|urgent", "minutes": 12.0}
TWO = {name: QUESTIONS[name] for name in ("topic", "mood")}


def given(job):
    return dict(job.tables()["labels"][["question", "label"]].to_numpy())


def test_a_question_that_never_varies_takes_nothing_from_the_bonus():
    asked = {name: QUESTIONS[name] for name in ("flags", "topic")}
    job = Campaign.create(items=list(range(100)), questions=asked, annotators=list("xyz"), bonus=1)
    for request in job.ask(300):
        job.tell(request.id, {"topic": ["billing", "delivery"][request.item % 2], "flags": []})
    assert job.pay().table["bonus"].tolist() == [100] * 3


@pytest.mark.parametrize("order", [("topic", "mood"), ("mood", "topic")])
def test_nobody_is_asked_again_what_was_imported_for_them(order):
    job = Campaign.create(
        items=["a", "b"], questions={name: TWO[name] for name in order}, annotators=["ana", "ben"]
    )
    job.add_labels(pd.DataFrame({"item": ["a"], "annotator": "ana", "question": "topic", "label": "billing"}))
    assert {(one.item, one.annotator) for one in job.ask(9)} == {("a", "ben"), ("b", "ana"), ("b", "ben")}


@pytest.mark.parametrize("order", [("topic", "mood"), ("mood", "topic")])
def test_a_bonus_that_any_question_holds_gets_second_opinions(order):
    truth, _ = crowd(400, {})
    job = Campaign.create(
        items=list(truth.index),
        questions={name: TWO[name] for name in order},
        annotators=["ana", "ben"],
        gold=truth[["topic"]],
        bonus=1,
        policy="random",
    )
    for request in hand_out(job._journal, [(item, item % 2) for item in range(80)]):
        job.tell(request.id, truth.loc[request.item, list(order)].to_dict())
    state = job._journal.glance()
    situation = situation_of(state, lambda: job._journal.model.posterior(state))
    market = market_of(state, state.labels(), np.full(2, 100), None, None, 100)
    assert list(settling(lambda *_: iter(()), state, 100)(situation, market, np.random.default_rng(0)))


def test_one_request_has_all_the_answers_for_one_price(tmp_path):
    job = Campaign.create(
        tmp_path / "job.db", items=["a", "b"], questions=QUESTIONS, annotators=["ana"], price="0.10"
    )
    (request,) = job.ask()
    assert request.questions == tuple(QUESTIONS)
    for wrong, words in [
        ("billing", "a mapping"),
        (ANSWER | {"colour": "red"}, "'colour' is not one of the questions"),
        ({"topic": "billing"}, "no answer to 'mood', 'flags', 'minutes'"),
        (ANSWER | {"minutes": 101}, "question 'minutes'"),
    ]:
        with pytest.raises(InputError, match=words):
            job.tell(request.id, wrong)
    assert job.status().labels == 0
    for _ in range(2):
        job.tell(request.id, ANSWER)
    job.tell(request.id, {"mood": "low"}, correct=True)
    job.close()
    with Campaign.open(tmp_path / "job.db") as job:
        assert (job.status().labels, job.status().spent, job.pay().total) == (
            4,
            Decimal("0.10"),
            Decimal("0.10"),
        )
        assert given(job) == ANSWER | {"mood": "low"}
        assert job.tables()["events"]["event"].tolist() == ["answered"] * 4 + ["corrected"]
        job.withdraw(request.id)
        with pytest.raises(InputError, match="no answer to"):
            job.tell(request.id, {"mood": "low"}, correct=True)
        assert job.status().labels == 0


def test_by_sheets_from_init_to_export(run):
    truth, answers = crowd(30, {"ana": 0.95, "ben": 0.9})
    Path("questions.csv").write_text(FILE)
    Path("people.csv").write_text("annotator\nana\nben\n")
    truth.assign(text="A ticket")[["text", "topic"]].to_csv("items.csv")
    run(
        "init job.db --items items.csv --questions questions.csv --annotators people.csv --budget 9 "
        "--price 0.1"
    )
    sheet = pd.read_csv(io.StringIO(run("ask job.db -n 40").out))
    assert list(sheet) == ["request", "item", "annotator", "text", "question", "label"]
    sheet["label"] = [answers[row.annotator].at[row.item, row.question] for row in sheet.itertuples()]
    sheet[:80].to_csv("long.csv", index=False)
    sheet[80:].pivot(index="request", columns="question", values="label").to_csv("wide.csv")
    for name in ("long", "wide"):
        assert "Recorded 80 new labels" in run(f"tell job.db {name}.csv").err
    truth[["topic", "minutes"]][:3].to_csv("gold.csv")
    long({"old": truth[:2]}).to_csv("old.csv", index=False)
    assert "6 gold answers.\nAdded 8 labels" in run("add job.db --gold gold.csv --labels old.csv").err
    assert "Question flags. Task: ticks." in run("status job.db").out
    status = json.loads(run("status job.db --json").out)
    assert (status["spent"], list(status["questions"])) == ("4.00", list(QUESTIONS))
    run("export job.db --out out")
    assert len(pd.read_csv("out/consensus.csv")) == 4 * 30
    assert "Added 168 labels" in run("init again.db --labels out/labels.csv --questions questions.csv").err


def test_the_bonus_is_the_mean_over_the_questions():
    truth, answers = crowd(80, {"ana": 1, "ben": 1, "cy": 1, "guesser": 0})
    answers["half"] = truth.assign(mood=answers["guesser"]["mood"].to_numpy()[::-1])
    job = Campaign.create(items=list(truth.index), questions=TWO, annotators=list(answers), bonus=1)
    for name, own in answers.items():
        sheet = job.sheet(job.ask(80, name))
        job.tell_all(sheet.assign(label=[own.at[row.item, row.question] for row in sheet.itertuples()]))
    payout = job.pay(final=True)
    assert payout.table["bonus"][["ana", "half", "guesser"]].tolist() == [80, 40, 0]
    assert "equal part" in " ".join(payout.statements["ana"].split())


def guaranteed(seed, wrong, size=120):
    """The model is sure and right on `topic`, and wrong on this share of `mood`."""
    truth = crowd(size, {}, seed)[0][list(TWO)]
    slips = np.random.default_rng(seed).random(size) < wrong
    said = truth.assign(mood=truth["mood"].where(~slips, truth["mood"].map({"low": "fair"}).fillna("low")))
    job = Campaign.create(
        labels=long({"model": said}),
        questions=TWO,
        expert="eva",
        guarantee=0.15,
        confidence=0.8,
        seed=seed,
    )
    while batch := job.ask(60):
        sheet = job.sheet(batch)
        job.tell_all(sheet.assign(label=[truth.at[row.item, row.question] for row in sheet.itertuples()]))
    assert batch.stopped == "guarantee"
    found = job.consensus().pivot(columns="question", values="estimate").loc[truth.index, list(TWO)]
    return job, (found != truth).mean()


@pytest.mark.slow
def test_the_guarantee_holds_for_the_question_that_is_not_the_first():
    errors = pd.DataFrame([guaranteed(seed, 0.4)[1] for seed in range(20)])
    assert (errors["mood"] > 0.15).mean() <= 0.35  # 0.2 is allowed, and chance adds to 20 runs
    assert errors["mood"].mean() < 0.15


def test_one_check_serves_every_question_and_the_record_proves_each():
    job, errors = guaranteed(0, 0.03)
    each, steps = job.progress().questions, job.tables()["guarantee"]
    assert job.status().spent == each["mood"].guarantee.expert < 70
    for name, own in steps.groupby("question"):
        terms = each[name].guarantee
        assert terms.met
        assert f"labels for '{name}' differ" in terms.statement
        assert terms.catches <= nbinom.ppf(0.2, terms.allowed + 1, 1 - terms.rate)
        assert (own["caught"].cumsum()[own["passed"]] < terms.catches).all()
        assert errors[name] <= 0.15


def test_a_tolerance_is_for_the_numbers_alone():
    job = Campaign.create(items=[1, 2], questions=QUESTIONS, expert="eva")
    with pytest.raises(InputError, match="needs a tolerance"):
        job.set_guarantee(0.1)
    job.set_guarantee(0.1, tolerance=5)
    assert [one.guarantee.tolerance for one in job.progress().questions.values()] == [None, None, None, 5]


def test_cheap_labels_are_bought_for_all_the_questions():
    truth, answers = crowd(300, {"a": 0.97, "b": 0.97})
    job = Campaign.create(
        items=list(truth.index), questions=TWO, annotators={"eva": 1}, expert="eva", guarantee=0.1
    )
    for name, own in answers.items():
        job.add_judge(name, call=lambda item, own=own: own.loc[item.name, list(TWO)].to_dict(), price="0.001")
    while job.run().stopped == "people":
        for request in job.ask(100):
            job.tell(request.id, truth.loc[request.item, list(TWO)].to_dict())
    assert job.ask().stopped == "guarantee"
    assert job.status().spent < 150


def test_a_language_model_answers_them_all_in_one_call():
    full = {
        name: {"answer": answer, "confidence": 0.5}
        for name, answer in (ANSWER | {"flags": ["urgent", "rude"]}).items()
    }
    first, _, rest = json.dumps(full).partition("high")
    replies = [
        completion(json.dumps(full), tokens=[(first, 0), ("high", -1), (rest, 0)]),
        json.dumps({"topic": "billing"}),
    ]
    with scripted(lambda call: replies[call.number]) as server:
        job = Campaign.create(items=["a", "b"], questions=QUESTIONS)
        job.add_judge("lm", url=server.url, model="m", price="0.01")
        done = job.run()
    assert (done.labels, done.failed, done.spent, given(job)) == (4, 1, Decimal("0.02"), ANSWER)
    assert job.tables()["labels"]["confidence"].tolist() == pytest.approx([1, np.exp(-1), 1, 1])
    assert '"topic": What is it about?' in server.calls[0].prompt


def test_the_page_and_the_api(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    with in_process(application(tmp_path, task=None, questions=QUESTIONS)) as (client, job):
        link = f"/a/{(secret := job.invite('ana'))}"
        fields = {"q0": 0, "q1": 2, "q2-0": 1, "q2-1": 1}
        refused = send(client, link, **fields, t3="soon")
        assert refused.status_code == 422
        assert "minutes: Type a number" in refused.text
        assert refused.text.count(" checked") == 4 + refused.text.count(", checked")
        assert send(client, link, **fields, t3="12").status_code == 303
        assert given(job) == ANSWER

        headers, request = {"Authorization": f"Bearer {secret}"}, open_request(client, link)
        assert [one["name"] for one in client.get("/api/me", headers=headers).json()["questions"]] == list(
            QUESTIONS
        )
        told = [
            client.post("/api/tell", headers=headers, json={"request": request, "label": one})
            for one in ("billing", ANSWER)
        ]
        assert [one.status_code for one in told] == [422, 204]
        assert job.status().labels == 8
