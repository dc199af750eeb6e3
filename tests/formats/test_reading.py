"""Formats, layouts, limits, and the properties that hold for every file."""

import csv
import io
import json
import unicodedata
import zipfile
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from formats.helpers import read_labels
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crowdwise.data.names import TRUSTED
from crowdwise.data.numerals import plain_counts
from crowdwise.errors import InputError, notes_to
from crowdwise.formats import delimited, limits, records
from crowdwise.formats.cells import expecting, read_cells
from crowdwise.formats.csv_output import as_csv
from crowdwise.formats.flags import ColumnNames
from crowdwise.formats.grid import PADDING, Expected
from crowdwise.formats.label_files import read_label_files
from crowdwise.formats.tables import read_items

LABELS = pd.DataFrame({"item": ["007", "7", "NA"], "annotator": ["José", "b", "b"], "label": [1.5, -2, 3]})
ROWS = [["007", "José", "1.5"], ["7", "b", "-2"], ["NA", "b", "3"]]


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


TABLE = [list(LABELS), *LABELS.to_numpy().tolist()]
SAVED = {
    "csv": as_csv(LABELS),
    "xlsx": workbook(about=[["Made in March"]], labels=[["Ratings"], [], *TABLE]),
    "parquet": LABELS.set_index("item").to_parquet(),
    "lines": LABELS.to_json(orient="records", lines=True).encode(),
    "lists": json.dumps(LABELS.to_dict("list")).encode(),
} | {shape: LABELS.to_json(orient=shape).encode() for shape in ("records", "columns", "split")}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def write(content, name="table"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return write


@pytest.mark.parametrize("form", SAVED)
def test_every_format_gives_the_same_labels(file, form):
    assert read_labels(file(SAVED[form])).to_numpy().tolist() == ROWS


def test_typed_formats_give_the_same_items(file):
    items = pd.DataFrame({"x": [0.1, None], "day": pd.to_datetime(["2024-02-01", None]), "t": [None, "a"]})
    items = items.rename_axis("item")
    rows = [["item", *items], [0, 0.1, items["day"][0].to_pydatetime(), None], [1, None, None, "a"]]
    for content in (items.to_parquet(), workbook(items=rows)):
        pd.testing.assert_frame_equal(read_items(file(content)), read_items(file(as_csv(items))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,worker,rating,answer\na,x,1,2\n", "Choose one with --label-column"),
        ("item,who,label\na,x,1\n", "name it with --annotator-column"),
        ("item,who,stars\na,x,1\nb,y,2\n", "not clear which"),
        ("item,who,stars\na,1,1\na,2,2\n", "repeated from row 2.*--annotator-column"),
        ("id,film,worker,label\n1,a,x,1\n2,a,y,2\n", "--item-column"),
        ("item,worker,label\na,x,\n", "has no labels"),
        ("item,worker,label\na,x,#NAME?\n", "spreadsheet's error"),
        ('[{"item": 1, "worker": 2, "label": ["a", "b"]}]', "several answers"),
        ('[{"item": 1, "item": 2}]', "'item' twice"),
        ('{"item": 1}\n{"item": ', "row 2: this is not valid JSON"),
        (workbook(a=TABLE, b=TABLE), "not clear which"),
        (workbook(a=[*TABLE, ["c", "x", "=1+1"]]), "cell C5: this formula has no saved result"),
    ],
    ids=range(12),
)
def test_an_unsafe_guess_is_not_made(file, content, message):
    with pytest.raises(InputError, match=message):
        read_labels(file(content))


@pytest.mark.parametrize(
    ("content", "chosen"),
    [
        ("Title\nfilm,who,stars,label\na,x,1,no\na,y,2,no\n", ColumnNames("Film", ("who",), "stars")),
        ("film,x,length,y\na,1,90,2\n", ColumnNames("film", ("x", "y"))),
    ],
)
def test_columns_can_be_named(file, content, chosen):
    labels = read_label_files([file(content)], chosen).labels
    assert labels.to_numpy().tolist() == [["a", "x", "1"], ["a", "y", "2"]]


def test_the_user_is_told_of_spellings_and_rows_left_out(file):
    told = []
    with notes_to(told.append):
        labels = read_labels(file("item,worker,label\na,x,Yes\nA,x,yes \nb,x,yes\nc,x,\nd,x,\ne,x,no\n"))
    assert labels[["item", "label"]].sum(axis=1).tolist() == ["ayes", "Ayes", "byes", "eno"]
    assert "left out 2 rows with no label (row 5, 6)" in told[0]
    assert "'Yes' and 'yes' are one class" in told[1]


def test_files_that_overlap_count_once_and_repeats_within_one_stay(file):
    first = file("item,worker,label\na,x,1\na,x,1\n", "first")
    second = file("item,worker,label\na,x,1\nb,x,2\n", "second")
    assert read_label_files([first, second, first]).labels["item"].tolist() == ["a", "a", "b"]


def test_the_limits_refuse(file, monkeypatch):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * 1_000_001)
    monkeypatch.setattr(limits, "UNPACKED", replace(limits.UNPACKED, most=1_000_000))
    for content, words in (
        (packed.getvalue(), "bytes when unpacked"),
        ("item" + ",x" * 20_000 + "\n", "20,000 columns"),
        ("item,x\na," + "x" * 1_000_002, "characters in a cell"),
        (json.dumps([{"item": "x" * 1_000_001}]), "characters in a cell"),
        ("[" * 100_000, "100 levels"),
    ):
        with pytest.raises(InputError, match=f"over the limit.*{words}"):
            read_items(file(content))
    path = file("", "huge")
    with path.open("r+b") as sparse:
        sparse.truncate(limits.FILE.most + 1)
    with pytest.raises(InputError, match="bytes in a file"):
        read_items(path)


cell = (st.text("=+-@'\" ,;|\t\r\n1a<é") | st.text(st.characters(exclude_categories=["Cs", "Cc"]))).map(
    lambda text: unicodedata.normalize("NFC", text).strip(PADDING)
)


@settings(max_examples=150)
@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=4))
@example([("=1+1", "'=1+1"), ("a\r=1", "a;=1"), ("-3", "<script>")])
@pytest.mark.slow
def test_any_text_is_written_as_no_formula_and_read_back(file, rows):
    table = pd.DataFrame(rows, columns=["=name", "text"], dtype=object)
    table.insert(0, "item", [f"i{row}" for row in range(len(rows))])
    written = as_csv(table)
    assert read_cells(file(written), expecting()).to_dict("list") == table.to_dict("list")
    for row in csv.reader(io.StringIO(written.decode(), newline="")):
        for text in row:
            if len(text) > 1 and text[0] in "=+-@":
                float(text)  # Raises unless it is a plain number.


def outcome(content):
    try:
        return delimited.read_delimited(content, "table", Expected()).to_dict("index")
    except InputError as error:
        return str(error)


@settings(max_examples=150)
@given(
    st.sampled_from(["", "\n", "Title\r\n\r\n", '"a\nb"\n']),
    st.lists(st.sampled_from(["a,b", '"a,""",', " a , b", ",", "", "a", '"a"b,c', 'a, "b"', "a,b,c"])),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_the_fast_reader_agrees_with_the_slow_one(title, rows, end):
    content = (title + end.join(["item,x", *rows])).encode()
    fast = outcome(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "regular_body", lambda *_: None)
        assert fast == outcome(content)


@pytest.mark.parametrize("label", [2, 0.1, "2024-01-02 10:00", True, None])
def test_the_fast_json_reader_agrees_with_the_slow_one(label):
    rows = [{"item": "'=é", "label": label}, {"item": " b "}, {"label": label, "item": "007"}]
    content = "\r\n\n".join(map(json.dumps, rows)).encode()
    slow = records.json_table(records.parse_json(content, "table"), "table", Expected())
    assert records.regular_lines(content, "table", Expected()).to_dict("index") == slow.to_dict("index")


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text("a1,", max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["item", "annotator", "label", "data", "columns", ""]), inner)
    ),
    max_leaves=8,
)


@st.composite
def damaged(draw):
    content = SAVED[draw(st.sampled_from(list(SAVED)))]
    place = draw(st.integers(0, len(content)))
    return content[:place] + draw(st.binary(max_size=3)) + content[place + draw(st.integers(0, 3)) :]


@settings(max_examples=250)
@given(st.binary() | damaged() | json_values.map(json.dumps))
@pytest.mark.slow
def test_any_bytes_give_a_result_or_a_clear_error(file, content):
    path = file(content)
    for read in (read_labels, read_items):
        try:
            outcome = read(path)
        except InputError as error:
            outcome = str(error)
        assert str(path) in outcome if isinstance(outcome, str) else len(outcome) > 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<View><Text name="t" value="$text"/></View>', "labelling configuration"),
        ('<?xml version="1.0"?>\n<View style="a;b,c">\n</View>', "labelling configuration"),
        ("<!DOCTYPE html>\n<html><body>Sign in, please</body></html>", "XML or a web page"),
    ],
)
@pytest.mark.parametrize("read", [read_labels, read_items])
def test_markup_is_refused_by_name(tmp_path, read, content, message):
    (path := tmp_path / "file.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize("first", [30, -30])
def test_a_column_on_another_scale_is_not_taken_for_an_annotator(tmp_path, first):
    rows = [f"i{k},{first + k},{1 + k % 3},{2 + k % 2},5" for k in range(6)]
    (path := tmp_path / "wide.csv").write_text("\n".join(["item,age,ana,ben,lazy", *rows]))
    with pytest.raises(InputError, match="not clear which"):
        read_labels(path)
    path.write_text("\n".join(["item,notes,ana,ben,lazy", *rows]))
    assert set(read_labels(path)["annotator"]) == {"ana", "ben", "lazy"}


@pytest.mark.parametrize("answers", [("1", "2"), ("cat", "dog")])
def test_a_column_of_truths_is_not_taken_for_an_annotator(tmp_path, answers):
    annotators = ["label_1", "Label2", "rater_a", "answer2", "ana_label", "gpt_prediction", "Goldberg"]
    truths = ["gt", "GT_class", "sentiment_gt", "expected", "y_true", "is_gold", "actual_label", "answer_key"]
    columns = [*annotators, *truths, *TRUSTED, "Gold Label", "true-label"]
    table = pd.DataFrame({"item": list("abcd")} | dict.fromkeys(columns, answers * 2))
    table.to_csv(path := tmp_path / "wide.csv", index=False)
    assert set(read_labels(path)["annotator"]) == set(annotators)


def test_a_count_is_read_only_if_one_reading_is_whole():
    read = {"1,500": "1500", "1.500": "1500", "1 000": "1000", "1.2E+01": "12", "１２": "12", "7,00": "7"}
    read |= {cell: cell for cell in ("1,000", "1.000", "1.5", "-1", "1E+99", "seven", "")}
    assert plain_counts(pd.Series(list(read), dtype=str)).tolist() == list(read.values())
