"""The model for many classes, against enumeration, refits and simulated crowds."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import mutual_info_score

import crowdwise as cw
from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.any_classes import fit_default, fit_independent
from crowdwise.models.classes.votes import Votes
from crowdwise.models.many_classes import levels, messages
from crowdwise.models.many_classes.candidates import MOST, Candidates
from crowdwise.models.many_classes.lookalikes import STRENGTHS, lure_chances
from crowdwise.pay.classes import check_classes

CLASSES = 400


def crowd(knows, items=1500, per_item=3, lured=0.0, width=0, seed=0):
    rng, knows = np.random.default_rng(seed), np.asarray(knows)
    truth, item = rng.integers(CLASSES, size=items), np.repeat(np.arange(items), per_item)
    who = rng.random((items, len(knows))).argsort(axis=1)[:, :per_item].ravel()
    lure = (rng.random(len(item)) < lured) & (knows[who] > 0)
    wrong = np.where(lure, truth[item] ^ 1, rng.integers(CLASSES, size=len(item)))
    answer = np.where(rng.random(len(item)) < knows[who], truth[item], wrong)
    features = rng.normal(size=(CLASSES, width))[truth] + rng.normal(size=(items, width))
    return Evidence(features, Labels(item, who, answer * 1.0, items, len(knows)), n_classes=CLASSES), truth


def with_answers(evidence, answers):
    return replace(evidence, labels=replace(evidence.labels, value=answers * 1.0))


def accuracy(fit, truth):
    return np.mean(fit.consensus().argmax(axis=1) == truth)


def test_beliefs_match_an_enumeration_of_class_and_lure():
    size, answers, rng = 7, np.array([2, 2, 5, 0]), np.random.default_rng(0)
    prior, guess, mix = rng.dirichlet(np.ones(size)), rng.random(4) / size, rng.dirichlet([2, 1, 1], 4).T
    labels = Labels(np.zeros(4, int), np.arange(4), answers * 1.0, 1, 4)
    votes = Votes.of(Evidence(np.empty((1, 0)), labels, n_classes=size))
    candidates = Candidates.of(votes)
    named = candidates.classes[:, 0]
    lures = np.tile(rng.dirichlet(np.ones(size)) / 2, (size, 1))
    lures[named] = rng.dirichlet(np.ones(size), 3) / 2
    np.fill_diagonal(lures, 0)
    lures = np.column_stack([lures, 1 - lures.sum(axis=1)])

    def exact(rows):
        joint = np.zeros((size, size + 1))
        for truth, lure in product(range(size), range(size + 1)):
            chances = mix[0] * (answers == truth) + mix[1] * (answers == lure) + mix[2] * guess
            joint[truth, lure] = prior[truth] * lures[truth, lure] * chances[rows].prod()
        return joint / joint.sum()

    shares = np.append(prior[named], 1 - prior[named].sum())[:, None]
    expected = messages.Expected(shares, lures[np.ix_(named, named)][..., None], lures[1, named][:, None])
    said = np.log1p(mix[:2] / (mix[2] * guess))
    beliefs, _ = messages.believed(expected, votes.truth, messages.heard(votes, candidates, said))
    np.testing.assert_allclose(beliefs[:-1, 0], exact(slice(None)).sum(axis=1)[named])
    others = messages.left_out(votes, candidates, expected, said)
    for row, answer in enumerate(answers):
        joint = exact(np.arange(4) != row)
        np.testing.assert_allclose(others[:2, row], [joint[answer].sum(), joint[:, answer].sum()])


def test_an_items_lures_are_learned_from_the_other_items():
    rng = np.random.default_rng(0)
    classes = rng.random((4, 30)).argsort(axis=0)[:2]
    pairs = rng.random((2, 2, 30)) * (1 - np.eye(2))[..., None] / 2
    chances, both = lure_chances(classes, pairs, np.full(4, 0.25)), pairs[0, 1] + pairs[1, 0]

    def slow(strength, item):
        counts, rest = np.zeros((4, 4)), np.arange(30) != item
        np.add.at(counts, tuple(classes[:, rest]), both[rest])
        row = (counts + counts.T)[classes[0, item]]
        return (row[classes[1, item]] + strength / 4) / (row.sum() + strength)

    assert any(np.allclose(chances[0, 1], [slow(one, item) for item in range(30)]) for one in STRENGTHS)


def test_quality_is_the_mutual_information_for_even_classes():
    table = 600 * np.eye(40) + 400 / 40
    expected = mutual_info_score(None, None, contingency=table) / np.log(40)
    np.testing.assert_allclose(levels.quality(np.array([0.6, 0]), np.full(40, 1 / 40)), [expected, 0])


@pytest.mark.parametrize("lured", [0, 0.6])
def test_it_nears_a_vote_that_knows_everybodys_skill(lured):
    knows = np.append(np.linspace(0.4, 0.95, 18), [0, 0])
    evidence, truth = crowd(knows, lured=lured)
    labels, fit = evidence.labels, fit_default(evidence)
    best = np.zeros((len(truth), CLASSES))
    np.add.at(
        best,
        (labels.item, labels.value.astype(int)),
        np.log1p(CLASSES * knows / (1 - knows))[labels.annotator],
    )
    assert accuracy(fit, truth) > np.mean(best.argmax(axis=1) == truth) - 0.015
    assert abs(fit.consensus().max(axis=1).mean() - accuracy(fit, truth)) < 0.06
    np.testing.assert_allclose(fit.consensus().sum(axis=1), 1)
    found = fit.annotators()
    assert np.abs(found["accuracy"] - knows).mean() < 0.04
    assert found["quality"][-2:].max() < 0.01
    assert not found["bloc"].any()


def test_people_who_always_give_one_answer_neither_win_nor_seem_skilled():
    evidence, truth = crowd([0.9] * 4 + [0] * 4, per_item=5)
    evidence = with_answers(evidence, np.where(evidence.labels.annotator < 4, evidence.labels.value, 7))
    fit = fit_default(evidence)
    assert accuracy(fit, truth) > 0.93
    assert fit.annotators()["quality"][4:].max() < 0.02
    checks = check_classes(evidence)
    fits, quality = checks.weigh(np.ones(len(checks.item), bool))
    paid = quality[fits.argmax(axis=0), np.arange(8)]
    assert paid[:4].min() > 0.7
    assert paid[4:].max() < 0.02


def test_copies_of_a_judge_count_as_one():
    evidence, truth = crowd([0.9] * 3 + [0.7] * 5, items=600, per_item=8)
    labels = evidence.labels
    first = labels.value[labels.annotator == 3][labels.item]
    evidence = with_answers(evidence, np.where(labels.annotator < 3, labels.value, first))
    fit = fit_default(evidence)
    assert fit.blocs.number.tolist() == [0] * 3 + [1] * 5
    assert accuracy(fit, truth) > 0.97 > accuracy(fit_independent(evidence), truth)


def test_an_experts_lone_answer_is_a_candidate_among_many_guesses():
    evidence, truth = crowd([0.98] * 2 + [0] * 18, items=400, per_item=20)
    labels = evidence.labels
    evidence = replace(evidence, labels=labels.select((labels.annotator != 1) | (labels.item < 200)))
    fit = fit_default(evidence)
    assert len(fit.candidates.classes) == MOST
    assert accuracy(fit, truth) > 0.95


def test_features_predict_as_well_as_scikit_learns_discriminant_on_the_true_classes():
    evidence, truth = crowd([0.85] * 6, items=4000, width=16)
    train = evidence.labels.select(evidence.labels.item < 3000)
    fit = fit_default(replace(evidence, labels=train))
    peer = LinearDiscriminantAnalysis().fit(evidence.features[:3000], truth[:3000])
    beliefs = fit.consensus()[3000:]
    np.testing.assert_allclose(beliefs, fit.predictor.predict(evidence.features[3000:]))
    right = np.mean(beliefs.argmax(axis=1) == truth[3000:])
    assert right > peer.score(evidence.features[3000:], truth[3000:]) - 0.02
    assert abs(beliefs.max(axis=1).mean() - right) < 0.05


def test_features_that_predict_nothing_have_no_say():
    evidence, _ = crowd([0.5, 0.7, 0.9] * 2)
    noise = replace(evidence, features=np.random.default_rng(1).normal(size=(1500, 30)))
    assert (
        np.abs(fit_default(noise).consensus() - fit_default(evidence).consensus()).sum(axis=1).mean() < 0.02
    )


def test_an_audit_measures_one_model_and_what_its_confidence_is_worth():
    evidence, truth = crowd([0.6], per_item=1)
    right, drawn = evidence.labels.value == truth, np.arange(200)
    stated = np.clip(0.4 + 0.3 * right + np.random.default_rng(0).normal(0, 0.1, 1500), 0, 1)
    labels = replace(evidence.labels, confidence=stated)
    fit = fit_default(replace(evidence, labels=labels, gold=Gold(drawn, truth[drawn] * 1.0, drawn)))
    assert fit.annotators()["accuracy"][0] == pytest.approx(right[drawn].mean(), abs=0.02)
    sure = fit.consensus()[200:].max(axis=1)
    assert sure[right[200:]].mean() > sure[~right[200:]].mean() + 0.3
    np.testing.assert_array_equal(fit.consensus()[drawn, truth[drawn]], 1)


@pytest.mark.parametrize(("labelled", "gold", "width"), list(product([0, 1], [0, 1], [0, 2])))
def test_next_to_no_evidence(labelled, gold, width):
    first, features = np.zeros(labelled, np.int64), np.random.default_rng(0).normal(size=(5, width))
    trusted = Gold(np.full(gold, 3), np.zeros(gold))
    fit = fit_default(Evidence(features, Labels(first, first, first * 1.0, 5, 2), trusted, CLASSES))
    np.testing.assert_allclose(fit.consensus().sum(axis=1), 1)
    assert fit.report.converged
    assert np.isfinite(pd.DataFrame(fit.annotators()).to_numpy(float)).all()


def test_more_probabilities_than_memory_holds_are_refused():
    one = np.zeros(1, np.int64)
    with pytest.raises(cw.InputError, match="at most 1,000,000 items"):
        fit_default(
            Evidence(np.empty((1_000_001, 0)), Labels(one, one, one * 1.0, 1_000_001, 1), n_classes=2000)
        )


def test_the_order_of_the_labels_and_the_names_of_the_classes_do_not_matter():
    evidence, _ = crowd([0.5, 0.7, 0.9] * 2, items=400, lured=0.5)
    rng = np.random.default_rng(0)
    names, labels = rng.permutation(CLASSES), evidence.labels.select(rng.permutation(1200))
    other = with_answers(replace(evidence, labels=labels), names[labels.value.astype(int)])
    np.testing.assert_allclose(fit_default(other).consensus()[:, names], fit_default(evidence).consensus())


def test_a_campaign_finds_the_careful_and_pays_them():
    rng, knows = np.random.default_rng(0), {"ana": 0.95, "ben": 0.9, "cy": 0.3, "dee": 0}
    truth = rng.integers(CLASSES, size=200)
    job = cw.Campaign.create(
        items=pd.DataFrame(index=range(200)),
        task="class",
        classes=range(CLASSES),
        annotators=list(knows),
        budget=45,
        price=0.1,
        bonus=0.05,
    )
    while requests := job.ask(40):
        for one in requests:
            knew = rng.random() < knows[one.annotator]
            job.tell(one.id, int(truth[one.item] if knew else rng.integers(CLASSES)))
    labels, bonus = job.annotators()["labels"], job.pay(final=True).table["bonus"]
    assert labels[["ana", "ben"]].sum() > 2 * labels[["cy", "dee"]].sum()
    assert bonus["dee"] == 0 < bonus["ana"]
    assert np.mean(job.consensus()["estimate"].sort_index() == truth) > 0.85


@pytest.mark.parametrize("width", [0, 3])
def test_lone_labels_of_rare_classes_are_not_swallowed_by_a_common_one(width):
    answers = np.append(np.zeros(1200), np.repeat(np.arange(1.0, 101), np.arange(100) % 15 + 1))
    items = np.arange(len(answers))
    noise = np.random.default_rng(0).normal(size=(len(items), width))
    fit = fit_default(Evidence(noise, Labels(items, items % 2, answers, len(items), 2), n_classes=101))
    assert fit.report.converged
    assert accuracy(fit, answers) > 0.995
    assert fit.annotators()["quality"].min() > 0.4
