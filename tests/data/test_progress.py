"""Progress for those who have no bar."""

import logging
from contextlib import nullcontext
from threading import Event

import pytest

from crowdwise.data import progress as module
from crowdwise.data.progress import duration, polled, progress, progress_to


def test_a_long_step_is_logged_now_and_then_and_a_short_one_never(monkeypatch, caplog):
    clock = iter([0, 3, 100, 105, 112, 120, 150, 400])
    monkeypatch.setattr(module, "monotonic", lambda: next(clock))
    with caplog.at_level(logging.INFO, "crowdwise"):
        for counts in ([1, 50], [1, 2, 5, 8, 51, 100]):
            with progress("Work") as update:
                for done in counts:
                    update(done, 100)
    assert [(one.levelname, one.message) for one in caplog.records] == [
        ("WARNING", "Work: 5 of 100 done, about 5 minutes left."),
        ("INFO", "Work: 51 of 100 done, about 50 seconds left."),
    ]


@pytest.mark.parametrize(
    ("seconds", "words"), [(0.1, "5 seconds"), (61, "60 seconds"), (95, "2 minutes"), (7000, "2 hours")]
)
def test_durations(seconds, words):
    assert duration(seconds) == words


def test_work_that_cannot_call_back_is_polled_while_it_runs(monkeypatch):
    monkeypatch.setattr(module, "POLL", 0.001)
    steps, heard, count = [], Event(), [3]

    def update(*step):
        steps.append(step)
        heard.set()

    with progress_to(lambda _: nullcontext(update)), polled("Work", lambda: count[0], 9):
        assert heard.wait(30)
        count[0] = 9
    assert (steps[0], steps[-1]) == ((3, 9), (9, 9))
