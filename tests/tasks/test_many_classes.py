import numpy as np
import pandas as pd
import pytest

from crowdwise import CrowdClassifier, InputError, write_results
from crowdwise.tasks import task_named


def test_two_thousand_classes_are_admitted_and_no_more():
    task = task_named("class").admitting(pd.Series(range(2000)), "labels")
    assert task.n_classes == 2000
    with pytest.raises(InputError, match="2,001 different answers, and at most 2,000 classes"):
        task.admitting(pd.Series([2000]), "labels")


def test_probabilities_lists_only_each_items_likeliest_of_many_classes(tmp_path):
    rng = np.random.default_rng(0)
    item = np.repeat(np.arange(130), 3)
    label = np.where(rng.random(390) < 0.7, item, rng.integers(130, size=390))
    labels = pd.DataFrame({"item": item, "annotator": list("abc") * 130, "label": label})
    model = CrowdClassifier(model="majority").fit(None, labels)
    write_results(model, tmp_path)
    table = pd.read_csv(tmp_path / "probabilities.csv")
    assert len(table) == 10 * 130
    for name, rows in table.groupby("item"):
        own = model.probabilities_.loc[name]
        np.testing.assert_allclose(rows["probability"], own.nlargest(10), atol=1e-6)
        np.testing.assert_allclose(rows["probability"], own[rows["class"]], atol=1e-6)
