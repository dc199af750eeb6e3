"""How long `tell`, `status` and `ask` take as commands, on simulated campaigns of 3,000 and a million labels.

python benchmarks/commands.py [--case NAME]... [--labels N] [--repeats R] [--keep FOLDER]

Each figure is the least CPU time (user and system) of several runs of a new process. In a campaign that was
"told", every label is a request with a bonus, and its answer is a record of its own. With 5 labels an item,
the large campaign has 200,000 items. Without --case it runs a choice of them that takes under 3 minutes.
"""

import argparse
import io
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise import Campaign
from crowdwise.campaign.storage import records
from crowdwise.campaign.storage.codec import encode

SMALL, PER_ITEM, ANNOTATORS, CLASSES, BATCH = 3_000, 5, 100, list("abcd"), 100
CASES = [f"{task}-{way}" for task in ("class", "number") for way in ("told", "imported", "guarantee")]
USUAL = ["class-told", "number-imported"]
ROWS = "tell", "status", "status --json", "status after tell", "status, no cache", "ask", "first opening"
COMMAND = [sys.executable, "-m", "crowdwise"]


@dataclass(frozen=True)
class Crowd:
    task: str
    truth: np.ndarray
    noise: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, task: str, items: int) -> "Crowd":
        """The last annotator is always right, and is the expert where there is one."""
        rng = np.random.default_rng(0)
        truth = rng.integers(len(CLASSES), size=items) if task == "class" else rng.normal(size=items)
        return cls(task, truth, np.append(rng.uniform(0.1, 0.6, ANNOTATORS), 0), rng)

    def codes(self, item: np.ndarray, annotator: np.ndarray) -> np.ndarray:
        if self.task == "number":
            return (self.truth[item] + self.rng.normal(0, 2 * self.noise[annotator])).round(3)
        slips = self.rng.random(len(item)) < self.noise[annotator]
        return np.where(slips, self.rng.integers(len(CLASSES), size=len(item)), self.truth[item])

    def labels(self, item: np.ndarray, annotator: np.ndarray) -> np.ndarray:
        codes = self.codes(item, annotator)
        return codes if self.task == "number" else np.array(CLASSES)[codes]

    def filled(self, sheet: str) -> pd.DataFrame:
        table = pd.read_csv(io.StringIO(sheet))
        item, annotator = (table[column].str[1:].astype(int).to_numpy() for column in ("item", "annotator"))
        return table.assign(label=self.labels(item, annotator))


def build(path: Path, case: str, labels: int) -> Crowd:
    task, way = case.split("-")
    crowd = Crowd.of(task, items := labels // PER_ITEM)
    item = np.repeat(np.arange(items), PER_ITEM)
    steps = crowd.rng.integers(1, ANNOTATORS // PER_ITEM, (items, PER_ITEM)).cumsum(axis=1)
    annotator = ((steps + crowd.rng.integers(ANNOTATORS, size=(items, 1))) % ANNOTATORS).ravel()
    ids, names = np.array([f"i{k}" for k in range(items)]), np.array([f"p{k}" for k in range(ANNOTATORS + 1)])
    terms = {"task": task, "budget": 10**7, "price": "0.05", "annotators": names[:-1].tolist()}
    terms |= {"classes": CLASSES} if task == "class" else {}
    terms |= {"bonus": "0.02"} if way == "told" else {}
    with Campaign.create(path, items=ids.tolist(), **terms) as campaign:
        if way != "told":
            given = {"item": ids[item], "annotator": names[annotator], "label": crowd.labels(item, annotator)}
            campaign.add_labels(pd.DataFrame(given))
        if way == "guarantee":
            campaign.add_annotators({str(names[-1]): "1"})
            campaign.add_expert(str(names[-1]))
            campaign.set_guarantee(0.05, tolerance=1 if task == "number" else None)
            while not campaign.progress().forecasts:  # Past the first audit, after which `ask` needs a fit.
                campaign.tell_all(crowd.filled(campaign.sheet(campaign.ask(10_000)).to_csv(index=False)))
    if way == "told":
        tell_one_by_one(path, item.tolist(), annotator.tolist(), crowd.codes(item, annotator).tolist())
    return crowd


def tell_one_by_one(path: Path, item: list[int], annotator: list[int], values: list[float]) -> None:
    """Writes the records that `ask` and `tell` would, without the hours that so many calls take."""
    now = time.time()
    answer = encode(records.Answered(["<>"], ["<>"], now, [4.5]), mark="<>")[0].replace('"<>"', "%s")

    def bodies():
        for first in range(0, len(item), BATCH):
            batch = slice(first, first + BATCH)
            yield encode(records.Asked(item[batch], annotator[batch], now), mark=os.urandom(8).hex())[0]
            for number in range(len(item))[batch]:
                yield answer % (number, float(values[number]), f'"{os.urandom(8).hex()}"')

    with closing(sqlite3.connect(path)) as database, database:
        (length,) = database.execute("SELECT count(*) FROM crowdwise_journal").fetchone()
        database.executemany("INSERT INTO crowdwise_journal VALUES (?, ?, NULL)", enumerate(bodies(), length))


def timed(*command: object) -> tuple[float, str]:
    """Its CPU seconds, and what it printed."""
    before = os.times()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system,
        done.stdout,
    )


def measure(path: Path, crowd: Crowd, repeats: int) -> dict[str, float]:
    """`ask` runs once less than the others, and what needs a state that it ends only once."""
    times: dict[str, list[float]] = {}

    def run(name: str, *command: object) -> str:
        seconds, printed = timed(*command)
        times.setdefault(name, []).append(seconds)
        return printed

    def tell(rows: pd.DataFrame) -> None:
        rows.to_csv(path.with_suffix(".csv"), index=False)
        run("tell", *COMMAND, "tell", path, path.with_suffix(".csv"))

    run("first opening", *COMMAND, "ask", path, "--open")
    for _ in range(max(repeats - 1, 1)):
        sheet = crowd.filled(run("ask", *COMMAND, "ask", path, "-n", 20))
        tell(sheet[:10])
    fresh = run("status, no cache", *COMMAND, "status", path)
    for _ in range(repeats):
        run("import pandas", sys.executable, "-c", "import pandas")
        if run("status", *COMMAND, "status", path) != fresh:
            sys.exit("The cached status differs from the one that was worked out.")
        run("status --json", *COMMAND, "status", path, "--json")
    tell(sheet[10:])
    run("status after tell", *COMMAND, "status", path)
    return {name: min(seconds) for name, seconds in times.items()}


def megabytes(*paths: Path) -> str:
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--labels", type=int, default=1_000_000, help="in the large campaign")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder to leave the campaigns in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for case in options.case or USUAL:
            found = []
            for labels in (SMALL, options.labels):
                path = Path(options.keep or temporary, f"{case}-{labels}.db")
                found.append(measure(path, build(path, case, labels), options.repeats))
            small, large = found
            pandas = min(small.pop("import pandas"), large.pop("import pandas"))
            cache = megabytes(*Path(f"{path}-cache").iterdir())
            print(f"\n{case}: import pandas {pandas:.2f} s. Large file {megabytes(path)}, its cache {cache}.")
            print(f"{'CPU seconds':18}{SMALL:>10,}{'/ pandas':>10}{options.labels:>12,}{'/ small':>10}")
            for name in ROWS:
                one, other = small[name], large[name]
                print(f"{name:18}{one:10.2f}{one / pandas:10.2f}{other:12.2f}{other / one:10.2f}", flush=True)


if __name__ == "__main__":
    main()
