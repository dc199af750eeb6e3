import json
from pathlib import Path

import pandas as pd
import pytest
from simulated_questions import FILE, QUESTIONS, crowd, long

import crowdwise as cw

TRUTH, ANSWERS = crowd(40, {"ana": 0.95, "ben": 0.9, "cy": 0.8})
LABELS = long(ANSWERS)


@pytest.fixture(autouse=True)
def _files(run):
    Path("questions.csv").write_text(FILE)
    LABELS.to_csv("labels.csv", index=False)


@pytest.mark.slow
def test_a_fit_an_audit_and_predictions(run):
    pd.DataFrame({"size": range(40)}, TRUTH.index).to_csv("items.csv")
    fit = "fit labels.csv --questions questions.csv --items items.csv --out out"
    assert "Question mood. Task: scale." in run(fit).err
    found = pd.read_csv("out/consensus.csv", dtype=str).pivot(
        index="item", columns="question", values="estimate"
    )
    found = found.loc[TRUTH.index].fillna("none")
    assert (found[["topic", "mood", "flags"]] == TRUTH[["topic", "mood", "flags"]]).mean().min() > 0.9
    assert found["minutes"].astype(float).corr(TRUTH["minutes"].astype(float)) > 0.9

    sheet = pd.read_csv("out/to_audit.csv")
    assert sheet["question"][:8].tolist() == [*QUESTIONS] * 2
    top = [TRUTH.at[item, question] for item, question in sheet[["item", "question"]][:100].to_numpy()]
    sheet.assign(label=pd.Series(top)).to_csv("out/to_audit.csv", index=False)
    assert "left as it is" in run(fit).err
    assert "left as it is" not in run(f"{fit} --audit out/to_audit.csv").err
    summary = json.loads(Path("out/summary.json").read_text())["questions"]
    assert {name: (one["task"], one["error"]["audited"]) for name, one in summary.items()} == {
        name: (one["task"], 25) for name, one in QUESTIONS.items()
    }
    assert run("predict out items.csv").out == Path("out/predictions.csv").read_text("utf-8-sig")
    assert Path("out/report.html").read_text().count("Question: ") == 4


def test_a_column_for_each_question_reads_the_same():
    pd.concat(ANSWERS, names=["annotator"]).reset_index().rename(columns=str.upper).to_csv(
        "wide.csv", index=False
    )
    both = [
        cw.read_labels(name, questions="questions.csv").reset_index(drop=True)
        for name in ("labels.csv", "wide.csv")
    ]
    pd.testing.assert_frame_equal(*both)
    assert len(both[0]) == len(LABELS)


def test_a_column_that_holds_the_text_of_a_question_names_none():
    wide = pd.concat(ANSWERS, names=["annotator"]).reset_index()
    wide.assign(question="What of " + wide["item"] + "?").to_csv("wide.csv", index=False)
    assert len(cw.read_labels("wide.csv", questions="questions.csv")) == len(LABELS)


def test_an_empty_cell_of_wide_gold_is_no_gold_for_ticks_either(run):
    TRUTH[["topic"]][:30].assign(flags=TRUTH["flags"][:5]).to_csv("gold.csv")
    run("init job.db --labels labels.csv --questions questions.csv --gold gold.csv")
    with cw.Campaign.open("job.db") as job:
        trusted = job.consensus().query("source == 'expert'")["question"].value_counts()
    assert trusted.to_dict() == {"topic": 30, "flags": 5}


def test_an_export_gives_the_questions_that_are_listed(run):
    def result(name, kind, value):
        return {"from_name": name, "to_name": "text", "type": kind, "value": {kind: value}}

    answers = [
        result("topic", "choices", ["billing"]),
        result("minutes", "number", 7),
        result("why", "textarea", ["No"]),
    ]
    tasks = [
        {"id": 1, "data": {"text": "Hello"}, "annotations": [{"id": 1, "completed_by": 5, "result": answers}]}
    ]
    Path("export.json").write_text(json.dumps(tasks))
    assert "--questions" in run("convert export.json", 2).err
    Path("two.csv").write_text("question,task\ntopic,class\nminutes,number\n")
    assert run("convert export.json --questions two.csv").out.split()[1:] == [
        "1,5,topic,billing",
        "1,5,minutes,7",
    ]


def test_without_a_list_the_labels_decide_each_task(run):
    LABELS.query("question != 'mood'").to_csv("three.csv", index=False)
    model = cw.QuestionsModel().fit(None, cw.read_labels("three.csv"))
    assert {name: one.task_ for name, one in model.models_.items()} == {
        "topic": "class",
        "flags": "ticks",
        "minutes": "number",
    }
    cw.save(model, "saved")
    pd.testing.assert_frame_equal(cw.load("saved").consensus_, model.consensus_)
    assert len(cw.read_labels("three.csv", label_column="Topic")) == 120


def test_questions_are_never_merged(run):
    with pytest.raises(cw.InputError, match="QuestionsModel"):
        cw.CrowdClassifier().fit(None, LABELS.query("question in ['topic', 'mood']"))
    with pytest.raises(cw.InputError, match="several questions"):
        cw.agreement(LABELS)
    with pytest.raises(cw.InputError, match="several questions"):
        cw.Campaign.create(items=list(TRUTH.index), task="class").add_labels(LABELS)
    long({"truth": TRUTH}).drop(columns="annotator").to_csv("truth.csv", index=False)
    replay = "replay labels.csv --truth truth.csv --labels 20 --policy random --out out"
    assert "--label-column" in run(replay, 2).err
    assert "Task: class" in run(f"{replay} --label-column topic").err


def test_a_question_that_is_only_the_items_text_or_id_is_read_as_before():
    one = LABELS.query("question == 'topic'")
    one.assign(question="What about " + one["item"]).to_csv("text.csv", index=False)
    one.drop(columns="question").rename(columns={"item": "question"}).to_csv("id.csv", index=False)
    for name in ("text.csv", "id.csv"):
        assert cw.read_labels(name).to_numpy().tolist() == one.drop(columns="question").to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("labels.csv", "i1,ana,mood", "i1,ana,modo", "row 7: 'modo' is not one of the questions"),
        ("labels.csv", "i1,ana,mood", "i1,ana,", "row 7: the question is missing"),
        ("labels.csv", "i0,ana,mood,", "i0,ana,mood,very ", "Question 'mood': labels.csv, row 3"),
        ("questions.csv", "mood,scale", "Topic,scale", "row 3: the question 'Topic' is repeated"),
        ("questions.csv", "mood,scale", "mood,likert", "row 3: There is no task 'likert'"),
        ("questions.csv", "0,100", "0,", "row 5: a range needs both"),
        ("questions.csv", "minutes,", "other,class\nminutes,", "'other' has no labels"),
    ],
)
def test_a_mistake_is_named_with_its_row(run, name, old, new, words):
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    assert words in run("fit labels.csv --questions questions.csv --out out", 2).err
