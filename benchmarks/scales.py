"""The figures of docs/evaluation/scales.md: the model for a scale, beside the mean, the vote and crowd-kit.

python benchmarks/scales.py --data DATA

crowd-kit is left out if it is not installed.
"""

import argparse
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise import CrowdClassifier, ScaleClassifier

Crowd = tuple[str, pd.DataFrame, pd.Series]


def crowds(data: Path) -> Iterator[Crowd]:
    """Of summeval, the language models' labels are scored against the mean of the three experts."""
    for name in ("web", "cebab_stars", "llmjudge"):
        truth = pd.read_csv(data / name / "truth.csv", index_col="item")["truth"]
        labels = pd.read_csv(data / name / "labels.csv")
        yield name, labels[labels["label"].between(0, 5)], truth
    kinds = pd.read_csv(data / "summeval" / "annotators.csv", index_col="annotator")["kind"]
    for question, labels in pd.read_csv(data / "summeval" / "labels.csv").groupby("question"):
        by_expert = labels["annotator"].map(kinds) == "person"
        yield f"summeval, {question}", labels[~by_expert], labels[by_expert].groupby("item")["label"].mean()


def chances(labels: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each contestant's items x grades."""
    yield "crowdwise", ScaleClassifier().fit(None, labels).probabilities_
    yield "as classes", CrowdClassifier().fit(None, labels).probabilities_
    if find_spec("crowdkit"):
        from crowdkit.aggregation import MACE, DawidSkene

        table = labels.rename(columns={"item": "task", "annotator": "worker"})
        yield "Dawid-Skene", DawidSkene(100).fit_predict_proba(table)
        yield "MACE", MACE(n_restarts=1).fit_predict_proba(table)


def scores(weights: pd.DataFrame, expected: pd.Series, truth: pd.Series) -> dict[str, float]:
    """The grade is the one with the most weight. Ties are scored as if broken at random."""
    weights = weights.loc[truth.index]
    best = weights.eq(weights.max(axis=1), axis=0).to_numpy()
    miss, chosen = weights.columns.to_numpy(float) - truth.to_numpy()[:, None], best / best.sum(1)[:, None]
    return {
        "right": np.mean(np.sum(chosen * (np.abs(miss) < 0.5), axis=1)),
        "grade's miss": np.mean(np.sum(chosen * np.abs(miss), axis=1)),
        "RMSE": np.sqrt(np.mean((expected[truth.index] - truth) ** 2)),
    }


def rows(labels: pd.DataFrame, truth: pd.Series) -> Iterator[tuple[str, dict[str, float]]]:
    votes, mean = pd.crosstab(labels["item"], labels["label"]), labels.groupby("item")["label"].mean()
    winners = votes.eq(votes.max(axis=1), axis=0)
    yield "vote", scores(votes, winners @ votes.columns.to_numpy() / winners.sum(axis=1), truth)
    yield "mean", scores(pd.DataFrame({grade: -(mean - grade).abs() for grade in votes}), mean, truth)
    for name, found in chances(labels):
        found = found.div(found.sum(axis=1), axis=0)
        claimed = {"claims right": found.max(axis=1)[truth.index].mean()}
        yield name, scores(found, found @ found.columns.to_numpy(float), truth) | claimed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for name, labels, truth in crowds(parser.parse_args().data):
        table = pd.DataFrame(dict(rows(labels, truth[truth.index.isin(labels["item"])]))).T
        print(name, table.round(3).to_string(), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
