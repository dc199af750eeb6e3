import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign, CrowdClassifier, InputError, SharedBiasClassifier, load, write_results
from crowdwise.formats.likeliest import Likeliest, spread
from crowdwise.tasks import task_named


def test_two_thousand_classes_are_admitted_and_no_more():
    task = task_named("class").admitting(pd.Series(range(2000)), "labels")
    assert task.n_classes == 2000
    with pytest.raises(InputError, match="2,001 different answers, and at most 2,000 classes"):
        task.admitting(pd.Series([2000]), "labels")


def test_files_hold_only_each_items_likeliest_of_many_classes(tmp_path):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(130), 3)
    label = np.where(rng.random(390) < 0.7, item, rng.integers(130, size=390))
    labels = pd.DataFrame({"item": item, "annotator": list("abc") * 130, "label": label})
    model = CrowdClassifier(model="majority").fit(None, labels)
    write_results(model, tmp_path)
    table = pd.read_csv(tmp_path / "probabilities.csv")
    assert len(table) == 10 * 130
    assert next(tmp_path.glob("*.npz")).stat().st_size < model.probabilities_.to_numpy().nbytes / 3
    # A vote gives three classes at most, so nothing is lost.
    pd.testing.assert_frame_equal(load(tmp_path).probabilities_, model.probabilities_)
    for name, rows in table.groupby("item"):
        own = model.probabilities_.loc[name]
        np.testing.assert_allclose(rows["probability"], own.nlargest(10), atol=1e-6)
        np.testing.assert_allclose(rows["probability"], own[rows["class"]], atol=1e-6)


def test_the_classes_that_are_not_listed_share_the_rest():
    beliefs = np.random.default_rng(0).dirichlet(np.full(150, 0.1), 7)
    back, tenth = spread(**vars(Likeliest.of(beliefs))), np.sort(beliefs)[:, -10:-9]
    rest = np.mean(beliefs, axis=1, where=beliefs < tenth, keepdims=True)
    np.testing.assert_allclose(back, np.where(beliefs < tenth, rest, beliefs))


def test_predictions_in_parts_are_those_of_all_at_once(monkeypatch):
    items = pd.DataFrame({"x": np.arange(30.0)})
    labels = pd.DataFrame({"item": range(30), "annotator": "ana", "label": np.repeat(list("abc"), 10)})
    campaign = Campaign.create(items=items, task="class", labels=labels)
    whole = campaign.predict(items)
    monkeypatch.setattr("crowdwise.campaign.estimates.MOST_CELLS", 21)
    assert whole["estimate"].nunique() == 3
    pd.testing.assert_frame_equal(campaign.predict(items), whole)


def test_a_target_takes_two_hundred_and_no_more():
    labels = pd.DataFrame({"item": range(402), "annotator": "ana", "label": [*range(201)] * 2})
    task_named("class", targeted=True).admitting(labels["label"][:200], "labels")
    with pytest.raises(InputError, match="at most 200 classes are supported with a target"):
        SharedBiasClassifier(target="ana").fit(labels[["item"]], labels)
    with pytest.raises(InputError, match="at most 200 classes are supported with a target"):
        Campaign.create(
            items=labels[["item"]], task="class", classes=range(201), annotators=["ana"], target="ana"
        )
