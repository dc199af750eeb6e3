import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config

from crowdwise.data.table import Evidence, Labels
from crowdwise.experiments import strategic
from crowdwise.experiments.papers import incentives
from crowdwise.experiments.papers import incentives_theory as theory
from crowdwise.pay.rules import by_precision, ramp


def test_figure_2_has_the_three_cases():
    best = theory.figure_2().query("chosen").set_index("case")["effort"]
    # The slope of the pay, 1/3, meets that of 0.05 β² at 10/3.
    assert best.to_dict() == {"inside the band": pytest.approx(10 / 3, abs=0.01), "at the ceiling": 4}


def test_random_costs_rise_strictly_from_zero():
    for cost in theory.random_costs(200, np.random.default_rng(0)):
        assert cost[0] == 0
        assert (np.diff(cost[np.isfinite(cost)]) > 0).all()


@pytest.mark.parametrize("labels", theory.LABEL_COUNTS)
def test_the_closed_forms_match_drawn_errors(labels):
    precision, cost = np.array([0.3, 0.9, 2.5, 4, 6]), 0.4
    squares = np.mean(np.random.default_rng(0).normal(size=(40_000, labels)) ** 2, axis=1)
    paid = ramp(precision / squares[:, None], theory.BAND)
    assert theory.expected_share(precision, labels, theory.BAND) == pytest.approx(
        paid.mean(axis=0), abs=0.006
    )
    loss = theory.chance_of_loss(precision, np.full(5, cost), labels, theory.BAND)
    assert loss == pytest.approx((paid < cost).mean(axis=0), abs=0.008)


@pytest.mark.parametrize("labels", [20, 100])
def test_the_closed_form_matches_the_published_rule(labels):
    rng, precision = np.random.default_rng(0), np.array([0.9, 2.5, 4])
    who = np.repeat(np.arange(1800), labels)
    x = rng.normal(size=(len(who), 1))
    value = 0.1 * x[:, 0] + rng.normal(size=len(who)) / np.sqrt(precision[who % 3])
    evidence = Evidence(x, Labels(np.arange(len(who)), who, value, len(who), 1800))
    share = (
        by_precision(evidence, theory.BAND, np.ones(len(who), bool), rng).share.reshape(-1, 3).mean(axis=0)
    )
    assert share == pytest.approx(theory.expected_share(precision, labels, theory.BAND), abs=0.03)


def test_theorem_3_holds_only_for_the_exact_precision():
    table = theory.theorem_3(np.random.default_rng(0), 2000)
    flat, exact = table.iloc[0], table.iloc[1]
    assert 0.2 < exact["take_part"] < 0.9
    assert exact[["below_floor", "expect_loss", "make_loss"]].tolist() == [0, 0, 0]
    assert flat["below_floor"] == 1
    for who, broken in (("aware", "below_floor"), ("trusting", "expect_loss")):
        few, more, many = table.query(f"rule == 'estimated' and annotators == '{who}'")[broken]
        assert few > more > many > 0


def test_runs_are_compared_at_the_same_money():
    curve = pd.DataFrame({"spent": [1, 3, 2.9], "labels": [10, 20, 30], "repeated": 0, "error": [4, 2, 1]})
    found = incentives.at_budgets(curve, (2, 5))
    assert (found["labels"][0], found["error"][0]) == (15, 3)
    assert np.isnan(found["error"][1])


def test_the_fair_band_allows_for_what_the_features_miss():
    tables = incentives.example_tables()
    assert incentives.fair_band(*tables["linear"]) == pytest.approx((1, 4))
    # Least squares explains 51.8% of the diabetes table.
    assert incentives.fair_band(*tables["diabetes"]) == pytest.approx((1 / 1.482, 1 / 0.732), abs=0.002)


@pytest.mark.slow
def test_a_short_run_writes_everything(tmp_path, monkeypatch):
    linear = {"linear": incentives.example_tables()["linear"]}
    monkeypatch.setattr(incentives, "example_tables", lambda: linear)
    monkeypatch.setattr(incentives, "BUDGETS", (1.0, 1.2))
    monkeypatch.setattr(incentives, "ACCOUNTS", {20: 2})
    monkeypatch.setattr(strategic, "REHEARSED_LABELS", 240)
    with parallel_config("sequential"):
        summary = incentives.reproduce_incentives(tmp_path, repeats=1).set_index("offer")
    assert summary.index.tolist() == list(incentives.OFFERS)
    assert summary["runs"].eq(1).all()
    assert summary.loc["flat", ["lazy", "labels"]].tolist() == [12, pytest.approx(12)]
    assert summary.loc["published, nobody lazy", "lazy"] == 0
    assert (len(list(tmp_path.glob("*.csv"))), len(list(tmp_path.glob("*.png")))) == (6, 3)


def test_no_repeats_is_refused(run):
    assert "--repeats" in run("reproduce incentives --out out --repeats 0", status=2).err
