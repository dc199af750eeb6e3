import io
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign, CrowdRegressor
from crowdwise.experiments import demo, demo_guarantee

IDS = ["007", "7", "NA", *(f"i{number}" for number in range(37))]
REPLAY = "replay labels.csv --items items.csv --truth truth.csv --out out"


def table(source):
    return pd.read_csv(source, dtype={"item": str}, keep_default_na=False)


@pytest.fixture
def crowdwise(run):
    """Runs a command in a folder with a simulated crowd: 30 of 40 items have three labels."""
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(40, 2)), pd.Index(IDS, name="item"), ["x", "z"])
    truth = (2 * items["x"] + 0.3 * rng.normal(size=40)).rename("truth")
    noise = {"ana": 0.1, "ben": 0.5, "cy": 3}
    rows = [(item, name, rng.normal(truth[item], sd)) for item in IDS[:30] for name, sd in noise.items()]
    pd.DataFrame(rows, columns=["item", "annotator", "label"]).to_csv("labels.csv", index=False)
    items.assign(text="words").to_csv("items.csv")
    items.assign(y=truth).to_csv("table.csv", sep=";", index=False)
    truth.to_csv("truth.csv")
    truth[:5].to_csv("gold.csv")

    return run


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "crowdwise", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "replay" in done.stdout
    assert "typer" in loaded
    assert loaded.isdisjoint({"sklearn", "pandas", "matplotlib", "numpy"})


def test_fit_agrees_with_the_library_and_predict_with_fit(crowdwise):
    printed = crowdwise("fit labels.csv --items items.csv --gold gold.csv --out out")
    assert printed.out == ""
    assert "90 labels of 30 items by 3 annotators" in printed.err
    consensus, annotators = table("out/consensus.csv"), table("out/annotators.csv")
    assert list(consensus)[:4] == ["item", "estimate", "sd", "labels"]
    assert list(annotators)[:5] == ["annotator", "labels", "quality", "quality_low", "quality_high"]
    assert annotators.set_index("annotator")["quality"].idxmin() == "cy"
    assert list(table("out/predictions.csv")["item"]) == IDS
    items, gold = table("items.csv").set_index("item"), table("gold.csv").set_index("item")["truth"]
    model = CrowdRegressor(random_state=0).fit(items, table("labels.csv"), gold=gold)
    assert consensus.set_index("item")["estimate"].to_dict() == pytest.approx(
        model.consensus_["estimate"].to_dict()
    )
    assert crowdwise("predict out items.csv").out == Path("out/predictions.csv").read_text()


def test_a_second_fit_leaves_nothing_of_the_first(crowdwise):
    crowdwise("fit labels.csv --items items.csv --out out")
    crowdwise("fit labels.csv --out out")
    assert not Path("out/predictions.csv").exists()
    assert len(list(Path("out").glob("*.npz"))) == 1
    assert "the same estimate" in crowdwise("predict out items.csv").err


def test_fit_spares_a_file_that_is_not_its_own(crowdwise):
    Path("annotators.csv").write_text("mine")
    assert "not from an earlier fit" in crowdwise("fit labels.csv --out .", status=2).err
    assert Path("annotators.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("command", "policies"),
    [
        (REPLAY, ["default", "random", "usual"]),
        (f"{REPLAY} --goal labels --gold gold.csv --policy default --policy default", ["default"]),
        ("simulate table.csv --label-column y --out out --policy robust-ucb", ["robust-ucb"]),
    ],
)
def test_the_curve_is_printed_and_written(crowdwise, command, policies):
    printed = crowdwise(f"{command} --labels 25 --repeats 2")
    curve = table(io.StringIO(printed.out))
    assert printed.out == Path("out/curve.csv").read_text()
    assert list(curve) == ["policy", "repeat", "labels", "spent", "error", "centred_error"]
    assert curve.iloc[:, :4].to_numpy().tolist() == [
        [policy, repeat, labels, labels]
        for policy in policies
        for repeat in (0, 1)
        for labels in (10, 20, 25)
    ]
    assert (curve["centred_error"] <= curve["error"]).all()
    assert Path("out/curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_the_curve(crowdwise):
    first, again, other = (crowdwise(f"{REPLAY} --labels 20 --policy default --seed {s}").out for s in "112")
    assert first == again != other


@pytest.mark.parametrize("policy", ["default", "random", "usual", "instance", "greedy", "robust-ucb"])
def test_every_policy_can_buy_all_that_was_recorded(crowdwise, policy):
    assert table(io.StringIO(crowdwise(f"{REPLAY} --labels 90 --policy {policy}").out))["labels"].max() == 90


@pytest.mark.parametrize("command", ["fit labels.csv --items items.csv --out out", f"{REPLAY} --labels 10"])
@pytest.mark.parametrize(
    ("file", "row", "words"),
    [
        ("labels.csv", "7,ana,inf", "labels.csv, row 92: 'inf'"),
        ("labels.csv", "07,ana,1", "labels.csv, row 92"),
        ("items.csv", "7,1,1,words", "items.csv, row 42"),
        ("gold.csv", "07,1", "gold.csv, row 7: the item '07' is not in items.csv"),
    ],
)
def test_a_bad_row_is_named(crowdwise, command, file, row, words):
    Path(file).write_text(Path(file).read_text() + row)
    printed = crowdwise(f"{command} --gold gold.csv", status=2)
    assert words in printed.err
    assert (printed.out, printed.err.count("\n"), Path("out").exists()) == ("", 1, False)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit absent.csv --out out", "absent.csv cannot be read"),
        ("fit labels.csv --out items.csv", "is not a folder"),
        ("fit labels.csv --out out --model best", "Choose one of"),
        ("fit labels.csv --out out --task colour", "Choose one of"),
        ("fit labels.csv --items items.csv --out out --basis round", "Choose one of"),
        ("predict . items.csv", "holds no saved model"),
        (f"{REPLAY} --labels 91", "Ask for 90 or fewer"),
        (f"{REPLAY} --labels 0", "--labels"),
        (f"{REPLAY} --labels 9 --policy best", "Choose one of"),
        (f"{REPLAY} --labels 9 --goal best", "Choose one of"),
        ("simulate table.csv --label-column q --labels 9 --out out", "Choose one of 'x', 'z', 'y'"),
        ("simulate truth.csv --label-column truth --labels 9 --out out", "has no features"),
        ("reproduce regression --data . --out out", "housing"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(crowdwise, command, words):
    assert words in crowdwise(command, status=2).err
    assert not Path("out").exists()


@pytest.mark.slow
def test_the_demo_tells_its_story_and_writes_its_files(crowdwise, monkeypatch):
    monkeypatch.setattr(demo, "run_demo", partial(demo.run_demo, labels=60, repeats=1))
    monkeypatch.setattr(demo_guarantee, "run_campaign", partial(demo_guarantee.run_campaign, size=100))
    told = crowdwise("demo --out out").err
    assert all(
        words in told
        for words in (
            "simulated",
            "at most 5% of the 100 labels",
            "of the 50 that",
            "Labels saved",
            "lazy",
            "biased",
        )
    )
    assert {path.name for path in Path("out").iterdir()} == set(demo.RESULTS)
    assert "at most 5% of the 100 labels" in crowdwise("status out/campaign.db").out
    crowdwise("add out/campaign.db --guarantee none")
    assert crowdwise("demo --out out").err == told
    with Campaign.open("out/campaign.db") as campaign:
        assert campaign.ask().stopped == "guarantee"


@pytest.mark.parametrize("name", ["campaign.db", "annotators.csv", "report.html"])
@pytest.mark.parametrize("real", [True, False])
def test_the_demo_spares_the_users_own_files(crowdwise, name, real):
    if real:
        crowdwise(f"init {name} --items items.csv --task number --budget 1 --price 1")
    else:
        Path(name).write_text("annotator\nana\n")
    before = Path(name).read_bytes()
    assert "not from an earlier demo" in crowdwise("demo --out .", status=2).err
    assert Path(name).read_bytes() == before


def test_reproduce_passes_its_options_on_and_prints_the_summary(crowdwise, monkeypatch):
    def echo(data, out, *, repeats, seed, progress):
        progress(1, 2)
        return pd.DataFrame([{"data": data, "out": out, "repeats": repeats, "seed": seed}])

    monkeypatch.setattr("crowdwise.experiments.papers.regression.reproduce_regression", echo)
    printed = crowdwise("reproduce regression --data tables --out out --seed 4")
    assert printed.out == "data,out,repeats,seed\ntables,out,10,4\n"
