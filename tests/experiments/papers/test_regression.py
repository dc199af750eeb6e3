"""The regression paper's protocol, its baselines, and the whole reproduction on small tables."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from crowdwise.errors import InputError
from crowdwise.estimators.regressor import CrowdRegressor
from crowdwise.experiments.papers import regression
from crowdwise.experiments.papers.regression import learning_curve, reproduce_regression
from crowdwise.experiments.papers.regression_baselines import agreement_precisions, groot, raykar
from crowdwise.experiments.papers.regression_protocol import TABLES, draw_split, read_tables

NOISE = np.array([0.3, 0.5, 1.0, 3.0])


@pytest.fixture
def small_tables(tmp_path):
    rng = np.random.default_rng(0)
    for table in TABLES:
        frame = pd.DataFrame(rng.normal(size=(60, 3)), columns=["A", "B", "C"])
        frame[table.target] = 2 * frame["A"] + 0.3 * rng.normal(size=60)
        (tmp_path / table.file).parent.mkdir()
        frame.to_csv(tmp_path / table.file, sep=table.separator, index=False)
    return tmp_path


def test_raykar_finds_the_maximum_that_a_general_optimiser_finds():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 2))
    labels = (1 + features @ [2, -1])[:, None] + NOISE * rng.normal(size=(40, 4))

    def loss(point):
        residuals = labels - (point[0] + features @ point[1:3])[:, None]
        return np.sum(np.exp(point[3:]) * residuals**2 - point[3:])

    weights, precision = raykar(features, labels)
    assert_allclose(np.r_[weights, np.log(precision)], minimize(loss, np.zeros(7)).x, atol=1e-4)


def test_groot_learns_a_curve_and_whom_to_trust():
    rng = np.random.default_rng(0)
    features, test = rng.uniform(-2, 2, (2, 150, 1))
    labels = 10 + np.sin(2 * features) + NOISE * rng.normal(size=(150, 4))
    assert_allclose(agreement_precisions(labels) ** -0.5, NOISE, rtol=0.3)
    assert np.sqrt(np.mean((groot(features, labels, test, rng) - 10 - np.sin(2 * test[:, 0])) ** 2)) < 0.1


def test_a_split_follows_the_protocol_and_never_sees_the_test_targets():
    raw = np.random.default_rng(0).normal(size=(1000, 2))
    target = 100.0 * np.arange(1000)
    split = draw_split(raw, target, "sigmoid", np.random.default_rng(1))
    assert (split.labels.shape, split.test.shape) == ((700, 50), (300, 2))
    assert list(np.histogram(split.noise, [0.1, 1, 2])[0]) == [40, 10]
    assert_allclose((split.labels - split.exact[:, None]).std(axis=0), split.noise, rtol=0.12)
    assert_allclose(np.sort(np.r_[split.exact, split.truth]), target, atol=0.01)
    spoiled = draw_split(
        raw, np.where(np.isin(target, split.truth), -5, target), "sigmoid", np.random.default_rng(1)
    )
    assert_allclose(spoiled.pool, split.pool)
    assert_allclose(spoiled.labels, split.labels)


@pytest.mark.slow
def test_the_reproduction_writes_its_results_and_repeats_itself(small_tables, monkeypatch):
    monkeypatch.setattr(regression, "ROUNDS", 3)
    out, heard = small_tables / "out", []
    with parallel_config("sequential"):
        summary = reproduce_regression(small_tables, out, repeats=1, progress=lambda *at: heard.append(at))
        again = reproduce_regression(small_tables, small_tables / "again", repeats=1)
    pd.testing.assert_frame_equal(summary, again)
    pd.testing.assert_frame_equal(summary, pd.read_csv(out / "summary.csv"), check_dtype=False)
    assert heard == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert len(summary) == 3 * (5 + 5)
    linear = summary[summary["table"] == "redwine"]
    assert linear["rmse"].between(0.15, 0.7).all()
    curves = pd.read_csv(out / "figure_3.csv")
    assert set(curves["labels"]) == {0, 3}
    assert set(curves.dropna(subset="discarded")["method"]) == {"robust-ucb"}
    assert set(curves[curves["regret"].isna()]["method"]) == {"single-source"}
    for name in ("figure_3.png", "table_1b.png"):
        assert (out / name).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "lacks uci_housing/housing.csv.*winequality-white.csv"),
        (lambda path: path.write_text(""), "cannot be read"),
        (lambda path: path.write_text("A;MEDV\n1;2\n"), "separated by ','"),
        (lambda path: path.write_text("A,MEDV\n1,2\nx,3\n"), "row 3: 'A'"),
        (lambda path: path.write_text("A,MEDV\n"), "only 0 rows"),
    ],
)
def test_a_missing_or_broken_table_is_named_before_anything_is_written(small_tables, spoil, message):
    spoil(small_tables / TABLES[0].file)
    with pytest.raises(InputError, match=message):
        reproduce_regression(small_tables, small_tables / "out")
    assert not (small_tables / "out").exists()


def test_on_the_real_tables_the_published_model_is_as_good_as_maximum_likelihood(data):
    tables = read_tables(data)
    assert [raw.shape for _, raw, _ in tables] == [(506, 12), (1599, 11), (4898, 11)]
    split = draw_split(*tables[1][1:], "linear", np.random.default_rng(0))
    weights, _ = raykar(split.pool, split.labels)
    ours = CrowdRegressor(model="published").fit(split.pool, split.labels).predict(split.test)
    assert_allclose(ours, weights[0] + split.test @ weights[1:], atol=1e-3)


@pytest.mark.slow
def test_on_red_wine_the_default_wastes_far_less_than_algorithm_1(data):
    split = draw_split(*read_tables(data)[1][1:], "linear", np.random.default_rng(0))
    ours, theirs = (learning_curve(split, name, 60)["regret"].iloc[-1] for name in ("default", "robust-ucb"))
    assert ours < theirs / 4


def test_one_label_on_a_surprising_item_does_not_erase_what_a_precise_crowd_has_shown():
    """The start of Figure 3. The lone label says nothing of noise, so it must not count as a heavy tail."""
    rng = np.random.default_rng(0)
    value, noise = np.r_[rng.normal(size=10), 3], rng.uniform(0.01, 0.1, 50)
    labels = value[:, None] + noise * rng.normal(size=(11, 50))
    labels[10, 1:] = np.nan
    found = CrowdRegressor().fit(None, labels).annotators_["noise"]
    assert found.median() == pytest.approx(np.median(noise), rel=0.3)
