import io

import numpy as np
import pandas as pd
import pytest

SIMULATE = "simulate table.csv --label-column y --labels 40 --out out --policy default"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdwise.experiments.strategic.REHEARSED_LABELS", 400)
    x = np.random.default_rng(0).normal(size=100)
    pd.DataFrame({"x": x, "y": 2 * x}).to_csv(tmp_path / "table.csv", index=False)
    pd.DataFrame({"x": x, "y": np.where(x > 0, "up", "down")}).to_csv(tmp_path / "classes.csv", index=False)


def last(printed):
    return pd.read_csv(io.StringIO(printed.out)).iloc[-1]


@pytest.mark.parametrize(("name", "labels"), [("table", 60), ("classes", 160)])
@pytest.mark.slow
def test_a_bonus_buys_the_effort_that_flat_pay_does_not(run, name, labels):
    command = f"{SIMULATE.replace('table', name).replace('40', str(labels))} --strategic"
    flat, bonus = run(f"{command} --price 0.5"), run(f"{command} --price 0 --bonus 0.5")
    assert "0 stayed out, 12 gave the same answer" in flat.err
    assert last(flat)["spent"] == labels / 2
    assert "0 gave the same answer" in bonus.err
    assert 0 < last(bonus)["spent"] <= labels / 2
    assert last(bonus)["error"] < last(flat)["error"] / 2


def test_the_published_rule_names_its_policy(run):
    assert last(run(f"{SIMULATE} --bonus 1 --rule published --band 0.1 1"))["policy"] == "robust-ucb"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--price 0 --bonus 0.0001", "Nobody takes part"),
        ("--price -1", "The price"),
        ("--bonus much", "The bonus"),
        ("--bonus 1 --band 0.6 0.2", "band"),
        ("--bonus 1 --rule published", "needs a band"),
        ("--bonus 1 --rule fair", "fair"),
    ],
)
def test_bad_terms_are_refused(run, options, message):
    assert message in run(f"{SIMULATE} --strategic {options}", status=2).err
