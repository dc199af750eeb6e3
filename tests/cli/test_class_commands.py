import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdwise.data import progress
from crowdwise.models.target import inference

REPLAY = "replay labels.csv --items items.csv --truth truth.csv --out out --labels 20"


def table(source):
    return pd.read_csv(source, dtype={"item": str, "estimate": str, "truth": str})


@pytest.fixture
def crowdwise(run):
    """A simulated crowd labels 40 of 60 items: ana is right, ben mostly, and cy guesses."""
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(60, 2)), pd.Index(range(60), name="item"), ["x", "z"])
    truth = pd.Series(np.where(items["x"] > 0, "yes", "no"), items.index, name="truth")
    rows = [
        (item, name, truth[item] if rng.random() < knows else rng.choice(["no", "yes"]))
        for item in range(40)
        for name, knows in {"ana": 1, "ben": 0.8, "cy": 0}.items()
    ]
    pd.DataFrame(rows, columns=["item", "annotator", "label"]).to_csv("labels.csv", index=False)
    items.to_csv("items.csv")
    items.assign(y=truth).to_csv("table.csv")
    truth.to_csv("truth.csv")
    truth[:12].to_csv("gold.csv")
    return run


@pytest.mark.parametrize("options", ["", "--model majority", "--target ana", "--target gold --gold gold.csv"])
def test_fit_learns_classes_and_predict_agrees(crowdwise, options):
    assert "Task: class" in crowdwise(f"fit labels.csv --items items.csv --out out {options}").err
    predictions = table("out/predictions.csv")
    assert list(table("out/consensus.csv"))[:4] == ["item", "estimate", "probability", "labels"]
    assert (predictions["estimate"] == table("truth.csv")["truth"]).mean() > 0.8
    assert predictions["probability"].between(0.5, 1).all()
    assert ("group" in table("out/annotators.csv")) == ("--target" in options)
    assert crowdwise("predict out items.csv").out == Path("out/predictions.csv").read_text()


def test_two_numbers_are_classes_unless_the_task_says_otherwise(crowdwise):
    Path("labels.csv").write_text(Path("labels.csv").read_text().replace("yes", "1").replace(",no", ",0"))
    assert "Task: class (going by" in crowdwise("fit labels.csv --out out").err
    assert set(table("out/consensus.csv")["estimate"]) == {"0", "1"}
    crowdwise("fit labels.csv --out out --task number")
    assert "sd" in table("out/consensus.csv")


@pytest.mark.parametrize(
    "command",
    [
        REPLAY,
        f"{REPLAY} --goal labels --gold gold.csv",
        f"{REPLAY} --target ana",
        f"{REPLAY} --target ana --policy perturbed-chain --policy reweighting",
        f"{REPLAY} --target gold --gold gold.csv --policy default",
        "simulate table.csv --label-column y --out out --labels 20",
    ],
)
def test_a_curve_of_error_rates(crowdwise, command):
    curve = table(io.StringIO(crowdwise(command).out))
    assert list(curve) == ["policy", "repeat", "labels", "spent", "error"]
    assert curve["error"].between(0, 1).all()
    assert curve["labels"].tolist() == [10, 20] * (command.count("--policy") or 3)
    assert curve["error"].min() < 0.35


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit labels.csv --items items.csv --out out --target zoe", "zoe"),
        ("fit labels.csv --items items.csv --out out --target gold", "gold"),
        ("fit labels.csv --items items.csv --out out --target ana --task number", "for classes"),
        ("fit labels.csv --items items.csv --out out --target ana --model majority", "its own model"),
        ("fit labels.csv --out out --target ana", "features"),
        ("fit labels.csv --items items.csv --out out --sweeps 9", "Leave out --sweeps"),
        ("fit labels.csv --out out --model mean", "Choose one of"),
        ("fit labels.csv --out out --task number", "labels.csv, row 2"),
        (f"{REPLAY} --target zoe", "'zoe' has no label in labels.csv"),
        (f"{REPLAY} --target gold", "--gold"),
        (f"{REPLAY} --policy robust-ucb", "Choose one of"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(crowdwise, command, words):
    assert words in crowdwise(command, status=2).err
    assert not Path("out").exists()


def test_a_long_fit_tells_a_log_how_far_it_is_and_which_flag_would_settle_it(crowdwise, monkeypatch):
    monkeypatch.setattr(inference, "WATCHED", 0)
    monkeypatch.setattr(progress, "FIRST_LINE", 0)
    monkeypatch.setattr(progress, "POLL", 0.001)
    fit = "fit labels.csv --items items.csv --out out --target ana --sweeps"
    assert "--sweeps 2000 to the command fit" in crowdwise(f"{fit} 4").err
    told = crowdwise(f"{fit} 2000").err
    assert "of 12,000 done, about" in told
    assert "have not settled" not in told
