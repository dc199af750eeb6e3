"""The cost of the shared-bias sampler on simulated crowds, in CPU time.

    python benchmarks/sweep.py [--large]

It sets a compiled sweep beside a vectorised NumPy one, at the size of the paper's experiment. `--large` times
a default fit with 10 classes, 120 features and 300 annotators instead.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crowdwise import SharedBiasClassifier
from crowdwise.models.bias.answers import Votes, design_of, intercept_for
from crowdwise.models.bias.inference import COLUMNS
from crowdwise.models.bias.sweep import run_chain

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_sweep import plain_sweep


def crowd(items, labels, features, annotators, classes, rng):
    """Three related readings of the question, each followed by a third of the annotators."""
    x = rng.normal(size=(items, features))
    readings = (rng.normal(size=(features, classes)) + 0.7 * rng.normal(size=(3, features, classes))) * 3
    row, item = np.sort(rng.integers(annotators, size=labels)), rng.integers(items, size=labels)
    scores = (x @ readings / np.sqrt(features))[row % 3, item]
    return x, Votes(row, item, np.argmax(scores + rng.normal(size=scores.shape), axis=1), annotators)


def sweeps(rng):
    x, votes = crowd(523, 1629, 8, 31, 2, rng)
    design = design_of(x, intercept_for(x))
    data = votes.signs(design, votes.grams(design), 1)
    gamma, z = np.zeros((COLUMNS, 9)), np.zeros((31, COLUMNS), bool)
    z[:, 0] = True
    sigma = run_chain(data, gamma, z, 0.5, 1.0, True, 1, 2000, rng)[2][0]
    start = time.process_time()
    run_chain(data, gamma, z, sigma, 1.0, False, 1, 5000, rng)
    middle, z = time.process_time(), 1.0 * z
    for _ in range(500):
        gamma, z = plain_sweep(data, gamma, z, sigma, 1.0, rng)
    fast, slow = (middle - start) / 5, (time.process_time() - middle) * 2
    print(f"compiled {fast:.3f} ms a sweep, NumPy {slow:.3f} ms: {slow / fast:.1f} times faster")


def large(rng):
    x, votes = crowd(2000, 6000, 120, 300, 10, rng)
    labels = pd.DataFrame({"item": votes.item, "annotator": votes.row, "label": votes.value})
    start = time.process_time()
    model = SharedBiasClassifier(0).fit(x, labels)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{model.n_iter_} sweeps a chain, {time.process_time() - start:.0f} s, {megabytes:.0f} MB")
    print(model.diagnostics_.round(2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--large", action="store_true")
    with threadpool_limits(1):
        (large if parser.parse_args().large else sweeps)(np.random.default_rng(0))
