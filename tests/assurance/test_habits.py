import numpy as np
import pandas as pd
import pytest

from crowdwise import CrowdClassifier, CrowdRegressor
from crowdwise.workflows.results import results_of

GENRES = np.array(["rock", "metal", "jazz", "pop"])


def found(task, columns, gold=None):
    wide = pd.DataFrame(columns).rename_axis("item").reset_index()
    labels = wide.melt("item", var_name="annotator", value_name="label").dropna()
    model = (CrowdRegressor if task == "number" else CrowdClassifier)().fit(None, labels, gold)
    results = results_of(model)
    return results.task.habits(results.review)


def raters(rng, truth, count=6):
    return {f"fair{k}": truth + rng.uniform(0.3, 1) * rng.normal(size=len(truth)) for k in range(count)}


def guessed(rng, truth, right, classes=GENRES):
    return np.where(rng.random(len(truth)) < right, truth, rng.choice(classes, len(truth)))


def test_numeric_habits_are_named_and_fair_raters_spared():
    rng = np.random.default_rng(0)
    truth = rng.normal(5, 2, 200)
    low, lazy, narrow, backwards = rng.normal(0, 0.1, (4, 200))
    odd = {
        "low": truth - 1.5 + low,
        "fives": np.where(np.arange(200) < 6, 4.0, 5.0),
        "lazy": 7 + lazy,
        "narrow": 5 + 0.25 * (truth - 5) + narrow,
        "backwards": 10 - truth + backwards,
        "random": rng.normal(5, 2, 200),
    }
    said = found("number", raters(rng, truth, 8) | odd)
    assert set(said) == set(odd)
    words = said["low"][0].split()
    assert float(words[1]) == pytest.approx(1.5, abs=0.15)
    assert " ".join(words[2:]) == "too low, next to the crowd"
    assert said["fives"] == ["nearly always answers 5 (194 of 200)"]
    assert said["lazy"][0] == "nearly always answers about 7"
    assert said["narrow"] == ["uses only a narrow part of the scale"]
    assert said["backwards"] == ["answers backwards"]
    assert said["random"] == ["answers say little about the item"]


def test_with_gold_the_one_who_is_right_is_not_blamed_for_the_crowds_bias():
    rng = np.random.default_rng(1)
    truth = rng.normal(5, 2, 120)
    crowd = raters(rng, truth + 2, 4) | {"right": truth + rng.normal(0, 0.3, 120)}
    said = found("number", crowd, pd.Series(truth[:40]))
    assert "right" not in said
    assert all(said[f"fair{k}"][0].endswith("too high") for k in range(4))


def test_nothing_is_said_on_a_few_labels_or_on_items_that_nobody_else_saw():
    rng = np.random.default_rng(2)
    truth, row = rng.normal(5, 2, 100), np.arange(100)
    crowd = {name: np.where(row < 60, said, np.nan) for name, said in raters(rng, truth).items()}
    crowd |= {"few": np.where(row < 4, truth + 4, np.nan), "apart": np.where(row >= 60, 9.0, np.nan)}
    assert found("number", crowd) == {}


def test_class_habits_are_named_and_fair_annotators_spared():
    rng = np.random.default_rng(3)
    truth = rng.choice(GENRES, 300)
    odd = {
        "mixes": np.where(np.isin(truth, GENRES[:2]), rng.choice(GENRES[:2], 300), truth),
        "deaf": np.where(truth == "jazz", "pop", truth),
        "same": np.full(300, "pop"),
    }
    said = found("class", {f"fair{k}": guessed(rng, truth, 0.85) for k in range(6)} | odd)
    assert set(said) == set(odd)
    assert said["mixes"][0] in ("mixes up “rock” and “metal”", "mixes up “metal” and “rock”")
    assert said["deaf"][0].startswith("often answers “pop” for “jazz”")
    assert said["same"] == ["nearly always answers “pop” (300 of 300)"]


def test_giving_the_answer_that_is_nearly_always_right_is_no_habit():
    rng, classes = np.random.default_rng(4), ["ok", "spam"]
    truth = np.where(rng.random(400) < 0.06, "spam", "ok")
    crowd = {f"fair{k}": guessed(rng, truth, 0.92, classes) for k in range(5)}
    crowd |= {"expert": truth, "backwards": np.where(truth == "ok", "spam", "ok")}
    assert set(found("class", crowd)) == {"backwards"}


@pytest.mark.parametrize("task", ["number", "class"])
@pytest.mark.slow
def test_luck_seldom_gives_anyone_in_a_fair_crowd_a_habit(task):
    blamed = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = rng.normal(5, 2, 300) if task == "number" else rng.choice(GENRES, 300)
        crowd = (
            raters(rng, truth, 60) if task == "number" else {k: guessed(rng, truth, 0.7) for k in range(60)}
        )
        blamed += len(found(task, pd.DataFrame(crowd).where(rng.random((300, 60)) < 0.08)))
    assert blamed <= 1


def test_one_answer_throughout_is_named_even_if_few_labels_were_checked():
    rng, row = np.random.default_rng(5), np.arange(140)
    truth = np.where(row % 2, "pos", "neg")
    said = {f"fair{k}": pd.Series(guessed(rng, truth, 0.9, truth)).where(row < 100) for k in range(3)}
    said["lazy"] = pd.Series(np.full(140, "pos")).where(row >= 92)
    assert found("class", said) == {"lazy": ["nearly always answers “pos” (48 of 48)"]}
