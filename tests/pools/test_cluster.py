"""A real scheduler with two worker processes, on loopback."""

import io
import socket
import sys
from contextlib import contextmanager
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from pools.helpers import ITEMS, NOISE, TRUTH, Killer, labels, play, same, write

from crowdwise import Campaign, InputError, Pool, save


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def flag(cluster):
    return f"--scheduler {cluster.scheduler_address}"


@contextmanager
def working(cluster, at_least):
    """Fails unless the cluster has run so many tasks inside the block."""
    before = cluster.scheduler.n_tasks
    yield
    assert cluster.scheduler.n_tasks - before >= at_least


@contextmanager
def losing_a_worker(cluster, marker):
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        client.register_plugin(Killer(marker))
        yield
        assert marker.exists()
        client.unregister_worker_plugin(Killer.name)


def test_predictions_and_choices_equal_those_made_here(cluster, folder, models):
    pools = Pool(folder), Pool(dd.from_pandas(ITEMS, 2, sort=False))
    for (name, model), pool in zip(models.items(), pools * 2, strict=True):
        policy = "instance" if name == "published" else "default"
        chosen = Pool(folder).choose(model, 9, policy=policy)
        with Client(cluster), working(cluster, 6):
            same(pd.concat(pool.predictions(model)), model.predict_table(ITEMS))
            assert list(pool.choose(model, 9, policy=policy).index) == list(chosen.index)


def test_a_workers_error_comes_back_as_it_is(cluster, models, tmp_path):
    pool = Pool(write(tmp_path))
    (tmp_path / "part-1.parquet").unlink()
    with Client(cluster), pytest.raises(InputError, match="every worker must see it"):
        pool.choose(models["number"], 1)


def test_the_commands_on_a_pool(cluster, flag, run, folder, models):
    save(models["class"], "model")
    pd.DataFrame({"annotator": list(NOISE)}).to_csv("people.csv", index=False)
    labels("number")[:60].to_csv("labels.csv", index=False)
    commands = [
        f"predict model {folder}",
        f"init JOB --items {folder} --task number --budget 9 --price 0.1 --annotators people.csv",
        "add JOB --labels labels.csv",
        "ask JOB -n 10",
    ]
    for command in commands:
        with working(cluster, 3):
            there = run(f"{command.replace('JOB', 'there.db')} {flag}")
        here = run(command.replace("JOB", "here.db"))
        if command.startswith("predict"):
            same(*(pd.read_csv(io.StringIO(one.out)) for one in (here, there)))
        else:
            assert there == here
    run(f"predict model {folder} --out out {flag}")
    same(pd.read_parquet("out").set_index("item"), models["class"].predict_table(ITEMS))


def test_repeats_and_chains_give_the_same_files(cluster, flag, run, tmp_path):
    ITEMS[["x", "y"]][:80].assign(truth=TRUTH).to_csv("table.csv")
    ITEMS[["x", "y"]][:80].to_csv("items.csv")
    labels("class").to_csv("labels.csv", index=False)
    commands = {
        "curve.csv": "simulate table.csv --label-column truth --labels 10 --policy default --repeats 4",
        "predictions.csv": "fit labels.csv --items items.csv --target ana",
    }
    for result, command in commands.items():
        with parallel_config("sequential"):
            run(f"{command} --out here")
        with working(cluster, 4):
            run(f"{command} --out there {flag}")
        assert Path("there", result).read_bytes() == Path("here", result).read_bytes()

    with losing_a_worker(cluster, tmp_path / "killed"):
        run(f"{commands['predictions.csv']} --out again {flag}")
    assert Path("again/predictions.csv").read_bytes() == Path("here/predictions.csv").read_bytes()


def test_a_killed_worker_changes_nothing(cluster, models, tmp_path):
    pool = Pool(write(tmp_path / "pool", 6, ITEMS))
    here, there = (Campaign.create(items=pool, task="number", annotators=list(NOISE)) for _ in range(2))
    asked = play(here) + play(here, 1)
    first = play(there)
    with losing_a_worker(cluster, tmp_path / "killed"), Client(cluster):
        assert first + play(there, 1) == asked
        pool.predict(models["number"], tmp_path / "out")
    same(pd.read_parquet(tmp_path / "out").set_index("item"), models["number"].predict_table(ITEMS))


def test_another_release_on_the_cluster_is_refused(flag, run, folder, models, monkeypatch):
    save(models["number"], "model")
    monkeypatch.setattr("crowdwise.pools.cluster._our_release", lambda: "0.0.1")
    assert "not 0.0.1. Install the same release" in run(f"predict model {folder} {flag}", 2).err


def test_a_scheduler_that_cannot_be_had(run, folder, models, monkeypatch):
    save(models["number"], "model")
    monkeypatch.setattr("crowdwise.pools.cluster.PATIENCE", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "tcp://127.0.0.1:port"):
            assert "No Dask scheduler answers" in run(f"predict model {folder} --scheduler {address}", 2).err
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in run(f"predict model {folder} --scheduler tcp://127.0.0.1:0", 2).err
    assert len(run(f"predict model {folder}").out.splitlines()) == 1 + len(ITEMS)
