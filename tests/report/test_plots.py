import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from crowdwise.report.plots import curve_plot, quality_plot

pytestmark = pytest.mark.filterwarnings("error")


def size(png):
    return imread(io.BytesIO(png)).shape[:2]


@pytest.mark.parametrize("names", [["$\\oops$"], ["山田", "x" * 500, 7], range(2_000)])
def test_any_crowd_fits_on_a_page(names):
    quality = np.linspace(0.2, 0.8, len(names))
    table = pd.DataFrame({"quality": quality, "quality_low": 0.1, "quality_high": 0.9, "labels": 3}, names)
    assert max(size(quality_plot(table, "$\\oops$.csv"))) < 1_600


def test_a_curve_has_a_panel_for_each_score():
    curve = pd.DataFrame([{"policy": "default", "repeat": 0, "labels": 1, "spent": 1, "error": 0.0}])
    one, two = (size(curve_plot(table, "$\\oops$")) for table in (curve, curve.assign(centred_error=0.0)))
    assert two[1] > 1.5 * one[1]
