"""Holding the numerical libraries to one thread."""

from contextlib import AbstractContextManager

# A limit reaches only the libraries that are loaded, and these two bring a BLAS and an OpenMP of their own.
import scipy.linalg  # noqa: F401
import sklearn  # noqa: F401
from threadpoolctl import threadpool_limits


def one_thread() -> AbstractContextManager[object]:
    return threadpool_limits(1)
