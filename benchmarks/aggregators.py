"""The contestants of peers.py for combining labels without features, as in contestants.py."""

import numpy as np
from contestants import spread_evenly

SIBLINGS = 10


def votes(items, annotators, labels, classes, ids=int):
    """A frame of simulated labels, and the truth.

    An annotator knows the class with a chance from 0.3 to 0.95, and a tenth of them never do. Otherwise they
    guess, with a favourite class three times in ten. Among more than ten classes, those who ever know
    guess within the item's group of ten.
    """
    import pandas as pd

    rng = np.random.default_rng(0)
    truth = rng.choice(classes, items, p=rng.dirichlet(np.full(classes, 5)))
    knows = rng.uniform(0.3, 0.95, annotators) * (np.arange(annotators) % 10 != 9)
    favourite = rng.integers(classes, size=annotators)
    item, who = spread_evenly(items, annotators, labels, rng)
    label = np.empty(labels, int)
    for some in np.array_split(np.arange(labels), 100):
        true, own, size = truth[item[some]], who[some], len(some)
        guess = np.where(rng.random(size) < 0.3, favourite[own], rng.integers(classes, size=size))
        if classes > SIBLINGS:
            guess = np.where(knows[own] > 0, true - true % SIBLINGS + guess % SIBLINGS, guess)
        label[some] = np.where(rng.random(size) < knows[own], true, guess)
    frame = pd.DataFrame({"task": item, "worker": who, "label": label}, copy=False)
    return frame.astype({"task": ids, "worker": ids}) if ids is not int else frame, truth


def _aggregating(crowd, aggregate):
    frame, truth = crowd

    def work():
        estimates = aggregate(frame)
        return lambda: {"accuracy": np.mean(estimates.to_numpy() == truth[estimates.index.astype(int)])}

    return work


def crowdwise(crowd):
    from crowdwise import CrowdClassifier

    return _aggregating(crowd, lambda frame: CrowdClassifier().fit(None, frame).consensus_["estimate"])


def dawid_skene(crowd):
    from crowdkit.aggregation import DawidSkene

    return _aggregating(crowd, DawidSkene().fit_predict)


def mace(crowd):
    from crowdkit.aggregation import MACE

    return _aggregating(crowd, MACE().fit_predict)


def majority_vote(crowd):
    from crowdkit.aggregation import MajorityVote

    return _aggregating(crowd, MajorityVote().fit_predict)
