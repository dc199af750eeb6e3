"""How fast `run` calls a scripted server on loopback. docs/evaluation/benchmarks.md has the figures.

python benchmarks/judges.py --items 5000
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import crowdwise as cw

SECONDS, AT_ONCE = 0.2, 32


def answer(call):
    time.sleep(SECONDS)
    sure = zlib.crc32(call.prompt.encode()) % 100 / 100
    return f'{{"answer": "{"spam" if "w1 " in call.prompt or sure < 0.1 else "ham"}", "confidence": {sure}}}'


def serve(pipe):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from scripted_judge import scripted

    with scripted(answer) as server:
        pipe.send(server.url)
        pipe.recv()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=5000)
    size, (ours, theirs) = parser.parse_args().items, multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url, words = ours.recv(), np.random.default_rng(0).zipf(1.3, (size, 12)) % 5000
    items = pd.DataFrame({"text": [" ".join(f"w{word}" for word in row) + "." for row in words]})
    for name, terms in {"without features": {"ignore": ["text"]}, "with the text as features": {}}.items():
        with (
            tempfile.TemporaryDirectory() as folder,
            cw.Campaign.create(
                f"{folder}/job.db", items=items, task="class", classes=["spam", "ham"], budget=100, **terms
            ) as job,
        ):
            job.add_judge("lm", url=url, model="m", token_prices=("0.15", "0.60"))
            start, done = time.perf_counter(), job.run(parallel=AT_ONCE)
            rate = done.labels / (time.perf_counter() - start)
        print(
            f"{name}: {done.labels:,} labels at {rate:.0f} a second, {rate * SECONDS / AT_ONCE:.0%} of the "
            "most"
        )
