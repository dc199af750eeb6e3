import errno
import io
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign

INIT = "init c.db --items items.csv --annotators people.csv --budget 10 --price 0.10"
NUMBERS = f"{INIT} --task number --range -9 9"
X = pd.Series(np.linspace(-2, 2, 40), pd.Index([f"{row:03}" for row in range(40)], name="item"), name="x")


def table(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def status(run):
    return json.loads(run("status c.db --json").out, parse_constant=pytest.fail)


def ask(run, options=""):
    return table(io.StringIO(run(f"ask c.db {options}").out))


def tell(run, sheet, options="", status=0):
    sheet.to_csv("sheet.csv", index=False)
    return run(f"tell c.db sheet.csv {options}", status).err


@pytest.fixture(autouse=True)
def _files(run):
    X.to_frame().assign(text='a, "b"\nc').to_csv("items.csv")
    Path("people.csv").write_text("annotator,price,cap\nana,0.20,\nben,,\ncy,0.05,2\n")


@pytest.mark.parametrize("task", ["number --fee 20%", "class", "class --classes no,yes --target ana"])
@pytest.mark.slow
def test_a_campaign_from_start_to_export(run, task):
    run(f"{INIT} --task {task}")
    rng, told = np.random.default_rng(0), []
    for _ in range(2):
        sheet = ask(run, "-n 18")
        values = X[sheet["item"]].to_numpy() + 0.2 * rng.normal(size=18)
        told.append(sheet.assign(label=values if "number" in task else np.where(values > 0, "yes", "no")))
        assert "Recorded 18 new labels." in tell(run, told[-1])
    told, out = pd.concat(told), ask(run, "-n 3")
    assert list(out) == ["request", "item", "annotator", "text", "label"]
    assert set(out["text"]) == {'a, "b"\nc'}

    def cost(sheet):
        prices = sheet["annotator"].map({"ana": "0.20", "ben": "0.10", "cy": "0.05"}).map(Decimal)
        return prices.sum() * Decimal("1.2" if "fee" in task else 1)

    now = status(run)
    assert (now["labels"], now["pending"], now["budget"]) == (36, 3, "10.00")
    assert (Decimal(now["spent"]), Decimal(now["reserved"])) == (cost(told), cost(out))
    words = run("status c.db").out
    assert all(part in words for part in (f"{now['estimated_error']:.4g}", now["spent"], "The next", "worst"))

    run("export c.db --out out")
    columns = ["item", "annotator", "label"]
    assert (
        table("out/labels.csv")[columns].to_numpy().tolist() == told[columns].astype(str).to_numpy().tolist()
    )
    assert table("out/predictions.csv")["item"].tolist() == X.index.tolist()
    assert "36 labels" in run("fit out/labels.csv --items out/items.csv --out model").err
    assert "Added 0 labels" in run("add c.db --labels out/labels.csv").err


def test_a_sheet_survives_a_spreadsheet(run):
    run(f"{INIT} --task class --classes true,false,01")
    rows = [f"{r.request}.0;{int(r.item)};{r.annotator};words" for r in ask(run, "-n 3").itertuples()]
    head = "Request;Item;Annotator;text;Label;"
    lines = [head, f"{rows[1]};TRUE;", rows[2], ";;;;;", head, f"{rows[0]};1"]
    Path("sheet.csv").write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    assert "2 new labels, 1 left blank" in run("tell c.db sheet.csv").err
    assert "0 new labels, 2 told before" in run("tell c.db sheet.csv").err
    assert ask(run, "--open")["request"].tolist() == ["3"]
    with Campaign.open("c.db") as campaign:
        assert campaign.tables()["labels"]["label"].tolist() == ["01", "true"]


def test_item_columns_cannot_pass_for_the_sheets_own_or_run_as_formulas(run):
    texts = {
        "Request": "=A1",
        "annotator": "@ana hi!",
        "task": "-SUM(A1)",
        "label": "secret",
        "gold": "secret",
    }
    X.to_frame().assign(**texts).to_csv("items.csv")
    assert "may be an answer: label, gold" in run(NUMBERS).err
    sheet = ask(run, "-n 1")
    assert list(sheet) == ["request", "item", "annotator", "item_Request", "item_annotator", "task", "label"]
    assert sheet.iloc[0, 3:].tolist() == ["'=A1", "'@ana hi!", "'-SUM(A1)", ""]
    assert "1 new label" in tell(run, sheet.assign(label=1))
    assert "1 told before" in tell(run, sheet.assign(label=1).drop(columns="item"))
    assert "1 corrected" in tell(run, sheet.assign(label=2).drop(columns="request"), "--correct")


def test_the_budget_stops_ask_and_a_late_answer_is_owed(run):
    X.to_csv("items.csv")
    run(NUMBERS.replace("--budget 10", "--budget 0.10"))
    late = ask(run, "-n 5 --annotator ben")
    run("request expire c.db 1")
    ask(run, "--annotator ben")
    printed = run("ask c.db")
    assert (printed.out, "Stopped: the free budget" in printed.err) == (
        "request,item,annotator,label\n",
        True,
    )
    assert "0 new labels" in tell(run, table(io.StringIO(printed.out)))
    assert "Owed: 0.10" in tell(run, late.assign(label=1))
    assert "Owed" not in run("add c.db --budget 0.10").err
    run("request skip c.db 2")
    run("request withdraw c.db 1")
    assert [status(run)[key] for key in ("labels", "spent", "free")] == [0, "0.10", "0.10"]


def test_the_wanted_error_stops_ask_until_it_is_cleared(run):
    run(f"{NUMBERS} --stop-at 50 --expire-hours never")
    sheet = ask(run, "-n 30")
    tell(run, sheet.assign(label=X[sheet["item"]].to_numpy()))
    assert "wanted error is reached" in run("ask c.db").err
    run("add c.db --stop-at never")
    assert len(ask(run)) == 20


def test_requests_expire_by_themselves(run):
    run(f"{NUMBERS} --expire-hours 1e-9")
    assert (len(ask(run)), status(run)["pending"]) == (20, 0)


def test_caps_pauses_leaving_and_erasure(run):
    run(f"{NUMBERS} --cap 3")
    sheet = ask(run)
    assert sheet["annotator"].value_counts().to_dict() == {"ana": 3, "ben": 3, "cy": 2}
    tell(run, sheet[sheet["annotator"] != "cy"].assign(label=1))
    for change in ("pause c.db ana", "leave c.db cy", "erase c.db ben"):
        run(f"annotator {change}")
    assert "paused, gone or at their cap" in run("ask c.db").err
    run("annotator resume c.db ana")
    assert set(ask(run)["annotator"]) == {"ana"}
    assert {row["annotator"]: row["earned"] for row in status(run)["annotators"]} == {
        "ana": "0.60",
        "erased-1": "0.30",
    }


def test_add_takes_all_its_files_or_none(run):
    run(NUMBERS)
    Path("more.csv").write_text("item,x\nnew,0\n")
    Path("gold.csv").write_text("item,gold\nnew,1\n")
    Path("old.csv").write_text("item,annotator,label\nnew,zoe,99\n")
    add, before = "add c.db --items more.csv --gold gold.csv --labels old.csv --budget 1", status(run)
    assert "old.csv, row 2" in run(add, status=2).err
    assert status(run) == before
    Path("old.csv").write_text("item,annotator,label\nnew,zoe,2\n")
    run(add)
    assert [status(run)[key] for key in ("items", "labels", "budget", "spent")] == [41, 1, "11.00", "0.00"]


def test_a_sheet_that_could_not_be_printed_is_recovered(run, monkeypatch):
    def full(table):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(NUMBERS)
    with monkeypatch.context() as patch:
        patch.setattr("crowdwise.cli.sheets.print_table", full)
        patch.setattr("sys.stdout", io.StringIO())
        assert "ask --open" in run("ask c.db -n 4", status=2).err
    assert len(ask(run, "--open")) == 4


def test_export_replaces_only_its_own_files_and_writes_money_in_full(run):
    run(NUMBERS.replace("0.10", "0.000001") + " --fee 0.1")
    sheet = ask(run, "-n 1 --annotator ben")
    assert "items.csv is not from an earlier export" in run("export c.db --out .", status=2).err
    assert not Path("ledger.csv").exists()
    run("export c.db --out out")
    tell(run, sheet.assign(label=1))
    run("export c.db --out out")
    assert (table("out/ledger.csv")["amount"].iloc[-1], status(run)["fees"]) == ("0.0000011", "0.0000001")
    Path("c.db").replace("out/labels.csv")
    before = Path("out/labels.csv").read_bytes()
    run("export out/labels.csv --out out", status=2)
    assert Path("out/labels.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("command", "content", "words"),
    [
        (NUMBERS, "", "a campaign already"),
        ("status items.csv", "", "not a campaign"),
        ("ask absent.db", "", "no campaign"),
        ("ask c.db --annotator zoe", "", "no annotator 'zoe'"),
        ("request skip c.db 1 99", "", "no request 99"),
        ("add c.db", "", "Say what to add"),
        ("add c.db --stop-at soon", "", "--stop-at"),
        ("tell c.db f.csv", "", "ask --open"),
        ("tell c.db f.csv", "request,label\n1,1\n99,1", "f.csv, row 3: there is no request"),
        ("tell c.db f.csv", "request,label\n1,1\n2,10", "f.csv, row 3: '10' is outside"),
        ("tell c.db f.csv", "request,label\n1,1,5", "f.csv, row 2: there are 3 cells"),
        ("tell c.db f.csv", "request,item,annotator,label\n1,5", "f.csv, row 2: there are 2 cells"),
        ("tell c.db f.csv", "request,item,label\n1,777,1", "not '777'"),
        ("tell c.db f.csv", "item,label\n001,1", "needs the columns"),
        ("add c.db --gold f.csv", "item,gold\n001,10", "f.csv, row 2: '10' is outside"),
        ("add c.db --annotators f.csv", "annotator\nzoe\nzoe", "f.csv, row 3"),
        ("add c.db --annotators f.csv", "annotator;price\nzoe;1,500", "row 2: '1,500' is ambiguous"),
        ("add c.db --annotators f.csv", "annotator,Price (USD)\nzoe,5", "Call it 'price'"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(run, command, content, words):
    run(NUMBERS)
    ask(run, "-n 2")
    Path("f.csv").write_text(content)
    before = Path("c.db").read_bytes()
    printed = run(command, status=2)
    assert (words in printed.err, printed.out) == (True, ""), printed.err
    assert Path("c.db").read_bytes() == before


@pytest.mark.parametrize(
    "command", ["annotator {} pause", "status c.db {}", "tell c.db {}", "add c.db --stop-at {}"]
)
def test_a_url_in_the_wrong_place_does_not_show_its_password(run, command):
    run(NUMBERS)
    message = run(command.format("postgresql://me:hunter2@db.invalid/x"), status=2).err
    assert "db.invalid" in message
    assert "hunter2" not in message
