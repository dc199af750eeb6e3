"""The owner's pages, without a browser."""

import io
import re
import tempfile
import zipfile
from contextlib import ExitStack
from decimal import Decimal

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from web.pages import DASHBOARD, MARKUP, OWNER, application, in_process, open_request, send, without_workers

from crowdwise import Campaign
from crowdwise.campaign import flags
from crowdwise.cli.serve import public_url
from crowdwise.data.phrases import percent
from crowdwise.web import guards
from crowdwise.web.app import create_setup
from crowdwise.web.latest import Latest
from crowdwise.web.site import Options

PEOPLE = f"{DASHBOARD}/people"
ITEMS = b"item,text\na,The first review\nb,The second review\n"
TERMS = {"question-0": "label", "task-0": "class", "classes-0": "fine\r\npoor", "budget": "5", "price": "0.1"}


@pytest.fixture
def serve(tmp_path, monkeypatch):
    def start(*options, **settings):
        without_workers(monkeypatch)
        app = application(tmp_path, *options, **settings)
        app.state.site.assessment = Latest(rest=0)
        return stack.enter_context(in_process(app))

    for module in ("owner.visit", "owner.finish", "dashboard"):
        monkeypatch.setattr(f"crowdwise.web.{module}.PATIENCE", 60)
    with ExitStack() as stack:
        yield start


@pytest.fixture
def setup(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with TestClient(create_setup(tmp_path / "new.db", Options(), OWNER), follow_redirects=False) as client:
        yield client


def words(reply):
    return " ".join(re.sub(r"<style.*?</style>|<[^>]+>", "", reply.text, flags=re.S).split())


def field(reply, name):
    return re.search(f'name="{name}" value="([^"]*)"', reply.text)[1]


def link_in(reply):
    return re.search(r'value="http://testserver(/a/[^"]+)"', reply.text)[1]


def answer(campaign, who, *labels, seconds=None):
    for request, label in zip(campaign.ask(len(labels), who), labels, strict=True):
        campaign.tell(request.id, label, seconds=seconds)


def owners_routes(routes):
    for route in routes:
        if router := getattr(route, "original_router", None):
            yield from owners_routes(router.routes)
        elif route.path.startswith("/owner/"):
            yield from ((method, route.path) for method in route.methods)


@pytest.mark.parametrize("started", [True, False])
def test_every_route_is_guarded(request, monkeypatch, started):
    monkeypatch.setitem(guards.ALLOWANCES, "stranger", guards.Allowance(1, 1000))
    monkeypatch.setitem(guards.ALLOWANCES, "owner", guards.Allowance(1, 1000, 100))
    monkeypatch.setitem(guards.ALLOWANCES, "upload", guards.Allowance(1, 1000, 100))
    client, campaign = (
        request.getfixturevalue("serve")() if started else (request.getfixturevalue("setup"), None)
    )
    others = ["wrong", campaign.invite("ana")] if started else ["wrong"]
    routes = list(owners_routes(client.app.routes))
    assert len(routes) >= (20 if started else 4)
    for method, path in routes:
        replies = [client.request(method, path.format(secret=secret)) for secret in others]
        assert {reply.status_code for reply in replies} == {404}, path
        own = path.format(secret=OWNER)
        if method == "POST":
            replies += [client.post(own, headers={"Origin": "null"}), client.post(own, content=b"x" * 101)]
            assert [reply.status_code for reply in replies[-2:]] == [403, 413], path
        replies.append(client.request(method, own))
        assert replies[-1].status_code < 500, path
        for reply in replies:
            assert (reply.headers["Cache-Control"], reply.headers["X-Frame-Options"]) == ("no-store", "DENY")
            assert "json" not in reply.headers.get("content-type", ""), path


def test_a_slip_in_an_address_gives_a_page(serve):
    client, campaign = serve(annotators=["ana"])
    for page in ("abc", "-1", "9" * 5000, "²"):
        assert "ana" in words(client.get(PEOPLE, params={"page": page}))
    assert client.get(f"{DASHBOARD}?page=abc").status_code == 200
    for path in (DASHBOARD, PEOPLE, f"/a/{campaign.invite('ana')}"):
        assert str(client.get(f"{path}/?find=a", follow_redirects=True).url).endswith(f"{path}?find=a")
    for path in ("item?at=-1", "item?at=20", "people?who=1", "payout?number=0", "payout.zip?number=1"):
        assert client.get(f"{DASHBOARD}/{path}").status_code == 404
    assert "That did not work" in client.get(f"{DASHBOARD}/download?file=reviews.db").text


def test_a_repeated_or_stale_form_loses_no_link(serve):
    client, campaign = serve(annotators=["ben"])
    invite = {"action": "invite", "annotator": "Ana", "form": field(client.get(PEOPLE), "form")}
    first, second = (link_in(client.post(PEOPLE, data=invite)) for _ in range(2))
    assert (first, client.get(first).status_code) == (second, 200)
    assert "has a link already" in client.post(PEOPLE, data=invite | {"form": "another"}).text

    elsewhere = f"/a/{campaign.invite('ben')}"
    for action in ("relink", "revoke"):
        stale = client.post(PEOPLE, data={"action": action, "annotator": "ben", "form": "none"})
        assert ("has changed since" in stale.text, client.get(elsewhere).status_code) == (True, 200)
    renew = {"action": "relink", "annotator": "ben", "form": field(client.get(f"{PEOPLE}?who=0"), "form")}
    first, second = (link_in(client.post(PEOPLE, data=renew)) for _ in range(2))
    assert (first, client.get(first).status_code, client.get(elsewhere).status_code) == (second, 200, 404)

    assert "someone called &#39;Ana&#39;" in client.post(PEOPLE, data=invite | {"annotator": "ana"}).text
    assert campaign.annotators().index.tolist() == ["ben", "Ana"]
    assert link_in(client.post(PEOPLE, data={"action": "invite anyway", "annotator": "ana"}))


def test_the_roster_sorts_and_a_price_changes(serve):
    client, campaign = serve(annotators=["cy", "ana", "ben"], price="0.002")
    answer(campaign, "ana", "fine", seconds=9)
    answer(campaign, "cy", "fine", "poor", seconds=2)

    def order(sort):
        return re.findall(r'who=\d"><bdi>(\w+)', client.get(PEOPLE, params={"sort": sort}).text)

    assert order("name") == ["ana", "ben", "cy"]
    assert order("-answered") == order("seconds") == ["cy", "ana", "ben"]
    assert order("-seconds") == ["ana", "cy", "ben"]
    assert order("quality")[-1] == order("-quality")[-1] == "ben"
    for name, price in (("ana", "1,5"), ("ana", ""), ("nobody", "1")):
        assert (
            client.post(PEOPLE, data={"action": "price", "annotator": name, "price": price}).status_code
            == 422
        )
    client.post(PEOPLE, data={"action": "price", "annotator": "ana", "price": "0.0125"})
    assert "Price0.0125 Base pay0.002" in words(client.get(f"{PEOPLE}?who=1"))


def test_the_overview_says_why_work_has_stopped_and_where_the_money_is(serve):
    client, campaign = serve(budget="1", price="0.111", bonus="0.1", fee="0.2")
    campaign.describe(currency="€")
    assert "Nobody is at work" in client.get(DASHBOARD).text
    campaign.add_annotators(["ana"])
    assert "Nobody has a link" in client.get(DASHBOARD).text
    answer(campaign, "ana", "fine", "poor")
    assert 'id="stopped"' not in client.get(DASHBOARD).text
    campaign.ask(1)
    page = words(client.get(DASHBOARD))
    for line in (
        "Work has stopped The free budget pays for no more answers. 1 open request can still",
        "Spent€0.27 Reserved€0.49 Free€0.24",
        "€0.22 is spent on people’s answers. €0.04 is spent on the platform’s fee.",
        "€0.13 is reserved for 1 open request",
        "€0.36 is reserved for the largest bonus",
        "17 items that nobody has answered or is answering would cost up to €4.30",
    ):
        assert line in page


def test_the_overview_says_what_a_guarantee_waits_for(serve):
    client, campaign = serve(
        budget="0.4", annotators={"ana": "0.05", "eva": "0.5"}, expert="eva", guarantee=0.1
    )
    assert "The expert’s work has stopped" in client.get(DASHBOARD).text
    campaign.top_up(10)
    campaign.ask(1, "ana")
    assert "no expert has a link" in client.get(DASHBOARD).text
    campaign.pause("eva")
    assert "No expert is at work" in client.get(DASHBOARD).text
    campaign.add_gold(pd.Series("fine", campaign.items().index))
    page = words(client.get(DASHBOARD))
    assert ("The job is finished" in page, "20 of 20 items settled" in page) == (True, True)


def test_the_cost_to_finish_a_guarantee_is_the_forecast(serve):
    terms = {"annotators": {"eva": "0.5"}, "expert": "eva", "guarantee": 0.1, "budget": 60}
    client, campaign = serve(items=list(range(300)), **terms)
    while not (forecasts := campaign.progress().forecasts):
        for request in campaign.ask(10):
            campaign.tell(request.id, ["fine", "poor"][request.item % 2])
    page = words(client.get(DASHBOARD))
    assert f"should take about {forecasts[0].cost:,.2f} more" in page
    assert "more than the budget has left" in page


def test_a_repeated_click_never_tops_up_or_pays_twice(serve):
    client, campaign = serve(budget="1", price="0.25", annotators=["ana"])
    budget, pay = f"{DASHBOARD}/budget", f"{DASHBOARD}/pay"
    form = {"once": field(client.get(budget), "once"), "amount": "2.50"}
    assert client.post(budget, data=form | {"amount": "-1"}).status_code == 422
    replies = [client.post(budget, data=form, follow_redirects=True).text for _ in range(2)]
    assert ("was added" in replies[0], "sent already" in replies[1]) == (True, True)
    assert campaign.status().budget == Decimal("3.50")

    answer(campaign, "ana", "fine")
    preview = client.get(pay)
    form = {name: field(preview, name) for name in ("number", "total", "final")}
    answer(campaign, "ana", "fine")
    assert "not that of the preview" in client.post(pay, data=form, follow_redirects=True).text
    answer(campaign, "ana", "poor")
    assert "nothing more was committed" in client.post(pay, data=form, follow_redirects=True).text
    assert client.post(pay, data=form | {"number": 3}).status_code == 422
    assert [payout.total for payout in campaign.payouts()] == [Decimal("0.50")]
    assert "0.25 is due" in words(client.get(pay))
    files = zipfile.ZipFile(io.BytesIO(client.get(f"{DASHBOARD}/payout.zip?number=1").content))
    assert b"ana,2,0.50,0.00,0.50" in files.read("payout.csv")


def test_the_whole_export_is_one_download(serve):
    client, campaign = serve(annotators=["ana"])
    answer(campaign, "ana", "fine")
    export, labels = (
        client.get(f"{DASHBOARD}/download?file={name}") for name in ("export.zip", "labels.csv")
    )
    files = zipfile.ZipFile(io.BytesIO(export.content))
    assert {"report.html", "consensus.csv", "ledger.csv"} < set(files.namelist())
    assert files.read("labels.csv") == labels.content


def test_a_flagged_item_is_shown_as_text_and_can_be_withdrawn(serve, tmp_path):
    (tmp_path / "media").mkdir()
    for name in ("media/a.png", "private.png"):
        (tmp_path / name).write_bytes(name.encode())
    items = pd.DataFrame({"image": ["a.png", "../private.png"], "text": MARKUP}, [MARKUP, "b"])
    client, campaign = serve({"media": tmp_path / "media"}, items=items, annotators=[MARKUP])
    campaign.describe(title=MARKUP)
    first, second = sorted(campaign.ask(2), key=lambda request: request.item)
    flags.flag(client.app.state.site.journal, MARKUP, first.id, "unclear", MARKUP)
    campaign.tell(second.id, "fine")
    for path in (
        "",
        "/people",
        "/people?who=0",
        "/items?show=flagged",
        "/item?at=0",
        "/audit",
        "/pay",
        "/report",
    ):
        page = client.get(DASHBOARD + path).raise_for_status().text
        assert ("<img src=x" in page, "&lt;img src=x" in page) == (False, True), path
    assert "flagged it as unclear: &lt;img" in words(client.get(f"{DASHBOARD}/items?show=flagged"))
    assert client.get(f"{DASHBOARD}/media?at=0&place=0").content == b"media/a.png"
    assert client.get(f"{DASHBOARD}/media?at=1&place=0").status_code == 404

    client.post(f"{DASHBOARD}/item?at=0", data={"action": "withdraw"})
    assert (campaign.consensus()["source"][MARKUP], len(campaign.flags())) == ("withdrawn", 0)
    assert "Withdrawn 1" in words(client.get(f"{DASHBOARD}/items?show=withdrawn"))
    client.post(f"{DASHBOARD}/item?at=0", data={"action": "restore"})
    assert campaign.consensus()["source"][MARKUP] == "crowd"


def test_an_audit_that_is_refused_keeps_its_answers(serve):
    client, campaign = serve(task="number", items=list("abcdefghijklmnopqrstuvwxy"), annotators=["ana"])
    answer(campaign, "ana", *range(25))
    rows = re.findall(r'name="row" value="([^"]+)"', client.get(audit := f"{DASHBOARD}/audit").text)
    form = {"row": rows} | {f"{row}-typed": "7.125" for row in rows[:-1]}
    refused = client.post(audit, data=form)
    assert ("Number 20 has no answer" in refused.text, refused.text.count('value="7.125"')) == (True, 19)
    form[f"{rows[-1]}-typed"] = "3"
    assert "in two ways" in client.post(audit, data=form, headers={"Accept-Language": "de"}).text
    assert [client.post(audit, data=form).status_code for _ in range(2)] == [303, 303]
    tables = campaign.tables()
    assert tables["to_audit"]["label"].notna().tolist() == [True] * 20 + [False] * 5
    assert client.get(audit).text.count('name="row"') == 5


def test_the_reports_headline_counts_the_items_with_no_label(serve):
    client, campaign = serve(items=[f"i{k}" for k in range(52)])
    given = [(f"i{k}", who, ["fine", "poor"][k % 2]) for k in range(13) for who in ("ana", "ben", "cy")]
    campaign.add_labels(pd.DataFrame(given, columns=["item", "annotator", "label"]))
    page = words(client.get(f"{DASHBOARD}/report"))
    found = re.search(
        r"labelled items. That leaves out 39 exported items .* over all 52, .*? ([\d.]+)%", page
    )
    assert float(found[1]) == pytest.approx(39 / 2 / 52 * 100, abs=4)
    assert "fill in every row" in page
    assert [percent(share) for share in (0.045, 0.05, 0.456)] == ["4.5%", "5%", "46%"]


def upload(client, content=ITEMS, name="items.csv"):
    return client.post(f"{DASHBOARD}/upload", files={"items": (name, content)})


def test_a_bad_upload_is_explained_and_leaves_nothing_behind(setup, tmp_path, monkeypatch):
    assert upload(setup, name=f"../../{MARKUP}.csv").status_code == 303
    monkeypatch.setitem(guards.ALLOWANCES, "upload", guards.Allowance(1, 20, 1000))
    assert "too large" in upload(setup, ITEMS * 100).text
    for content in (b"", b"\x89PNG\r\n\x1a\n\0\0\0", b"PK\x03\x04broken", b"item,text\na,x\na,y\n"):
        refused = upload(setup, content, "bad.csv")
        assert refused.status_code == 422
        assert re.search(r'role="alert">[^<]*bad\.csv', refused.text)
        assert str(tmp_path) not in refused.text
    page = setup.get(DASHBOARD).text
    assert ("The second review" in page, "<img src=x" in page, "&lt;img src=x" in page) == (True, False, True)
    assert list(tmp_path.iterdir()) == []


def test_an_upload_cannot_name_pictures_on_the_server(setup, tmp_path):
    refused = upload(setup, f"item,picture_file\na,{tmp_path}/a.png\nb,{tmp_path}/b.png\n".encode())
    assert (refused.status_code, "names files on the server" in refused.text) == (422, True)


def test_the_preview_and_bad_terms_store_nothing_and_the_browser_names_no_path(setup, tmp_path):
    (outside := tmp_path / "outside.csv").write_bytes(ITEMS)
    assert "Choose a file" in setup.post(f"{DASHBOARD}/upload", data={"items": str(outside)}).text
    upload(setup)
    terms, address = (
        TERMS | {"instructions": f"**Be fair** {MARKUP}", "action": "start"},
        f"{DASHBOARD}/setup",
    )
    for bad in (
        {"budget": "lots"},
        {"guarantee": "5"},
        {"currency": "x" * 9},
        {"task-0": "", "classes-0": ""},
        {"fee": "200"},
    ):
        refused = setup.post(address, data=terms | bad)
        assert (refused.status_code, "**Be fair**" in refused.text) == (422, True), bad
    page = setup.post(address, data=terms | {"action": "preview"}, follow_redirects=True).text
    trial = re.search(r'href="\.\./\.\.(/a/[^"]+)"', page)[1]
    assert "<strong>Be fair</strong> &lt;img" in setup.get(trial).text
    assert (send(setup, trial, choice=0).status_code, open_request(setup, trial)) == (303, 2)
    assert list(tmp_path.iterdir()) == [outside]

    unknown = dict.fromkeys(("url", "key_env", "embeddings", "media", "location", "items"), str(outside))
    assert [setup.post(address, data=terms | unknown).status_code for _ in range(2)] == [303, 303]
    assert (setup.get(trial).status_code, "Where it stands" in setup.get(DASHBOARD).text) == (404, True)
    with Campaign.open(tmp_path / "new.db") as campaign, campaign._journal.reading() as state:
        assert (campaign.status().budget, [*state.requests], state.annotators, state.pool) == (
            5,
            [],
            [],
            None,
        )
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in tmp_path.iterdir())


def test_a_guarantee_and_several_questions_are_set_up_as_typed(setup):
    upload(setup)
    page = setup.post(f"{DASHBOARD}/setup", data=TERMS | {"action": "more"}, follow_redirects=True)
    assert field(page, "question-1") == ""
    second = {"question-1": "stars", "task-1": "number", "low-1": "1", "high-1": "5", "text-1": "How many?"}
    terms = {"guarantee": "4.5%", "confidence": "90", "tolerance": "1", "expert": "eva", "expert_price": "2"}
    setup.post(f"{DASHBOARD}/setup", data=TERMS | second | terms | {"fee": "20", "action": "start"})
    with setup.app.state.setup.started.state.site.journal.reading() as state:
        assert (state.guarantee.share, state.guarantee.confidence, state.guarantee.tolerance) == (
            0.045,
            0.9,
            1,
        )
        assert (state.largest_cost(state.code("eva")), state.experts) == (Decimal("2.4"), {0})
        assert [(one.task.classes, one.task.ends) for one in state.questions] == [
            (("fine", "poor"), None),
            (None, (1, 5)),
        ]


def test_a_public_address_may_have_a_path():
    assert public_url("https://Labels.example.org/Birds/") == "https://labels.example.org/Birds"
