"""The figures of docs/evaluation/classes.md: the default model and its policy, beside the usual practice.

python benchmarks/classes.py --data DATA [fit] [stress] [music] [sentiment]

The part `sentiment` needs the extra `peers`.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise import CrowdClassifier
from crowdwise.experiments.crowds import recorded_trial, repeat_seeds
from crowdwise.experiments.runs import run, start
from crowdwise.tasks.classes import Classes

Crowd = tuple[pd.DataFrame, pd.DataFrame, pd.Series]
Rows = Iterator[dict[str, object]]
REAL = ("music_genre", "evergreen", "sentiment_polarity")
DRAWS = 10


def read(folder: Path) -> Crowd:
    items = pd.read_csv(folder / "items.csv", index_col="item").select_dtypes("number")
    truth = pd.read_csv(folder / "truth.csv", index_col="item")["truth"]
    return items, pd.read_csv(folder / "labels.csv"), truth


def scores(estimates: pd.DataFrame, truth: pd.Series) -> pd.Series:
    """The calibration error is the mean gap between probability and accuracy, in ten bins of probability."""
    right, sure = estimates["estimate"] == truth[estimates.index], estimates["probability"]
    gap = (right - sure).groupby((sure * 10).clip(upper=9).astype(int)).sum().abs().sum() / len(sure)
    return pd.Series({"accuracy": right.mean(), "mean probability": sure.mean(), "calibration error": gap})


def vote_accuracy(labels: pd.DataFrame, truth: pd.Series) -> float:
    """Of a majority vote whose ties are broken at random, on average."""
    counts = labels.groupby(["item", "label"]).size().rename("votes").reset_index()
    winners = counts[counts["votes"] == counts.groupby("item")["votes"].transform("max")]
    return (winners["label"] == winners["item"].map(truth)).groupby(winners["item"]).mean().mean()


def fit(data: Path, repeats: int) -> Rows:
    for name in REAL:
        items, labels, truth = read(data / name)
        model = CrowdClassifier().fit(items, labels)
        yield {"crowd": name, "what": "majority vote", "accuracy": vote_accuracy(labels, truth)}
        yield {"crowd": name, "what": "consensus", **scores(model.consensus_, truth)}
        if items.shape[1]:
            test = items.drop(model.consensus_.index)
            test = test if len(test) else items.sample(frac=0.3, random_state=0)
            for kind in ("majority", "default"):
                model = CrowdClassifier(model=kind).fit(items, labels[~labels["item"].isin(test.index)])
                yield {"crowd": name, "what": f"test, {kind}", **scores(model.predict_table(test), truth)}


def simulated(
    rng: np.random.Generator,
    size: int = 300,
    annotators: int = 10,
    per_item: int = 3,
    classes: int = 2,
    accuracy: tuple[float, float] = (0.55, 0.95),
    commonest: float | None = None,
    spam: tuple[float, str] = (0, "random"),
    features: int = 0,
) -> Crowd:
    first = commonest or 1 / classes
    truth = rng.choice(classes, size, p=[first] + [(1 - first) / (classes - 1)] * (classes - 1))
    item = np.repeat(np.arange(size), per_item)
    start, step = rng.integers(annotators, size=(size, 1)), rng.random((size, min(annotators, 100))).argsort()
    who = ((start + step[:, :per_item]) % annotators).ravel()
    right = rng.random(len(item)) < rng.uniform(*accuracy, annotators)[who]
    label = np.where(right, truth[item], truth[item] + rng.integers(1, classes, len(item)))
    junk = {"random": rng.integers(classes, size=len(item)), "constant": 0, "backwards": truth[item] + 1}
    label = np.where(who < spam[0] * annotators, junk[spam[1]], label) % classes
    centres = rng.normal(size=(classes, features)) * 1.3 / np.sqrt(max(features, 1))
    items = pd.DataFrame(centres[truth] + rng.normal(size=(size, features)))
    return items, pd.DataFrame({"item": item, "annotator": who, "label": label}), pd.Series(truth)


def sampled(
    rng: np.random.Generator, crowd: Crowd, size: int, per_item: int, regroup: Callable = lambda names: names
) -> Crowd:
    items, labels, truth = crowd
    labels = labels[labels["item"].isin(rng.choice(labels["item"].unique(), size, replace=False))]
    labels = labels.sample(frac=1, random_state=rng).groupby("item").head(per_item)
    return items, labels.assign(label=regroup(labels["label"])), regroup(truth)


def stress(data: Path, repeats: int) -> Rows:
    music, evergreen, sentiment = (read(data / name) for name in REAL)
    crowds: dict[str, Callable[[np.random.Generator], Crowd]] = {
        "music, 40 items": lambda r: sampled(r, music, 40, 9),
        "music, 1 label an item": lambda r: sampled(r, music, 700, 1),
        "music, rock or not, 300 items": lambda r: sampled(r, music, 300, 3, lambda names: names == "rock"),
        "evergreen, 100 items": lambda r: sampled(r, evergreen, 100, 3),
        "evergreen, 1,000 items, 1 label": lambda r: sampled(r, evergreen, 1000, 1),
        "sentiment, 50 items": lambda r: sampled(r, sentiment, 50, 9),
        "sentiment, 500 items, 3 labels": lambda r: sampled(r, sentiment, 500, 3),
        "simulated, 20 items, 3 annotators": lambda r: simulated(r, 20, 3),
        "simulated, 300 annotators": lambda r: simulated(r, annotators=300),
        "simulated, 20 classes": lambda r: simulated(r, classes=20),
        "simulated, 90% in one class": lambda r: simulated(r, commonest=0.9),
        "simulated, the same with 1 label": lambda r: simulated(r, per_item=1, commonest=0.9, features=10),
        "simulated, 70% random, 5 labels": lambda r: simulated(r, per_item=5, spam=(0.7, "random")),
        "simulated, 70% constant, 10 labels": lambda r: simulated(r, per_item=10, spam=(0.7, "constant")),
        "simulated, 30% backwards, 5 labels": lambda r: simulated(r, per_item=5, spam=(0.3, "backwards")),
        "simulated, all 70% right, 100 items": lambda r: simulated(r, 100, 7, 5, accuracy=(0.7, 0.7)),
        "simulated, all 60% right, 100 items": lambda r: simulated(r, 100, 5, 5, accuracy=(0.6, 0.6)),
    }
    for name, make in crowds.items():
        found = []
        for seed in range(2 * repeats):
            items, labels, truth = make(np.random.default_rng([1, seed]))
            own = scores(CrowdClassifier().fit(items, labels).consensus_, truth)
            found.append({"majority vote": vote_accuracy(labels, truth), **own.iloc[:2]})
        yield {"crowd": name, **pd.DataFrame(found).mean()}


def replays(crowd: Crowd, repeats: int, policy: str, marks: list[int]) -> dict[str, object]:
    items, labels, truth = crowd
    started, curves = time.process_time(), []
    for seed in repeat_seeds(0, repeats):
        trial = recorded_trial(labels, items, truth, task=Classes(), seed=seed)
        curves.append(run(trial, policy, 0, marks[-1], "linear").curve.set_index("labels")["error"][marks])
    return summary(policy, pd.concat(curves, axis=1), started)


def summary(policy: str, errors: pd.DataFrame, started: float) -> dict[str, object]:
    found = {
        f"error at {mark}": f"{row.mean():.3f}" + (f" ± {row.sem():.3f}" if len(row) > 1 else "")
        for mark, row in errors.iterrows()
    }
    return {"policy": policy, **found, "seconds": round((time.process_time() - started) / errors.shape[1], 1)}


def music(data: Path, repeats: int) -> Rows:
    crowd = read(data / "music_genre")
    for policy in ("default", "random"):
        yield replays(crowd, repeats, policy, [300, 750])
    yield usual(crowd, repeats, [750, 1500])


def usual(crowd: Crowd, repeats: int, marks: list[int]) -> dict[str, object]:
    """This policy reads no model, so it can buy all the labels up to a mark at once."""
    started, errors = time.process_time(), pd.DataFrame(index=marks)
    for seed in repeat_seeds(0, repeats):
        trial = recorded_trial(crowd[1], crowd[0], crowd[2], task=Classes(), seed=seed)
        campaign = start(trial, "usual", "linear")
        for mark in marks:
            for request in campaign.ask(mark - campaign.status().labels, among=trial.pairs):
                campaign.tell(request.id, trial.answer(request.item, request.annotator))
            errors.loc[mark, seed] = campaign.score(trial.truth, trial.test)["error"]
    return summary("usual", errors, started)


def sentiment(data: Path, repeats: int) -> Rows:
    crowd, marks, repeats = read(data / "sentiment_polarity"), [6000, 9000, 12000], max(repeats // 10, 1)
    for policy in ("default", "random"):
        yield replays(crowd, repeats, policy, marks)
    yield usual(crowd, repeats, marks)
    started = time.process_time()
    with redirect_stdout(None):  # cleanlab prints a warning for every batch
        errors = [pd.Series(dict(active_lab(crowd, marks, np.random.default_rng(s)))) for s in range(repeats)]
    yield summary("ActiveLab", pd.concat(errors, axis=1), started)


def active_lab(crowd: Crowd, marks: list[int], rng: np.random.Generator) -> Iterator[tuple[int, float]]:
    """One label for every item, then batches of 500 for the lowest scores. CROWDLAB gives the consensus.

    ActiveLab picks items only, so each label comes from a random one of the item's annotators. With no
    features, its classifier is the classes' overall shares.
    """
    from cleanlab.multiannotator import get_active_learning_scores, get_label_quality_multiannotator

    _, labels, truth = crowd
    labels = labels.sample(frac=1, random_state=rng)
    item, ids = pd.factorize(labels["item"])
    turn, offered = labels.groupby("item").cumcount().to_numpy(), np.bincount(item)
    bought = np.ones(len(ids), int)

    def known() -> tuple[pd.DataFrame, np.ndarray]:
        given = labels[turn < bought[item]]
        matrix = given.pivot(index="item", columns="annotator", values="label").loc[ids]
        return matrix.reset_index(drop=True), np.tile(np.bincount(given["label"]) / len(given), (len(ids), 1))

    for mark in marks:
        while bought.sum() < mark:
            sure = np.where(bought < offered, get_active_learning_scores(*known())[0], np.inf)
            bought[np.argsort(sure, kind="stable")[: min(500, mark - bought.sum())]] += 1
        found = get_label_quality_multiannotator(
            *known(), return_detailed_quality=False, return_annotator_stats=False, verbose=False
        )
        yield mark, np.mean(found["label_quality"]["consensus_label"].to_numpy() != truth[ids].to_numpy())


def main() -> None:
    parts = {part.__name__: part for part in (fit, stress, music, sentiment)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=DRAWS)
    arguments = parser.parse_args()
    for name in arguments.parts:
        table = pd.DataFrame(parts[name](arguments.data, arguments.repeats))
        print(f"\n{name}\n{table.round(3).to_string(index=False, na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
