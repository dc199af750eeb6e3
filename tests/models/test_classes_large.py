"""The shortcuts that a large crowd gets, against the plain fit of the same crowd."""

from collections import Counter

import numpy as np
import pytest

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.classes import blocs, hard_items, inference, messages, passes, votes
from crowdwise.models.classes.dependent import fit_dependent
from crowdwise.models.classes.packed import Packed
from crowdwise.models.classes.votes import Votes

ITEMS = 20_000


def crowd(kind):
    rng = np.random.default_rng(0)
    size = {"bloc": 8, "long tail": 3000, "too thin to sample": 10_000}.get(kind, 30)
    truth, item = rng.choice(3, ITEMS, p=[0.6, 0.3, 0.1]), np.repeat(np.arange(ITEMS), 5)
    who = rng.integers(size, size=len(item))
    knows = rng.uniform(0.4, 0.9, size) * (np.arange(size) % 10 != 9)
    seen = truth[item]
    if kind == "bloc":
        view = np.where(rng.random(ITEMS) < 0.6, truth, rng.integers(3, size=ITEMS))
        seen, knows[:4] = np.where(who < 4, view[item], seen), 0.97
    if kind == "hard items":
        seen = np.where((rng.random(ITEMS) < 0.3)[item] & (rng.random(len(item)) < 0.7), (seen + 1) % 3, seen)
    answer = np.where(rng.random(len(item)) < knows[who], seen, rng.integers(3, size=len(item)))
    gold = np.arange(100 if kind in ("gold", "backwards") else 0)
    if kind == "backwards":
        answer = np.where(who < 18, (answer + 1) % 3, answer)
    features = np.eye(3)[truth] + rng.normal(size=(ITEMS, 3)) if kind == "features" else np.empty((ITEMS, 0))
    labels = Labels(item, who, answer * 1.0, ITEMS, size)
    return Evidence(features, labels, Gold(gold, truth[gold] * 1.0, gold[:0]), 3), truth


@pytest.mark.parametrize(
    "kind",
    ["plain", "bloc", "hard items", "long tail", "too thin to sample", "gold", "backwards", "features"],
)
def test_a_large_crowds_shortcuts_lose_next_to_nothing(kind, monkeypatch):
    evidence, truth = crowd(kind)
    plain = fit_dependent(evidence)
    for module in (blocs, hard_items, inference, passes, votes):
        monkeypatch.setattr(module, "LARGE", 80_000)
    monkeypatch.setattr(messages, "HUGE", 20_000)
    fast = fit_dependent(evidence)
    assert isinstance(fast.chance, Packed)
    assert fast.report.converged
    assert np.abs(fast.consensus() - plain.consensus()).mean() < 0.015
    losses = [-np.log(fit.consensus()[np.arange(ITEMS), truth]).mean() for fit in (fast, plain)]
    assert losses[0] < 1.01 * losses[1]
    np.testing.assert_allclose(fast.consensus().sum(axis=1), 1, atol=1e-12)
    np.testing.assert_array_equal(fast.blocs.number, plain.blocs.number)
    assert fast.blocs.number.any() == (kind == "bloc")
    assert np.abs(fast.annotators()["accuracy"] - plain.annotators()["accuracy"]).mean() < 0.01


@pytest.mark.parametrize("size", [0, 1, 12, 300])
def test_votes_match_a_count_of_the_labels(size):
    rng = np.random.default_rng(size)
    item, who, answer = (rng.integers(top, size=size) for top in (40, 4, 3))
    found = Votes.of(Evidence(np.empty((40, 0)), Labels(item, who, answer * 1.0, 40, 4), n_classes=3))
    entries = list(zip(found.annotator, found.answer, found.seen[found.item], strict=True))
    count, pairs = Counter(zip(who, answer, item, strict=True)), Counter(zip(who, item, strict=True))
    assert entries == sorted(count)
    assert [entries[at] for at in found.of_label] == list(zip(who, answer, item, strict=True))
    np.testing.assert_allclose(found.share, [count[j, y, i] / pairs[j, i] for j, y, i in entries])
    voters = Counter(i for _, i in pairs)
    assert found.alone.tolist() == [at for at, (_, _, i) in enumerate(entries) if voters[i] == 1]


def test_packed_chances_keep_three_digits_and_never_grow():
    values, packed = np.geomspace(1e-9, 1, 10_000).astype(np.float32), Packed((10_001,))
    packed[1:] = values
    np.testing.assert_allclose(packed[1:], values, rtol=1 / 2000)
    assert (packed[1:] <= values).all()
    assert packed[-1:] == 1
    assert packed[:1] < 1e-9


def test_a_sample_keeps_whole_items_and_the_gold():
    evidence, _ = crowd("gold")
    sample = Votes.of(evidence).thinned(3000)
    assert set(evidence.gold.item) < set(sample.seen)
    assert 600 < len(sample.seen) < 750
    labels = evidence.labels.select(np.isin(evidence.labels.item, sample.seen))
    plain = Votes.of(Evidence(evidence.features, labels, evidence.gold, 3))
    for name in ("seen", "truth", "item", "annotator", "answer", "share", "of_label", "alone"):
        np.testing.assert_array_equal(getattr(sample, name), getattr(plain, name))
