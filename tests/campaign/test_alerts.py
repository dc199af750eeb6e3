"""A server's watch over simulated people."""

import numpy as np
import pytest

from crowdwise import Campaign
from crowdwise.campaign import alerts, queues
from crowdwise.experiments.conduct import watched

HONEST = {f"honest-{k}": lambda given, own=own: own for k, own in enumerate((0.7, 0.8, 0.85, 0.9))}


@pytest.mark.parametrize("items", [150, 1500])
@pytest.mark.slow
def test_a_clicker_is_paused_and_a_change_is_noticed_however_little_the_work_overlaps(items):
    care = HONEST | {"clicker": lambda given: 0.0, "turns": lambda given: 0.9 * (given < 40)}
    found = watched(care, 100, items, classes=4, seed=0)
    assert found.paused["clicker"] <= 40
    assert 40 < found.changed.get("turns", found.paused.get("turns", 0)) <= 100
    assert not set(HONEST) & set(found.paused)


def clicked(seconds=None):
    """Three who know the answer, and one who does not look."""
    names, rng = ["ann", "bob", "cy", "clicker"], np.random.default_rng(0)
    job = Campaign.create(items=list(range(40)), task="class", classes=range(4), annotators=names, price=0.5)
    for name in names:
        for _ in range(40):
            request = queues.next_request(job._journal, name, ())
            label = int(rng.integers(4)) if name == "clicker" else request.item % 4
            job.tell(request.id, label, seconds=seconds and seconds[name])
    return job


def kinds(job):
    return {(alert.annotator, alert.kind) for alert in job.alerts()}


def test_without_a_server_a_guesser_is_only_named():
    job = clicked()
    assert kinds(job) == {("clicker", "guessing")}
    assert queues.next_request(job._journal, "clicker", ()) == "pool"


def test_the_paused_keep_their_pay_and_the_owner_overrules_for_good():
    job = clicked()
    spent = job.status().spent
    alerts.watch(job._journal)
    assert kinds(job) == {("clicker", "paused")}
    assert queues.next_request(job._journal, "clicker", ()) == "paused"
    assert job.status().spent == spent == 80
    job.resume("clicker")
    alerts.watch(job._journal)
    assert queues.next_request(job._journal, "clicker", ()) == "pool"


def test_answers_far_quicker_than_the_others_raise_an_alert():
    job = clicked({"ann": 9.0, "bob": 1.5, "cy": 12.0, "clicker": 7.0})
    assert [(one.annotator, one.words) for one in job.alerts() if one.kind == "fast"] == [
        ("bob", "The latest answers took 1.5 seconds each, and 8 is usual.")
    ]


def test_the_same_grade_for_items_that_are_alike_is_no_guessing():
    for seed in range(4):
        grades = np.where(np.random.default_rng(seed).random(60) < 0.05, 2, 5)
        job = Campaign.create(
            items=list(range(60)),
            task="scale",
            classes=range(1, 6),
            annotators=list("uvwxyz"),
            policy="random",
        )
        for request in job.ask(180):
            job.tell(request.id, int(grades[request.item]))
        assert not job.alerts()
