import pytest
from features.tables import reviews

COMMANDS = [
    "fit labels.csv --items items.csv --out out",
    "init c.db --items items.csv --task number --budget 5 --price 1",
    "replay labels.csv --items items.csv --truth truth.csv --labels 10 --policy random --out out",
    "simulate table.csv --label-column truth --labels 10 --policy random --out out",
]


@pytest.fixture(autouse=True)
def _files(run):
    items, labels, truth = reviews(120)
    items = items.fillna(0)
    items.to_csv("items.csv")
    labels.to_csv("labels.csv", index=False)
    truth.rename("truth").to_csv("truth.csv")
    items.assign(truth=truth).to_csv("table.csv")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_columns_are_named_and_can_be_left_out(run, command):
    refusal = " ".join(run(f"{command} --embeddings ./absent", status=2).err.split())
    assert "is not a folder" in refusal or "pip install" in refusal
    said = " ".join(run(f"{command} --ignore weight --ignore price").err.split())
    for note in ("as asked: price, weight.", "(TF-IDF): text.", "categories: colour.", "dates: day."):
        assert note in said
