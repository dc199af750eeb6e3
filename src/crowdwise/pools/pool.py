"""A pool of items, as its users see it."""

import os
import shutil
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.data.places import shown
from crowdwise.errors import CrowdwiseError, InputError, choose
from crowdwise.formats.files import check_folder
from crowdwise.planning.shortlist import BY_LOT, DEFAULT, PUBLISHED, Rule
from crowdwise.pools import jobs
from crowdwise.pools.cluster import LazyPart, each
from crowdwise.pools.folders import Folder, read_folder
from crowdwise.pools.ids import Hashes, either_way
from crowdwise.pools.jobs import Snapshot
from crowdwise.pools.parts import Part

POLICIES = {"default": DEFAULT, "instance": PUBLISHED, "random": BY_LOT}
IDS_COMPARED = 1_000_000
"""Between partitions, shared out evenly. Within a partition all are."""
FEWEST_COMPARED = 100


class Pool:
    """Items that need not fit in memory: a folder of Parquet files, one such file, or a Dask DataFrame.

    While a Dask `Client` is active, its cluster does the work. Otherwise this process does, a partition at a
    time. The result is the same either way, however the items are partitioned.

    item_column: the column of the ids. By default it is `item`, or else the index.
    """

    def __init__(self, source: Any, item_column: str | None = None) -> None:
        self._folder, self._frame = None, None
        if isinstance(source, str | os.PathLike):
            self._folder = read_folder(Path(source), item_column)
            self._columns: list[Hashable] = list(self._folder.columns)
        elif hasattr(source, "to_delayed") and hasattr(source, "columns"):
            self._frame, self._id = source, item_column or ("item" if "item" in source.columns else None)
            if self._id is not None and self._id not in source.columns:
                if self._id != source.index.name:
                    raise InputError(f"The Dask DataFrame has no column {shown(self._id)}.")
                self._id = None
            self._columns = [name for name in source.columns if name != self._id]
        else:
            raise InputError(
                f"A pool is a folder of Parquet files or a Dask DataFrame, not a {type(source).__name__}."
            )

    def __len__(self) -> int:
        return self._size

    def predictions(self, model: object) -> Iterator[pd.DataFrame]:
        """The predictions of an estimator or a campaign, as one table for each partition, in order."""
        snapshot, columns = self._ready(model)
        tables = each(partial(jobs.predicted, snapshot, columns), self._parts(columns))
        return (table for table in tables if table is not None)

    def predict(self, model: object, out: str | os.PathLike[str]) -> None:
        """Have the workers write the `predictions` as Parquet files, into a folder that is new or empty."""
        folder = Path(os.path.abspath(Path(out).expanduser()))
        check_folder(folder)
        if self._folder is not None and folder.resolve().is_relative_to(self._folder.path.resolve()):
            raise InputError(f"{folder} is inside the pool, and would become part of it. Choose another.")
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Empty it, or choose another folder.")
        snapshot, columns = self._ready(model)
        draft = folder / "_unfinished"
        try:
            draft.mkdir(parents=True)
            try:
                names = list(each(partial(jobs.written, snapshot, columns, draft), self._parts(columns)))
                for number, name in enumerate(filter(None, names)):
                    (draft / name).rename(folder / f"part-{number:06}.parquet")
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        except OSError as error:
            raise CrowdwiseError(f"{folder} cannot be written: {error.strerror or error}.") from error

    def choose(
        self,
        model: object,
        n: int,
        *,
        policy: str = "default",
        exclude: Iterable[Hashable] = (),
        seed: int = 0,
    ) -> pd.DataFrame:
        """The `n` items that a fitted estimator should have labelled next, best first, with their columns.

        policy: "default" takes the best of 30 n random items, since the best of all tend to be outliers.
            "instance", for numbers, takes the largest xᵀΛ⁻¹x of the whole pool. "random" draws by lot.
        exclude: the ids to leave out, besides those that the model has labels or gold for.
        """
        from crowdwise.estimators.base import CrowdEstimator, generator

        if not isinstance(model, CrowdEstimator):
            raise InputError("Give a fitted estimator to choose items for. A campaign chooses in `ask`.")
        if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
            raise InputError(f"The number of items must be a whole number, 1 or more, not {shown(n)}.")
        rule, snapshot = choose(POLICIES, policy, "pool policy"), _snapshot(model)
        if rule is PUBLISHED and policy not in snapshot.task.methods:
            raise InputError("The policy 'instance' is for numbers. For classes, take the default.")
        taken = {*model.consensus_.index, *([exclude] if isinstance(exclude, str) else exclude)}
        return draw(self, int(n), rule, snapshot, taken, generator(seed))

    def _ready(self, model: object) -> tuple[Snapshot, list[Hashable]]:
        snapshot = _snapshot(model)
        check_ids(self)
        return snapshot, snapshot.needs(self._columns)

    @cached_property
    def _size(self) -> int:
        return sum(each(jobs.count, self._parts([]))) if self._folder is None else self._folder.size

    def _parts(self, columns: list[Hashable]) -> Sequence[Part | LazyPart]:
        """Of a DataFrame, only the ids and these columns are computed."""
        if self._folder is not None:
            return self._folder.parts
        assert self._frame is not None
        pieces = self._frame[columns if self._id is None else [self._id, *columns]].to_delayed()
        return [LazyPart(f"partition {k} of the pool", self._id, piece) for k, piece in enumerate(pieces)]


def folder_of(pool: Pool) -> Folder | None:
    """None for a Dask DataFrame."""
    return pool._folder


def draw(
    pool: Pool,
    n: int,
    rule: Rule,
    model: Snapshot | None,
    taken: Collection[Hashable],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The best `n` items that are not `taken`, best first."""
    share = 1.0
    if rule.compared is not None:
        # Chance decides how many lots fall within the share. With this margin, too few is a freak.
        share = max(rule.compared * n, n + 7 * n**0.5 + 22) / max(len(pool) - len(taken), 1)
    salt, best = int(rng.integers(2**63)), None
    job = jobs.Shortlist(n, rule, model, pool._columns, share, salt, either_way(taken))
    for ranked in each(job, pool._parts(pool._columns)):
        best = best if ranked is None else ranked.best(n, best)
    return _table(pool, [] if best is None else [best.items])


def find(pool: Pool, ids: Iterable[Hashable]) -> pd.DataFrame:
    """Those of these items that the pool has, by id."""
    return _table(pool, _found(pool, either_way(ids), pool._columns)).sort_index()


def check_ids(pool: Pool) -> None:
    """The same ids are compared from every partition, so a copied file or a restarted count is seen."""
    parts = pool._parts([])
    most = max(IDS_COMPARED // len(parts), FEWEST_COMPARED)
    seen = np.sort(np.concatenate(list(each(partial(jobs.lowest_hashes, most), parts))))
    if len(twice := seen[1:][seen[1:] == seen[:-1]]):
        _table(pool, _found(pool, twice[:1], []))


def _found(pool: Pool, wanted: Hashes, columns: list[Hashable]) -> list[pd.DataFrame]:
    return [
        table for some in each(partial(jobs.found, wanted, columns), pool._parts(columns)) for table in some
    ]


def _table(pool: Pool, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Refuses a repeated id."""
    table = pd.concat(tables) if tables else pd.DataFrame(columns=pool._columns).rename_axis("item")
    table.attrs = {"source": "the pool" if pool._folder is None else str(pool._folder.path)}
    if table.index.has_duplicates:
        name = table.index[table.index.duplicated()][0]
        places = [one.attrs["source"] for one in _found(pool, either_way([name]), [])]
        raise jobs.repeated(name, places[0], places[-1])
    return table


def _snapshot(model: object) -> Snapshot:
    from crowdwise.estimators.base import CrowdEstimator

    if isinstance(model, CrowdEstimator):
        state = model._state
        return Snapshot.of(state.task, state.columns, state.feature_map, state.predictor)
    if not hasattr(model, "_snapshot"):
        raise InputError(f"Give a fitted estimator or a campaign, not a {type(model).__name__}.")
    return model._snapshot()
