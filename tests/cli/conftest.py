import pytest
from joblib import parallel_config


@pytest.fixture
def run(run):
    """Starting worker processes would cost more than these small jobs do."""
    with parallel_config("sequential"):
        yield run
