"""Pools worked through in this process, against the same items in memory."""

import pickle
import shutil

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pools.helpers import ITEMS, labels, same, write

from crowdwise import CrowdRegressor, InputError, Pool
from crowdwise.models.linear import with_intercept
from crowdwise.planning.shortlist import trusted_doubt
from crowdwise.pools.pool import _snapshot

PLAIN = ITEMS[["x"]]


@pytest.fixture(scope="module")
def plain():
    return CrowdRegressor().fit(PLAIN, labels("number"))


def predicted(pool, model):
    return pd.concat(pool.predictions(model))


@pytest.mark.parametrize("name", ["number", "class", "target"])
def test_predictions_equal_those_in_memory(folder, models, name, tmp_path):
    expected = models[name].predict_table(ITEMS)
    same(predicted(Pool(folder), models[name]), expected)
    Pool(folder).predict(models[name], tmp_path / "out")
    same(pd.read_parquet(tmp_path / "out").set_index("item"), expected)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"part-00000{k}.parquet" for k in range(3)
    ]


def test_no_layout_changes_a_result(folder, models, tmp_path, monkeypatch):
    monkeypatch.setattr("crowdwise.pools.folders.PART_ROWS", 400)
    shuffled = ITEMS.sample(frac=1, random_state=0)
    shuffled.to_parquet(tmp_path / "one.parquet", row_group_size=330)
    shuffled.reset_index().to_parquet(tmp_path / "by-shop", partition_cols=["shop"])
    frame = dd.from_pandas(shuffled.reset_index(), 2)
    others = [Pool(tmp_path / "one.parquet"), Pool(tmp_path / "by-shop"), Pool(frame)]
    assert [len(pool._parts([])) for pool in others] == [3, 2, 2]
    model = models["number"]
    chosen = {
        name: Pool(folder).choose(model, 7, policy=name).index for name in ("default", "instance", "random")
    }
    for pool in others:
        assert len(pool) == len(ITEMS)
        same(predicted(pool, model).loc[ITEMS.index], model.predict_table(ITEMS))
        for name, ids in chosen.items():
            assert list(pool.choose(model, 7, policy=name).index) == list(ids)


def test_the_published_rule_is_exact_over_the_whole_pool(folder, models):
    model = models["published"]
    design = pd.DataFrame(with_intercept(model._features(ITEMS)), ITEMS.index)[80:]
    variance = design.apply(lambda x: x @ model._state.predictor.covariance @ x, axis=1)
    best = variance.sort_values(ascending=False).index
    chosen = Pool(folder).choose(model, 20, policy="instance", exclude=best[:3])
    same(chosen, ITEMS.loc[best[3:23]])


@pytest.mark.parametrize("name", ["number", "class", "target"])
def test_the_default_takes_doubtful_items_that_have_no_label(folder, models, name):
    model, pool = models[name], Pool(folder)
    usual = len(model._state.feature_map.columns)
    doubt = pd.Series(trusted_doubt(model._state.predictor, model._features(ITEMS), usual), ITEMS.index)[80:]
    chosen = pool.choose(model, 10).index
    assert doubt[chosen].is_monotonic_decreasing
    assert doubt[chosen].min() > doubt.quantile(0.9)
    assert list(pool.choose(model, 10, seed=1).index) != list(chosen)
    assert sorted(pool.choose(model, 5000).index) == sorted(doubt.index)


def test_the_default_passes_over_the_outliers_that_the_published_rule_takes(plain, tmp_path):
    wild = PLAIN.assign(x=np.where(np.arange(len(PLAIN)) % 10, PLAIN["x"], 50))
    pool = Pool(write(tmp_path, items=wild))
    assert (pool.choose(plain, 20, policy="instance")["x"] == 50).all()
    assert pool.choose(plain, 20)["x"].abs().between(1, 2).all()


def test_no_label_or_annotator_goes_out(models):
    for model in models.values():
        sent = pickle.dumps(_snapshot(model))
        assert b"i79" not in sent
        assert b"\x03ben" not in sent
    assert _snapshot(models["target"]).predictor.z.shape[2] == 1


def test_ids_in_every_form(plain, tmp_path):
    counted = PLAIN.set_axis(pd.RangeIndex(5, 5 + len(PLAIN), name="item"))
    (tmp_path / "counted").mkdir()
    for k, start in enumerate(range(0, len(counted), 125)):  # Twelve files: part-10 must follow part-9.
        counted[start : start + 125].to_parquet(tmp_path / "counted" / f"part-{k}.parquet")
    counted[:0].to_parquet(tmp_path / "counted" / "empty.parquet")
    (tmp_path / "counted" / "_SUCCESS").touch()
    pool = Pool(tmp_path / "counted")
    same(predicted(pool, plain), plain.predict_table(counted))
    left = pool.choose(plain, 9, exclude=[*range(7, 1000), *map(str, range(1000, 2000)), "006"])
    assert sorted(left.index) == [5, 6]

    named = PLAIN.rename_axis("sku")
    pools = [
        Pool(write(tmp_path / "index", 1, named)),
        Pool(write(tmp_path / "column", 1, named.reset_index()), "sku"),
        Pool(dd.from_pandas(named, 2, sort=False)),
    ]
    for pool in pools:
        same(predicted(pool, plain), plain.predict_table(PLAIN))


def _other(change):
    return lambda folder: change(PLAIN[:5].rename(index="new-{}".format)).to_parquet(folder / "z.parquet")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "There is no pool at"),
        (lambda f: [path.unlink() for path in f.iterdir()], "no .parquet file"),
        (lambda f: (f / "z.parquet").write_text("item,x"), r"z.parquet cannot be read: it is damaged"),
        (
            lambda f: shutil.copy(f / "part-0.parquet", f / "z.parquet"),
            r"in both .*part-0.parquet and .*z.parq",
        ),
        (_other(lambda t: t.rename(index={"new-i3": "i1499"})), r"'i1499' is in both .*part-2.parquet and"),
        (_other(lambda t: t.rename(index={"new-i3": "new-i1"})), r"'new-i1' is twice in .*z.parquet"),
        (_other(lambda t: t.rename(index={"new-i3": None})), r"z.parquet, row 4: the item id is missing"),
        (
            _other(lambda t: t.assign(more=1)),
            r"z.parquet has the column 'more', and .*part-0.parquet has not",
        ),
        (
            _other(lambda t: t.assign(x="a")),
            r"'x' holds numbers in .*part-0.parquet, but text in .*z.parquet",
        ),
        (_other(lambda t: t.assign(x=np.inf)), r"z.parquet, item 'new-i0', column x: inf is not a finite"),
        (lambda f: write(f, items=PLAIN.rename(columns={"x": "w"})), "lacks columns that the model uses: x"),
        (lambda f: write(f, items=PLAIN, index=False), "no column of item ids among 'x'"),
        (
            lambda f: write(f, items=PLAIN.set_axis(PLAIN["x"].rename("item"))),
            "all text or all whole numbers",
        ),
        (lambda f: write(f, items=PLAIN[:0]), "has no items"),
    ],
)
def test_a_bad_pool_is_named_and_nothing_is_written(plain, tmp_path, spoil, message):
    spoil(write(tmp_path / "pool", items=PLAIN))
    with pytest.raises(InputError, match=message):
        Pool(tmp_path / "pool").predict(plain, tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_a_copied_file_is_seen_even_where_only_some_ids_are_compared(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("crowdwise.pools.pool.IDS_COMPARED", 10)
    shutil.copy(write(tmp_path, items=PLAIN) / "part-1.parquet", tmp_path / "z.parquet")
    with pytest.raises(InputError, match="is in both"):
        Pool(tmp_path).predictions(plain)


def test_bad_arguments(folder, models, plain, tmp_path):
    pool = Pool(folder)
    (tmp_path / "mine.txt").touch()
    for call, message in [
        (lambda: Pool(ITEMS), "not a DataFrame"),
        (lambda: Pool(folder, "sku"), "has no column 'sku'"),
        (lambda: pool.predict(plain, tmp_path), "is not empty"),
        (lambda: pool.predict(plain, folder / "out"), "inside the pool"),
        (lambda: pool.predictions("model"), "fitted estimator or a campaign"),
        (lambda: pool.choose(plain, 0), "1 or more"),
        (lambda: pool.choose(plain, 1, policy="best"), "default, instance, random"),
        (lambda: pool.choose(models["class"], 1, policy="instance"), "is for numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
