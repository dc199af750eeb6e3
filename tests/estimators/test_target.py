"""SharedBiasClassifier on simulated crowds, as a user meets it."""

import re
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numba import njit
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mutual_info_score

import crowdwise
from crowdwise import InputError, SharedBiasClassifier
from crowdwise.data.progress import progress_to
from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.errors import notes_to
from crowdwise.models.target import inference
from crowdwise.models.target.compiling import announcing
from crowdwise.models.target.diagnostics import unsteady
from crowdwise.models.target.inference import BiasSettings, fit_bias, renumbered
from crowdwise.models.target.quality import information
from crowdwise.models.target.samples import BiasPredictor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(RNG.normal(size=(400, 3)), [f"i{k}" for k in range(400)], ["left", "above", "idle"])
ITEMS["above"] = 50 + 10 * ITEMS["above"]
LEFT, ABOVE = 2.5 * ITEMS["left"], (ITEMS["above"] - 50) / 4


def answers(name, score, rows):
    noisy = score.iloc[rows] + RNG.normal(size=len(score.iloc[rows]))
    return pd.DataFrame({"item": noisy.index, "annotator": name, "label": np.where(noisy > 0, "yes", "no")})


LABELS = pd.concat(
    [
        answers("ana", LEFT, slice(0, 25)),
        answers("ben", LEFT, slice(0, 150)),
        answers("cy", LEFT, slice(150, 300)),
        answers("di", ABOVE, slice(0, 150)),
        answers("ed", ABOVE, slice(150, 300)),
        answers("backwards", -LEFT, slice(0, 100)),
        answers("constant", 0 * LEFT + 99, slice(0, 100)),
        answers("random", 0 * LEFT, slice(0, 200)),
        answers("newcomer", 99 * LEFT, [int(LEFT[:25].argmax())]),
    ],
    ignore_index=True,
)


def fit(target="ana", items=ITEMS, labels=LABELS, gold=None, **options):
    return SharedBiasClassifier(target, **{"sweeps": 300, "chains": 2} | options).fit(items, labels, gold)


def miss(model, score, annotator=None):
    return np.abs(model.predict_proba(ITEMS, annotator)[:, 1] - ndtr(score)).mean()


@pytest.fixture(scope="module")
def model():
    return SharedBiasClassifier("ana").fit(ITEMS, LABELS)


def test_predicts_the_target_better_than_their_own_labels_do_and_anyone_else_too(model):
    alone = fit(labels=LABELS[LABELS["annotator"] == "ana"])
    assert miss(model, LEFT) < min(0.05, miss(alone, LEFT))
    assert miss(model, ABOVE, "di") < 0.05
    assert np.mean((model.predict(ITEMS, "ed") == "yes") == (ABOVE > 0)) > 0.93
    assert model.converged_


def test_groups_closeness_and_weights(model):
    group, closeness = model.annotators_["group"], model.annotators_["closeness"]
    assert group["ana"] == group["ben"] == group["cy"] == 0
    assert group["di"] == group["ed"]
    assert group[["ana", "di", "backwards", "constant", "random"]].is_unique
    assert closeness["ana"] == 1 > closeness["cy"] > closeness["di"] > closeness["backwards"]
    weights = model.weights_.set_index(["group", "feature"])
    assert set(weights["class"]) == {"yes"}
    assert weights.loc[0, "weight"].abs().idxmax() == "left"
    other = weights.loc[group["di"]]
    assert other["weight"].abs().idxmax() == "above"
    assert other["difference_low"]["above"] > 0 > other["difference_high"]["left"]


def test_quality_of_odd_annotators(model):
    table = model.annotators_
    assert table["quality"][["constant", "backwards", "newcomer"]].eq(0).all()
    assert table["quality"][["random", "di", "ed"]].max() < 0.04
    for name in ("ben", "cy"):  # their labels, counted against the target's true chances
        own = LABELS[LABELS["annotator"] == name]
        yes = ndtr(LEFT[own["item"]].to_numpy())
        counts = np.c_[1 - yes, yes].T @ np.c_[own["label"] == "no", own["label"] == "yes"]
        true = information(np.array([0.5, 0.5]), counts / counts.sum(axis=1, keepdims=True))[0]
        assert table["quality"][name] == pytest.approx(true, abs=0.06)
        assert 0.05 < table["quality_low"][name] < true < table["quality_high"][name] < 0.6
    assert table["quality_high"]["newcomer"] > 0.2 > table["quality_high"]["random"]
    assert (table["quality_low"] <= table["quality"]).all()
    assert (table["quality"] <= table["quality_high"]).all()
    assert list(table.index[table["backwards"]]) == ["backwards"]
    assert any("still used: backwards" in note for note in model.notes_)


def test_information_is_the_normalised_mutual_information():
    counts = np.array([[30, 5, 1], [4, 12, 0], [2, 2, 9]])
    shares = counts.sum(axis=1) / counts.sum()
    expected = mutual_info_score(None, None, contingency=counts) / -(shares @ np.log(shares))
    assert information(shares, counts / counts.sum(axis=1, keepdims=True))[0] == pytest.approx(expected)


def test_consensus_is_the_targets_own_label_or_the_prediction(model):
    own = LABELS[LABELS["annotator"] == "ana"].set_index("item")["label"]
    assert list(model.consensus_["estimate"][own.index]) == list(own)
    assert list(model.consensus_["estimate"][25:]) == list(model.predict(ITEMS[25:300]))


@pytest.mark.slow
def test_seed_order_and_spelling(model):
    np.testing.assert_array_equal(fit().predict_proba(ITEMS), fit().predict_proba(ITEMS))
    labels = LABELS.sample(frac=1, random_state=0).assign(annotator=lambda t: t["annotator"].str[::-1] + "!")
    other = fit("ana!", ITEMS[::-1], labels, sweeps=2000)
    assert np.abs(other.predict_proba(ITEMS) - model.predict_proba(ITEMS)).mean() < 0.02


def test_repeated_labels_count_once():
    repeated = pd.concat([LABELS] + 20 * [LABELS[LABELS["annotator"] == "di"]], ignore_index=True)
    np.testing.assert_array_equal(fit(labels=repeated).predict_proba(ITEMS), fit().predict_proba(ITEMS))


def test_gold_as_target_and_separable_labels():
    gold = pd.Series(np.where(ABOVE > 0, "yes", "no"), ITEMS.index)
    model = fit(None, gold=gold[300:340])
    assert np.mean(model.predict(ITEMS) == gold) > 0.93
    assert model.annotators_["group"]["di"] == 0 != model.annotators_["group"]["ben"]
    assert any("one more annotator" in note for note in fit(gold=gold[:5]).notes_)
    assert fit(None, labels=gold).score(ITEMS, gold) > 0.98


def test_matrix_with_three_classes_an_unused_class_and_an_idle_annotator():
    x = ITEMS.to_numpy()[:200]
    truth = np.c_[LEFT, ABOVE, np.zeros(400)][:200].argmax(axis=1)
    matrix = np.c_[truth, truth, np.minimum(truth, 1), np.full(200, np.nan)]
    matrix[30:, 0] = np.nan
    model = fit(0, x, matrix)
    np.testing.assert_allclose(model.predict_proba(x, 3).sum(axis=1), 1)
    assert np.mean(model.predict(x) == truth) > 0.9
    assert 2 not in model.predict(x, annotator=2)
    assert model.annotators_.loc[3, ["labels", "quality", "group"]].tolist() == [0, 0, -1]
    assert set(model.weights_["feature"]) == {"(intercept)", 0, 1, 2}


def test_a_non_linear_basis_keeps_the_users_column_names():
    items = ITEMS[["left"]][:60]
    labels = (items["left"].abs() > 0.7).astype(int)
    model = fit(None, items, labels, basis="nystrom", sweeps=100)
    assert model.score(items, labels) > 0.9
    assert list(model.weights_["feature"]) == ["(intercept)", "left"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "zoe"}, "no labels from the target 'zoe'. Choose one of: ana"),
        ({"target": None}, "Name the target"),
        ({"target": ["ana"]}, "Choose one of"),
        ({"items": None}, "needs features"),
        ({"items": ITEMS * 0}, "needs features"),
        ({"sigma": 0}, "sigma must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"K": 0}, "K must be"),
        ({"chains": 1.5}, "chains must be"),
        ({"sweeps": "many"}, "sweeps must be"),
        ({"target": 1, "labels": np.c_[LEFT > 0, np.full(400, np.nan)]}, "no labels from the target 1"),
        ({"target": "0", "labels": np.c_[LEFT > 0, ABOVE > 0]}, "text in one place"),
    ],
)
def test_clear_errors(options, message):
    with pytest.raises(InputError, match=message):
        fit(**options)


def test_the_sweeps_that_a_short_fit_asks_for_settle_it():
    said = []
    with notes_to(said.append):
        short = fit(sweeps=60)
        wanted = int(re.search(r"sweeps=(\d+) they should, in about \d+ ", said[-1])[1])
        assert not short.converged_
        assert any(f"About {wanted:,} sweeps in place of 60" in note for note in short.notes_)
        said.clear()
        assert fit(sweeps=wanted).converged_
    assert not said


def test_the_share_that_another_seed_would_change_is_that_of_real_repeats():
    rng, chains = np.random.default_rng(0), 4
    probes = rng.normal(size=(2000, 30)) / 20
    # Each chain is stuck at weights of its own.
    one, other = (
        BiasPredictor(1 + rng.normal(size=(1, chains, 1, 30)), np.ones((1, chains, 1, 1), bool), 1.0, 0)
        for _ in range(2)
    )
    answers = [(probes @ each.gamma[0, :, 0].mean(axis=0)) > 0 for each in (one, other)]
    assert unsteady(one, chains, probes) == pytest.approx(np.mean(answers[0] != answers[1]), rel=0.25)


def test_every_sweep_of_every_chain_is_counted(monkeypatch):
    monkeypatch.setattr(inference, "WATCHED", 0)
    steps = []
    with progress_to(lambda _: nullcontext(lambda *step: steps.append(step))):
        fit(sweeps=40)
    assert steps[-1] == (2 * 60, 2 * 60)


def test_compiling_is_announced_once():
    function, helper, said = njit(lambda: 1), njit(lambda: 2), []
    with notes_to(said.append), announcing(function):
        assert [function(), helper(), function()] == [1, 2, 1]
    assert len(said) == 1
    assert said[0].startswith("Compiling the sampler")


def test_warns_of_short_chains_and_a_small_k():
    with pytest.warns(ConvergenceWarning):
        short = fit(sweeps=10)
    assert any("R-hat" in note for note in short.notes_)
    with pytest.warns(UserWarning, match="K = 2 may be too small"):
        fit(K=2)
    assert not fit(sweeps=1).converged_


def test_saved_model_predicts_and_resumes_alike(tmp_path):
    model = fit(labels=LABELS[:-1], warm_start=True)
    crowdwise.save(model, tmp_path)
    loaded = crowdwise.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(ITEMS, "di"), model.predict_proba(ITEMS, "di"))
    for table in ("annotators_", "weights_", "diagnostics_"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(model, table))
    with pytest.raises(InputError, match="There is no annotator 'newcomer'"):
        loaded.predict(ITEMS, "newcomer")
    resumed = [one.fit(ITEMS, LABELS).predict_proba(ITEMS) for one in (model, loaded)]
    np.testing.assert_array_equal(*resumed)


def test_warm_start_follows_ids_and_class_names():
    """One sweep is too few to learn from, so what it knows comes from the earlier fit."""
    model = fit(warm_start=True, chains=8).set_params(sweeps=1)
    extra = pd.DataFrame({"item": ["i399"], "annotator": "al", "label": "maybe"})
    labels = pd.concat([extra, LABELS[::-1]], ignore_index=True)

    def weight(one):
        table = one.fit(ITEMS, labels).weights_.set_index(["group", "class", "feature"])["weight"]
        return table[one.annotators_["group"]["di"], "yes", "above"]

    assert weight(model) > 1.8 > weight(clone(model))


def test_resumes_from_nothing_as_annotators_classes_and_gold_arrive():
    none, x = np.empty(0, np.int64), np.random.default_rng(1).normal(size=(6, 2))
    evidence = Evidence(x, Labels(none, none, np.empty(0), 6, 0), target=0)
    labels = Labels(np.arange(4), np.array([0, 0, 1, 1]), np.array([0.0, 1, 1, 0]), 6, 3)
    warm, rng, settings = None, np.random.default_rng(0), BiasSettings(chains=2, burn_in=10, samples=20)
    for change, shape in [
        ({}, (1, 1)),
        ({"labels": labels, "n_classes": 2, "target": 2}, (1, 3)),
        ({"gold": Gold(np.array([5]), np.array([2.0])), "n_classes": 3, "target": 3}, (3, 4)),
        ({"features": x[:, :0]}, (3, 4)),
    ]:
        evidence = replace(evidence, **change)
        posterior = fit_bias(evidence, rng, warm, settings)
        warm = posterior.warm
        assert (len(posterior.problems), posterior.problems[0].z.shape[1]) == shape
        np.testing.assert_allclose(posterior.consensus().sum(axis=1), 1)
        assert all(np.isfinite(column).all() for column in posterior.annotators().values())
        assert posterior.report.iterations == 20
    moved = renumbered(warm, np.array([2, -1, 0, -1]), np.array([1, 2, 0]))
    np.testing.assert_array_equal(moved["z"][:, :, [0, 2, 4]], warm["z"][:, :, [2, 0, 3]])
    assert list(moved["classes"]) == [1, 2, 0]
