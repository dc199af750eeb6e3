"""The independent model for classes, against exact answers and slow, obvious versions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from simulated_classes import class_crowd, evidence_of, right
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.classes import habits, inference, passes, regression
from crowdwise.models.classes.inference import fit_classes
from crowdwise.models.classes.messages import Heard, Scene
from crowdwise.models.classes.posterior import information
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.linear import with_intercept
from crowdwise.tasks.classes import Classes


def test_messages_give_the_exact_posterior_on_a_tree():
    """Three annotators in a chain, with the crowd's priors and the guesses held fixed."""
    item, annotator = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 0, 2])
    answer, gold = np.array([0, 1, 2, 2, 1, 0]), Gold(np.array([2]), np.array([1.0]))
    votes = Votes.of(Evidence(np.empty((4, 0)), Labels(item, annotator, answer * 1.0, 4, 3), gold, 3))
    rng = np.random.default_rng(0)
    usual, guess = (right(0.9, 3) + rng.dirichlet([1] * 3, 3)) / 2, rng.dirichlet([2] * 3, 3)
    anchors = [np.stack([right(0, 3), np.tile(own, (3, 1)), usual, np.eye(3)]) for own in guess]
    tables = np.einsum("as,jaky->jsky", habits.MIXES, anchors)

    classes, skills = np.zeros((3, 4)), np.zeros((len(habits.SKILLS), 3))
    for truth in map(np.array, product(range(3), range(3), [1], range(3))):
        chance = tables[annotator, :, truth[item], answer]
        each = np.stack([habits.FIRST_SHARES * chance[annotator == j].prod(axis=0) for j in range(3)], axis=1)
        classes[truth, np.arange(4)] += each.sum(axis=0).prod()
        skills += each / each.sum(axis=0) * each.sum(axis=0).prod()

    fixed = replace(habits.Habits.first(votes), usual=usual, guessed=guess, conformity=np.zeros(3))
    messages, (block,) = np.ones((3, len(votes))), votes.blocks()
    for _ in range(8):
        heard = Heard.of(votes, messages)
        look = Scene.of(votes, fixed, messages, np.zeros(len(votes)), heard, np.zeros((3, 4))).look(block)
        (one,) = passes.judged([replace(look, alone=look.alone[:0])], np.log(habits.FIRST_SHARES)[:, None])
        messages = look.path(one.mix)
    np.testing.assert_allclose(heard.beliefs(votes), classes / classes.sum(axis=0), atol=1e-12)
    np.testing.assert_allclose(one.skill, skills / skills.sum(axis=0), atol=1e-12)


def test_with_many_labels_the_fit_nears_the_posterior_under_the_true_tables():
    lopsided = [[0.9, 0.1, 0], [0.5, 0.5, 0], [0.1, 0.1, 0.8]]
    tables = np.array([right(0.85, 3), right(0.6, 3), right(0.75, 3), lopsided, np.roll(right(0.9, 3), 1, 1)])
    items, labels, _ = class_crowd(tables, n=3000, per_item=4, shares=[0.5, 0.3, 0.2])
    posterior = fit_classes(evidence_of(items, labels))
    exact = tables[labels["annotator"], :, labels["label"]].reshape(-1, 4, 3).prod(axis=1) * [0.5, 0.3, 0.2]
    exact /= exact.sum(axis=1, keepdims=True)
    assert np.abs(posterior.beliefs(shared_mistakes=0) - exact).mean() < 0.015
    np.testing.assert_allclose(posterior.confusion.transpose(1, 0, 2), tables, atol=0.06)


def test_the_mode_is_that_of_scikit_learn():
    items, _, truth = class_crowd([right(1, 3)], n=120, per_item=1, features=4)
    features, weights = items.to_numpy(), np.zeros((3, 4))
    for _ in range(10):
        weights = regression.mode(features, np.eye(3)[truth].T, np.full(4, 2.0), weights, np.eye(4))
    peer = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8).fit(features, truth)
    np.testing.assert_allclose(weights, peer.coef_, atol=0.003)


@pytest.mark.parametrize("classes", [2, 5])
def test_left_out_predictions_match_refits(classes):
    items, _, truth = class_crowd([right(1, classes)], n=100, per_item=1, features=30)
    design, likelihood = with_intercept(items.to_numpy()), np.eye(classes)[truth].T
    fit = regression.Regression.first(design, np.full(classes, 1 / classes))
    for _ in range(15):
        fit = fit.updated(design, likelihood)
    root, slow = np.linalg.cholesky(fit.covariance), []
    for row in range(40):
        rest = np.arange(100) != row
        slow.append(regression.mode(design[rest], likelihood[:, rest], 1 / fit.variance, fit.weights, root))
    slow = np.einsum("ikd,id->ki", slow, design[:40])
    typical = fit.typical[:, None]
    slow = normalised(regression._moderated(typical + fit.sharpness * (slow - typical), fit.doubt[:40]))
    in_sample = fit.predictor.predict(design[:40, 1:]).T
    assert np.abs(normalised(fit.logits)[:, :40] - slow).mean() < np.abs(in_sample - slow).mean() / 4


def test_a_label_moves_the_left_out_beliefs_of_others_and_not_its_own():
    items, labels, _ = class_crowd([right(0.85)] * 4, n=400)
    labels = pd.concat([labels, labels[:1]], ignore_index=True)
    changed = labels.copy()
    changed.loc[[0, len(labels) - 1], "label"] = 1 - labels["label"][0]
    before, after = (fit_classes(evidence_of(items, one)).left_out for one in (labels, changed))
    np.testing.assert_array_equal(after[0], after[-1])
    # What remains is one label's part in how far the item's other two annotators are trusted.
    assert np.abs(after[0] - before[0]).max() < np.abs(after[1] - before[1]).max() / 10


def test_lone_labels_of_uneven_classes_do_not_make_careful_people_worthless():
    rng, shares = np.random.default_rng(0), np.arange(1, 31) ** -1.5
    answers = rng.choice(30, 2000, p=0.95 * shares / shares.sum() + 0.05 / 30)
    labels = Labels(np.arange(2000), rng.integers(2, size=2000), answers * 1.0, 2000, 2)
    assert (
        fit_classes(Evidence(np.empty((2000, 0)), labels, n_classes=30)).annotators()["quality"].min() > 0.3
    )


def test_information_is_that_of_scikit_learn():
    joint = np.array([[30, 5, 0], [2, 20, 8], [1, 1, 10]])
    table = joint / joint.sum(axis=1, keepdims=True)
    found = information(joint.sum(axis=1) / joint.sum(), table[:, None])
    assert found[0] == pytest.approx(mutual_info_score(None, None, contingency=joint))


@pytest.mark.parametrize("model", Classes.models)
@pytest.mark.parametrize(("features", "annotators", "classes"), [(0, 0, 0), (2, 3, 1), (2, 3, 4)])
@pytest.mark.parametrize(("labelled", "gold"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_next_to_no_evidence(model, features, annotators, classes, labelled, gold):
    first = np.zeros(min(labelled, annotators), np.int64)
    labels = Labels(first, first, first * 1.0, 5, annotators)
    trusted = Gold(np.full(gold, 3), np.zeros(gold))
    rows = np.random.default_rng(0).normal(size=(5, features))
    posterior = Classes.models[model](
        Evidence(rows, labels, trusted, classes), np.random.default_rng(0), None
    )
    beliefs = posterior.consensus()
    assert posterior.report.converged
    assert beliefs.shape == (5, max(classes, 2))
    np.testing.assert_allclose(beliefs.sum(axis=1), 1)
    assert (beliefs[3, 0] == 1) == bool(gold)
    assert len(posterior.annotators()["quality"]) == annotators


def test_stopping_once_the_fit_gains_nothing_saves_rounds_and_no_accuracy(monkeypatch):
    rng = np.random.default_rng(0)
    truth, item = rng.integers(3, size=15_000), np.repeat(np.arange(15_000), 3)
    who, knows = rng.integers(300, size=len(item)), rng.uniform(0.3, 0.95, 300)
    # Favourite guesses, and some who only guess, are what sets a crowd sliding.
    knows[::10], favourites = 0, rng.dirichlet([3, 3, 3], 300).cumsum(axis=1)[:, :2]
    guess = (rng.random((len(item), 1)) > favourites[who]).sum(axis=1)
    answer = np.where(rng.random(len(item)) < knows[who], truth[item], guess)
    evidence = Evidence(np.empty((15_000, 0)), Labels(item, who, answer * 1.0, 15_000, 300), n_classes=3)
    early = inference.fit_classes(evidence)
    monkeypatch.setattr(inference, "DRIFT", inference.TOLERANCE)
    late = inference.fit_classes(evidence)
    assert early.iterations < late.iterations
    losses = [-np.log(fit.consensus()[np.arange(15_000), truth]).mean() for fit in (early, late)]
    assert losses[0] < 1.005 * losses[1]
