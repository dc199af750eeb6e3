"""Running an experiment's repeats through joblib: on all cores, or wherever its configuration says."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, delayed, parallel_config

from crowdwise.models.threads import one_thread

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Hears how much is done, and of how much."""


def in_parallel(jobs: Sequence[Callable[[], T]], progress: Progress | None = None) -> list[T]:
    """The results, in order.

    A job carries its own arguments. Given apart, joblib would scatter the large ones over a cluster, and they
    would be lost with a worker.
    """
    results: list[T] = []
    tell = progress or (lambda done, total: None)
    tell(0, len(jobs))
    for result in Parallel(-1, return_as="generator")(delayed(_alone)(job) for job in jobs):
        results.append(result)
        tell(len(results), len(jobs))
    return results


def _alone(job: Callable[[], T]) -> T:
    """With one BLAS thread the result is the same wherever it runs. Its chains stay in its process."""
    with one_thread(), parallel_config("threading"):
        return job()
