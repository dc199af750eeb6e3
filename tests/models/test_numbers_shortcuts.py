"""What makes a large fit of numbers quick, each against the plain way."""

from dataclasses import replace

import numpy as np
import pytest
from simulated_numbers import from_rows, mostly_zero, panel, trusting

from crowdwise.data import blocks
from crowdwise.data.table import Evidence, Labels
from crowdwise.models.linear import with_intercept
from crowdwise.models.numbers import blocs, inference, leap
from crowdwise.models.numbers.inference import fit_numbers
from crowdwise.models.numbers.pooled_prior import Pool
from crowdwise.models.numbers.regression import refined, regress
from crowdwise.models.numbers.restraint import TIED, ties
from crowdwise.models.numbers.shared import fit_shared
from crowdwise.models.numbers.spans import arranged, in_blocks, rows_of
from crowdwise.models.numbers.standardised import standardised
from crowdwise.models.numbers.values import Message, ValuePrior


def crowd(items, each, annotators=12):
    rng = np.random.default_rng(0)
    x, item = rng.normal(size=(items, 2)), np.tile(np.arange(items), each)
    truth = x @ [0.8, 0.5] + 0.5 * rng.normal(size=items)
    who = (rng.integers(annotators, size=items)[item] + np.repeat(np.arange(each), items)) % annotators
    offset, scale = rng.normal([[0], [1]], [[0.3], [0.15]], (2, annotators))
    noise = rng.uniform(0.3, 1.5, annotators)[who] * rng.normal(size=len(who))
    return Evidence(x, Labels(item, who, offset[who] + scale[who] * truth[item] + noise, items, annotators))


@pytest.mark.parametrize("order", [arranged, lambda labels: labels])
def test_spans_add_and_repeat_as_indexing_does(order, monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 64)
    rng = np.random.default_rng(0)
    labels = order(Labels(rng.integers(600, size=900), rng.integers(3, size=900), rng.random(900), 600, 4))
    lone, table = labels.per_item() == 1, rng.random((2, 4))
    sums, expected = np.zeros((1, 2, 4)), np.zeros((2, 4))
    for block in in_blocks(labels, lone):
        block.add(sums, [block.value])
        np.testing.assert_array_equal(block.each(table), table[:, labels.annotator[block.rows]])
    np.add.at(expected, (1 * lone[labels.item], labels.annotator), labels.value)
    np.testing.assert_allclose(sums[0], expected)


def test_pairs_are_found_in_any_order():
    labels = Labels(np.array([2, 0, 1, 0]), np.array([0, 1, 1, 0]), np.zeros(4), 3, 2)
    assert rows_of(labels, np.array([0, 2, 1, -1, 2]), np.array([1, 0, 0, 1, 1])).tolist() == [
        1,
        0,
        -1,
        -1,
        -1,
    ]


@pytest.mark.parametrize("made", [panel(own=0.1), panel(own=0.6), mostly_zero(0)])
def test_the_size_of_the_blocks_does_not_matter(made, monkeypatch):
    evidence = trusting(from_rows(made[0]), made[1], np.arange(12), audit=True)
    whole = fit_shared(evidence)
    monkeypatch.setattr(blocks, "ROWS", 250)
    parted = fit_shared(evidence)
    np.testing.assert_allclose(parted.consensus(), whole.consensus(), atol=1e-8)
    np.testing.assert_allclose(parted.habits.mean, whole.habits.mean, atol=1e-8)


@pytest.mark.parametrize("commonest", [-9.0, 0.1, 9.0])
def test_ties_are_those_of_the_commonest_answer(commonest):
    values = np.append(np.random.default_rng(0).normal(size=65), np.full(35, commonest))
    labels = Labels(np.arange(100), np.arange(100) % 4, values, 100, 4)
    assert ties(labels) == pytest.approx(np.interp(0.35, TIED, (0, 1)))


def test_everyones_habits_are_drawn_at_once_as_they_are_singly():
    kinds, rng = fit_numbers(crowd(20, 2)).kinds, np.random.default_rng(0)
    numbers = np.sort(rng.random(300)), *rng.normal(size=(2, 300))
    singly = kinds.draw(np.arange(3, 9)[:, None], *numbers)
    np.testing.assert_array_equal(kinds.draw_all(slice(3, 9), *numbers), singly)


@pytest.mark.parametrize(
    ("items", "change", "serves"), [(5000, 0.1, True), (5000, 0.9, False), (50, 0.1, False)]
)
def test_an_old_covariance_is_used_only_where_it_gives_the_same_regression(items, change, serves):
    rng = np.random.default_rng(0)
    design, prior = (
        with_intercept(rng.normal(size=(items, 3))),
        ValuePrior(Pool(1, np.ones(3), 3), 0.1, np.zeros(items)),
    )
    precision, heard = rng.uniform(1, 2, items), design.sum(axis=1) + rng.normal(size=items)
    first, old = refined(design, Message(precision, precision * heard), prior, None)
    precision = precision * (1 + change * rng.random(items))
    said = Message(precision, precision * (heard + 0.01))
    (quick, shape), exact = refined(design, said, prior, (first.mean, old)), regress(design, said, prior)
    assert (shape is old) == serves
    np.testing.assert_allclose(quick.from_others.mean, exact.from_others.mean, atol=2e-3)
    np.testing.assert_allclose(quick.from_others.variance, exact.from_others.variance, rtol=2e-3)


def test_a_fit_that_starts_from_a_sample_ends_where_the_plain_one_does(monkeypatch):
    evidence = crowd(4000, 3)
    # The last annotator has one label, on an item that is not in the sample.
    who = evidence.labels.annotator.copy()
    who[1] = 12
    evidence = replace(evidence, labels=replace(evidence.labels, annotator=who, n_annotators=13))
    plain = fit_numbers(evidence)
    monkeypatch.setattr(inference, "MANY_LABELS", 10_000)
    quick = fit_numbers(evidence)
    assert quick.converged
    assert quick.iterations < plain.iterations
    np.testing.assert_allclose(quick.consensus(), plain.consensus(), atol=0.01)
    np.testing.assert_allclose(quick.annotators()["quality"], plain.annotators()["quality"], atol=0.005)


def test_leaps_come_closer_to_the_fixed_point_in_fewer_steps(monkeypatch):
    evidence = crowd(8000, 1, annotators=6)
    plain, exact = fit_numbers(evidence), fit_numbers(evidence, tolerance=1e-4, max_iterations=1000)
    monkeypatch.setattr(leap, "FEWEST_LABELS", 0)
    quick = fit_numbers(evidence)
    assert exact.converged
    assert quick.iterations < plain.iterations
    assert abs(quick.unexplained - exact.unexplained) < abs(plain.unexplained - exact.unexplained)


def test_a_sample_of_the_busy_annotators_items_keeps_a_bloc_of_the_idle(monkeypatch):
    rows, _ = panel(people=4, judges=3, n=3000)
    rows[4:, 100:] = np.nan
    monkeypatch.setattr(blocs, "MOST_ITEMS", 100)
    found, _ = blocs.find_blocs(standardised(from_rows(rows)).labels)
    assert found.bloc[:-1].tolist() == [0, 0, 0, 0, 1, 1, 1]
