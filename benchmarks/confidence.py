"""What the labels' own confidence is worth on real crowds. docs/evaluation/confidence.md has the figures.

python benchmarks/confidence.py --data DATA
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import crowdwise as cw
from crowdwise.experiments.guarantees import Recording
from crowdwise.experiments.parallel import in_parallel
from crowdwise.tasks import task_named

AUDITED = 200


def log_loss(labels, truth, seed):
    audit = truth.sample(AUDITED, random_state=seed)
    model = cw.CrowdClassifier().fit(None, labels, audit=audit)
    rest = truth.drop(audit.index)
    chances = model.probabilities_.stack().loc[list(rest.items())]
    return -np.log(chances).mean()


def expert_share(labels, truth, seed):
    return Recording(labels, None, truth, task_named("class"), {}).play(0.05, seed, seed)["expert_share"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=20)
    options, rows = parser.parse_args(), {}
    for name in ("pac_stance", "pac_misinfo"):
        given = cw.read_labels(options.data / name / "labels.csv")
        truth = cw.read_gold(options.data / name / "truth.csv")
        shuffled = given.assign(confidence=np.random.default_rng(0).permutation(given["confidence"]))
        kinds = {"without": given.drop(columns="confidence"), "with": given, "shuffled": shuffled}
        for kind, labels in kinds.items():
            for measure in (log_loss, expert_share):
                jobs = [partial(measure, labels, truth, seed) for seed in range(options.runs)]
                found = pd.Series(in_parallel(jobs, lambda done, total: None))
                rows[name, measure.__name__, kind] = {"mean": found.mean(), "se": found.sem()}
    print(pd.DataFrame(rows).T.sort_index().round(3))
