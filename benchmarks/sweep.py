"""The cost of a large default fit of the shared-bias model: 10 classes, 120 features, 300 annotators.

    python benchmarks/sweep.py [--sweeps N]

peers.py takes the two samplers from here, and runs them at the size of the paper's experiment. The crowds are
simulated, and libraries are imported where they are used, as in contestants.py.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import numpy as np

SWEEPS, LONG_RUN, PROBES = 1000, 20_000, 20


def crowd(items, labels, features, annotators, classes, rng):
    """Three related readings of the question, each followed by a third of the annotators."""
    x = rng.normal(size=(items, features))
    readings = (rng.normal(size=(features, classes)) + 0.7 * rng.normal(size=(3, features, classes))) * 3
    row, item = np.sort(rng.integers(annotators, size=labels)), rng.integers(items, size=labels)
    scores = (x @ readings / np.sqrt(features))[row % 3, item]
    return x, (row, item, np.argmax(scores + rng.normal(size=scores.shape), axis=1))


def compiled(_):
    from crowdwise.models.target.sweep import run_chain

    return _sampler(
        lambda data, gamma, z, sigma, n, rng: run_chain(
            data, gamma.copy(), z.copy(), sigma, 1.0, False, n, 1, rng
        )[:2]
    )


def vectorised(_):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from plain_sweep import plain_sweep

    def chain(data, gamma, z, sigma, n, rng):
        states = [(gamma, 1.0 * z)]
        for _ in range(n):
            states.append(plain_sweep(data, *states[-1], sigma, 1.0, rng))
        return map(np.array, zip(*states[1:], strict=True))

    return _sampler(chain)


def _sampler(chain):
    """Both start from one warm state. Mixing is judged on a long run, by the first annotator's scores."""
    from crowdwise.models.target.answers import Votes, design_of, intercept_for
    from crowdwise.models.target.diagnostics import mixing
    from crowdwise.models.target.inference import COLUMNS
    from crowdwise.models.target.sweep import run_chain

    rng = np.random.default_rng(0)
    x, labels = crowd(523, 1629, 8, 31, 2, rng)
    votes, design = Votes(*labels, 31), design_of(x, intercept_for(x))
    data = votes.signs(design, votes.grams(design), 1)
    gamma, z = np.zeros((COLUMNS, 9)), np.zeros((31, COLUMNS), bool)
    z[:, 0] = True
    warm = [part[0] for part in run_chain(data, gamma, z, 0.5, 1.0, True, 1, 2000, rng)]

    def score():
        start = time.perf_counter()
        gammas, zs = chain(data, *warm, LONG_RUN, rng)
        seconds, traces = (
            time.perf_counter() - start,
            design[:PROBES] @ np.einsum("sk,skd->ds", zs[:, 0], gammas),
        )
        return {"effective samples a second": np.median([mixing(one[None])[1] for one in traces]) / seconds}

    def work():
        chain(data, *warm, SWEEPS, rng)
        return score

    return work


def main():
    import pandas as pd

    from crowdwise import SharedBiasClassifier

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sweeps", type=int, help="of each chain, as the default fit advises")
    sweeps = parser.parse_args().sweeps
    x, labels = crowd(2000, 6000, 120, 300, 10, np.random.default_rng(0))
    labels = pd.DataFrame(dict(zip(("annotator", "item", "label"), labels, strict=True)))
    start = time.perf_counter()
    model = SharedBiasClassifier(0, sweeps=sweeps).fit(x, labels)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{model.n_iter_} sweeps a chain, {time.perf_counter() - start:.0f} s, {megabytes:.0f} MB")
    print(model.diagnostics_.round(2), *model.notes_, sep="\n")


if __name__ == "__main__":
    main()
