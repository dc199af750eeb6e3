import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.formats.files import check_folder, write_file
from crowdwise.formats.tables import read_answers, read_examples, read_items, read_labels, write_table
from crowdwise.labels.tasks import Numbers

CLEAN = "item,annotator,label\n007,José,1.5\n7,NA,-2\nNA,null,3\n"


@pytest.fixture
def file(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        "\n" + CLEAN.replace("\n", "\n,,\n"),
        CLEAN.replace("item,annotator,label", "Task,WORKER,Label"),
        ",label,worker,item,task\n0,1.5,José,007,a\n1,-2,NA,7,a\n2,3,null,NA,a",
    ],
)
def test_ways_of_saving_give_the_same_labels(file, content):
    assert read_labels(file(content)).to_dict("list") == {
        "item": ["007", "7", "NA"],
        "annotator": ["José", "NA", "null"],
        "label": ["1.5", "-2", "3"],
    }


def test_labels_know_their_file_and_line(file):
    path = file('item,annotator,label,note\n\na,x,1,"two\nlines"\nb,x,2,\n')
    labels = read_labels(path)
    assert list(labels.index) == [3, 5]
    assert labels.attrs["source"] == str(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        ("item,x\n", "otherwise empty"),
        ("item,x\na,1\nb,1,5\n", "row 3: there are 3 cells"),
        ("item,x\na,1\nb\n", "row 3: there are 1 cells"),
        ("item,x,x\na,1,2\n", "row 1: 2 columns are called 'x'"),
        ("item,Item\na,1\n", "same meaning"),
        ("item,\na,5\n", "column 2 has no name"),
        ("name,x\na,1\n", "no column 'item'"),
        ("item,x\na,1\nb,2\na,3\n", "row 4: the item 'a' is repeated from row 2"),
        ("item,x\na,1\n,2\n", "row 3: 'item' is empty"),
        ("item,x\na,1\nitem,x\nb,2\n", "row 3: the column names appear again"),
        ("item,x\na,1\nb,2\nTotal,3\n", "row 4: this is a total"),
        ('item,x\na,1\nb,"2\nc,3\n', "row 3: this is not valid CSV"),
        ('item,x\n"a,1\nb",2\n', "row 2: the id .* runs over several lines"),
        ("item,x\na,1\né,2\n".encode("cp1252"), "row 3: this is not UTF-8"),
        ("item,x\na,1\n".encode("utf-16-le"), "row 1: this is not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ("item,x\na,1\nb,oops\nc,3\n", "column 'x', row 3: 'oops'"),
        ("item,x\na,NA\nb,\nc,3\n", "column 'x', row 2: 'NA'"),
        ("item,x\na,1\nb,inf\n", "column 'x', row 3: 'inf'"),
        ("item,x\na,1\nb,1_0\n", "column 'x', row 3: '1_0'"),
        ("item,x\na,1\nb,1e200\n", "column 'x', row 3: '1e200' is too large"),
        ("item;x\na;1,5\nb;2,5\n", "column 'x', row 2: '1,5'"),
        ("item,x\na,5%\nb,7%\n", "column 'x', row 2: '5%'"),
    ],
)
def test_a_doubtful_file_is_refused_by_name_and_row(file, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_items(file(content))


def test_items_have_number_columns_and_text_columns(file):
    items = read_items(file('item;size, in cm;text\n007;1e3;"a;b"\n7;.5;1984\ntotal;-2;c\n'))
    assert list(items.index) == ["007", "7", "total"]
    assert items.to_dict("list") == {"size, in cm": [1000, 0.5, -2], "text": ["a;b", "1984", "c"]}


def test_answers_are_checked_while_their_line_is_known(file):
    assert read_answers(file("score,item\n2,007\n3,7\n"), Numbers()).to_dict() == {"007": 2, "7": 3}
    with pytest.raises(InputError, match="row 3: 'nan'"):
        read_answers(file("item,gold\na,1\nb,nan\n"), Numbers())
    with pytest.raises(InputError, match="exactly one column of answers"):
        read_answers(file("item,gold,other\na,1,2\n"), Numbers())


@pytest.mark.parametrize("content", ["x,y\n1,5\n2,6\n", "ID,x,y\n2,1,5\n3,2,6\n", ",x,y\n0,1,5\n1,2,6\n"])
def test_neither_the_label_nor_an_id_becomes_a_feature(file, content):
    items, truth, _ = read_examples(file(content), "y", Numbers())
    assert items.to_dict() == {"x": {"2": 1, "3": 2}}
    assert truth.to_dict() == {"2": 5, "3": 6}


@given(
    st.dictionaries(
        st.text('ab07,;"\t é=', min_size=1).map(str.strip).filter(bool), st.floats(-1e99, 1e99), min_size=1
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("round") / "table.csv"
    write_table(pd.DataFrame({"x": values.values()}, pd.Index(values, name="item")), path)
    assert read_items(path)["x"].to_dict() == values


@given(st.binary() | st.text('ab1.,;"\n\r\0').map(lambda text: f"item,x\n{text}".encode()))
def test_any_bytes_give_a_table_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    path.write_bytes(content)
    try:
        items = read_items(path)
    except InputError:
        return
    assert items.index.is_unique
    assert np.isfinite(items.select_dtypes("number")).all(axis=None)


def test_a_failed_write_leaves_the_old_file(file, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = file("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(CrowdwiseError, match="No space left"):
        write_file(path, b"new")
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_results_go_neither_under_a_file_nor_over_an_input(file):
    path = file("old")
    with pytest.raises(InputError, match="is not a folder"):
        check_folder(path / "below")
    with pytest.raises(InputError, match="would be overwritten"):
        check_folder(path.parent, [path.name], [None, path])
