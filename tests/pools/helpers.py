"""A simulated pool with columns of every kind, and a crowd that labels it."""

import os
import signal

import numpy as np
import pandas as pd
from distributed import WorkerPlugin

NOISE = {"ana": 0.2, "ben": 0.4, "cy": 0.8}


def _pool(size=1500):
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(3, size))
    things, shop = rng.choice(["kettle", "lamp", "chair"], size), rng.choice(["north", "south"], size)
    columns = {
        "x": x,
        "y": np.where(rng.random(size) < 0.1, np.nan, y),
        "new": rng.random(size) < 0.3,
        "shop": shop,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10, size=size), "D"),
        "text": [f"The {things[k]} {'works' if z[k] > 0 else 'broke'} on day {k % 40}" for k in range(size)],
    }
    items = pd.DataFrame(columns, pd.Index([f"i{k}" for k in range(size)], name="item"))
    return items, pd.Series(x + (z > 0) - (shop == "north"), items.index)


ITEMS, TRUTH = _pool()


def answers(pairs, task):
    said = np.random.default_rng(1).normal(TRUTH[pairs["item"]], pairs["annotator"].map(NOISE))
    return pairs.assign(label=said if task == "number" else np.where(said > 0, "yes", "no"))


def labels(task):
    return answers(
        pd.MultiIndex.from_product([ITEMS.index[:80], NOISE], names=["item", "annotator"]).to_frame(False),
        task,
    )


def play(campaign, rounds=2, n=16):
    """The pairs that were asked."""
    asked = []
    for _ in range(rounds):
        pairs = pd.DataFrame([(r.item, r.annotator) for r in campaign.ask(n)], columns=["item", "annotator"])
        campaign.tell_all(answers(pairs, campaign.task.name))
        asked += pairs.to_numpy().tolist()
    return asked


def write(folder, files=3, items=ITEMS, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for k, rows in enumerate(np.array_split(np.arange(len(items)), files)):
        items.iloc[rows].to_parquet(folder / f"part-{k}.parquet", **options)
    return folder


def same(ours, theirs):
    """To the last digits, which depend on a row's place in a matrix product."""
    pd.testing.assert_frame_equal(
        ours, theirs, rtol=1e-11, atol=1e-12, check_index_type=False, check_dtype=False
    )


class Killer(WorkerPlugin):
    """Kills the first worker that finishes a second task, before it can say so."""

    name = "killer"

    def __init__(self, marker):
        self.marker, self.finished = marker, 0

    def transition(self, key, start, finish, **_):
        self.finished += (start, finish) == ("executing", "memory")
        if self.finished >= 2 and not self.marker.exists():
            self.marker.touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
