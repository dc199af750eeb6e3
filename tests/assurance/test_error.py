import numpy as np
import pytest
from scipy.stats import hypergeom

from crowdwise.assurance.error import Error, root_mean_square, share_wrong
from crowdwise.errors import InputError


def audit(wrong, size, total):
    return share_wrong(np.arange(size) < wrong, total - size, total)


@pytest.mark.parametrize(
    ("size", "total", "most"),
    [(100, 500, 0.99), (100, 20_000, 0.99), (20, 2000, 1), (50, 500, 1), (100, 110, 1)],
)
@pytest.mark.slow
def test_the_exact_coverage_of_the_share_wrong(size, total, most):
    seen = np.arange(size + 1)
    low, high = np.array([(error.low, error.high) for error in (audit(k, size, total) for k in seen)]).T
    for wrong in np.round(np.arange(0.03, 0.65, 0.002) * total):
        left = (wrong - seen) / total
        held = hypergeom.pmf(seen, total, wrong, size) @ ((low <= left) & (left <= high))
        assert 0.92 <= held <= most + 1e-9, wrong


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=500),
        lambda rng: rng.standard_t(3, 500),
        lambda rng: rng.lognormal(size=500),
    ],
    ids=["normal", "t3", "lognormal"],
)
@pytest.mark.slow
def test_the_interval_of_the_rmse_holds_with_heavy_tails(draw):
    rng, held = np.random.default_rng(0), []
    for _ in range(400):
        misses = draw(rng)
        error = root_mean_square(misses[:100], 400, 500)
        held.append(error.low <= np.sqrt((misses[100:] ** 2).sum() / 500) <= error.high)
    assert 0.92 <= np.mean(held) <= 0.99


def test_trusted_items_count_as_right():
    assert share_wrong(np.arange(100) < 20, 500, 1000).estimate == pytest.approx(0.1)
    assert root_mean_square(np.tile([-2.0, 2.0], 50), 250, 1000).estimate == pytest.approx(1)


def test_with_every_item_trusted_there_is_no_error():
    assert share_wrong(np.ones(5, bool), 0, 5) == Error(0, 0, 0, "audit", 5)
    assert root_mean_square(np.ones(5), 0, 9) == Error(0, 0, 0, "audit", 5)


def test_an_audit_that_saw_no_miss_is_not_certain():
    error = audit(0, 100, 100_000)
    assert (error.estimate, error.low) == (0, 0)
    assert 0.025 < error.high < 0.037
    assert audit(0, 100, 101).high == 1 / 101
    assert root_mean_square(np.zeros(100), 900, 1000) == Error(0, 0, None, "audit", 100)


@pytest.mark.parametrize(("wrong", "total"), [(0, 20_000), (20, 20_000), (20, 400)])
def test_the_rows_asked_for_halve_the_width(wrong, total):
    first = audit(wrong, 100, total)
    size = 100 + first.to_halve
    second = audit(round(wrong * size / 100), size, total)
    assert second.high - second.low == pytest.approx((first.high - first.low) / 2, rel=0.06)


@pytest.mark.parametrize("misses", [np.zeros(19), np.ones(19)])
@pytest.mark.parametrize("measure", [share_wrong, root_mean_square])
def test_too_few_rows_are_refused(measure, misses):
    with pytest.raises(InputError, match=r"19 of the labelled items.*top 20 rows"):
        measure(misses, 81, 100)
