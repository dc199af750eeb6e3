"""What a pay rule buys from strategic annotators, beside section 5 of Padmanabhan et al. (2016)."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from crowdwise.data.table import Floats
from crowdwise.experiments.crowds import Terms, Trial, repeat_seeds, simulated_trial
from crowdwise.experiments.papers import incentives_theory as theory
from crowdwise.experiments.papers import plots
from crowdwise.experiments.parallel import Progress, in_parallel
from crowdwise.experiments.runs import run
from crowdwise.experiments.strategic import EFFORTS, choices, expected_pay, habits_of, rehearse
from crowdwise.formats.csv_output import write_table
from crowdwise.formats.files import check_folder, write_file
from crowdwise.models.linear import with_intercept
from crowdwise.models.threads import one_thread
from crowdwise.pay.rules import Band
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Task

BUDGETS = (2.5, 5.0, 10.0, 15.0, 20.0)
EXPECTED_LABELS = 240
"""How many the annotators expect the last budget to buy."""
MOST_LABELS = 1000
ACCOUNTS = {20: 200, 100: 40}
"""How many are rehearsed at each effort, by the number of checked labels."""


@dataclass(frozen=True)
class Offer:
    terms: Terms
    conscientious: bool = False
    may_be_lazy: bool = True
    """The paper does not foresee a constant answer."""


OFFERS = {
    "flat": Offer(Terms("0.10")),
    "flat, conscientious": Offer(Terms("0.10"), conscientious=True),
    "published": Offer(Terms(0, "0.10", "published")),
    "published, nobody lazy": Offer(Terms(0, "0.10", "published"), may_be_lazy=False),
    "default": Offer(Terms("0.02", "0.08")),
    "default, no price": Offer(Terms(0, "0.10")),
}
"""Each pays at most 0.10 a label."""


def reproduce_incentives(
    out: Path, *, repeats: int = 5, seed: int = 0, progress: Progress | None = None
) -> pd.DataFrame:
    """Run the experiments, write the results to `out`, and return the summary of what money buys."""
    check_folder(out)
    with one_thread():
        efforts, curves = _campaigns(repeats, seed, progress)
        bonus = expected_bonus(np.random.default_rng(seed))
    tables = {
        "figure_2": theory.figure_2(),
        "theorem_3": theory.theorem_3(np.random.default_rng(seed)),
        "expected_bonus": bonus,
        "efforts": efforts,
        "money": curves,
        "summary": summarise(efforts, curves),
    }
    for name, table in tables.items():
        write_table(table, out / f"{name}.csv")
    write_file(out / "figure_2.png", plots.figure_2(tables["figure_2"], theory.estimated_pay()))
    write_file(out / "expected_bonus.png", plots.bonus_plot(bonus))
    write_file(out / "money.png", plots.money_plot(curves))
    return tables["summary"]


def example_tables() -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """One that is exactly linear, as the paper assumes, and a real one. Both truths have variance 1."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(1000, 10))).add_prefix("x")
    tables = {
        "linear": (features, features @ rng.normal(size=10)),
        "diabetes": load_diabetes(return_X_y=True, as_frame=True),
    }
    return {
        name: (items, (truth - truth.mean()) / truth.std(ddof=0)) for name, (items, truth) in tables.items()
    }


def fair_band(items: pd.DataFrame, truth: pd.Series) -> Band:
    """What the published model would measure at the efforts 1 and 4. No owner could know it so well."""
    design, values = with_intercept(items.to_numpy()), truth.to_numpy()
    missed = float(np.var(values - design @ np.linalg.lstsq(design, values, rcond=None)[0]))
    low, high = (1 / (missed + float(values.var()) / effort) for effort in theory.BAND)
    return low, high


def _campaigns(repeats: int, seed: int, progress: Progress | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    efforts, plan = [], []
    for table, (items, truth) in example_tables().items():
        for name, offer in OFFERS.items():
            terms = replace(
                offer.terms, band=fair_band(items, truth) if offer.terms.rule == "published" else None
            )
            pay = expected_pay(items, truth, task_named("number"), terms, labels=EXPECTED_LABELS, seed=seed)
            pay[0] *= offer.may_be_lazy
            chosen = choices(pay, conscientious=offer.conscientious)
            efforts.append(pd.DataFrame({"table": table, "offer": name, **dict(chosen.items())}))
            for repeat, one in enumerate(repeat_seeds(seed, repeats)):
                trial = simulated_trial(
                    items, truth, task=task_named("number"), seed=one, habits=habits_of(chosen), terms=terms
                )
                plan.append(partial(_spend, table, name, repeat, trial, BUDGETS))
    curves = in_parallel(plan, progress)
    return pd.concat(efforts, ignore_index=True), pd.concat(curves, ignore_index=True)


def _spend(table: str, offer: str, repeat: int, trial: Trial, budgets: tuple[float, ...]) -> pd.DataFrame:
    done = run(trial, "default", repeat, min(MOST_LABELS, trial.capacity), "linear", until_spent=budgets[-1])
    repeated = np.cumsum(done.labels["item"].duplicated().to_numpy())
    curve = done.curve.assign(repeated=repeated[done.curve["labels"] - 1])
    return pd.DataFrame({"table": table, "offer": offer, "repeat": repeat, **at_budgets(curve, budgets)})


def at_budgets(curve: pd.DataFrame, budgets: tuple[float, ...]) -> dict[str, Floats]:
    """The run as it stood at each amount, between its checkpoints. An amount never reached has no values."""
    spent = np.maximum.accumulate(curve["spent"].to_numpy(np.float64))
    return {"spent": np.array(budgets)} | {
        name: np.interp(budgets, spent, curve[name], left=np.nan, right=np.nan)
        for name in ("labels", "repeated", "error")
    }


def expected_bonus(rng: np.random.Generator) -> pd.DataFrame:
    """The default rule's mean share of the bonus at each effort, with its standard error."""
    two = task_named("class").admitting(pd.Series([0, 1]), "classes")
    tasks: dict[str, tuple[Task, Floats]] = {
        "numbers": (task_named("number"), rng.normal(size=10_000)),
        "two even classes": (two, np.array([0.0, 1.0])),
        "classes of 80% and 20%": (two, np.array([0.0, 0.0, 0.0, 0.0, 1.0])),
    }
    frames = []
    for name, (task, values) in tasks.items():
        for checked, accounts in ACCOUNTS.items():
            nothing = np.empty((len(values), 0))
            shares = rehearse(
                nothing, values, task, Terms(), rng, accounts=accounts, labels=checked, checked=checked
            )
            found = {"share": shares.mean(axis=1), "share_se": shares.std(axis=1, ddof=1) / np.sqrt(accounts)}
            frames.append(pd.DataFrame({"task": name, "checked": checked, "effort": EFFORTS, **found}))
    return pd.concat(frames, ignore_index=True)


def summarise(efforts: pd.DataFrame, curves: pd.DataFrame) -> pd.DataFrame:
    """Who does what, and the means of the `runs` that spent the last budget, with a standard error."""
    effort, keys = efforts["effort"], ["table", "offer"]
    kinds = efforts[keys].assign(stay_out=effort.isna(), lazy=effort.eq(0), work=effort.gt(0))
    last = curves[curves["spent"] == curves["spent"].max()].groupby(keys, sort=False)
    means = last[["spent", "labels", "repeated", "error"]].mean()
    means = means.assign(error_se=last["error"].sem(), runs=last["error"].count())
    return kinds.groupby(keys, sort=False).sum().join(means).reset_index()
