import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign, CrowdClassifier, CrowdRegressor, SharedBiasClassifier
from crowdwise.campaign import export
from crowdwise.cli import main
from crowdwise.data.phrases import figure, percent
from crowdwise.report.groups import groups
from crowdwise.report.page import report_page, view
from crowdwise.workflows.results import results_of

RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(RNG.normal(size=(60, 2)), [f"i{k}" for k in range(60)], ["price", "age"])
NUMBERS = pd.DataFrame(
    [
        (item, who, x + 0.5 * RNG.normal())
        for item, x in ITEMS["price"].items()
        for who in ("ana", "ben", "cy")
    ],
    columns=["item", "annotator", "label"],
)
CLASSES = NUMBERS.assign(label=np.where(NUMBERS["label"] > 0, "yes", "no"))


class Page(HTMLParser):
    """Reading a page also checks that it runs nothing, loads nothing and shows no missing value."""

    def __init__(self, content):
        super().__init__()
        self.parts, self.sections = [], []
        self.feed(content.decode())
        self.text = " ".join("".join(self.parts).split())
        assert not re.search(r"\b(nan|None|inf)\b", content.decode())

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "img", "link", "a", "iframe")
        assert not [name for name, _ in attributes if name in ("src", "href") or name.startswith("on")]
        if tag == "section":
            self.sections.append(dict(attributes)["id"])

    def handle_data(self, data):
        self.parts.append(data)


def fitted(model, labels, items=ITEMS, gold=None):
    return results_of(model.fit(items, labels, gold), "crowd")


def of_campaign(campaign):
    return export.results_of(campaign._journal, "job")[0]["label"]


@pytest.mark.parametrize("size", [2, 7, 180])
@pytest.mark.parametrize("name", ["default", "published", "mean", "classes", "majority"])
def test_every_model_gets_a_page_and_an_error_only_if_it_has_one(name, size):
    if name in ("classes", "majority"):
        labels = CLASSES.head(size).assign(label=lambda table: ["yes", "no", *table["label"][2:]])
        results = fitted(CrowdClassifier(model=name.replace("classes", "default")), labels)
    else:
        results = fitted(CrowdRegressor(model=name), NUMBERS.head(size))
    text, judges = Page(report_page(results)).text, name not in ("mean", "majority")
    assert ("gives no quality" in text) != judges
    assert ("the model’s own estimate" in text) == (judges and size == 180)


def test_gold_items_count_as_right_and_are_never_in_doubt():
    gold = pd.Series("yes", ITEMS.index[ITEMS["price"] > 0.5])
    results = fitted(CrowdClassifier(), CLASSES, gold=gold)
    rest, shown = results.consensus.drop(gold.index)["probability"], view(results)
    assert shown["trust"]["error"] == pytest.approx((1 - rest).sum() / len(ITEMS))
    assert [item["sure"] for item in shown["doubts"]] == sorted(rest)[:10]
    assert sum(band["count"] for band in shown["trust"]["bands"]) == len(rest)


def test_an_item_that_good_raters_dispute_comes_first():
    labels = NUMBERS.copy()
    labels.loc[labels["item"] == "i7", "label"] += [2.5, -2.5, 0]
    assert view(fitted(CrowdRegressor(), labels))["doubts"][0]["name"] == "i7"


def test_classes_that_are_whole_numbers_keep_their_names():
    results = fitted(CrowdClassifier(), NUMBERS.assign(label=(NUMBERS["label"] > 0).astype(int)))
    assert {item["estimate"] for item in view(results)["doubts"]} == {"0", "1"}


def test_ids_classes_text_and_notes_stay_text():
    markup = '"><script>alert(1)</script>{{7*7}}'
    labels = (markup + CLASSES).assign(annotator=lambda table: table["annotator"].str.replace("cy", "=1+1"))
    items = pd.DataFrame({"text": "<img src=x onerror=f()> &amp;"}, markup + ITEMS.index)
    model = CrowdClassifier().fit(None, labels)
    results = replace(results_of(model, markup), items=items, notes=[markup])
    text = Page(report_page(results)).text
    assert all(part in text for part in (f"{markup}=1+1", f"{markup}i", "<img src=x onerror=f()> &amp;"))


def test_a_crowd_of_two_thousand_is_summed_up_and_listed_in_full():
    quality = np.linspace(0, 1, 2000)
    people = pd.DataFrame(
        {"labels": 10, "quality": quality, "quality_low": 0.9 * quality, "quality_high": quality**0.5},
        [f"w{k}" for k in range(2000)],
    )
    labels = pd.DataFrame({"item": "only", "annotator": people.index, "label": np.arange(2000.0)})
    consensus = pd.DataFrame({"estimate": 1000.0, "sd": 1.0, "labels": 2000}, ["only"])
    results = replace(
        fitted(CrowdRegressor(model="mean"), labels, None), annotators=people, consensus=consensus
    )
    content, crowd = report_page(results), view(results)["crowd"]
    assert len(content) < 300_000
    assert len(set(re.findall(r"<th><bdi>(w\d+)<", content.decode()))) == 2000
    assert [(part["rows"][0]["name"], len(part["rows"])) for part in crowd["lists"]] == [
        ("w1999", 8),
        ("w0", 8),
    ]
    assert sum(crowd["histogram"]) == 2000
    assert "and 1,988 more" in Page(content).text


def test_groups_are_shown_with_the_features_that_they_go_by():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.normal(size=(150, 2)), columns=["price", "age"])
    labels = pd.concat(
        pd.DataFrame(
            {"item": items.index, "annotator": who, "label": 2 * items[feature] + rng.normal(size=150) > 0}
        )
        for who, feature in {"ana": "price", "ben": "price", "cy": "age", "di": "age"}.items()
    )
    results = fitted(SharedBiasClassifier("ana", random_state=0), labels, items)
    ours, theirs = view(results)["groups"]["shown"]
    assert (ours["members"], theirs["members"]) == (["ana", "ben"], ["cy", "di"])
    assert [[sign["feature"] for sign in group["goes_by"]] for group in (ours, theirs)] == [
        ["price"],
        ["age"],
    ]
    text = Page(report_page(results)).text
    assert "high age counts more for “True”" in text
    assert "Every labelled item has an answer from ana" in text


@pytest.mark.parametrize(
    "settings", [{"task": "number"}, {"task": "class", "budget": "5"}, {"task": "class", "target": "ana"}]
)
def test_a_campaign_with_no_labels_and_then_one(settings):
    campaign = Campaign.create(items=ITEMS, annotators=["ana", "ben"], **settings)
    page = Page(report_page(of_campaign(campaign)))
    assert page.sections == ["trust", "money"]
    assert "no labels yet" in page.text
    campaign.tell(campaign.ask(1)[0].id, 1)
    assert "1 label on 1 item of 60" in Page(report_page(of_campaign(campaign))).text


def test_a_campaign_shows_its_money_and_its_error_against_spend():
    campaign = Campaign.create(
        items=ITEMS, task="number", budget="20", price="0.10", annotators=["ana", "ben", "cy"], stop_at=0.01
    )
    answers = NUMBERS.set_index(["item", "annotator"])["label"]
    for _ in range(3):
        for request in campaign.ask(30):
            campaign.tell(request.id, answers[request.item, request.annotator])
    campaign.ask(5)
    results = of_campaign(campaign)
    text, chart = Page(report_page(results)).text, view(results)["chart"]
    assert all(part in text for part in ("Spent9.00", "Reserved0.50", "Free, of 20.0010.50", "5 requests"))
    spent = [x / 100 * float(chart["across"][-1][1]) for x, _ in chart["points"]]
    assert spent == pytest.approx([3, 6, 9])
    assert chart["last"] == campaign.progress().estimated_error


def test_fit_and_export_write_the_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    NUMBERS.to_csv("labels.csv", index=False)
    with Campaign.create("job.db", items=ITEMS, task="number") as campaign:
        campaign.add_labels(NUMBERS)
    for command in ("fit labels.csv --out fit", "export job.db --out export"):
        with pytest.raises(SystemExit, match="0"):
            main(command.split())
        page = Page((tmp_path / command.split()[0] / "report.html").read_bytes())
        assert "180 labels on 60 items" in page.text
        assert ("money" in page.sections) == ("export" in command)


def test_figures_are_rounded_without_misleading():
    values = [figure(0.456), figure(1234.5), figure(-0.001, 2), figure(2e-9), figure(0)]
    assert values == ["0.46", "1,234", "0.0", "2e-09", "0"]
    assert [percent(0.001), percent(0.5), percent(0.999)] == ["under 1%", "50%", "over 99%"]


@pytest.mark.parametrize(
    "name", ["movie_reviews", "snow_valence", "music_genre", "evergreen", "sentiment_polarity"]
)
def test_the_floor_is_below_the_real_error_of_real_crowds(data, name):
    items, truth = (pd.read_csv(data / name / f"{file}.csv", index_col="item") for file in ("items", "truth"))
    model = CrowdRegressor() if name in ("movie_reviews", "snow_valence") else CrowdClassifier()
    results = fitted(model, pd.read_csv(data / name / "labels.csv"), None if "text" in items else items)
    both = results.consensus.join(truth, how="inner")
    said, true = both["estimate"], both["truth"]
    real = ((said - true) ** 2).mean() ** 0.5 if results.task.name == "number" else (said != true).mean()
    estimated = view(results)["trust"]["error"]
    print(f"{name}: estimated {estimated:.3g}, real {real:.3g}")
    assert results.findings.error.basis == "model"
    assert 1 < real / estimated < 3.2


@pytest.mark.parametrize("basis", ["linear", "nystrom"])
@pytest.mark.slow
def test_a_campaign_with_a_target_names_what_its_groups_go_by(basis):
    campaign = Campaign.create(items=ITEMS, task="class", target="ana", annotators=["ana"], basis=basis)
    assert of_campaign(campaign).weights is None
    campaign.add_labels(CLASSES)
    results = of_campaign(campaign)
    assert groups(results)["shown"][0]["goes_by"] == [{"feature": "price", "answer": "yes", "up": True}]
