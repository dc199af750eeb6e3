"""The figures of docs/evaluation/numbers.md: the models for numbers beside the plain mean and the median.

python benchmarks/numeric.py --data DATA [--table consensus|audit|gold|pay|features|time]
"""

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numeric_crowds import Case, panel, real, simulated

from crowdwise import CrowdRegressor
from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.numbers.inference import fit_numbers
from crowdwise.models.numbers.shared import fit_shared
from crowdwise.tasks import task_named

TASK = task_named("number")
DRAWS = 10
AUDITS, AUDITED = 20, 50
MODELS = {"default": fit_shared, "independent": fit_numbers}


def rmse(beliefs: np.ndarray, truth: np.ndarray, items: np.ndarray) -> float:
    return float(np.sqrt(np.mean((beliefs[items, 0] - truth[items]) ** 2)))


def covered(beliefs: np.ndarray, truth: np.ndarray, items: np.ndarray) -> float:
    return float(np.mean(np.abs(beliefs[items, 0] - truth[items]) < 1.645 * beliefs[items, 1]))


def averaged(rows: Iterable[dict]) -> pd.Series:
    return pd.DataFrame(rows).mean()


def consensus(data: Path) -> pd.DataFrame:
    """Without features or trusted answers."""

    def scores(evidence: Evidence, truth: np.ndarray) -> dict[str, float]:
        by_item = pd.Series(evidence.labels.value).groupby(evidence.labels.item)
        found = {name: pd.Series(model(evidence).consensus()[:, 0]) for name, model in MODELS.items()}
        found |= {"mean": by_item.mean(), "median": by_item.median()}
        # An estimate that never varies has no correlation.
        row = {f"r {name}": x.corr(pd.Series(truth)) if x.std() else 0.0 for name, x in found.items()}
        return row | {f"RMSE {name}": ((x - truth) ** 2).mean() ** 0.5 for name, x in found.items()}

    table = {}
    for name, cases in (*real(data), *simulated()):
        rows = pd.DataFrame(scores(*case) for case in cases)
        worst = {f"worst {model} - mean": (rows[f"r {model}"] - rows["r mean"]).min() for model in MODELS}
        table[name] = {**rows.mean(), **worst}
    return pd.DataFrame(table).T


def audit(data: Path) -> pd.DataFrame:
    """On the other items. A crowd with under 100 truths has half of them audited."""

    def scores(cases: list[Case]) -> Iterable[dict[str, float]]:
        bare = [fit_shared(evidence).consensus() for evidence, _ in cases[:AUDITS]]
        for seed in range(AUDITS):
            (evidence, truth), without = cases[seed % len(cases)], bare[seed % len(cases)]
            known = np.flatnonzero(~np.isnan(truth))
            drawn = np.sort(np.random.default_rng(seed).choice(known, min(AUDITED, len(known) // 2), False))
            found = fit_shared(replace(evidence, gold=Gold(drawn, truth[drawn], drawn))).consensus()
            rest = np.setdiff1d(known, drawn)
            yield {
                "RMSE without": rmse(without, truth, rest),
                "RMSE with": rmse(found, truth, rest),
                "covered without": covered(without, truth, rest),
                "covered with": covered(found, truth, rest),
            }

    return pd.DataFrame({name: averaged(scores(cases)) for name, cases in (*real(data), *simulated())}).T


def gold(data: Path) -> pd.DataFrame:
    """The gold is the items that each model has most wrong. Shifts and RMSE are of the other items."""
    table = {}
    for crowd, ((evidence, truth), *_) in real(data):
        if crowd not in ("movie_reviews", "snow_valence", "cebab_stars", "llmjudge"):
            continue
        for name, model in MODELS.items():
            without, known = model(evidence).consensus(), np.flatnonzero(~np.isnan(truth))
            worst, row = known[np.argsort(-np.abs(without[known, 0] - truth[known]))], {}
            for count in (1, 5, 15):
                picked, rest = np.sort(worst[:count]), worst[count:]
                found = model(replace(evidence, gold=Gold(picked, truth[picked]))).consensus()
                shift = np.abs(found - without)[rest, 0].mean() / np.ptp(evidence.labels.value)
                row.setdefault("mean shift by 1, % of range", 100 * shift)
                row[f"RMSE ratio with {count}"] = rmse(found, truth, rest) / rmse(without, truth, rest)
            table[crowd, name] = row
    return pd.DataFrame(table).T


def pay(data: Path) -> pd.DataFrame:
    """The share of the largest bonus, in simulated panels."""

    def shares(evidence: Evidence) -> dict[str, float]:
        unpaid = np.ones(len(evidence.labels), bool)
        share = TASK.pay_rules["default"](evidence, TASK.band, unpaid, np.random.default_rng(0)).share
        return {"people": share[:3].mean(), "judges": pd.Series(share[3:]).mean()}

    panels = (0, 0.1), (5, 0.1), (9, 0.1), (5, 0.6), (9, 0.6)
    table = {
        f"{judges} judges, own noise {own}": averaged(
            shares(panel(seed, judges, own)[0]) for seed in range(5)
        )
        for judges, own in panels
    }
    return pd.DataFrame(table).T


def seconds(data: Path) -> pd.DataFrame:
    """Processor time of a fit, the least of three, on simulated crowds with 30 audited items."""
    table, rng = {}, np.random.default_rng(0)
    for size, annotators, each, width in (
        (100, 8, 2, 10),
        (2000, 50, 5, 100),
        (2000, 40, 40, 0),
        (10**5, 5000, 5, 0),
    ):
        features = rng.normal(size=(size, width))
        truth, item = rng.normal(size=size) + features.sum(axis=1) / 10, np.repeat(np.arange(size), each)
        who = (rng.integers(annotators, size=(size, 1)) + np.arange(each)).ravel() % annotators
        value = truth[item] + rng.uniform(0.3, 1.5, annotators)[who] * rng.normal(size=len(item))
        drawn = np.arange(30)
        evidence = Evidence(
            features, Labels(item, who, value, size, annotators), Gold(drawn, truth[:30], drawn)
        )
        row = dict.fromkeys(MODELS, np.inf)
        for name in 3 * list(MODELS):
            start = time.process_time()
            MODELS[name](evidence).consensus()
            row[name] = min(row[name], time.process_time() - start)
        table[f"{len(item):,} labels, {annotators} annotators, {width} features"] = row
    return pd.DataFrame(table).T


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series | None]:
    items = pd.read_csv(folder / "items.csv", index_col="item").select_dtypes("number")
    path = folder / "truth.csv"
    truth = pd.read_csv(path, index_col="item")["truth"] if path.exists() else None
    return items, pd.read_csv(folder / "labels.csv"), truth


def ranking(model: CrowdRegressor, labels: pd.DataFrame, truth: pd.Series) -> float:
    """Rank correlation of quality with each annotator's correlation with the truth, from 20 labels up."""
    scored = labels.assign(truth=labels["item"].map(truth)).groupby("annotator")
    real = scored[["label", "truth"]].corr().xs("label", level=1)["truth"][scored.size() >= 20]
    return real.corr(model.annotators_["quality"], method="spearman")


def figures(data: Path, name: str) -> dict[str, float]:
    rng, found = np.random.default_rng(0), {}

    items, labels, truth = read(data / "movie_reviews")
    model = CrowdRegressor(model=name).fit(items, labels)
    test = items.drop(model.consensus_.index)
    miss = (model.consensus_["estimate"] - truth).dropna()
    found["movies: centred consensus error"] = miss.std(ddof=0)
    found["movies: centred test error"] = np.std(model.predict(test) - truth[test.index])
    found["movies: ranking of annotators"] = ranking(model, labels, truth)
    found["movies, no gold: consensus RMSE"] = np.sqrt(np.mean(miss**2))
    found["movies, no gold: truths in 90% intervals"] = (miss.abs() / model.consensus_["sd"] < 1.645).mean()
    scores = []
    for _ in range(DRAWS):
        gold = truth[rng.choice(model.consensus_.index, 30, replace=False)]
        rest = CrowdRegressor(model=name).fit(items, labels, gold).consensus_.drop(gold.index)
        miss = rest["estimate"] - truth[rest.index]
        scores.append([np.sqrt(np.mean(miss**2)), np.mean(miss.abs() < 1.645 * rest["sd"])])
    found["movies, 30 gold: consensus RMSE"], found["movies, 30 gold: truths in 90% intervals"] = np.mean(
        scores, axis=0
    )

    _, labels, truth = read(data / "snow_valence")
    model = CrowdRegressor(model=name).fit(None, labels)
    found["valence: consensus correlation"] = model.consensus_["estimate"].corr(truth)
    found["valence: ranking of annotators"] = ranking(model, labels, truth)
    halves = (labels.groupby("item").sample(5, random_state=seed) for seed in range(DRAWS))
    found["valence, 5 labels an item: consensus correlation"] = np.mean(
        [CrowdRegressor(model=name).fit(None, half).consensus_["estimate"].corr(truth) for half in halves]
    )

    _, labels, _ = read(data / "politeness_wikipedia")
    scores = []
    for seed in range(DRAWS):
        held = labels.groupby("item").sample(1, random_state=seed)
        consensus = CrowdRegressor(model=name).fit(None, labels.drop(held.index)).consensus_
        scores.append(consensus["estimate"].corr(held.set_index("item")["label"]))
    found["politeness: correlation with a held-out label"] = np.mean(scores)
    return found


def features(data: Path) -> pd.DataFrame:
    return pd.DataFrame({name: figures(data, name) for name in (*MODELS, "published", "mean")})


if __name__ == "__main__":
    tables = {table.__name__: table for table in (consensus, audit, gold, pay, features)} | {"time": seconds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--table", choices=tables, action="append")
    options = parser.parse_args()
    for name in options.table or tables:
        print(name, tables[name](options.data).round(3).to_string(), sep="\n", end="\n\n", flush=True)
