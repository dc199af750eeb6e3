import subprocess
import sys

import pandas as pd
import pytest

import crowdwise as cw

HEAVY = {"scipy", "sklearn", "matplotlib", "numba", "jinja2", "httpx", "PIL", "joblib", "sqlalchemy"}
PROGRAM = """
import atexit, sys
from crowdwise.cli import main
atexit.register(lambda: print(*{name.partition(".")[0] for name in sys.modules}))
main()
"""


def imported(*arguments):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split()), done.stderr


@pytest.fixture
def campaign(tmp_path):
    """One question of each task that can share a campaign, and items with numbers, kinds and text."""
    items = pd.DataFrame({"size": range(12), "kind": list("ab") * 6})
    items["text"] = [f"the quick {k} brown fox jumps over {k % 3} dogs" for k in range(12)]
    questions = pd.DataFrame(
        {
            "question": list("nkst"),
            "task": ["number", "class", "scale", "ticks"],
            "classes": ["", *["1|2|3"] * 3],
        }
    )
    with cw.Campaign.create(tmp_path / "job.db", items=items, questions=questions, annotators=["ana"]) as job:
        job.sheet(job.ask(2)).assign(label="1").to_csv(tmp_path / "sheet.csv", index=False)
    return tmp_path / "job.db"


def test_an_unchanged_status_imports_no_heavy_library(tmp_path):
    labels = pd.DataFrame(
        {"item": list(range(20)) * 3, "annotator": list("abc") * 20, "label": list("xxyxy") * 12}
    )
    cw.Campaign.create(
        path := tmp_path / "job.db", task="class", labels=labels, expert="a", guarantee=0.1
    ).close()
    assert "scipy" in imported("status", path)[0]
    assert not imported("status", path)[0] & HEAVY


def test_tell_imports_no_heavy_library(campaign):
    modules, said = imported("tell", campaign, campaign.with_name("sheet.csv"))
    assert "Recorded 8 new labels" in said
    assert "pandas" in modules
    assert not modules & HEAVY
