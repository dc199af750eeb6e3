import os
from itertools import filterfalse
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import postgres
import pytest
from hypothesis import settings

# The tests run in parallel, and their matrices are too small to gain from threads. This is set before NumPy
# loads, and holds for the processes that the tests start too.
os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=5, help="how often to kill a process that is at work")
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the tests that are slow, or need a server or a browser",
    )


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


@pytest.fixture(scope="session")
def postgres_server():
    """The URL in CROWDWISE_POSTGRES, or else that of a server which this process starts and ends."""
    if url := os.environ.get("CROWDWISE_POSTGRES"):
        if urlsplit(url).hostname not in ("127.0.0.1", "::1", "localhost") or urlsplit(url).query:
            pytest.fail("CROWDWISE_POSTGRES must be the URL of a server on loopback, with no query.", False)
        yield url
        return
    if not (programs := postgres.binaries()):
        missing("PostgreSQL is missing: install it, or set CROWDWISE_POSTGRES to a server on loopback.")
    with postgres.server(programs) as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server, tmp_path_factory, monkeypatch):
    """Room for one campaign: an empty schema, and a folder for its cache."""
    import psycopg

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    schema = f"test_{uuid4().hex}"
    with psycopg.connect(postgres_server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{postgres_server}?options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(scope="session")
def sentence_model():
    """A small one, downloaded at the first use."""
    from crowdwise import InputError
    from crowdwise.features.embeddings import SentenceModel

    try:
        return SentenceModel.named("Xenova/all-MiniLM-L6-v2")
    except InputError as error:
        missing(str(error))


@pytest.fixture(autouse=True)
def _array_api(request):
    """scikit-learn's array API checks skip without this. All other tests run without it, as users do."""
    if "check_array_api" in request.node.name:
        request.getfixturevalue("monkeypatch").setenv("SCIPY_ARRAY_API", "1")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in-process in an empty folder, checks its status and returns what it printed."""
    from crowdwise.cli import main

    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with pytest.raises(SystemExit) as exit:
            main(command.split())
        printed = capsys.readouterr()
        assert exit.value.code == status, printed.err
        return printed

    return run


SERVED = {"browser", "cluster", "postgres_url", "sentence_model", "shell"}
"""Fixtures that start a browser or a server, or download a model."""


def left_out_of_quick(item):
    on_postgres = "postgres" in item.name.partition("[")[2]
    on_judges_server = "serve" in item.fixturenames and item.path.parent.name == "judges"
    marked = item.get_closest_marker("served") or item.get_closest_marker("slow")
    return on_postgres or on_judges_server or bool(marked or SERVED & set(item.fixturenames))


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(left_out_of_quick, items)))
        items[:] = filterfalse(left_out_of_quick, items)
