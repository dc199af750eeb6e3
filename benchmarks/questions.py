"""Whether sharing across questions helps where labels are few. docs/evaluation/questions.md has the figures.

python benchmarks/questions.py --data DATA
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import crowdwise as cw

EACH = 20
"""Labels for each annotator and question."""


def summeval(data, rng):
    """Each of the six models labels 20 of 60 items. The experts' mean is the reference."""
    labels = pd.read_csv(data / "summeval" / "labels.csv")
    people = pd.read_csv(data / "summeval" / "annotators.csv").query("kind == 'person'")["annotator"]
    expert, items = labels["annotator"].isin(people), rng.choice(labels["item"].unique(), 60, replace=False)
    given = [
        own[own["item"].isin(rng.choice(items, EACH, replace=False))]
        for _, own in labels[~expert].groupby("annotator")
    ]
    return pd.concat(given), labels[expert]


def llm_rubric(data, rng):
    """Each annotator keeps up to 20 items. The mean of an item's other labels by people is the reference."""
    labels = pd.read_csv(data / "llm_rubric" / "labels.csv")
    kept = [
        own[own["item"].isin(rng.permutation(own["item"].unique())[:EACH])]
        for _, own in labels.groupby("annotator")
    ]
    rest = labels.drop(pd.concat(kept).index)
    return pd.concat(kept).drop(columns="confidence"), rest[rest["confidence"].isna()]


def errors(given, reference, task):
    truth, grades = reference.groupby(["question", "item"])["label"].mean(), sorted(set(reference["label"]))
    row = {"task": task} | ({} if task == "number" else {"classes": grades})

    def fitted(labels):
        model = cw.QuestionsModel(dict.fromkeys(labels["question"], row)).fit(None, labels)
        means = {
            name: one.consensus_["estimate"] if task == "number" else one.probabilities_ @ one.classes_
            for name, one in model.models_.items()
        }
        return pd.concat(means, names=["question"])

    estimates = {
        "mean": given.groupby(["question", "item"])["label"].mean(),
        "separate": pd.concat(fitted(own) for _, own in given.groupby("question")),
        "shared": fitted(given),
    }
    return {name: np.sqrt(((one - truth).dropna() ** 2).mean()) for name, one in estimates.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=20)
    options, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for crowd in (summeval, llm_rubric):
        draws = [crowd(options.data, np.random.default_rng(seed)) for seed in range(options.runs)]
        for task in ("number", "scale", "class"):
            runs = pd.DataFrame([errors(*draw, task) for draw in draws])
            gain = runs["separate"] - runs["shared"]
            rows[crowd.__name__, task] = {**runs.mean(), "gain_se": gain.sem(), "runs_won": (gain > 0).mean()}
    print(pd.DataFrame(rows).T.round(4))
