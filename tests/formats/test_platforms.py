"""Small made-up exports."""

import copy
import json
from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdwise.errors import InputError
from crowdwise.formats.platforms import is_export_header, merge, read_export


def table(header, *rows):
    rows = [row.split(",") if isinstance(row, str) else row for row in rows]
    return pd.DataFrame(rows, columns=header.split(","), index=range(2, len(rows) + 2), dtype=object)


def read(document, question=None, where="file"):
    return read_export(document, where, question)


def triples(export):
    return sorted(export.labels.itertuples(index=False, name=None))


def said(export):
    return " ".join(export.notes)


def annotation(number, person, answer, day=1, **more):
    return {
        "id": number,
        "completed_by": person,
        "result": [{"from_name": "mood", "type": "choices", "value": {"choices": [answer]}}],
        "created_at": "2026-01-01T00:00:00Z",
        "updated_at": f"2026-01-0{day}T00:00:00Z",
    } | more


def task(number, text, *annotations, project=1, **data):
    return {"id": number, "project": project, "data": {"text": text} | data, "annotations": list(annotations)}


MTURK = "HITId,AssignmentId,WorkerId,AssignmentStatus,"
TOLOKA = "INPUT:text,OUTPUT:mood,GOLDEN:mood,HINT:text," + ",".join(
    f"ASSIGNMENT:{name}" for name in ("task_id", "assignment_id", "worker_id", "status")
)
APPEN = "_unit_id,_id,_golden,_tainted,_worker_id,_ip,mood,mood_gold,mood_gold_reason,text"
STUDIO = "annotation_id,annotator,id,lead_time,mood,text"


@pytest.mark.parametrize(
    "document",
    [
        table("item,annotator,label", "a,b,c"),
        table("id,annotation_id,annotator,label", "1,2,b,c"),
        table("HITId,WorkerId,label", "a,b,c"),
        [{"item": "a", "annotator": "b", "label": 1}],
        {"data": [1]},
        [],
        3,
    ],
)
def test_other_files_are_no_exports(document):
    assert read(document) is None
    assert not (isinstance(document, pd.DataFrame) and is_export_header(list(document)))


def test_mturk_items_keep_their_ids_across_batches_and_slots():
    header = MTURK + "Input.batch,Input.text_1,Input.text_2,Answer.q1_mood,Answer.q2_mood"
    first = read(table(header, "H1,A1,ana,Approved,1,fine day,wet day,good,bad"))
    second = read(
        table(header, "H2,A2,ben,Submitted,2,wet day,,bad,", "H3,A3,cy,Submitted,2,fine day,,good,good")
    )
    both = merge([first, second])
    assert sorted((both.items.text[item], *rest) for item, *rest in triples(both)) == [
        ("fine day", "ana", "good"),
        ("fine day", "cy", "good"),
        ("wet day", "ana", "bad"),
        ("wet day", "ben", "bad"),
    ]
    assert set(second.labels.item) == set(first.labels.item)
    assert "1 for an empty input" in said(both)


def test_mturk_numbered_inputs_with_one_answer_are_one_item():
    export = read(table(MTURK + "Input.s1,Input.s2,Answer.same", "H,A,ana,Approved,a,b,yes"))
    assert export.items.to_numpy().tolist() == [["a", "b"]]


def test_inputs_that_may_be_answers_tell_items_apart_but_are_no_features():
    header = MTURK + "Input.image,Input.label,Input.gold,Answer.right"
    export = read(table(header, "H1,A1,ana,Approved,a.png,cat,yes,yes", "H2,A2,ana,Approved,a.png,dog,no,no"))
    assert export.items.to_dict("list") == {"image": ["a.png", "a.png"]}


def test_an_id_serves_only_if_it_names_one_item():
    header = MTURK + "Input.id,Input.text,Input.firm,Answer.mood"
    row = "H1,A1,ana,Approved,007,a long text,x,good"
    assert triples(read(table(header, row))) == [("007", "ana", "good")]
    export = read(table(header, row, "H2,A2,ana,Approved,007,a long text,y,bad"))
    assert export.labels.item.nunique() == 2
    assert "different items share one" in said(export)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Answer.mood", ["good"]),
        ("Answer.mood.label", ["good"]),
        ("Answer.mood.bad,Answer.mood.good", ["false", "true"]),
        ("Answer.taskAnswers", ['[{"mood": "good"}]']),
        ("Answer.taskAnswers", ['[{"mood": {"label": "good"}}]']),
        ("Answer.taskAnswers", ['[{"mood": {"bad": false, "good": true}}]']),
    ],
)
@pytest.mark.parametrize("question", [None, "mood", "Answer.Mood"])
def test_mturk_answer_forms(columns, cells, question):
    export = read(
        table(f"{MTURK}Input.url,{columns}", ["H", "A", "ana", "Approved", "a.png", *cells]), question
    )
    assert triples(export) == [("a.png", "ana", "good")]


def test_mturk_json_with_several_items():
    answers = json.dumps([{"score1": 0, "score2": 2.5}])
    header = MTURK + "Input.id1,Input.id2,Answer.taskAnswers"
    export = read(table(header, ["H", "A", "ana", "Approved", "a", "b", answers]))
    assert triples(export) == [("a", "ana", "0"), ("b", "ana", "2.5")]


@pytest.mark.parametrize("step", [1, -1])
def test_mturk_reviews_count_in_their_own_order(step):
    header = MTURK + "ApprovalTime,RejectionTime,Input.id,Answer.mood"
    states = [
        read(table(header, f"H,A,ana,{state},a,good"))
        for state in (
            "Submitted,,",
            "Rejected,,Sun Nov 01 01:50:00 PDT 2020",
            "Approved,Sun Nov 01 01:10:00 PST 2020,",
        )
    ]
    assert triples(merge(states[:2][::step])) == []
    assert triples(merge(states[::step])) == [("a", "ana", "good")]


def test_toloka_statuses_and_gold():
    states = ["APPROVED", "SUBMITTED", "REJECTED", "SKIPPED", "EXPIRED"]
    rows = [f"fine day,good,bad,a hint,t1,p{page},w{page},{state}" for page, state in enumerate(states)]
    export = read(table(TOLOKA, *rows, ",,,,,,,"))
    assert triples(export) == [("t1", "w0", "good"), ("t1", "w1", "good")]
    assert export.gold.to_dict() == {"t1": "bad"}
    assert export.items.to_dict() == {"text": {"t1": "fine day"}}
    assert "left out 3 answer(s): 1 rejected, 1 skipped, 1 expired" in said(export)
    assert export.labels.attrs["source"] == "file"
    assert export.labels.index.tolist() == [2, 3]


def test_an_item_in_two_pools_is_one_item():
    pools = [read(table(TOLOKA, f"fine day,good,,,t{pool},p{pool},w{pool},APPROVED")) for pool in (2, 1)]
    assert triples(merge(pools)) == [("t1", "w1", "good"), ("t1", "w2", "good")]


def test_appen_gold_and_tainted():
    rows = ["1,1,true,false,ana,ip,good,good,why,fine day", "1,2,true,false,ben,ip,bad,good,why,fine day"]
    export = read(table(APPEN, *rows, "2,3,false,false,ana,ip,bad,good,,wet day"))
    assert (len(export.labels), export.gold.to_dict(), list(export.items)) == (3, {"1": "good"}, ["text"])
    later = read(table(APPEN, rows[0], rows[1].replace("false", "true")))
    for order in ([export, later], [later, export]):
        assert triples(merge(order)) == [("1", "ana", "good"), ("2", "ana", "bad")]


def test_an_export_that_was_saved_again_is_the_same_export():
    header = "_unit_id,_id,_worker_id,mood,text"
    original = read(table(header, "1,1,7,good,un café", "1,2,8,bad,un café"))
    saved = read(table(header, "1.0,1.0,7.0,good,un\u00a0café", "1.0,2.0,8.0,bad,un cafe\u0301"))
    assert triples(merge([original, saved])) == triples(saved) == [("1", "7", "good"), ("1", "8", "bad")]


def test_one_row_an_item_does_not_show_which_column_answers():
    rows = ["1,1,1,,good,x,fine day", "2,1,2,,good,x,wet day"]
    document = table("annotation_id,annotator,id,lead_time,mood,topic,text", *rows)
    with pytest.raises(InputError, match="does not say which column"):
        read(document)
    assert list(read(document, "mood").items) == ["text"]


def test_label_studio_gold_skips_drafts_and_reviews():
    annotations = [
        annotation(1, {"id": 7, "email": "a@example.com"}, "good"),
        annotation(2, 8, "bad", ground_truth=True),
        annotation(3, 9, "bad", was_cancelled=True),
        annotation(4, 10, "bad", reviews=[{"accepted": False}]),
    ]
    export = read([task(1, "fine day", *annotations, gold="bad", mood="bad") | {"drafts": [{"id": 1}]}])
    assert triples(export) == [("1", "7", "good")]
    assert (export.gold.to_dict(), list(export.items)) == ({"1": "bad"}, ["text"])
    assert "1 in draft, 1 skipped, 1 rejected" in said(export)


def test_gold_that_disagrees_is_left_out():
    marked = [annotation(1, 1, "good", ground_truth=True), annotation(2, 2, "bad", ground_truth=True)]
    export = read([task(1, "fine day", *marked)])
    assert export.gold.empty
    assert "disagrees" in said(export)


@pytest.mark.parametrize("step", [1, -1])
def test_the_later_edit_wins(step):
    old = read([task(1, "fine day", annotation(1, 7, "good"), annotation(2, 8, "good"))])
    new = read([task(1, "fine day", annotation(1, 7, "bad", day=2))])
    both = merge([old, new][::step])
    assert triples(both) == triples(merge([both, old])) == [("1", "7", "bad"), ("1", "8", "good")]
    assert "1 repeat(s)" in said(both)


def test_a_project_for_each_annotator():
    projects = [read([task(n, "fine day", annotation(n, n, "good"), project=n, item="a")]) for n in (1, 2)]
    assert triples(merge(projects)) == [("a", "1", "good"), ("a", "2", "good")]
    assert "projects '1', '2'" in said(merge(projects))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([task(1, "wet day", annotation(2, 7, "bad"))], "one id stands for two things"),
        ([task(2, "wet day", annotation(1, 7, "bad"))], "different projects or servers"),
        ([task(1, "fine day", annotation(1, 7, "bad", created_at="2025-01-01"))], "different projects"),
        ([task(2, "x", annotation(2, 7, "", result=[{"from_name": "n", "value": {"number": 1}}]))], "'n'"),
        (table(TOLOKA, "fine day,good,,,1,p,7,APPROVED"), "from Toloka"),
    ],
)
def test_exports_that_do_not_belong_together(other, message):
    with pytest.raises(InputError, match=message):
        merge([read([task(1, "fine day", annotation(1, 7, "good"))]), read(other)])


@pytest.mark.parametrize(
    ("document", "question", "message"),
    [
        (table(MTURK + "Answer.a,Answer.b", "H,A,ana,Approved,1,2"), None, "'a', 'b'. Choose one with"),
        (table(MTURK + "Answer.a", "H,A,ana,Approved,1"), "b", "no question 'b'"),
        (table(MTURK + "Answer.a", "H,A,ana,Approved,x|y"), None, "row 2.*several ticks"),
        (table(MTURK + "Answer.a", "H,A,ana,Approved,x|y"), "a=z", "nobody ticked 'z'"),
        (table(MTURK + "Answer.a", "H,A,ana,Odd,1"), None, "row 2: the status 'Odd'"),
        (table(MTURK + "Answer.a", "H,A,,Approved,1"), None, "row 2: the annotator is missing"),
        (table(MTURK + "Answer.taskAnswers", "H,A,ana,Approved,[{"), None, "row 2.*cut it short"),
        (table(MTURK + "Answer.a", 'H,A,ana,Approved,[{"left": 1}]'), None, "regions"),
        (table("INPUT:text,OUTPUT:mood", "a,b"), None, "does not say who"),
        (table("_unit_id,_unit_state,mood", "1,finalized,good"), None, "full report"),
        ([task(1, "a", annotation(1, 7, "good", result="good"))], None, "annotation 1: 'result' should be"),
    ],
)
def test_refusals_name_the_cause(document, question, message):
    with pytest.raises(InputError, match=message):
        read(document, question)


WORDS = [
    "",
    "id",
    "a=b",
    "true",
    "[",
    "[[]]",
    '[{"a":{}}]',
    '{"choices":1}',
    "\ud800",
    "0001-01-01",
    "Rejected",
]
KEYS = st.sampled_from(["id", "choices", "number", "taxonomy", "start", "value", "from_name", "accepted"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
DOCUMENTS = [
    [task(1, "a", annotation(1, {"id": 7}, "good", reviews=[{"accepted": True}])) | {"drafts": [{"id": 1}]}],
    {
        "action": "ANNOTATION_CREATED",
        "project": {},
        "task": task(1, "a"),
        "annotation": annotation(1, 7, "x"),
    },
    [
        {"text": "a", "id": 1, "mood": [{"number": 1}], "annotator": 7, "annotation_id": n, "lead_time": 1}
        for n in (1, 2)
    ],
]
TABLES = [
    table(MTURK + "Input.t1,Input.t2,Answer.mood1,Answer.mood2", "H,A,ana,Approved,a,b,1,2"),
    table(MTURK + "Input.t,Answer.taskAnswers", 'H,A,ana,Approved,a,[{"mood":1}]'),
    table(TOLOKA, "a,good,bad,,t,p,w,APPROVED", "a,good,bad,,t,q,v,EXPIRED"),
    table(APPEN, "1,1,true,false,ana,ip,good,good,,a", "1,2,true,false,ben,ip,bad,good,,a"),
    table(STUDIO, "1,7,1,,good,a", "2,8,1,,bad,a", ",,2,,,b"),
]


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places(node[key])]]


def reads_or_refuses(document, original, question):
    sound = read(original)
    with suppress(InputError):
        if (export := read(document, question)) is not None:
            assert all(isinstance(cell, str) and cell.encode() for row in triples(export) for cell in row)
            assert {*export.labels.item, *export.gold.index} <= set(export.items.index)
            assert triples(merge([export, export])) == triples(export)
            merge([sound, export])


@settings(max_examples=250)
@given(st.data(), st.sampled_from(DOCUMENTS), st.sampled_from([None, "mood", "mood=good"]))
@pytest.mark.slow
def test_mutated_json_never_crashes(data, original, question):
    document = copy.deepcopy(original)
    for _ in range(data.draw(st.integers(1, 2))):
        if options := places(document):
            node, key = options[data.draw(st.integers(0, len(options) - 1))]
            if data.draw(st.booleans()):
                node[key] = data.draw(JUNK)
            else:
                del node[key]
    reads_or_refuses(document, original, question)


@settings(max_examples=250)
@given(st.data(), st.sampled_from(range(len(TABLES))), st.sampled_from([None, "mood", "mood=good"]))
@pytest.mark.slow
def test_mutated_tables_never_crash(data, which, question):
    original = TABLES[which]
    grid = [list(original), *original.to_numpy().tolist()]
    for _ in range(data.draw(st.integers(1, 3))):
        row, column = data.draw(st.integers(0, len(grid) - 1)), data.draw(st.integers(0, len(grid[0]) - 1))
        grid[row][column] = data.draw(st.sampled_from(WORDS + list(original)))
    body = grid[data.draw(st.sampled_from([1, 1, 1, 2])) :]
    reads_or_refuses(
        pd.DataFrame(body, columns=pd.Index(grid[0], dtype=object), dtype=object), original, question
    )
