import os
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def missing(reason):
    """Skip a test for want of something outside the project, except in CI, which must have it."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(os.environ.get("CROWDWISE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        missing("The public data sets are missing: set CROWDWISE_DATA to their folder.")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """The tests run in parallel, and their matrices are too small to gain from threads."""
    import scipy.linalg  # noqa: F401  (loads the libraries that are to be limited)
    import sklearn.cluster  # noqa: F401

    with threadpool_limits(1):
        yield
