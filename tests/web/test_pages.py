"""The labelling page, the media, the dashboard and Prolific, as plain HTTP."""

import re
import threading
import time
from contextlib import ExitStack
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from web.pages import DASHBOARD, application, in_process, open_request, send, without_workers

from crowdwise.data.item_parts import unfound_file
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.integrations.prolific.study import Study
from crowdwise.tasks.classes import Classes
from crowdwise.tasks.numbers import Numbers
from crowdwise.web.labelling import read_answer
from crowdwise.web.latest import Latest
from crowdwise.web.site import Site

COMPLETION = "https://app.prolific.com/submissions/complete?cc=C0DE42"


@pytest.fixture
def serve(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    with ExitStack() as stack:
        yield lambda *options, **settings: stack.enter_context(
            in_process(application(tmp_path, *options, **settings))
        )


def link_for(campaign, name="ann"):
    return f"/a/{campaign.invite(name)}"


def states(campaign):
    return campaign.tables()["requests"]["state"].tolist()


@pytest.mark.parametrize(
    ("typed", "read"),
    [("3.5", 3.5), (" 3,5 ", 3.5), ("−2", -2), ("0,125", 0.125), ("1e2", 100)]
    + [(typed, None) for typed in ["", "1,250", "1_0", "nan", "1e999", "5 kg", "1,2,3", "2001"]],
)
def test_a_number_is_read_as_meant_or_refused(typed, read):
    task = Numbers((-5, 2000))
    if read is None:
        with pytest.raises(InputError):
            read_answer(task, "", typed)
    else:
        assert read_answer(task, "", typed) == read


def test_only_a_small_range_of_whole_numbers_is_a_rating():
    assert Numbers((-2, 2)).control().choices == (-2, -1, 0, 1, 2)
    assert not any(Numbers(span).control().choices for span in [(0, 1), (0, 100), (0.5, 4.5), None])


def test_a_class_is_typed_only_if_none_were_declared():
    assert read_answer(Classes(("Cat",)), "", " cat ") == "Cat"
    assert read_answer(Classes(("Cat",)), "", "dog") == "dog"
    for choice, typed in [("", "dog"), ("1", ""), ("-1", "")]:
        with pytest.raises(InputError):
            read_answer(Classes(("Cat",), declared=True), choice, typed)


def test_an_answer_sent_again_counts_once_and_the_first_stands(serve):
    client, campaign = serve(price="0.05")
    link = link_for(campaign)
    form = {"request": open_request(client, link), "choice": 1, "shown": time.time() - 60}
    assert open_request(client, link) == form["request"]
    assert [client.post(link, data=form).status_code for _ in range(2)] == [303, 303]
    assert "first answer stands" in client.post(link, data=form | {"choice": 0}).text
    assert client.post(link, data=form | {"skip": 1}).status_code == 303
    tables = campaign.tables()
    assert tables["labels"]["label"].tolist() == ["poor"]
    assert 60 <= tables["requests"]["seconds"][0] < 120
    assert campaign.status().spent == Decimal("0.05")


def test_an_expired_request_takes_its_answer_and_a_skipped_one_does_not(serve):
    client, campaign = serve()
    link = link_for(campaign)
    campaign.expire(open_request(client, link))
    assert client.post(link, data={"request": 1, "choice": 0, "seconds": "nan"}).status_code == 303
    send(client, link, skip=1)
    assert client.post(link, data={"request": 2, "choice": 0}).status_code == 422
    assert states(campaign)[:2] == ["answered", "skipped"]


def test_a_link_opens_only_its_own_work(serve):
    client, campaign = serve()
    ann, bob = link_for(campaign), link_for(campaign, "bob")
    hers = open_request(client, ann)
    for fields in [{"choice": 0}, {"skip": 1}]:
        assert client.post(bob, data={"request": hers, **fields}).status_code == 404
    as_owner = ann.replace("/a/", "/owner/")
    assert client.get(as_owner).status_code == client.get(f"{as_owner}/pay").status_code == 404
    assert client.post(as_owner, data={"action": "revoke", "annotator": "bob"}).status_code == 404
    assert client.get(bob).status_code == 200
    campaign.revoke("ann")
    assert client.get(ann).status_code == 404
    assert client.post(ann, data={"request": hers, "choice": 0}).status_code == 404
    assert states(campaign)[0] == "open"


def test_nothing_that_may_be_an_answer_is_shown(serve):
    hidden = {
        "Gold Label": "seven",
        "modelPrediction": "eight",
        "answer": "nine",
        "rating": 7101,
        "quality": 7102,
    }
    shown = {"question": "Why is the sky blue?", "response": "Air scatters blue light.", "length": 7103}
    items = pd.DataFrame([hidden | shown] * 2, index=["tell-tale-1", "tell-tale-2"])
    items["length"] += [0, 0.5]
    client, campaign = serve(
        items=items, task="number", ignore=["quality"], gold=pd.Series(7104.0, items.index)
    )
    send(client, link_for(campaign, "bob"), label="7105")
    send(client, link_for(campaign, "bob"), label="7105")
    html = re.sub(r"<style>.*</style>|<input[^>]*>", "", client.get(link_for(campaign)).text, flags=re.S)
    assert all(str(cell) in html for cell in shown.values())
    assert not [cell for cell in [*hidden.values(), 7104, 7105, "tell-tale", "bob"] if str(cell) in html]


@pytest.mark.parametrize(
    ("settings", "said"),
    [({"budget": 1}, "budget pays for no more"), ({"items": ["only"]}, "seen every item"), ({}, "is paused")],
)
def test_the_page_says_why_there_is_no_more_work(serve, settings, said):
    client, campaign = serve(**settings)
    send(client, link := link_for(campaign), choice=0)
    if not settings:
        campaign.pause("ann")
    assert said in (html := client.get(link).text)
    assert "<form" not in html


def test_media_comes_only_from_the_folder_and_only_to_whoever_was_asked(serve, tmp_path):
    (folder := tmp_path / "media").mkdir()
    (beside := tmp_path / "media-private").mkdir()
    for file in [beside / "out.png", *(folder / name for name in ["cat.png", "a.svg", "a.html"])]:
        file.write_text("<script>1</script>")
    (folder / "link.png").symlink_to(beside / "out.png")
    (folder / "page.png").symlink_to(folder / "a.html")
    (folder / "loop.png").symlink_to(folder / "loop.png")
    (folder / "away").symlink_to(beside)
    refused = ["../media-private/out.png", str(beside / "out.png"), "link.png", "away/out.png", "page.png"]
    refused += ["loop.png", "a.svg", "a.html", "absent.png", "x" * 300 + ".png"]
    items = pd.DataFrame([["cat.png", *refused]], columns=[f"file{k}" for k in range(len(refused) + 1)])
    client, campaign = serve({"media": folder}, items=items, ignore=list(items))
    ann, bob = link_for(campaign), link_for(campaign, "bob")
    html = client.get(ann).text
    assert html.count("<img") == 1
    assert "cat.png" not in html
    reply = client.get(f"{ann}/media/1/0")
    assert (reply.status_code, reply.headers["content-type"]) == (200, "image/png")
    assert reply.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in reply.headers["content-security-policy"]
    others = [f"{ann}/media/1/{place}" for place in [-1, *range(1, len(refused) + 3)]]
    for address in [*others, f"{bob}/media/1/0", "/a/nobody/media/1/0"]:
        assert client.get(address).status_code == 404, address
    send(client, ann, skip=1)
    assert client.get(f"{ann}/media/1/0").status_code == 404


def test_the_owner_invites_pauses_and_revokes(serve):
    client, campaign = serve({"public_url": "https://labels.example/job"})

    def press(action, name="ann"):
        return client.post(DASHBOARD, data={"action": action, "annotator": name})

    link = re.search(r'value="https://labels.example/job(/a/[^"]+)"', press("invite").text)[1]
    assert link not in client.get(DASHBOARD).text
    assert "has a link already" in press("invite").text
    assert press("invite", " ").status_code == press("pause", "nobody").status_code == 422
    press("pause")
    assert "is paused" in client.get(link).text
    press("resume")
    assert open_request(client, link) == 1
    press("revoke")
    assert client.get(link).status_code == 404
    assert campaign.payouts() == []


def test_the_dashboard_lists_a_page_of_many_annotators_while_the_fit_is_slow(serve, monkeypatch):
    fitted = threading.Event()
    slow = {"report": "<p>The finished report</p>", "assess": None}
    client, _ = serve(annotators=[f"person-{k}" for k in range(2000)])
    monkeypatch.setattr(
        Site, "analyse", lambda _, function, *rest: fitted.wait(30) and slow[function.__name__]
    )
    html = client.get(people := f"{DASHBOARD}/people").text
    assert "being fitted" in html
    assert html.count("<bdi>person-") == 25
    assert "Page 1 of 80" in html
    assert client.get(people, params={"find": "SON-123"}).text.count("<bdi>person-123") == 11
    assert "<bdi>person-0<" in client.get(people, params={"page": 80}).text
    fitted.set()
    assert any("The finished report" in client.get(f"{DASHBOARD}/report").text for _ in range(50))


def test_an_analysis_is_renewed_only_after_a_change_and_its_failure_is_told():
    def fail():
        raise CrowdwiseError("No room.")

    latest = Latest(rest=0)
    assert latest.get(1, lambda: "first", 10).value == "first"
    assert latest.get(1, lambda: "again", 10).value == "first"
    assert latest.get(2, lambda: "second", 10).value == "second"
    assert latest.get(3, fail, 10).problem == "No room."


def arrive(client, number=1, **changed):
    given = {"PROLIFIC_PID": f"{number:024x}", "STUDY_ID": "a" * 24, "SESSION_ID": "b" * 24} | changed
    return client.get("/prolific", params={name: value for name, value in given.items() if value is not None})


def admitted(client, number=1):
    return "/" + arrive(client, number).headers["location"]


def test_a_participant_answers_their_items_and_is_sent_back(serve):
    client, campaign = serve({"prolific": Study("C0DE42", 3, 5)})
    link = admitted(client)
    for _ in range(3):
        assert "C0DE42" not in client.get(link).text
        send(client, link, choice=0)
    end = client.get(link)
    assert f'href="{COMPLETION}"' in end.text
    assert end.headers["refresh"].endswith(f"url={COMPLETION}")
    assert campaign.tables()["labels"]["annotator"].tolist() == [f"{1:024x}"] * 3
    assert "1 of 5 places taken, each for 3 answers" in client.get(DASHBOARD).text


def test_an_id_resumes_only_with_its_own_cookie_and_places_are_capped(serve):
    client, campaign = serve({"prolific": Study("C0DE42", 3, 2)})
    first = arrive(client)
    assert "httponly" in first.headers["set-cookie"].lower()
    assert admitted(client) == "/" + first.headers["location"]
    client.cookies.clear()
    other = admitted(client, 2)
    client.cookies.clear()
    for cookies in [{}, {f"crowdwise-{1:024x}": other.removeprefix("/a/")}]:
        client.cookies.update(cookies)
        refused = arrive(client)
        assert refused.status_code == 403
        assert not {"location", "set-cookie"} & set(refused.headers)
    assert "is full" in arrive(client, 3).text
    assert len(campaign.annotators()) == 2


def test_a_study_link_needs_its_three_parameters(serve):
    client, _ = serve({"prolific": Study("C0DE42", 3, 1)})
    for name in ["PROLIFIC_PID", "STUDY_ID", "SESSION_ID"]:
        for value in [None, "", f"{{{{%{name}%}}}}", "a" * 24 + "\n", "a" * 22 + ",9", "a" * 65]:
            assert arrive(client, **{name: value}).status_code == 400
    assert arrive(client).status_code == 303


def test_skipping_neither_drains_the_pool_nor_earns_the_code(serve):
    client, campaign = serve({"prolific": Study("C0DE42", 8, 1)})
    link = admitted(client)
    assert [send(client, link, skip=1).status_code for _ in range(6)] == [303] * 4 + [422] * 2
    assert states(campaign) == ["skipped"] * 4 + ["open"]
    assert "C0DE42" not in client.get(link).text


@pytest.mark.parametrize(("fields", "completed"), [({"choice": 0}, True), ({"skip": 1}, False)])
def test_when_the_work_runs_out_only_those_who_worked_get_the_code(serve, fields, completed):
    client, _ = serve({"prolific": Study("C0DE42", 8, 1)}, items=np.eye(2))
    link = admitted(client)
    for _ in range(2):
        send(client, link, **fields)
    end = client.get(link)
    assert "seen every item" in end.text
    assert ("C0DE42" in end.text) == ("refresh" in end.headers) == completed


def test_a_web_address_of_a_picture_or_a_sound_is_shown_as_one(serve):
    site = "https://files.example"
    cells = [f'{site}/a.JPG?v=1&x="', f"{site}/b.mp3", f"{site}/c.html", f"{site}.png", "javascript:1//d.png"]
    items = pd.DataFrame([cells], columns=list("abcde"))
    client, campaign = serve(items=items, ignore=list(items))
    found = re.findall(r'<(img|audio)[^>]* src="([^"]*)"', client.get(link_for(campaign)).text)
    assert found == [("img", f"{site}/a.JPG?v=1&amp;x=&#34;"), ("audio", f"{site}/b.mp3")]


def test_a_mangled_link_gets_a_page_and_a_wrong_route_gets_json(serve):
    client, campaign = serve()
    for address in ("/", "/a/", f"{link_for(campaign)}x/"):
        reply = client.get(address, follow_redirects=True)
        assert (reply.status_code, "This link does not work" in reply.text) == (404, True)
    assert "no such route" in client.get("/api/asks").json()["detail"]


def test_the_dashboard_says_when_the_policy_is_not_keeping_up(serve, monkeypatch):
    monkeypatch.setattr("crowdwise.web.planner.RECENT", 2)
    client, campaign = serve()
    send(client, link := link_for(campaign), choice=0)
    assert "by lot" not in client.get(DASHBOARD).text
    send(client, link, choice=0)
    assert "100% of the latest items were chosen by lot" in client.get(DASHBOARD).text


def test_nobody_joins_a_study_whose_budget_is_spent(serve):
    client, campaign = serve({"prolific": Study("C0DE42", 2, 5)}, budget="1.50")
    send(client, link_for(campaign), choice=0)
    address = f"/prolific?PROLIFIC_PID={'a' * 24}&STUDY_ID=1&SESSION_ID=2"
    assert "This study is full" in client.get(address).text
    campaign.top_up("0.50")
    assert client.get(address).status_code == 303


def test_a_file_that_cannot_be_shown_is_noticed(tmp_path):
    (tmp_path / "cat.png").touch()
    items = pd.DataFrame({"text": "Look at the file cat.png", "size": 3, "file": ["cat.png", "dog.png"]})
    assert [unfound_file(items.to_numpy().ravel(), folder) for folder in (None, tmp_path)] == [
        "cat.png",
        "dog.png",
    ]
    assert unfound_file(items[:1].to_numpy().ravel(), tmp_path) is None


def test_the_script_gets_the_next_item_with_its_answer(tmp_path, monkeypatch):
    without_workers(monkeypatch)
    with in_process(application(tmp_path)) as (client, campaign):
        form = {"request": open_request(client, link := f"/a/{campaign.invite('ann')}"), "choice": 1}
        pages = [client.post(link, data=form, headers={"Prefer": "return=representation"}) for _ in range(2)]
        assert [(page.status_code, 'data-request="2"' in page.text) for page in pages] == [(200, True)] * 2
        assert (campaign.tables()["labels"]["label"].tolist(), len(campaign.pending())) == (["poor"], 1)
