"""Campaigns that run to a guarantee: on a recorded crowd, whose truth is the expert, or a simulated one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.campaign.campaign import Campaign
from crowdwise.data.places import source
from crowdwise.data.table import Id
from crowdwise.errors import InputError
from crowdwise.experiments.blocs import three_tiers
from crowdwise.experiments.parallel import Progress, in_parallel
from crowdwise.models.threads import one_thread
from crowdwise.tasks.task import Task

BATCHES = 20
"""Each `ask` is for this part of the items, and is followed by a fit."""
SWEEP = (0.5, 1.0, 2.0, 4.0)
"""The guarantees that are replayed, as multiples of the one that was asked for."""
THREE_TIERS = {
    "judge-1": "0.002",
    "judge-2": "0.002",
    "judge-3": "0.002",
    "ana": "0.05",
    "ben": "0.05",
    "eva": "0.50",
}


def finish(campaign: Campaign, answer: Callable[[Id, Id], object], batch: int) -> str | None:
    """Answer every request until there is none, and say why it stopped."""
    while requests := campaign.ask(batch):
        labels = [answer(request.item, request.annotator) for request in requests]
        campaign.tell_all(pd.DataFrame({"request": [request.id for request in requests], "label": labels}))
    return requests.stopped


def share_differing(campaign: Campaign, truth: pd.Series, tolerance: float | None = None) -> float:
    task = campaign.task.unlimited().admitting(truth, "truth")
    estimates = task.encode(campaign.consensus()["estimate"].loc[truth.index], "consensus")
    return float(task.differs(estimates, task.encode(truth, "truth"), tolerance).mean())


@dataclass(frozen=True)
class Recording:
    """Only items with a label and a truth take part. `options` go to `Campaign.create`."""

    labels: pd.DataFrame
    items: pd.DataFrame | None
    truth: pd.Series
    task: Task
    options: dict[str, Any]

    def play(self, share: float, repeat: int, seed: int) -> dict[str, float]:
        labels = self.labels[self.labels["item"].isin(self.truth.index)]
        if labels.empty:
            raise InputError(f"{source(self.truth, 'truth')} has no labelled item. Check the ids.")
        ids = pd.Index(labels["item"].unique())
        expert = next(
            name
            for k in range(len(labels) + 1)
            if (name := f"truth{k or ''}") not in set(labels["annotator"])
        )
        task = self.task.admitting(self.labels["label"], source(self.labels, "labels"))
        with one_thread():
            campaign = Campaign.create(
                items=list(ids) if self.items is None else self.items.loc[self.items.index.isin(ids)],
                task=self.task.name,
                classes=None if task.grows else task.classes,
                labels=labels,
                annotators=[expert],
                expert=expert,
                guarantee=share,
                seed=seed,
                **self.options,
            )
            finish(campaign, lambda item, _: self.truth[item], -(-len(ids) // BATCHES))
            error = share_differing(campaign, self.truth[ids], self.options.get("tolerance"))
        return {
            "guarantee": share,
            "repeat": repeat,
            "expert_share": float(campaign.status().spent) / len(ids),
            "error": error,
        }


def replay_guarantee(
    recording: Recording, share: float, seeds: Sequence[int], progress: Progress
) -> pd.DataFrame:
    """All the recorded labels are given. A row for each run, at this guarantee and at others around it."""
    shares = [share * factor for factor in SWEEP if factor == 1 or 0 < share * factor < 1]
    runs = [partial(recording.play, one, repeat, seed) for one in shares for repeat, seed in enumerate(seeds)]
    return pd.DataFrame(in_parallel(runs, progress))


def three_tier_answers(size: int, seed: int) -> pd.DataFrame:
    """What each of THREE_TIERS would answer, by item. All are simulated, and `eva` is always right."""
    columns, truth = three_tiers(size, seed)
    return pd.DataFrame(
        np.array(["a", "b", "c"])[np.column_stack([*columns, truth])], columns=list(THREE_TIERS)
    )
