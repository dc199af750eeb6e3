"""Running policies on trials, through the same `Campaign` that users drive."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import count, takewhile
from typing import Any

import pandas as pd

from crowdwise.campaign.campaign import Campaign
from crowdwise.campaign.money.amounts import money
from crowdwise.errors import InputError
from crowdwise.experiments.crowds import Trial
from crowdwise.experiments.parallel import Progress, in_parallel
from crowdwise.models.threads import one_thread

SMALLEST_BATCH = 10
BATCH_SHARE = 0.05
"""Of the labels so far. Each batch costs a refit, and a few more labels change a large fit little."""


@dataclass(frozen=True)
class Run:
    policy: str
    repeat: int
    curve: pd.DataFrame
    labels: pd.DataFrame
    """What was bought: item, annotator, label."""


def _round_counts() -> Iterator[int]:
    labels = 0
    for step, end in ((10, 100), (20, 200), (50, 500), (100, 2_000), (500, 10_000), (1_000, 50_000)):
        yield from range(labels + step, end + 1, step)
        labels = end
    yield from count(labels + 10_000, 10_000)


def checkpoints(labels: int) -> list[int]:
    """The numbers of labels at which a run is scored."""
    return [*takewhile(lambda mark: mark < labels, _round_counts()), labels]


def batch_size(bought: int, mark: int) -> int:
    """Split the way to the next checkpoint evenly, so that no refit is spent on a last few labels."""
    batches = max(1, round((mark - bought) / max(SMALLEST_BATCH, BATCH_SHARE * bought)))
    return math.ceil((mark - bought) / batches)


def start(trial: Trial, policy: str, basis: str) -> Campaign:
    campaign = Campaign.create(
        None,
        items=trial.pool,
        task=trial.task.name,
        classes=trial.task.classes or None,
        target=trial.target,
        goal=trial.goal,
        policy=policy,
        basis=basis,
        ignore=trial.ignore,
        embeddings=trial.embeddings,
        seed=trial.seed,
        **vars(trial.terms),
    )
    campaign.add_annotators(trial.annotators)
    if trial.gold is not None:
        campaign.add_gold(trial.gold)
    return campaign


def _spent(campaign: Campaign, trial: Trial) -> Decimal:
    """With a bonus, all that a final payout would give now."""
    return (
        campaign.pay(final=True).total if money(trial.terms.bonus, "The bonus") else campaign.status().spent
    )


def run(
    trial: Trial,
    policy: str,
    repeat: int,
    labels: int,
    basis: str,
    heard: Callable[[int], None] | None = None,
    until_spent: float = math.inf,
) -> Run:
    """Buy `labels` labels, or stop at the first checkpoint that reaches `until_spent`.

    One thread, so that the result is the same however many runs share the machine.
    """
    with one_thread():
        campaign, rows = start(trial, policy, basis), []
        bought: list[tuple[Any, Any, Any]] = []
        for mark in checkpoints(labels):
            while len(bought) < mark:
                requests = campaign.ask(batch_size(len(bought), mark), among=trial.pairs)
                if not requests:
                    raise InputError(
                        f"The policy {policy!r} has nothing left to ask after {len(bought):,} labels. "
                        "Ask for fewer labels or leave this policy out."
                    )
                for request in requests:
                    item = request.item if request.other is None else (request.item, request.other)
                    label = trial.answer(item, request.annotator)
                    campaign.tell(request.id, label)
                    bought.append((item, request.annotator, label))
                if heard:
                    heard(len(bought))
            spent = _spent(campaign, trial)
            place = {"policy": policy, "repeat": repeat, "labels": len(bought), "spent": spent}
            rows.append(place | campaign.score(trial.truth, trial.test))
            if float(spent) >= until_spent:
                break
    return Run(
        policy, repeat, pd.DataFrame(rows), pd.DataFrame(bought, columns=["item", "annotator", "label"])
    )


def compare(
    trials: Sequence[Trial],
    policies: Sequence[str],
    labels: int,
    *,
    basis: str = "linear",
    progress: Progress = lambda done, total: None,
) -> list[Run]:
    """Run every policy on every trial, side by side. The runs come by policy, then by trial."""
    capacity = min(trial.capacity for trial in trials)
    if labels > capacity:
        raise InputError(
            f"{labels:,} labels cannot be bought: the pool offers {capacity:,}, one for each pair of item "
            f"and annotator, with any held-out items left aside. Ask for {capacity:,} or fewer."
        )
    for policy in policies:
        start(trials[0], policy, "linear")  # A misspelt name should not wait for the runs before it.
    plan = [
        partial(run, trial, policy, repeat, labels, basis)
        for policy in policies
        for repeat, trial in enumerate(trials)
    ]
    if len(plan) == 1:  # Another process would only have to start, and could not tell how far it has come.
        return [plan[0](lambda bought: progress(bought, labels))]
    return in_parallel(plan, progress)


def curve_of(runs: Sequence[Run]) -> pd.DataFrame:
    return pd.concat([one.curve for one in runs], ignore_index=True)


def final_errors(curve: pd.DataFrame) -> pd.DataFrame:
    """Each policy's last scores as text: the mean over the repeats, with its standard error."""

    def summary(errors: "pd.Series[float]") -> str:
        return f"{errors.mean():.4g}" + (
            f" ± {errors.std() / math.sqrt(len(errors)):.2g}" if len(errors) > 1 else ""
        )

    last = curve[curve["labels"] == curve["labels"].max()].drop(columns=["repeat", "labels", "spent"])
    return last.groupby("policy", sort=False).agg(summary).reset_index()


def labels_to_match(curve: pd.DataFrame, policy: str, rival: str, score: str = "error") -> int | None:
    """From how many labels on the mean error of `policy` stays at or below the last one of `rival`."""
    means = curve.pivot_table(index="labels", columns="policy", values=score)
    stays = means[policy][::-1].cummax()[::-1] <= means[rival].iloc[-1]
    return int(stays.idxmax()) if stays.any() else None
