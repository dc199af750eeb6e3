import io
import json
from pathlib import Path

import pandas as pd

from crowdwise import Campaign

INIT = "init c.db --items items.csv --annotators people.csv --budget 10 --price 1 --task class"


def table(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def write_export():
    def annotation(task, who):
        value = {"choices": ["Yes" if task % 2 else "No"]}
        result = [{"from_name": "good", "to_name": "text", "type": "choices", "value": value}]
        return {"id": 10 * task + who, "completed_by": who, "result": result, "ground_truth": who == 3}

    tasks = [
        {
            "id": task,
            "data": {"size": task % 2 + task / 100},
            "annotations": [annotation(task, who) for who in range(1, 4 if task == 1 else 3)],
        }
        for task in range(1, 13)
    ]
    Path("export.json").write_text(json.dumps(tasks))


def test_convert_prints_the_tidy_table(run):
    Path("wide.csv").write_text("March\nID;ana;ben\na;Yes;yes \nb;yes;\n")
    printed = run("convert wide.csv wide.csv")
    assert printed.out == "item,annotator,label\na,ana,yes\na,ben,yes\nb,ana,yes\n"
    assert "left out 3 rows that another file has too" in printed.err
    assert "Note: wide.csv: 'Yes' and 'yes' are one class" in printed.err


def test_an_export_brings_its_items_and_gold(run):
    write_export()
    told = run("fit export.json export.json --out out").err
    assert "24 labels of 12 items by 2 annotators" in told
    assert "gold of 1 item" in told
    assert table("out/predictions.csv")["estimate"].tolist() == ["Yes", "No"] * 6
    Path("truth.csv").write_text(
        "id,truth\n" + "".join(f"{k},{'YES' if k % 2 else 'no'}\n" for k in range(1, 13))
    )
    curve = run("replay export.json --truth truth.csv --labels 24 --goal labels --policy usual --out r").out
    assert float(table(io.StringIO(curve))["error"].iloc[-1]) == 0
    Path("items.csv").write_text("item,size\n1,1.01\nother,0\n")
    Path("people.csv").write_text("worker\nana\n")
    run(f"{INIT} --classes yes,no")
    assert "Added 11 items" in run("add c.db --labels export.json --labels export.json").err
    with Campaign.open("c.db") as campaign:
        assert campaign.tables()["labels"]["label"].value_counts().to_dict() == {"yes": 12, "no": 12}


def test_a_wide_table_replays_without_items(run):
    Path("wide.csv").write_text("item,a,b\n" + "".join(f"i{k},{k},{k + 1}\n" for k in range(8)))
    Path("truth.csv").write_text("item,truth\n" + "".join(f"i{k},{k + 0.5}\n" for k in range(8)))
    curve = run("replay wide.csv --truth truth.csv --labels 16 --policy usual --out r").out
    assert float(table(io.StringIO(curve))["error"].iloc[-1]) < 0.01


def test_formulas_stay_text_and_come_back_unchanged(run):
    ids = ["=1+1", "<script>", "'=2", "@x"]
    Path("items.csv").write_text("item,=text\n=1+1,+a\n<script>,-b\n''=2,=c\n@x,d\n")
    Path("people.csv").write_text("annotator\n=ana\n")
    run(f"{INIT} --classes =yes,no")
    sheet = table(io.StringIO(run("ask c.db").out))
    assert set(sheet["item"]) == {"'=1+1", "<script>", "''=2", "'@x"}
    sheet.assign(label="=YES").drop(columns="request").to_csv("sheet.csv", index=False)
    assert "4 new labels" in run("tell c.db sheet.csv").err
    with Campaign.open("c.db") as campaign:
        labels = campaign.tables()["labels"][["item", "annotator", "label"]]
    assert sorted(labels.to_numpy().tolist()) == [[item, "=ana", "=yes"] for item in sorted(ids)]
    run("export c.db --out out")
    for written in [*Path("out").glob("*.csv"), io.StringIO(run("pay c.db").out)]:
        cells = pd.read_csv(written, dtype=str, header=None, keep_default_na=False).stack()
        assert not cells.str.match("[=@]|[-+][a-z]").any()


def test_ids_that_reading_tidies_still_come_back_through_a_sheet(run):
    items = ["cafe\u0301.png", "padded "]
    Campaign.create("c.db", items=items, task="number", annotators=[" ana", "ben"]).close()
    sheet = table(io.StringIO(run("ask c.db -n 4").out)).assign(label=1)
    sheet[:2].to_csv("whole.csv", index=False)
    sheet[2:].drop(columns="request").to_csv("pairs.csv", index=False)
    assert all("Recorded 2 new labels" in run(f"tell c.db {name}.csv").err for name in ("whole", "pairs"))


def test_a_sheet_hides_what_the_page_hides_and_classes_keep_their_order(run):
    Path("items.csv").write_text("item,colour,gold_answer,level\na,red,x,low\nb,blue,y,high\n")
    Path("people.csv").write_text("annotator\nana\n")
    assert "may be an answer: gold_answer, level." in run(f"{INIT} --classes low,medium,high").err
    assert run("ask c.db").out.startswith("request,item,annotator,colour,label\n")
    with Campaign.open("c.db") as campaign:
        assert campaign.task.names == ("low", "medium", "high")
