"""`status` says the same from its cache as from a fit, and never what has ceased to be true."""

import json
import shutil
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign
from crowdwise.campaign import figures
from crowdwise.campaign.annotators import set_standing
from crowdwise.campaign.journal import Journal

PEOPLE = ["person-ana", "person-ben", "person-cy"]
QUESTIONS = pd.DataFrame({"question": list("nt"), "task": ["number", "ticks"], "classes": ["", "1|2"]})
KINDS = {
    "number": {"task": "number", "stop_at": 0.001},
    "class": {"task": "class"},
    "pair": {"task": "pair"},
    "target": {"task": "class", "target": PEOPLE[0], "model": "majority", "policy": "random"},
    "questions": {"questions": QUESTIONS},
    "guarantee": {"task": "class", "expert": "person-eva", "guarantee": 0.1},
}


@pytest.fixture
def fits(monkeypatch):
    calls, real = [], figures.anonymous_progress
    monkeypatch.setattr(figures, "anonymous_progress", lambda *given: calls.append(1) or real(*given))
    return calls


def start(location, kind):
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"x": rng.normal(size=60)})
    terms = {"annotators": dict.fromkeys(PEOPLE, "0.1"), "budget": 99, "expire_after": timedelta(hours=1)}
    with Campaign.create(location, items=items, **terms, **KINDS[kind]) as campaign:
        for _ in range(3):
            sheet = campaign.sheet(campaign.ask(30))
            answers = ["left", "right"] if kind == "pair" else ["1", "1", "1", "2"]
            campaign.tell_all(sheet.assign(label=rng.choice(answers, len(sheet))))
        assert campaign.ask(2)
        set_standing(campaign._journal, PEOPLE[1], "paused", "they seem to guess")


def both(run, location):
    return [run(f"status {location}{flag}").out for flag in ("", " --json")]


def folder_of(location):
    with Journal.open(location) as journal:
        return journal.store.cache.folder


@pytest.mark.parametrize("kind", KINDS)
def test_the_cache_changes_no_word_and_holds_no_id(run, fits, kind):
    start("job.db", kind)
    fresh = [run("status job.db").out]
    shutil.rmtree("job.db-cache")
    fresh.append(run("status job.db --json").out)
    fits.clear()
    assert (both(run, "job.db"), fits) == (fresh, [])
    assert "Note: person-ben is paused" in fresh[0]
    assert ("Still needed to finish" in fresh[0]) == (kind == "guarantee")
    assert b"person-" not in Path("job.db-cache/figures").read_bytes()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.slow
def test_a_change_an_erasure_the_clock_or_damage_is_noticed(run, fits, monkeypatch, request, store):
    location = "job.db" if store == "sqlite" else request.getfixturevalue("postgres_url")
    start(location, "class")
    later, file = time.time() + 3601, folder_of(location) / "figures"
    shown = both(run, location)
    for change, gone in [
        (lambda: run(f"add {location} --budget 1"), "Budget 99.00"),
        (lambda: monkeypatch.setattr(time, "time", lambda: later), "2 open requests"),
        (lambda: run(f"annotator erase {location} person-ben"), "person-ben"),
    ]:
        assert gone in shown[0]
        change()
        fits.clear()
        shown = both(run, location)
        assert (gone in shown[0], fits) == (False, [1])
    file.write_bytes(file.read_bytes().replace(b"Progress", b"Progres_"))
    assert (both(run, location), fits) == (shown, [1, 1])


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (lambda job: job.tell(job.ask(1, PEOPLE[0])[0].id, "1"), True),
        (lambda job: [job.tell(one.id, "1") for one in job.ask(6, PEOPLE[0])], False),
        (lambda job: job.tell(job.ask(1, "person-eva")[0].id, "1"), False),
        (
            lambda job: job.tell(
                1,
                "2" if job.tables()["labels"].set_index("request")["label"][1] == "1" else "1",
                correct=True,
            ),
            False,
        ),
        (lambda job: job.withdraw(1), False),
        (lambda job: job.add_gold({0: "1"}), False),
        (lambda job: job.pause(PEOPLE[0]), False),
        (lambda job: job.stop_at(0.1), False),
    ],
    ids=[
        "one answer",
        "many answers",
        "an expert's",
        "a correction",
        "a withdrawal",
        "gold",
        "a pause",
        "a wanted error",
    ],
)
@pytest.mark.slow
def test_a_large_campaigns_estimates_outlast_a_few_answers_and_say_so(run, fits, monkeypatch, change, kept):
    monkeypatch.setattr("crowdwise.campaign.overview.LARGE", 90)
    monkeypatch.setattr("crowdwise.campaign.overview.FEW", 0.05)
    start("job.db", "class")
    run("add job.db --expert person-eva")
    before = json.loads(run("status job.db --json").out)
    with Campaign.open("job.db") as job:
        change(job)
    fits.clear()
    shown = json.loads(run("status job.db --json").out)
    assert (not fits, any("when there were 90 labels" in note for note in shown["notes"])) == (kept, kept)
    if kept:
        shutil.rmtree("job.db-cache")
        fresh = json.loads(run("status job.db --json").out)
        assert shown["estimated_error"] == before["estimated_error"] != fresh["estimated_error"]
        assert of_the_moment(shown) == of_the_moment(fresh) != of_the_moment(before)


def of_the_moment(status):
    people = [(one["labels"], one["earned"]) for one in status["annotators"]]
    return people, [status[name] for name in ("labels", "labelled", "pending", "spent", "reserved", "free")]
