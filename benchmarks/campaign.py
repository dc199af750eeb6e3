"""The figures of docs/evaluation/benchmarks.md: a stored campaign of 100,000 simulated items.

python benchmarks/campaign.py [--task number|class] [--location PATH_OR_URL]
"""

import argparse
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from crowdwise import Campaign

ITEMS, FEATURES, LABELS, ANNOTATORS, ROUNDS = 100_000, 20, 10_000, 50, 9


def crowd(task: str) -> tuple[np.ndarray, Callable[[Any], Any]]:
    """The features, and a function that answers a request."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(ITEMS, FEATURES))
    truth = features.sum(axis=1) / np.sqrt(FEATURES) + 0.5 * rng.normal(size=ITEMS)
    offset, noise = rng.normal(0, 0.3, ANNOTATORS), rng.uniform(0.2, 1.5, ANNOTATORS)

    def answer(request: Any) -> Any:
        value = truth[request.item] + rng.normal(offset[request.annotator], noise[request.annotator])
        return value if task == "number" else int(value > 0)

    return features, answer


def build(location: str, task: str) -> None:
    """Every label is told on its own, which makes the journal as long as it can be."""
    features, answer = crowd(task)
    terms = {"budget": "5000", "price": "0.10", "annotators": list(range(ANNOTATORS))}
    with Campaign.create(location, items=features, task=task, **terms) as campaign:
        for _ in range(10):
            with campaign.transaction():
                for request in campaign.ask(LABELS // 10):
                    campaign.tell(request.id, answer(request))


def measure(location: str, task: str) -> None:
    times, answer = defaultdict(list), crowd(task)[1]

    def timed(name: str, act: Callable[..., Any], *arguments: Any) -> Any:
        wall, cpu = time.perf_counter(), time.process_time()
        result = act(*arguments)
        times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
        return result

    with timed("open", Campaign.open, location) as campaign:
        print(f"{campaign.status().labels:,} labels, task {task}")
        for turn in range(ROUNDS + 1):
            for request in timed("ask(50), refit" if turn else "first ask(50)", campaign.ask, 50):
                timed("tell", campaign.tell, request.id, answer(request))
    print(f"{'ms':16}{'median':>9}{'95%':>9}{'most':>9}{'CPU median':>12}")
    for name, seconds in times.items():
        wall, cpu = 1000 * np.array(seconds).T
        columns = "".join(f"{value:9.1f}" for value in np.percentile(wall, [50, 95, 100]))
        print(f"{name:16}{columns}{np.median(cpu):12.1f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of the whole process: {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", choices=["number", "class"], default="number")
    parser.add_argument("--location", help="where to make the campaign; by default, a temporary file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        location = options.location or str(Path(folder, "campaign.db"))
        # In another process, so that the peak memory is that of using the campaign.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(build, location, options.task).result()
        measure(location, options.task)
        if Path(location).is_file():
            print(f"File: {Path(location).stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
