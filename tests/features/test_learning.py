"""Real tables through the estimators, saved models and campaigns."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.tables import reviews

from crowdwise import Campaign, CrowdClassifier, CrowdRegressor, InputError, SharedBiasClassifier, load, save
from crowdwise.features.text import Words

VERSION_1 = Path(__file__).parent / "version-1"


def test_every_kind_of_column_helps_and_is_named():
    (items, labels, _), (new, _, truth) = reviews(200), reviews(200, seed=1)

    def error(model):
        return np.sqrt(np.mean((model.predict(new) - truth) ** 2))

    model = CrowdRegressor().fit(items, labels)
    assert [note.rsplit(": ")[-1] for note in model.notes_[:6]] == [
        f"{name}." for name in ("weight", "price", "day", "colour", "text", "photo")
    ]
    for name in ("text", "colour", "price", "day"):
        without = CrowdRegressor(ignore=[name]).fit(items, labels)
        assert error(without) > 1.5 * error(model)
        assert f"Left out, as asked: {name}." in without.notes_
        np.testing.assert_array_equal(without.predict(new.drop(columns=name)), without.predict(new))
    with pytest.raises(InputError, match=r"no column 'color' to ignore.*text, colour"):
        CrowdRegressor(ignore="color").fit(items, labels)


@pytest.mark.parametrize("basis", ["linear", "nystrom"])
def test_a_saved_model_treats_new_items_alike(tmp_path, basis):
    items, labels, _ = reviews(120)
    new = reviews(5, seed=1)[0].assign(colour="mauve", weight=np.nan)
    new.iloc[0], new.iloc[1, 0] = None, "entirely unheard words"
    model = CrowdRegressor(basis=basis, ignore={"photo"}).fit(items, labels)
    save(model, tmp_path)
    assert np.isfinite(model.predict(new)).all()
    np.testing.assert_array_equal(load(tmp_path).predict(new), model.predict(new))


def test_a_gap_in_a_column_that_had_none_is_its_mean():
    items, labels, _ = reviews()
    model = CrowdRegressor().fit(items[["weight"]], labels)
    gap, mean = model.predict(np.array([[np.nan], [items["weight"].mean()]]))
    assert gap == pytest.approx(mean)


@pytest.mark.filterwarnings("ignore")  # The chains are short.
def test_a_targets_weights_are_named_after_the_columns():
    items, labels, truth = reviews(120)
    labels["label"] = labels["label"] > truth.median()
    weights = SharedBiasClassifier("a", chains=1, sweeps=40).fit(items, labels).weights_.reset_index()
    weight = weights.groupby("feature")["weight"].first()
    assert weight["colour = red"] > 0 > weight["colour = blue"]
    assert "text: component 1" in weight


def test_a_campaign_keeps_the_features_of_its_text(tmp_path, monkeypatch):
    (items, labels, _), (more, _, truth) = reviews(120), reviews(30, seed=1)
    with Campaign.create(tmp_path / "c.db", items=items, task="number", ignore=["weight"]) as campaign:
        campaign.add_labels(labels)
        campaign.add_items(more)
        expected = campaign.predict(pd.concat([items, more]))
        assert campaign.score(truth, more)["error"] < truth.std() / 2
    monkeypatch.delattr(Words, "__call__")
    with Campaign.open(tmp_path / "c.db") as campaign:
        pd.testing.assert_frame_equal(campaign.tables()["predictions"], expected)
        assert {"Used as dates: day.", "Left out, as asked: weight."} < set(campaign.notes())


def test_format_version_1_still_treats_new_items_alike(tmp_path):
    """The files are of simulated data. Once that version is released, they may not change."""
    new = pd.read_csv(VERSION_1 / "expected.csv", index_col="item")
    np.testing.assert_allclose(load(VERSION_1).predict(new), new["estimate"], rtol=1e-5)
    with Campaign.open(shutil.copy(VERSION_1 / "campaign.db", tmp_path)) as campaign:
        campaign.add_items(campaign.items().rename(index="again-{}".format))
        with campaign._journal.reading() as state:
            stored, made = np.split(state.features, 2)
        assert "Used as text, by its words (TF-IDF): text." in campaign.notes()
    np.testing.assert_allclose(made, stored, atol=1e-4)


@pytest.mark.slow
def test_sentiment_straight_from_its_text(data):
    folder = data / "sentiment_polarity"
    items, truth = (pd.read_csv(folder / f"{name}.csv", index_col="item") for name in ("items", "truth"))
    model = CrowdClassifier().fit(items, pd.read_csv(folder / "labels.csv"))
    test = items.drop(model.consensus_.index)
    assert np.mean(model.predict(test) == truth["truth"][test.index]) >= 0.72
