"""The figures of docs/models.md for `fit`: the default model beside the plain mean, on real crowds.

python benchmarks/numeric.py --data DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise import CrowdRegressor

DRAWS = 10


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    print(pd.DataFrame({name: figures(folder, name) for name in ("default", "published", "mean")}).round(3))
