"""The estimated error and its forecast, against what then happens in simulated campaigns."""

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign


def simulated(task, goal, seed):
    """A campaign after 300 labels, a function that buys more, and one that gives the real error."""
    rng = np.random.default_rng(seed)
    items = pd.DataFrame(rng.normal(size=(2300, 40)))
    score = items.sum(axis=1) / 4 + 0.5 * rng.normal(size=2300)
    truth = score if task == "number" else (score > 0).astype(int)
    pool = items[:300] if goal == "model" else list(range(200))
    campaign = Campaign.create(items=pool, task=task, annotators=range(8), gold=truth[:30], seed=seed)

    def buy(count):
        for _ in range(count // 50):
            for request in campaign.ask(50):
                right = truth[request.item]
                campaign.tell(
                    request.id, right + rng.normal() if task == "number" else right ^ (rng.random() < 0.15)
                )

    def real():
        return (campaign.score(truth[300:], items[300:]) if goal == "model" else campaign.score(truth[:200]))[
            "error"
        ]

    buy(200)
    return campaign, buy, real


@pytest.mark.parametrize("task", ["number", "class"])
@pytest.mark.parametrize("goal", ["model", "labels"])
@pytest.mark.slow
def test_the_estimate_and_the_forecast_come_true(task, goal):
    figures = []
    # What 100 labels buy for a regression varies from run to run by as much as its mean.
    for seed in range(16 if (task, goal) == ("number", "model") else 4):
        campaign, buy, real = simulated(task, goal, seed)
        progress, before = campaign.progress(), real()
        assert (progress.next_labels, progress.next_cost) == (100, 100)
        assert progress.history["labels"].tolist() == [50, 100, 150, 200]
        buy(100)
        figures.append(
            [
                progress.estimated_error,
                before,
                progress.estimated_error - progress.next_error,
                before - real(),
            ]
        )
    estimated, real, promised, bought = np.mean(figures, axis=0)
    assert estimated == pytest.approx(real, rel=0.3)
    assert bought / 2.5 < promised < bought * 2.5


def test_there_is_no_estimate_from_a_few_labels_and_looking_changes_nothing():
    watched, other = (
        Campaign.create(items=list(range(50)), task="number", annotators=["a", "b"]) for _ in "ab"
    )
    for turn in range(3):
        assert (watched.progress().estimated_error is None) == (turn < 2)
        batches = watched.ask(20), other.ask(20)
        assert [r.item for r in batches[0]] == [r.item for r in batches[1]]
        for campaign, batch in zip((watched, other), batches, strict=True):
            for request in batch:
                campaign.tell(request.id, request.item % 7)
