"""Each way of installing, into a clean environment outside the checkout. `make test-install` runs these."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv"]
CLEAN = {
    name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "CROWDWISE_", "MAKE"))
}
CAMPAIGN = """
from numpy.random import default_rng
from sklearn.datasets import load_diabetes
from crowdwise import Campaign

(items, truth), rng = load_diabetes(return_X_y=True, as_frame=True), default_rng(0)
with Campaign.create("job.db", items=items, task="number", annotators=["ben", "cy", "dee"]) as job:
    for request in job.ask(300):
        job.tell(request.id, rng.normal(truth[request.item], 20))
"""
"""Simulated labels that are numbers, with work still to do."""


def run(*command, cwd, status=0):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Of the working tree, by way of its source archive."""
    run(*UV, "build", "--out-dir", folder := tmp_path_factory.mktemp("dist"), cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git", "oldest"])
def home(request, tmp_path_factory):
    """A folder with an environment, in which the demo has run. By git, it has the last commit."""
    folder = tmp_path_factory.mktemp(request.param)
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    install = [*UV, "pip", "install", "--python", "env/bin/python"]
    if request.param == "git":
        run("env/bin/pip", "install", "--no-compile", f"git+{ROOT.as_uri()}", cwd=folder)
    elif request.param == "wheel":
        run(*install, request.getfixturevalue("wheel"), cwd=folder)
    else:
        oldest = ["--resolution", "lowest-direct", "--requirements", ROOT / "pyproject.toml"]
        run(*install, *oldest, request.getfixturevalue("wheel"), cwd=folder)
    crowdwise(folder, "demo")
    run("env/bin/python", "-c", CAMPAIGN, cwd=folder)
    crowdwise(folder, "export job.db --out tables")
    return folder


def crowdwise(home, arguments, status=0):
    return run("env/bin/crowdwise", *arguments.split(), cwd=home, status=status)


def test_the_demo_comes_from_the_installed_copy(home):
    place = run("env/bin/python", "-c", "import crowdwise; print(crowdwise.__file__)", cwd=home).stdout
    assert Path(place.strip()).is_relative_to(home.resolve())
    assert "<svg" in (home / "demo-output" / "report.html").read_text("utf-8")
    assert set(pd.read_csv(home / "demo-output" / "curve.csv")["policy"]) == {"default", "usual"}


def test_help_and_a_missing_argument(home):
    assert "--budget" in crowdwise(home, "init --help").stdout
    assert "Missing argument" in crowdwise(home, "fit", 2).stderr


@pytest.mark.parametrize("kind", ["number", "class", "target"])
def test_fit_and_predict(home, kind):
    labels = pd.read_csv(home / "tables" / "labels.csv")
    if kind != "number":
        labels["label"] = (labels["label"] > labels["label"].median()).map({True: "high", False: "low"})
    labels.to_excel(home / "labels.xlsx", index=False)
    pd.read_csv(home / "tables" / "items.csv").to_parquet(home / "items.parquet")
    aim = f"--target {labels['annotator'].mode()[0]}" if kind == "target" else ""
    crowdwise(home, f"fit labels.xlsx --items items.parquet --out {kind} {aim}")
    assert (
        crowdwise(home, f"predict {kind} items.parquet").stdout
        == (home / kind / "predictions.csv").read_text()
    )


def test_decimal_commas_and_repeated_words(home):
    """Old releases of pandas and SciPy got these wrong."""
    items = pd.read_csv(home / "tables" / "items.csv")[["item", "bmi"]]
    items["text"] = [f"Patient {row} feels very very {('well', 'tired')[row % 2]}" for row in items.index]
    items.to_csv(home / "messy.csv", index=False, sep=";", decimal=",", float_format="%.4f")
    notes = crowdwise(home, "fit tables/labels.csv --items messy.csv --out messy").stderr
    assert "Used as numbers: bmi." in notes
    assert "(TF-IDF): text." in notes


def test_serve(home):
    secret = crowdwise(home, "annotator invite job.db ana").stdout.strip().rpartition("/")[2]
    command = ["env/bin/crowdwise", "serve", "job.db", "--port", "0"]
    with subprocess.Popen(command, cwd=home, env=CLEAN, stderr=subprocess.PIPE, text=True) as server:
        try:
            started = server.stderr.readline() + server.stderr.readline()
            address = re.search(r"(http://127.0.0.1:\d+)/owner/(\S+)", started)
            assert address, started
            with httpx.Client(base_url=address[1], timeout=120, trust_env=False) as client:
                for path in (f"/a/{secret}", f"/owner/{address[2]}/people"):
                    page = client.get(path).raise_for_status()
                    assert "<form" in page.text
                    scripts = re.findall(r'<script src="([^"]+)"', page.text)
                    assert scripts
                    for script in scripts:
                        source = ROOT / "src" / "crowdwise" / "web" / "static" / Path(script).name
                        assert client.get(page.url.join(script)).content == source.read_bytes()
                own, owner = ({"Authorization": f"Bearer {key}"} for key in (secret, address[2]))
                request = client.post("/api/ask", headers=own).json()["request"]
                client.post(
                    "/api/tell", headers=own, json={"request": request["id"], "label": 150}
                ).raise_for_status()
                status = client.get("/api/status", headers=owner).json()  # A worker process makes this.
                assert status["labels"] == len(pd.read_csv(home / "tables" / "labels.csv")) + 1
                assert "/api/ask" in client.get("/api/openapi.json").json()["paths"]
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("postgres", "status postgresql://127.0.0.1:0/none"),
        ("text", "fit tables/labels.csv --items texts.csv --out none --embeddings tables"),
        ("pictures", "fit tables/labels.csv --items pictures.csv --out none"),
        ("dask", "predict job.db pool.parquet --scheduler tcp://127.0.0.1:0"),
    ],
    ids=["postgres", "text", "pictures", "dask"],
)
def test_a_missing_extra_names_the_install_command(home, extra, arguments):
    items = pd.read_csv(home / "tables" / "items.csv")
    items.to_parquet(home / "pool.parquet")
    texts = [f"Patient {row} feels {('well', 'tired')[row % 2]} today" for row in items.index]
    items.assign(text=texts).to_csv(home / "texts.csv", index=False)
    items.assign(picture_file=str(home / "a.png")).to_csv(home / "pictures.csv", index=False)
    assert re.search(rf"pip install ['\"]\.\[{extra}\]", crowdwise(home, arguments, 2).stderr)


def test_make_demo_in_a_fresh_clone(tmp_path):
    run("git", "clone", ROOT, ".", cwd=tmp_path)
    assert "Labels saved" in run("make", "demo", cwd=tmp_path).stderr
    assert run("git", "status", "--porcelain", cwd=tmp_path).stdout == ""
