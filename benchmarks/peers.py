"""crowdwise beside its peers, on the same simulated crowds and threads: time, peak memory and accuracy.

    python benchmarks/peers.py [--threads N] [--only PATTERN]

Each contestant has a process of its own. Its time is the best of up to five runs, with no more begun after
ten seconds, and its memory is the peak of the whole process, libraries and data included. It needs 8 GB.
"""

import argparse
import os
import re
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context

import aggregators as a
import contestants as c
import numpy as np
import sweep

RUNS, PATIENCE = 5, 10


@dataclass(frozen=True)
class Result:
    seconds: float
    megabytes: float
    scores: dict


@dataclass(frozen=True)
class Race:
    """`ours` and `beside` are a contestant and its data. We may take `share` of the other's time."""

    title: str
    ours: tuple
    beside: tuple
    share: float
    megabytes: float = np.inf
    memory_share: float = np.inf


def crowd(task, items=100_000, annotators=100, labels=300_000):
    return c.simulated, task, items, annotators, labels


def aggregations():
    million = a.votes, 200_000, 1000, 1_000_000, 5
    for title, data in (
        ("5 classes, 5 labels an item, 1,000 annotators", million),
        ("the same with ids as text", (*million, str)),
        ("2 classes, 3 labels an item, 100 annotators", (a.votes, 333_333, 100, 1_000_000, 2)),
        ("10 classes, 10 labels an item, 10,000 annotators", (a.votes, 100_000, 10_000, 1_000_000, 10)),
    ):
        yield Race(f"Aggregation, {title}", (a.crowdwise, data), (a.dawid_skene, data), 1 / 10)
    yield Race("Aggregation beside MACE", (a.crowdwise, million), (a.mace, million), 1 / 50)
    larger = a.crowdwise, (a.votes, 2_000_000, 1000, 10_000_000, 5)
    yield Race("Scale: ten million labels", larger, (a.crowdwise, million), 12, 1500)
    many = a.votes, 50_000, 1000, 150_000, 2000
    yield Race("2,000 classes", (a.crowdwise, many), (a.majority_vote, many), np.inf, 2000)


def races():
    numbers, classes, few = crowd("number"), crowd("class"), crowd("class", annotators=50, labels=1500)
    pool, nothing = (c.wide_pool, 1_000_000, 64), (dict,)
    yield from aggregations()
    yield Race("Published regression", (c.published_regression, numbers), (c.bayespy, numbers), 1 / 20)
    yield Race("Default regression", (c.default_regression, numbers), (c.bayespy, numbers), 1 / 3)
    exact = crowd("explained")
    yield Race("Default regression, all explained", (c.default_regression, exact), (c.bayespy, exact), 1 / 3)
    yield Race("Classifier", (c.default_classifier, classes), (c.activeml_classifier, classes), 1 / 20)
    yield Race("Classifier", (c.default_classifier, classes), (c.cleanlab, classes), 1 / 4)
    yield Race("Refit and pick 50 pairs", (c.campaign_picks, few), (c.activeml_picks, few), 1 / 30, 400)
    yield Race("Score 1,000,000 x 64", (c.published_scores, pool), (c.one_product, pool), 1.5)
    yield Race("1,000 BBMC sweeps", (sweep.compiled, nothing), (sweep.vectorised, nothing), 1 / 5)
    yield Race("Start the command", (c.command_help, nothing), (c.sklearn_import, nothing), 1 / 5)
    for fit in (c.published_regression, c.default_regression, c.default_classifier):
        task = "class" if fit is c.default_classifier else "number"
        usual = fit, crowd(task)
        yield Race("Scale: 2,000 annotators", (fit, crowd(task, annotators=2000)), usual, 1.5)
        for title, items, labels in (("labels", 1, 10), ("items", 10, 1), ("items and labels", 10, 10)):
            larger = crowd(task, items * 100_000, labels=labels * 300_000)
            yield Race(f"Scale: ten times the {title}", (fit, larger), usual, 12, 1500, 12)
    larger = c.campaign_picks, crowd("class", 1_000_000, 50, 1500)
    yield Race("Scale: ten times the pool", larger, (c.campaign_picks, few), 12, memory_share=12)


def run(contestant, data):
    work, times = contestant(data[0](*data[1:])), []
    while len(times) < RUNS and sum(times) < PATIENCE:
        score = None  # lets go of the last run's result
        start = time.perf_counter()
        score = work()
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Result(min(times), peak / 1e6, score())


def measured(entry):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(run, *entry).result()


of_peer = cache(measured)
"""Our own are measured anew for each comparison, since a machine's speed drifts."""


def report(race):
    ours, other = measured(race.ours), (measured if race.beside[0] is race.ours[0] else of_peer)(race.beside)
    share, memory = ours.seconds / other.seconds, ours.megabytes / other.megabytes
    met = share <= race.share and ours.megabytes <= race.megabytes and memory <= race.memory_share
    found = f"{1 / share:.1f} times faster" if race.share < 1 else f"{share:.2f} times as long"
    wanted = [f"{max(race.share, 1 / race.share):g} times"] if np.isfinite(race.share) else []
    wanted += [f"{race.megabytes:,} MB"] if np.isfinite(race.megabytes) else []
    print(f"{race.title}: {found}, for a target of {' and '.join(wanted)}: {'met' if met else 'MISSED'}")
    for (contestant, _), result in ((race.ours, ours), (race.beside, other)):
        scores = ", ".join(
            f"{name} {value:.5g}" for name, value in result.scores.items() if np.isscalar(value)
        )
        # A command's memory is that of another process.
        held = "" if contestant in (c.command_help, c.sklearn_import) else f"{result.megabytes:,.0f} MB"
        print(f"  {contestant.__name__:22}{result.seconds:8.3f} s{held:>10}  {scores}")
    if race.ours[1] == race.beside[1] and "posterior" in ours.scores:
        gap = np.abs(ours.scores["posterior"] - other.scores["posterior"]).max()
        print(f"  Predictions, their sds and the annotators' noises differ by at most {gap:.1e}.")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", default="1", help="for every contestant's linear algebra")
    parser.add_argument(
        "--only", default="", help="run the comparisons whose title has this regular expression"
    )
    options = parser.parse_args()
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = options.threads
    for race in races():
        if re.search(options.only, race.title, re.IGNORECASE):
            report(race)


if __name__ == "__main__":
    main()
