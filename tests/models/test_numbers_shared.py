"""The default model for numbers: blocs, trusted answers and the audit, on simulated crowds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from simulated import rmse
from simulated_numbers import from_rows, mostly_zero, panel, trusting

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.numbers.blocs import find_blocs
from crowdwise.models.numbers.correction import Hypotheses, averaged_regression
from crowdwise.models.numbers.inference import fit_numbers
from crowdwise.models.numbers.shared import fit_shared
from crowdwise.models.numbers.standardised import standardised


def estimates(evidence):
    return fit_shared(evidence).consensus()[:, 0]


def blocs_of(rows):
    return find_blocs(standardised(from_rows(rows)).labels)[0].bloc[:-1].tolist()


@pytest.mark.parametrize("own", [0, 0.1, 0.3])
def test_copies_of_a_judge_count_once(own):
    rows, truth = panel(judges=9, own=own)
    one, five, nine = (rmse(estimates(from_rows(rows[: 3 + count])), truth) for count in (1, 5, 9))
    assert max(five, nine) < 1.02 * one
    assert nine < 0.4 * rmse(fit_numbers(from_rows(rows)).consensus()[:, 0], truth)
    found = fit_shared(from_rows(rows)).annotators()
    assert found["bloc"].tolist() == [0] * 3 + [1] * 9
    np.testing.assert_allclose(found["quality"], [0.8] * 3 + [1 / (1.81 + own**2)] * 9, atol=0.06)


def test_blocs_are_found_among_spammers_gaps_and_each_other():
    rows, truth = panel(judges=4)
    rng = np.random.default_rng(1)
    second = 2 + 0.7 * (truth + rng.normal(size=400) + 0.1 * rng.normal(size=(3, 400)))
    rows = np.vstack([rows, second, rng.normal(size=(2, 400)), np.zeros(400)])
    rows[rng.random(rows.shape) < 0.2] = np.nan
    assert blocs_of(rows) == [0] * 3 + [1] * 4 + [2] * 3 + [0] * 3


def test_copies_are_found_beside_many_people_with_few_labels_each():
    rows, _ = panel(people=100)
    rows[:100][np.random.default_rng(1).random((100, 400)).argsort(axis=0) >= 2] = np.nan
    assert blocs_of(rows) == [0] * 100 + [1] * 5


@pytest.mark.parametrize("shape", ["plain", "hard items", "rounded", "skewed"])
def test_independent_annotators_form_no_bloc(shape):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        size = rng.choice([4, 8, 20]), rng.choice([40, 200, 1000])
        truth = rng.lognormal(size=size[1]) if shape == "skewed" else rng.normal(size=size[1])
        noise = rng.lognormal(-0.7, 0.8, (size[0], 1)) * rng.normal(size=size)
        noise *= rng.lognormal(0, 0.6, size[1]) if shape == "hard items" else 1
        rows = rng.choice([1, 1, 1, 0.6, 1.4, 0, -1], (size[0], 1)) * truth + noise
        assert not any(blocs_of(rows.round().clip(-2, 2) if shape == "rounded" else rows))


def test_without_blocs_or_trusted_answers_the_estimates_are_the_independent_models():
    rows, truth = panel(people=5, judges=0)
    evidence = from_rows(rows, truth[:, None] + np.random.default_rng(1).normal(size=(400, 2)))
    ours, plain = fit_shared(evidence), fit_numbers(evidence)
    np.testing.assert_allclose(ours.consensus()[:, 0], plain.consensus()[:, 0])
    np.testing.assert_allclose(ours.predictor.mean, plain.predictor.mean)
    np.testing.assert_allclose(ours.predictor.covariance, plain.predictor.covariance)


def test_camps_count_by_their_size_until_trusted_answers_decide():
    rows, truth = panel(own=0.6)
    evidence, mean = from_rows(rows), rows.mean(axis=0)
    posterior = fit_shared(evidence)
    assert np.corrcoef(posterior.consensus()[:, 0], mean)[0, 1] > 0.995
    assert any("camps" in note for note in posterior.report.notes)
    audited = fit_shared(trusting(evidence, truth, np.arange(50), audit=True))
    assert rmse(audited.consensus()[50:, 0], truth[50:]) < 0.6 * rmse(mean, truth)
    assert not audited.report.notes
    people, judges = np.split(audited.annotators()["quality"], [3])
    np.testing.assert_allclose([people.mean(), judges.mean()], [0.8, 1 / 2.17], atol=0.06)


@pytest.mark.parametrize("audit", [False, True])
def test_trusted_answers_give_one_person_a_say_against_five_copies(audit):
    rows, truth = panel(people=1)
    before, after = (
        fit_shared(from_rows(rows)),
        fit_shared(trusting(from_rows(rows), truth, range(50), audit)),
    )
    assert rmse(before.consensus()[:, 0], truth) > 0.8 > 0.5 > rmse(after.consensus()[50:, 0], truth[50:])
    person, copy, *_ = after.annotators()["quality"] - before.annotators()["quality"]
    assert copy < -0.1 < 0.15 < person


def test_a_few_annotators_do_not_take_over_where_most_answers_are_zero():
    gaps = []
    for rows, truth in map(mostly_zero, range(10)):
        found = estimates(from_rows(rows)), fit_numbers(from_rows(rows)).consensus()[:, 0]
        ours, plain, mean = np.corrcoef([truth, *found, np.nanmean(rows, axis=0)])[0, 1:]
        gaps.append([ours - mean, plain - mean])
    ours, plain = np.transpose(gaps)
    assert plain.min() < -0.075
    assert ours.min() > -0.04
    assert ours.mean() > 0


@pytest.mark.parametrize("columns", [3, 12])
def test_the_averaged_regression_is_that_of_dense_gaussians_and_real_refits(columns):
    rng = np.random.default_rng(0)
    design, target, noise = rng.normal(size=(8, columns)), rng.normal(size=8), rng.uniform(0.2, 2, 8)
    prior = Hypotheses(rng.uniform(0, 2, (3, columns)), np.array([0.5, 1, 4]), rng.normal(size=(3, 3)))

    def slow(rows):
        x, fits, means = design[rows], [], []
        for (h, m), log_chance in np.ndenumerate(prior.log_chances):
            across = prior.widths[h, :, None] ** 2 * x.T
            kernel = x @ across + np.diag(prior.multiples[m] * noise[rows])
            fits.append(log_chance + multivariate_normal.logpdf(target[rows], cov=kernel))
            means.append(across @ np.linalg.solve(kernel, target[rows]))
        return softmax(fits) @ means

    mean, misses, _ = averaged_regression(design, target, noise, prior)
    np.testing.assert_allclose(mean, slow(np.arange(8)))
    np.testing.assert_allclose(misses, [target[k] - design[k] @ slow(np.arange(8) != k) for k in range(8)])


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("item", [0, 5])
def test_a_held_out_estimate_does_not_use_its_own_answer(audit, item):
    rows, truth = panel(n=120)
    rows[:, 0] = np.nan
    evidence = from_rows(rows, truth[:, None] + np.random.default_rng(1).normal(size=(120, 2)))
    first, second = (
        fit_shared(trusting(evidence, truth + shift * (np.arange(120) == item), range(15), audit))
        for shift in (0, 1.5)
    )
    assert first.held_out()[item, 0] == pytest.approx(second.held_out()[item, 0], abs=1e-9)
    assert np.abs(first.held_out() - second.held_out())[:15, 0].max() > 1e-3
    np.testing.assert_array_equal(first.held_out()[15:], first.consensus()[15:])
    np.testing.assert_array_equal(first.consensus()[:15], np.column_stack([truth[:15], np.zeros(15)]))


@pytest.mark.parametrize("miss", [0.5, 3, 1000])
def test_one_gold_item_moves_the_other_estimates_little(miss):
    rows, truth = panel(people=4, judges=0)
    item, before = truth.argmax(), fit_shared(from_rows(rows)).consensus()
    posterior = fit_shared(trusting(from_rows(rows), truth + miss, [item]))
    before, after = (np.delete(part, item, axis=0) for part in (before, posterior.consensus()))
    assert np.abs(after - before)[:, 0].max() < 0.02 * np.ptp(truth)
    np.testing.assert_allclose(after[:, 1], before[:, 1], rtol=0.05)
    assert any("few trusted answers" in note for note in posterior.report.notes)


def test_the_five_worst_items_as_gold_do_no_harm():
    rows, truth = panel(people=4, judges=0)
    before = estimates(from_rows(rows))
    worst, rest = np.split(np.argsort(before - truth), [5])
    after = estimates(trusting(from_rows(rows), truth, worst))
    assert rmse(after[rest], truth[rest]) < 1.1 * rmse(before[rest], truth[rest])


@pytest.mark.parametrize("unit", [0.01, 1, 1e6])
def test_thirty_gold_items_fix_the_level_and_the_unit(unit):
    rows, truth = panel(people=4, judges=0)
    found = estimates(trusting(from_rows(rows + 1), unit * truth, range(30)))
    assert rmse(found[30:] / unit, truth[30:]) < 0.28


def test_only_an_audit_widens_the_intervals_to_an_error_that_everyone_shares():
    rows, truth = panel(people=0, own=0.4)
    evidence, inside = from_rows(rows), []
    for seed in range(10):
        drawn = np.random.default_rng(seed).choice(400, 50, replace=False)
        beliefs = [fit_shared(trusting(evidence, truth, drawn, audit)).consensus() for audit in (False, True)]
        inside.append([np.delete(abs(x[:, 0] - truth) < 1.645 * x[:, 1], drawn).mean() for x in beliefs])
    gold, audit = np.mean(inside, axis=0)
    assert gold < 0.5
    assert 0.85 < audit < 0.95


def test_an_item_on_which_annotators_disagree_gets_a_wider_interval():
    rows, _ = panel(people=8, judges=0)
    rows[:, :2] = np.outer([1, -1] * 4, [0.1, 1.2])
    easy, hard = fit_shared(from_rows(rows)).consensus()[:2, 1]
    assert hard > 1.5 * easy


def test_order_unit_and_origin_do_not_matter_with_blocs_and_an_audit():
    rows, truth = panel(n=150)
    rng = np.random.default_rng(1)
    who, items = rng.permutation(8), rng.permutation(150)
    plain = fit_shared(trusting(from_rows(rows), truth, range(20), audit=True))
    other = trusting(
        from_rows(7 + rows[who][:, items] / 50), 7 + truth[items] / 50, np.flatnonzero(items < 20), True
    )
    other = fit_shared(replace(other, labels=other.labels.select(rng.permutation(1200))))
    np.testing.assert_allclose(50 * (other.held_out() - [7, 0]), plain.held_out()[items], atol=1e-6)
    for column in ("quality", "bloc"):
        np.testing.assert_allclose(other.annotators()[column], plain.annotators()[column][who], atol=1e-6)


@pytest.mark.parametrize("answers", [[], [2.0], [1e90, -3.0, 0.0]])
@pytest.mark.parametrize("values", [[], [3.0, 3.0, 3.0], [1e-90, 1e90, 1.0, 2.0, 2.0]])
def test_scant_and_absurd_evidence_gives_finite_results(values, answers):
    count, trusted = np.arange(len(values)), np.arange(len(answers))
    labels = Labels(count % 2, count % 2, np.array(values), 4, 3 * bool(values))
    posterior = fit_shared(Evidence(np.eye(4, 2), labels, Gold(trusted, np.array(answers), trusted[1:])))
    assert np.isfinite([posterior.consensus(), posterior.held_out()]).all()
    assert np.isfinite(list(posterior.annotators().values())).all()
    assert posterior.consensus()[trusted, 0].tolist() == answers
