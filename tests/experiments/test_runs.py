from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from crowdwise.errors import InputError
from crowdwise.experiments.crowds import simulated_trial
from crowdwise.experiments.demo import Outcome, story
from crowdwise.experiments.runs import batch_size, checkpoints, compare, curve_of, labels_to_match, run
from crowdwise.tasks.numbers import Numbers


def trial(seed=0):
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(40, 2)), columns=["x", "z"])
    return simulated_trial(items, items["x"] + 0.3 * rng.normal(size=40), task=Numbers(), seed=seed)


def curve(**errors):
    rows = [(name, 0, 10 * (row + 1), error) for name in errors for row, error in enumerate(errors[name])]
    return pd.DataFrame(rows, columns=["policy", "repeat", "labels", "error"])


@pytest.mark.parametrize("labels", [1, 10, 137, 600, 2_400, 123_456])
def test_checkpoints_are_round_and_end_exactly(labels):
    marks = checkpoints(labels)
    assert marks[-1] == labels
    assert marks == sorted(set(marks))
    assert set(range(100, min(labels, 2_000) + 1, 100)) <= set(marks)
    bought = 0
    for mark in marks:
        while bought < mark:
            assert 1 <= batch_size(bought, mark) <= max(15, 0.08 * bought)
            bought += batch_size(bought, mark)
        assert bought == mark


def test_the_truth_changes_the_score_and_no_choice():
    def asked_with(truth):
        asked = []

        def answer(*pair):
            asked.append(pair)
            return honest.answer(*pair)

        return asked, run(replace(honest, truth=truth, answer=answer), "default", 0, 35, "linear").curve

    honest = trial()
    (pairs, errors), (same_pairs, other_errors) = asked_with(honest.truth), asked_with(-honest.truth)
    assert pairs == same_pairs
    assert len(set(pairs)) == 35
    assert other_errors["error"].iloc[-1] > 2 * errors["error"].iloc[-1]


@pytest.mark.slow
def test_parallel_runs_equal_serial_ones():
    heard = []
    arguments = [trial(0), trial(1)], ["default", "usual"], 20
    with parallel_config("sequential"):
        serial = curve_of(compare(*arguments, progress=lambda *report: heard.append(report)))
    pd.testing.assert_frame_equal(serial, curve_of(compare(*arguments)))
    assert heard == [(done, 4) for done in range(5)]


def test_a_single_run_tells_how_far_it_has_come():
    heard = []
    compare([trial(0)], ["default"], 20, progress=lambda *report: heard.append(report))
    assert heard == [(10, 20), (20, 20)]


def test_more_labels_than_pairs_are_refused():
    with pytest.raises(InputError, match="Ask for 336 or fewer"):
        compare([trial()], ["random"], 337)


def test_a_lucky_dip_is_not_a_saving():
    assert labels_to_match(curve(ours=[1, 5, 2, 1], theirs=[9, 9, 1, 3]), "ours", "theirs") == 30
    assert labels_to_match(curve(ours=[1, 4], theirs=[9, 3]), "ours", "theirs") is None


def test_the_demo_tells_a_loss_as_a_loss():
    annotators = pd.DataFrame(
        {"kind": ["lazy", "biased", "careful"], "quality": [0.9, 0.5, 0.1], "offset": [0, 5, 1]}
    ).assign(repeat=0, labels=10, chose=[0, 3, 27], quality_low=0, quality_high=1)

    def told(default):
        return " ".join(story(Outcome(curve(default=default, usual=[9, 3]), annotators)).split())

    assert "did not get there with fewer labels" in told([5, 4])
    assert "with 10 labels: 50% fewer" in told([2, 1])
    assert "lowest quality in 0 of 1 runs" in told([2, 1])
    assert "highest offset in 1 of 1" in told([2, 1])
    assert "got 90% of the work instead of 33%, and the lazy one 0%" in told([2, 1])
