"""The accuracy of the model for many classes, on simulated crowds.

    python benchmarks/many_classes.py

Dawid-Skene needs the extra `peers`, and is run on up to 100 classes.
"""

import numpy as np
import pandas as pd
from contestants import spread_evenly
from crowdkit.aggregation import DawidSkene

from crowdwise import CrowdClassifier

ITEMS, ANNOTATORS, EACH, GROUP = 8000, 400, 3, 10


def crowd(classes, mistakes, rng):
    """Annotators are 40% to 95% right. One in twenty answers at random, and one in twenty always the same."""
    truth, knows = rng.integers(classes, size=ITEMS), rng.uniform(0.4, 0.95, ANNOTATORS)
    knows[::10] = 0
    item, who = spread_evenly(ITEMS, ANNOTATORS, EACH * ITEMS, rng)

    def sibling(true):
        return true - true % GROUP + (true + rng.integers(1, GROUP, size=len(true))) % GROUP

    chance, anything = knows[who], rng.integers(classes, size=len(item))
    wrong = anything if mistakes == "at random" else sibling(truth[item])
    if mistakes == "on hard items":
        chance = np.where(item % 4 == 0, chance / 2, np.minimum(1.15 * chance, 0.99))
        wrong = np.where(rng.random(len(item)) < 0.5, sibling(truth)[item], wrong)
    label = np.where(rng.random(len(item)) < chance, truth[item], np.where(chance > 0, wrong, anything))
    return pd.DataFrame({"task": item, "worker": who, "label": np.where(who % 20 == 0, 7, label)}), truth


def vote(labels, weights, rng):
    backing = (
        labels.assign(weight=weights + rng.random(len(labels)) / 1e6)
        .groupby(["task", "label"])["weight"]
        .sum()
    )
    return backing.sort_values().reset_index().groupby("task")["label"].last()


def row(classes, mistakes, features=0):
    rng = np.random.default_rng(0)
    labels, truth = crowd(classes, mistakes, rng)
    items = 0.8 * rng.normal(size=(classes, features))[truth] + rng.normal(size=(ITEMS, features))
    right = (
        (labels["label"] == truth[labels["task"]]).groupby(labels["worker"]).transform("mean").clip(0, 0.99)
    )
    found = CrowdClassifier().fit(items if features else None, labels).consensus_
    estimates = {
        "vote": vote(labels, 1, rng),
        "Dawid-Skene": DawidSkene().fit_predict(labels) if classes <= 100 else None,
        "vote that knows the accuracies": vote(labels, np.log1p(GROUP * right / (1 - right)), rng),
        "crowdwise": found["estimate"],
    }
    scores = {name: np.mean(one == truth[one.index]) for name, one in estimates.items() if one is not None}
    setting = {"classes": classes, "mistakes": mistakes, "features": features}
    return setting | scores | {"its mean probability": found["probability"].mean()}


if __name__ == "__main__":
    kinds = "at random", "among ten alike", "on hard items"
    rows = [row(classes, kind) for classes in (100, 2000) for kind in kinds] + [row(2000, kinds[1], 32)]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3f}".format))
