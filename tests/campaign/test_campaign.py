"""The ask-and-tell loop, and what its default policy does."""

from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from simulated import CAREFUL, CONSTANT, number_crowd

from crowdwise import Campaign, InputError

POLICIES = ["default", "random", "usual", "instance", "greedy", "robust-ucb"]
ITEMS, _, TRUTH = number_crowd([CAREFUL], n=400, per_item=1, features=4)


def start(annotators, items=ITEMS, **options):
    campaign = Campaign.create(None, items=items, task="number", **options)
    campaign.add_annotators(annotators)
    return campaign


def run(campaign, habits, batches, size=20):
    rng, asked = np.random.default_rng(0), []
    for _ in range(batches):
        for request in campaign.ask(size):
            offset, scale, noise = habits[request.annotator]
            campaign.tell(request.id, offset + scale * TRUTH[request.item] + noise * rng.normal())
            asked.append((request.item, request.annotator))
    return asked


def shares(asked):
    return Counter(annotator for _, annotator in asked)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("items", [ITEMS[:6], list(range(6))])
def test_every_pair_is_asked_once_and_then_there_are_none(policy, items):
    campaign = start(["a", "b", "c"], items, policy=policy)
    waiting = campaign.ask(4)
    asked = [(r.item, r.annotator) for r in waiting] + run(campaign, dict.fromkeys("abc", CAREFUL), 4, 5)
    assert sorted(asked) == [(item, annotator) for item in range(6) for annotator in "abc"]
    assert campaign.ask(1) == []
    assert (campaign.status().labels, campaign.status().pending) == (14, 4)


@pytest.mark.parametrize("policy", POLICIES)
def test_only_what_is_on_offer_is_asked(policy):
    offer = pd.DataFrame({"item": [3, 5, 5, 8], "annotator": ["a", "a", "b", "b"]})
    campaign = start(["a", "b", "c"], policy=policy)
    assert [r.item for r in campaign.ask(9, "c", among=offer)] == []
    assert sorted(r.item for r in campaign.ask(9, "b", among=offer)) == [5, 8]
    assert sorted((r.item, r.annotator) for r in campaign.ask(9, among=offer)) == [(3, "a"), (5, "a")]


def test_the_seed_decides_the_requests():
    runs = [run(start(["a", "b"], seed=seed), {"a": CAREFUL, "b": CAREFUL}, 3) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


def test_the_budget_is_exact_and_counts_requests_still_out():
    campaign = start({"a": "0.10", "b": "0.30"}, budget="1.00")
    first = campaign.ask(3, "b")
    assert campaign.ask(1, "b") == []
    assert [request.price for request in campaign.ask(5)] == [Decimal("0.10")]
    campaign.tell(first[0].id, 1)
    status = campaign.status()
    assert (status.spent, status.reserved, status.budget) == (Decimal("0.3"), Decimal("0.7"), 1)


def test_an_answer_can_be_repeated_but_not_changed():
    campaign = start(["a"])
    (request,) = campaign.ask()
    campaign.tell(request.id, 2)
    campaign.tell(request.id, "2.0")
    with pytest.raises(InputError, match="different answer"):
        campaign.tell(request.id, 3)
    assert campaign.status().spent == 1


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda c: c.tell(99, 1), "no request 99"),
        (lambda c: c.tell(1, float("nan")), "not a finite number"),
        (lambda c: c.ask(1, "nobody"), "no annotator 'nobody'"),
        (lambda c: c.ask(-1), "whole number"),
        (lambda c: c.add_annotators(["new", "new"]), "repeated"),
        (lambda c: c.add_annotators({"new": "1", "dear": "-1"}), "0 or more"),
        (lambda c: c.add_gold({9999: 1}), "not among the items"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(act, message):
    campaign = start(["a"])
    campaign.ask()
    before = campaign.status()
    with pytest.raises(InputError, match=message):
        act(campaign)
    assert campaign.status() == before
    assert list(campaign.annotators().index) == ["a"]


@pytest.mark.slow
def test_work_goes_to_those_who_give_most_for_their_price():
    habits = {
        "good": (0, 1, 0.3),
        "fair": (0, 1, 1.5),
        "lazy": CONSTANT,
        "wild": (0, 0, 2),
        "dear": (0, 1, 0.3),
    }
    # One campaign in a few misjudges "fair" for a long time, so this is the mean of four.
    campaigns = [start(dict.fromkeys(habits, "1") | {"dear": "5"}, seed=seed) for seed in range(4)]
    assert np.mean([shares(run(campaign, habits, 150, 2)[150:])["good"] for campaign in campaigns]) > 120


def test_a_batch_does_not_wait_on_one_person_unless_the_rest_are_useless():
    def most_for_the_best(others):
        habits = {"best": (0, 1, 0.1), "b": others, "c": others}
        campaign = start(list(habits))
        _, labels, _ = number_crowd([CAREFUL] * 3, n=100, per_item=3)
        offset, scale, noise = np.array(list(habits.values()))[labels["annotator"]].T
        answers = (
            offset
            + scale * TRUTH[labels["item"]].to_numpy()
            + noise * np.random.default_rng(1).normal(size=300)
        )
        campaign.add_labels(
            labels.assign(annotator=np.array(list(habits))[labels["annotator"]], label=answers)
        )
        campaign.add_gold(TRUTH[:20])
        return Counter(request.annotator for request in campaign.ask(40))["best"]

    assert most_for_the_best((0, 1, 0.8)) <= 22
    assert most_for_the_best((0, 0, 2)) >= 38


def test_newcomers_get_more_gold_than_veterans():
    campaign = start(list(range(8)), gold=TRUTH[:40])
    asked = run(campaign, dict.fromkeys(range(8), CAREFUL), 15)
    turn = pd.DataFrame(asked, columns=["item", "annotator"]).assign(gold=lambda table: table["item"] < 40)
    new = turn.groupby("annotator").cumcount() < 4
    assert turn["gold"][new].mean() > 0.4
    assert 0 < turn["gold"][~new].mean() < 0.2


@pytest.mark.slow
def test_a_better_annotator_who_joins_late_gets_the_work():
    habits = {"a": (0, 1, 1.2), "b": (0, 1, 1.2), "c": (0, 1, 1.2), "late": (0, 1, 0.1)}
    campaign = start(["a", "b", "c"])
    run(campaign, habits, 5)
    campaign.add_annotators(["late"])
    assert shares(run(campaign, habits, 120, 2)[120:])["late"] > 60


def test_requests_still_out_are_counted_on():
    campaign = start(["a", "b"], list(range(200)))
    first, second = ({request.item for request in campaign.ask(100, name)} for name in "ab")
    assert len(first & second) < 20  # About 50 if the first batch were ignored.


def test_some_labels_are_second_opinions():
    asked = run(start(["a", "b", "c"]), dict.fromkeys("abc", CAREFUL), 5)
    assert 5 < len(asked) - len({item for item, _ in asked}) < 35


@pytest.mark.parametrize(("goal", "size"), [("model", 400), ("labels", 100)])
@pytest.mark.slow
def test_the_default_beats_random_choice(goal, size):
    habits = dict(enumerate([(0, 1, 0.3)] * 3 + [(0, 1, 2)] * 4 + [(0, 0, 2)] * 3))
    fitted = ITEMS.sum(axis=1) / 2

    def error(policy, seed):
        campaign = start(list(habits), ITEMS[:size], goal=goal, policy=policy, seed=seed)
        run(campaign, habits, 10, 30)
        return (campaign.score(fitted, ITEMS) if goal == "model" else campaign.score(TRUTH[:size]))["error"]

    default, random = (
        np.mean([error(policy, seed) for seed in range(4)]) for policy in ("default", "random")
    )
    assert default < 0.85 * random
