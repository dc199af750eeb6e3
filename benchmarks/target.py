"""SharedBiasClassifier on hs_brexit: the log loss on each annotator's held-out labels, and the groups.

    python benchmarks/target.py --data DATA

Each annotator is the target in turn. 400 items are held out with all their labels, and the target keeps 60
labels of the rest. The baselines are logistic regressions whose penalty is chosen by cross-validation.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.preprocessing import scale

from crowdwise import SharedBiasClassifier

COMPONENTS, HELD_OUT, KEPT, FOLDS = 30, 400, 60, 5
PENALTIES = np.logspace(-3, 1, 9)


def logistic(features, labels, test):
    """The chance of a 1 on `test`. An item's labels stay in one fold."""
    x, y = features.loc[labels["item"]].to_numpy(), labels["label"].to_numpy()
    fold = pd.factorize(labels["item"])[0] % FOLDS

    def chance(c, rows, new):
        if len(set(y[rows])) < 2:
            return np.full(len(new), (y[rows].sum() + 1) / (rows.sum() + 2))
        return LogisticRegression(C=c).fit(x[rows], y[rows]).predict_proba(new)[:, 1]

    def loss(c):
        left_out = np.empty(len(y))
        for k in range(FOLDS):
            left_out[fold == k] = chance(c, fold != k, x[fold == k])
        return log_loss(y, left_out, labels=[0, 1])

    return chance(min(PENALTIES, key=loss), fold >= 0, test.to_numpy())


def trial(features, labels, groups, target, seed):
    order = np.random.default_rng(seed).permutation(features.index)
    test, pool = features.loc[order[:HELD_OUT]], order[HELD_OUT:]
    mine = labels["annotator"] == target
    own = labels[mine & labels["item"].isin(pool[:KEPT])]
    others = labels[~mine & labels["item"].isin(pool)]
    known = pd.concat([own, others])
    majority = (others.groupby("item")["label"].mean() > 0.5).astype(int).reset_index()
    start = time.perf_counter()
    model = SharedBiasClassifier(target, random_state=seed).fit(features.loc[pool], known)
    seconds = time.perf_counter() - start
    chances = {
        "shared biases": model.predict_proba(test)[:, 1],
        "own labels": logistic(features, own, test),
        "others' majority": logistic(features, majority, test),
        "pooled": logistic(features, known, test),
    }
    truth = labels[mine].set_index("item")["label"][test.index]
    return {
        "target": target,
        **{name: log_loss(truth, chance) for name, chance in chances.items()},
        "groups exact": adjusted_rand_score(groups, model.annotators_["group"][groups.index]) == 1,
        "converged": model.converged_,
        "seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds hs_brexit")
    parser.add_argument("--splits", type=int, default=3)
    options = parser.parse_args()
    folder = options.data / "hs_brexit"
    text = pd.read_csv(folder / "items.csv", index_col="item")["text"]
    labels = pd.read_csv(folder / "labels.csv")
    groups = pd.read_csv(folder / "annotators.csv", index_col="annotator")["group"]
    words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(text)
    features = pd.DataFrame(scale(TruncatedSVD(COMPONENTS, random_state=0).fit_transform(words)), text.index)
    warnings.simplefilter("ignore", ConvergenceWarning)  # the table counts them

    model = SharedBiasClassifier(groups.index[0]).fit(features, labels)
    print("All labels:", model.annotators_.assign(real_group=groups).round(3).to_string(), sep="\n")
    print(model.diagnostics_.round(2), flush=True)
    runs = [trial(features, labels, groups, t, seed) for t in groups.index for seed in range(options.splits)]
    table = pd.DataFrame(runs).groupby("target").mean()
    table.loc["mean"] = table.mean()
    print("Held-out log loss:", table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
