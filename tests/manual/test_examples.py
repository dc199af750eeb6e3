"""Every `sh` and `python` example runs as printed. A page's examples share a folder, and run in order."""

import inspect
import json
import os
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from manual import inputs
from manual.pages import ROOT, WRITTEN, blocks, commands, lines, name
from manual.shell import Shell

from crowdwise import Campaign
from crowdwise.judges.forms import Form
from crowdwise.judges.judge import Item, Setting
from crowdwise.judges.prompts import Prompt
from crowdwise.tasks import task_named

NOT_RUN = {
    r"make (demo|test|bench)\b": "It installs packages. `make test-install` tries `make demo`.",
    r"pip install ": "It installs packages.",
    r"crowdwise init photos": "It downloads a picture model. `make test-pictures` runs it.",
    r"crowdwise reproduce ": "It takes minutes. The experiments' own tests run it at a small size.",
    r"crowdwise replay DATA/": "It is a measurement on a real crowd, and takes minutes.",
    r"crowdwise (judge|run) ": "It needs a language model. tests/judges runs it.",
    r"crowdwise sync |export LABEL_STUDIO_": "It needs a Label Studio. tests/integrations runs it.",
}
"""The shell lines that are only checked against the real commands, variables, targets and extras."""

TEXT = {
    "You sort support tickets.": "A judge's prompt, which a test below renders.",
    "labels.example.org {": "The settings of a TLS proxy.",
    "https://labels.example.org/prolific": "A link to give to Prolific.",
    "pip install '.[dask]'": "It starts a cluster on a fixed port. tests/pools starts its own.",
    "with dask.distributed.Client(": "It needs that cluster.",
}
"""How each block that is fenced as plain text starts, and why it is not run."""


OPENING = 40
"""The characters at the start of a quoted output that must be printed here too, on other data."""


def is_run(line):
    return not any(re.match(pattern, line) for pattern in NOT_RUN)


def shell_lines(page):
    return [line for language, text in blocks(page) if language == "sh" for line in lines(text)]


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    for variable in ("CROWDWISE_URL", "CROWDWISE_OWNER_SECRET"):
        monkeypatch.delenv(variable, raising=False)
    inputs.write_files()
    shell = Shell()
    yield shell
    shell.stop()


def has_examples(page):
    return any(map(is_run, shell_lines(page))) or any(language == "python" for language, _ in blocks(page))


@pytest.mark.parametrize("page", list(filter(has_examples, WRITTEN)), ids=name)
def test_examples_run(page, shell, request, capfd):
    script = "\n".join(shell_lines(page))
    if " job.db" in script and "init job.db" not in script:
        inputs.write_campaign("job.db")
    if "--embeddings" in script:
        request.getfixturevalue("sentence_model")
    names = {}
    for language, text in blocks(page):
        if language == "sh":
            shell.run("\n".join(filter(is_run, lines(text))))
        elif language == "python" and (file := re.match(r"# (\w+\.py)\n", text)):
            assert f"python {file[1]}" in script
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
    if name(page) in CLAIMS:
        CLAIMS[name(page)](names)
    quoted = [text for language, text in blocks(page) if language == "output"]
    if any(text.startswith("With 95% confidence") for text in quoted):
        asking_again_meets_the_guarantee()
        shell.run("crowdwise status check.db")
    printed = wording(shell.printed + capfd.readouterr().err)
    for text in quoted:
        assert text, "Run docs/scripts/outputs.py."
        assert wording(text)[:OPENING] in printed, text


def wording(text):
    """Without figures and line breaks, which depend on the data."""
    return " ".join(re.sub(r"\d[\d,.]*", "", text).split())


def last_months_labels_settle_a_tie(names):
    for labels in (["yes", "no"], ["no", "yes"]):
        both = pd.concat([names["history"], names["today"].assign(label=labels)])
        assert names["CrowdClassifier"]().fit(None, both).probabilities_.loc["new", labels[0]] > 0.75


def careful_annotators_get_the_work_and_the_bonus(names):
    job = names["job"]
    people, pay = job.annotators(), job.pay(final=True).table
    assert people["quality"].idxmin() == "dee"
    assert people["labels"][["ana", "ben"]].sum() > 0.6 * people["labels"].sum()
    assert pay["bonus"]["ana"] > 0 == pay["bonus"]["dee"]
    assert job.ask().stopped == "budget"
    assert os.path.exists("results/report.html")
    with Campaign.open("job.db") as campaign:
        assert campaign.status().labels == 50


def asking_again_meets_the_guarantee():
    truth = pd.Series(inputs.votes(inputs.TRUTH), inputs.TRUTH.index)
    assert os.path.exists("checked/guarantee.csv")
    with Campaign.open("check.db") as campaign:
        assert campaign.score(truth)["error"] > 0.05
        while requests := campaign.ask(20):
            campaign.tell_all(campaign.sheet(requests).assign(label=[truth[one.item] for one in requests]))
        assert requests.stopped == "guarantee"
        assert campaign.score(truth)["error"] <= 0.05


def the_audit_measures_the_error(names):
    error = names["model"].error_
    assert (error.basis, error.audited) == ("audit", inputs.AUDITED)
    assert json.loads(Path("from-python/summary.json").read_text())["error"] == pytest.approx(vars(error))
    assert json.loads(Path("results/summary.json").read_text())["error"]["audited"] == inputs.AUDITED


def the_campaign_takes_the_audit(names):
    with Campaign.open("reviews.db") as campaign:
        assert campaign.progress().error.audited == inputs.AUDITED


def the_labels_are_paid_for(names):
    with Campaign.open("job.db") as campaign:
        assert campaign.payouts()[0].table["labels"].sum() == 40
    assert os.path.exists("paid/payout-1/payout.csv")


def the_program_labels_every_item(names):
    with Campaign.open("job.db") as campaign:
        assert campaign.annotators()["labels"]["robot"] == len(inputs.ITEMS)


def the_function_labels_every_item(names):
    assert names["job"].consensus()["estimate"].tolist() == ["spam", "ham", "spam", "ham"]


def the_crowd_reaches_the_guarantee(names):
    assert names["requests"].stopped == "guarantee"
    assert names["job"].status().spent < 0.5 * len(names["truth"])  # What the expert alone would cost.


CLAIMS = {
    "docs/clean-up.md": the_audit_measures_the_error,
    "docs/check.md": the_crowd_reaches_the_guarantee,
    "docs/people.md": careful_annotators_get_the_work_and_the_bonus,
    "docs/judges.md": the_function_labels_every_item,
    "docs/pay.md": the_labels_are_paid_for,
    "docs/reference/api.md": the_program_labels_every_item,
    "docs/reference/audits.md": the_campaign_takes_the_audit,
    "docs/reference/estimators.md": last_months_labels_settle_a_tie,
}


def test_no_example_escapes_by_its_language():
    assert {language for page in WRITTEN for language, _ in blocks(page)} == {
        "sh",
        "python",
        "text",
        "output",
    }
    assert set(CLAIMS) <= set(map(name, WRITTEN))
    texts = [text for page in WRITTEN for language, text in blocks(page) if language == "text"]
    assert [text for text in texts if not text.startswith(tuple(TEXT))] == []
    for text in texts:
        for line in lines(text):
            if line.startswith(("crowdwise ", "pip ")):
                check_without_running(line)


def test_the_example_of_a_prompt_renders():
    (template,) = [text for language, text in blocks(ROOT / "docs/judges.md") if language == "text"]
    form = Form({"topic": task_named("class").declaring(inputs.TOPICS, None)}, {"topic": ""})
    setting = Setting(form, shown=["text"], features=[], media=None)
    text = Prompt(template, "Be careful.").message(Item("t1", {"text": "It broke"}), setting).text
    assert all(part in text for part in ("Be careful.", "The ticket says: It broke", "JSON", "billing"))


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_lines_that_are_not_run_are_real(pattern):
    found = [line for page in WRITTEN for line in shell_lines(page) if re.match(pattern, line)]
    assert found
    for line in found:
        check_without_running(line)


def check_without_running(line):
    program, *words = shlex.split(line.replace("\\\n", ""), comments=True)
    if program == "make":
        assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
    elif program == "export":
        assert f'"{words[0].partition("=")[0]}"' in inspect.getsource(commands()["sync",].callback)
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert words[1] in {".", *(f".[{extra}]" for extra in extras)}
    else:
        ((path, command),) = [one for one in commands().items() if one[0] == tuple(words[: len(one[0])])]
        command.make_context(" ".join(path), words[len(path) :])  # Parses, and runs nothing.
