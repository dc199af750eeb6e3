"""Pictures as items, with a stand-in for the model. test_pretrained.py has the real one."""

import base64
import io
import re
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from features.tiny_models import accuracies, digits, pixel_model
from PIL import Image

import crowdwise as cw
from crowdwise.data import pictures
from crowdwise.data.progress import progress_to
from crowdwise.features.framing import Framing
from crowdwise.features.picture_model import PictureModel
from crowdwise.formats.tables import read_items


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDWISE_CACHE", str(tmp_path / "cache"))
    return pixel_model(tmp_path / "model")


@pytest.mark.slow
def test_from_a_folder_to_export_pictures_improve_the_consensus_and_are_in_the_report(run, monkeypatch):
    truth, labels = digits(Path("pics"), 200)
    with_pictures, without = accuracies(run, truth, labels, "--embeddings model")
    assert with_pictures > without + 0.1
    page = Path("with/report.html").read_text()
    shown = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)" alt="The picture of ([^"]+)"', page)
    assert (len(shown), page.count("<img"), str(Path.cwd()) in page) == (10, 10, False)
    for content, item in shown:
        small, own = Image.open(io.BytesIO(base64.b64decode(content))), Image.open(f"pics/{item}")
        assert np.abs(np.array(small.convert("L"), int) - np.array(own)).mean() < 8
    shutil.rmtree("pics")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    run("export with.db --out later")
    assert Path("later/consensus.csv").read_bytes() == Path("with/consensus.csv").read_bytes()


def test_a_bad_picture_is_named_once_and_the_rest_go_on(run, monkeypatch, model):
    _, labels = digits(Path("pics"), 30)
    labels.assign(item=labels["item"].str.removesuffix(".png")).to_csv("labels.csv", index=False)
    Path("pics/0001.png").write_bytes(Path("pics/0001.png").read_bytes()[:60])
    Image.new("1", (10_000, 9_000)).save("pics/0002.png")
    Image.new("RGB", (9, 9)).save("pics/0003.png", "PPM")
    Path("pics/photo.heic").touch()
    said = run("fit labels.csv --items pics --embeddings model --out out").err
    for cause in (
        "0001.png cannot be read: it is damaged",
        "0002.png cannot be read: it has over",
        "0003.png",
    ):
        assert said.count(cause) == 1
    assert "photo.heic" in said
    assert len(pd.read_csv("out/consensus.csv")) == 30
    again = run("predict out pics")
    assert again.out.replace(".png", "") == Path("out/predictions.csv").read_text()
    assert "0001.png cannot be read" in again.err

    with (model / "model.onnx").open("ab") as file:
        file.write(b"\x32\x01x")  # A field of documentation.
    assert "has changed" in run("predict out pics", 2).err
    monkeypatch.setitem(sys.modules, "safetensors", None)
    assert "pip install '.[pictures]'" in run("fit labels.csv --items pics --out out", 2).err
    run("fit labels.csv --items pics --out out --ignore picture_file")


def test_the_cache_goes_by_content_and_survives_damage(model, tmp_path, monkeypatch):
    digits(tmp_path / "pics", 3)
    paths, named = sorted(map(str, (tmp_path / "pics").iterdir())), PictureModel.named(model)
    runs, steps, run = [], [], PictureModel._run
    monkeypatch.setattr(PictureModel, "_run", lambda *arguments: runs.append(1) or run(*arguments))
    with progress_to(lambda _: nullcontext(lambda *step: steps.append(step))):
        first, _ = named.embed(paths)
    assert steps == [(1, 3), (2, 3), (3, 3)]
    np.testing.assert_equal(named.embed(paths)[0], first)
    assert len(runs) == 3
    for file in (tmp_path / "cache").glob("*/*/*"):
        file.write_bytes(file.read_bytes()[:-4])
    shutil.copy(paths[0], paths[1])
    np.testing.assert_equal(named.embed(paths)[0], first | {paths[1]: first[paths[0]]})
    assert len(runs) == 5


@pytest.mark.parametrize(
    ("named", "ids"),
    [
        ([], ["cats/a.png", "dogs/b.JPG"]),
        (["a.png"], ["a.png", "b.JPG"]),
        (["dogs/b"], ["cats/a", "dogs/b"]),
        (["b", "other"], ["a", "b"]),
    ],
)
def test_ids_are_spelt_as_the_labels_have_them_unless_two_would_be_one(tmp_path, named, ids):
    for name in ("cats/a.png", "dogs/b.JPG", ".hidden/c.png", "cats/._a.png"):
        (file := tmp_path / "pics" / name).parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert read_items(tmp_path / "pics", None, named).index.tolist() == ids
    (tmp_path / "pics/dogs/a.png").touch()
    assert read_items(tmp_path / "pics", None, ["a"]).index.tolist() == ["cats/a", "dogs/a", "dogs/b"]


def test_a_campaign_takes_more_pictures_but_none_twice(run):
    _, labels = digits(Path("pics"), 12)
    labels.assign(item=labels["item"].str.removesuffix(".png")).to_csv("labels.csv", index=False)
    run("init job.db --items pics --labels labels.csv --task class --embeddings model")
    assert "in the campaign already" in run("add job.db --items pics", 2).err
    Path("more").mkdir()
    shutil.copy("pics/0000.png", "more/new.png")
    assert "Added 1 item" in run("add job.db --items more").err
    with cw.Campaign.open("job.db") as job:
        assert job.items().index[-1] == "new"


def test_paths_in_any_other_column_are_not_opened(tmp_path):
    _, labels = digits(tmp_path / "pics", 12)
    items = cw.read_items(tmp_path / "pics").rename(columns={"picture_file": "image"})
    assert "Left out as links, file paths" in cw.CrowdClassifier().fit(items, labels).notes_[0]


def test_a_picture_is_seen_as_a_browser_shows_it():
    def seen(picture, **options):
        picture.save(content := io.BytesIO(), "PNG", **options)
        return np.array(pictures.decoded(content.getvalue()))[..., 0].tolist()

    (turned := Image.Exif())[0x0112] = 6
    assert seen(Image.fromarray(np.array([[0, 9]], np.uint8)), exif=turned) == [[0], [9]]
    assert seen(Image.new("RGBA", (1, 1))) == [[255]]
    assert seen(Image.fromarray(np.array([[0, 1000, 5000]], np.uint16))) == [[0, 51, 255]]


def test_a_long_strip_is_cropped_to_its_middle():
    settings = {
        "size": {"shortest_edge": 256},
        "crop_size": 224,
        "do_center_crop": True,
        "do_normalize": False,
    }
    strip = np.zeros((1, 100_000, 3), np.uint8)
    strip[:, 49_990:50_010] = 255
    np.testing.assert_array_equal(Framing.of(settings)(Image.fromarray(strip)), np.ones((3, 224, 224)))
