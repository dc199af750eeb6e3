"""Choose and predict over a simulated pool that is four times the total memory limit of two Dask workers.

It needs Linux, the extra `dask`, and 5 GB in the temporary folder, which it clears. The scheduler runs in the
client's process, so the client's memory includes it.
"""

import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, LocalCluster

from crowdwise import Campaign, CrowdRegressor, Pool

WORKERS, LIMIT = 2, 500_000_000
FILES, GROUPS, ROWS, FEATURES = 8, 8, 125_000, 64
"""Each file alone is over a worker's limit."""
NAMES = [f"x{k}" for k in range(FEATURES)]
CHOSEN = 50


def labelled():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(500, FEATURES)), -1 - np.arange(500), NAMES)
    return items, pd.DataFrame(items.sum(axis=1).to_numpy()[:, None] + rng.normal(size=(500, 3)), items.index)


def write(folder, model, number):
    """One file. Returns its size in memory, and its best items as the model finds them in memory."""
    size, best, writer = 0, [], None
    for group in range(number * GROUPS, (number + 1) * GROUPS):
        ids = pd.Index(np.arange(ROWS) + group * ROWS, name="item")
        items = pd.DataFrame(np.random.default_rng([1, group]).normal(size=(FEATURES, ROWS)).T, ids, NAMES)
        table = pa.Table.from_pandas(items)
        writer = writer or pq.ParquetWriter(folder / f"{number}.parquet", table.schema, use_dictionary=False)
        writer.write_table(table)
        size += items.memory_usage().sum()
        best.append(model.predict_table(items)["sd"].nlargest(CHOSEN))  # It rises with xᵀΛ⁻¹x.
    writer.close()
    return size, pd.concat(best)


def peak():
    return os.getpid(), int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def warm_up():
    import crowdwise.pools.jobs  # noqa: F401


@contextmanager
def timed(work):
    start = time.perf_counter()
    yield
    print(f"{work:<58}{time.perf_counter() - start:6.1f} s", flush=True)


def measure(folder, model, expected):
    pool = Pool(folder / "pool")
    with timed(f"Choose {CHOSEN} by the published rule, over every item"):
        chosen = pool.choose(model, CHOSEN, policy="instance")
    assert list(chosen.index) == list(expected)
    with timed(f"Choose {CHOSEN} by the default rule"):
        pool.choose(model, CHOSEN)
    with timed("Predict every item, into Parquet"):
        pool.predict(model, folder / "out")
    assert sum(pq.read_metadata(path).num_rows for path in (folder / "out").iterdir()) == len(pool)
    with timed("Start a campaign"):
        campaign = Campaign.create(items=pool, task="number", annotators=["ana", "ben", "cy"])
    known = campaign.items()[:100].sum(axis=1)
    campaign.add_labels(pd.DataFrame({"item": known.index, "annotator": "ana", "label": known.to_numpy()}))
    with timed(f"Ask it for {CHOSEN}"):
        campaign.ask(CHOSEN)


def main():
    model = CrowdRegressor(model="published").fit(*labelled())
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name) / "pool").mkdir()
        with ProcessPoolExecutor(WORKERS, get_context("spawn")) as writers:
            sizes, best = zip(
                *writers.map(write, [folder] * FILES, [model] * FILES, range(FILES)), strict=True
            )
        print(
            f"{FILES * GROUPS * ROWS:,} items x {FEATURES} features: {sum(sizes) / 1e9:.2f} GB in memory,",
            f"{sum(sizes) / (WORKERS * LIMIT):.1f} times the limit",
            f"of {WORKERS} workers x {LIMIT / 1e6:.0f} MB",
        )
        assert sum(sizes) >= 4 * WORKERS * LIMIT
        local = {
            "host": "127.0.0.1",
            "dashboard_address": None,
            "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        }
        with (
            LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **local) as cluster,
            Client(cluster) as client,
        ):
            client.run(warm_up)
            before, own = dict(client.run(peak).values()), peak()[1]
            measure(Path(name), model, pd.concat(best).nlargest(CHOSEN).index)
            after = dict(client.run(peak).values())
    assert after.keys() == before.keys(), "A worker was restarted."
    workers = [("Worker", before[pid], after[pid]) for pid in after]
    for who, start, end in [*workers, ("Client", own, peak()[1])]:
        print(f"{who}: peak memory {end / 1e6:.0f} MB, from {start / 1e6:.0f} MB with the libraries loaded")


if __name__ == "__main__":
    main()
