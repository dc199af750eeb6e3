"""Work done a block at a time, and the fast sorts, against the obvious way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from crowdwise import CrowdClassifier, CrowdRegressor
from crowdwise.data import blocks
from crowdwise.data.table import Labels, distinct, median, sorting
from crowdwise.features.survey import Survey
from crowdwise.models.classes import teams
from crowdwise.models.linear import doubt_about, fitting_design, gram, quadratic, with_intercept


@pytest.fixture
def shrink(monkeypatch):
    def to_seven_rows():
        monkeypatch.setattr(blocks, "ROWS", 7)
        monkeypatch.setattr(teams, "ROWS", 30)

    return to_seven_rows


@pytest.mark.parametrize("size", [0, 1, 2, 255, 256])
@pytest.mark.parametrize("top", [1, 40, 2**54, 2**55, 2**62])
def test_the_sorts_match_numpys(size, top):
    keys = np.random.default_rng(size).integers(top, size=size).repeat(2)[:size][::-1]
    assert_array_equal(sorting(keys), np.argsort(keys, kind="stable"))
    for ours, plain in zip(
        distinct(keys), np.unique(keys, return_inverse=True, return_counts=True), strict=True
    ):
        assert_array_equal(ours, plain)


@pytest.mark.parametrize("size", [0, 1, 7, 8, 30])
@pytest.mark.parametrize("width", [0, 3])
def test_products_in_blocks_match_whole_ones(size, width, shrink):
    shrink()
    rng = np.random.default_rng(0)
    x, weight, root = rng.normal(size=(size, width)), rng.random(size), rng.normal(size=(width + 1, 9))
    design, covariance = np.column_stack([np.ones(size), x]), root @ root.T
    assert_array_equal(with_intercept(x), design)
    assert_array_equal(fitting_design(x, np.arange(0, size, 2)), design[::2])
    assert_allclose(gram(design, weight), design.T @ np.diag(weight) @ design)
    for ours in (quadratic(design, covariance), doubt_about(x, covariance)):
        assert_allclose(ours, np.diag(design @ covariance @ design.T))


@pytest.mark.parametrize(
    "model",
    [CrowdRegressor(), CrowdRegressor(model="published", basis="sigmoid"), CrowdClassifier()],
    ids=repr,
)
def test_a_fit_does_not_depend_on_the_size_of_a_block(model, shrink):
    """The crowd has lone labels, repeated pairs, gold and unlabelled items."""
    rng = np.random.default_rng(1)
    x, item, who = rng.normal(size=(200, 3)), rng.integers(180, size=400), rng.integers(8, size=400)
    value, truth = x[item, 0] + rng.normal(size=400) * (0.2 + who / 8), x[:10, 0]
    if isinstance(model, CrowdClassifier):
        value, truth = (np.digitize(one, [-0.5, 0.5]) for one in (value, truth))
    labels = pd.DataFrame({"item": item, "annotator": who, "label": value})

    def results():
        model.fit(x, labels, pd.Series(truth))
        return model.consensus_, model.annotators_, model.predict_table(x)

    whole = results()
    shrink()
    for ours, plain in zip(results(), whole, strict=True):
        pd.testing.assert_frame_equal(ours, plain, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("cell", [0.5, np.nan])
def test_an_array_is_surveyed_as_its_columns_would_be(cell):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)))
    table.iloc[4, 1] = cell
    assert Survey.of(table) == Survey.of(table.set_axis([0, 1, 2], axis=1).astype(object))


@pytest.mark.parametrize("size", [1, 100, 101])
def test_the_median_is_numpys(size):
    values = np.random.default_rng(0).normal(size=size)
    assert median(values) == np.median(values)


@pytest.mark.parametrize("size", [5, 300])
def test_averaged_labels_match_a_group_by(size):
    rng = np.random.default_rng(0)
    labels = Labels(rng.integers(20, size=size), rng.integers(9, size=size), rng.normal(size=size), 20, 9)
    plain, ours = pd.Series(labels.value).groupby([labels.item, labels.annotator]).mean(), labels.averaged()
    assert list(zip(ours.item, ours.annotator, strict=True)) == plain.index.tolist()
    assert_allclose(ours.value, plain)
