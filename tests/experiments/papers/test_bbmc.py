"""The triangle task, the BBMC paper's baselines, and the whole reproduction with a short chain."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

from crowdwise.data.table import Evidence, Labels
from crowdwise.experiments.papers import bbmc
from crowdwise.experiments.papers.bbmc import ACTIVE, PRINTED, active_run, regressions, reproduce_bbmc
from crowdwise.experiments.papers.bbmc_baselines import subchain_shift
from crowdwise.experiments.papers.bbmc_triangle import draw_scenes, draw_triangles, margin
from crowdwise.models.target.inference import BiasSettings, fit_bias
from crowdwise.planning.shift import expected_shift
from crowdwise.planning.shift_scores import reweighted_shifts


@pytest.fixture(scope="module")
def task():
    return draw_triangles(np.random.default_rng(0))


@pytest.fixture(autouse=True)
def _short_chain(monkeypatch):
    monkeypatch.setattr(bbmc, "SAMPLER", replace(bbmc.SAMPLER, burn_in=100, samples=40))


def test_the_task_has_the_papers_size(task):
    assert (len(task.pool), len(task.test), len(set(task.seeded))) == (523, 1101, 60)
    assert task.crowd.groupby("item")["annotator"].nunique().tolist() == [3] * 523


def test_the_readings_measure_the_shapes_that_the_features_describe():
    scenes = draw_scenes(20, np.random.default_rng(0))
    for row, scene in enumerate(scenes.itertuples()):
        corners = np.array([[-scene.base / 2, 0], [scene.base / 2, 0], [scene.lean, scene.rise]])
        x, y = (corners - corners.mean(axis=0) + [-scene.left, scene.up]).T
        side, top = -scene.width / 2, scene.height / 2
        assert_allclose(margin(scenes, "centroids")[row], -x.mean() - y.mean())
        assert_allclose(margin(scenes, "gaps")[row], (side - x.max()) - (y.min() - top))
        assert_allclose(margin(scenes, "corners")[row], (side - x.min()) - (y.max() - top))


def test_no_method_sees_an_answer_that_it_has_not_bought(task):
    curve, queried = active_run(task, "BBMC-ACT", 2, 0)
    known = np.isin(np.arange(523), np.append(task.seeded, queried))
    assert known.sum() == 62
    other = replace(task, gold=np.where(known, task.gold, 1 - task.gold))
    assert active_run(other, "BBMC-ACT", 2, 0)[0] == curve
    assert list(regressions(other, queried)) == list(regressions(task, queried))


def test_disagreement_asks_where_the_crowd_is_split(task):
    _, queried = active_run(task, "DIS-ACT", 6, 0)
    assert (task.crowd.groupby("item")["label"].nunique()[queried] == 2).all()


def test_every_method_runs_one_chain_on_between_queries(task, monkeypatch):
    calls = []

    def recording(evidence, rng, warm, settings):
        calls.append((warm, settings.burn_in, fit_bias(evidence, rng, warm, settings)))
        return calls[-1][2]

    monkeypatch.setattr(bbmc, "fit_bias", recording)
    active_run(task, "RAND-ACT", 3, 0)
    assert [burn_in for _, burn_in, _ in calls] == [100, 0, 0, 0]
    for (warm, _, _), (_, _, before) in zip(calls[1:], calls, strict=False):
        assert_allclose(warm["gamma"], before.warm["gamma"])


def test_long_subchains_find_the_true_shift():
    rng = np.random.default_rng(0)
    labels = Labels(np.arange(8), np.arange(8) % 2, np.array([0.0, 0, 0, 1, 1, 0, 1, 1]), 10, 2)
    features = np.append(np.linspace(-1, 1, 8), [0.0, 3.0])[:, None]
    settings = BiasSettings(sigma=1.0, alpha=1.0, K=2, chains=20, samples=1000)
    posterior, items = (
        fit_bias(Evidence(features, labels, n_classes=2, target=0), rng, None, settings),
        [8, 9],
    )
    exact = expected_shift(reweighted_shifts, posterior, 0, {0: np.array(items)})
    assert_allclose(subchain_shift(posterior, np.array(items), rng, 20_000), exact, rtol=0.15)


@pytest.mark.slow
def test_the_reproduction_writes_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr(bbmc, "QUERIES", 2)
    steps = []
    with parallel_config("sequential"):
        summary = reproduce_bbmc(tmp_path, repeats=1, progress=lambda *step: steps.append(step))
    assert steps == [(0, 1), (1, 1)]
    assert sorted(summary["method"]) == sorted(
        {*PRINTED, *ACTIVE, "GOLD, regularised", "GOLD-ACT, regularised"}
    )
    assert (summary["queries"] == 2 * summary["method"].str.contains("-ACT")).all()
    assert summary["error"].between(0, 0.2).all()
    assert summary.set_index("method")["paper_error"].dropna().to_dict() == {
        m: p[1] for m, p in PRINTED.items()
    }
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "summary.csv"), summary)
    assert (
        pd.read_csv(tmp_path / "curves.csv").query("queries == 0 and method in @ACTIVE")["error"].nunique()
        == 1
    )
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("table.png", "curves.png"))


def test_bad_options_are_refused_before_any_work(run):
    assert "--repeats" in run("reproduce bbmc --out out --repeats 0", status=2).err
    assert "--seed" in run("reproduce bbmc --out out --seed -1", status=2).err
