"""Each control in the real Label Studio's own page, by keys and clicks. The browser reaches only loopback."""

import os
import shutil

import pytest
from integrations.real_studio import PASSWORD
from playwright.sync_api import expect, sync_playwright
from web.test_pages_in_browser import FLAGS

pytestmark = [pytest.mark.label_studio, pytest.mark.parametrize("studio", ["real"], indirect=True)]

OWNER = "owner@example.com"


@pytest.fixture(scope="module")
def page(real_server):
    """Only the owner can log in, so the owner's account stands for Ana."""
    program = os.environ.get("CROWDWISE_CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=FLAGS).new_page()
        page.set_default_timeout(90_000)
        page.route("**/heidi-tips*", lambda route: route.abort())  # The server would fetch them from afar.
        page.goto(f"{real_server[0]}/user/login/")
        page.fill("#email", OWNER)
        page.fill("#password", PASSWORD)
        page.press("#password", "Enter")
        page.wait_for_url(lambda url: "login" not in url)
        yield page


def answered(studio, page, campaign, actions):
    """The labels, once each task in turn has had its action and been submitted."""
    link = studio.sync(campaign, emails={"ana": OWNER}).pages["ana"]
    page.goto(link)
    for task, action in zip(studio.tasks(), actions, strict=True):
        seen = task["data"].get("column_1") or task["data"]["left_column_1"]
        expect(page.locator(".lsf-main-view").get_by_text(seen)).to_be_visible(timeout=90_000)
        action()
        with page.expect_response(
            lambda reply: "/annotations" in reply.url and reply.request.method == "POST"
        ):
            page.get_by_role("button", name="Submit").first.click()
    page.goto("about:blank")
    assert studio.sync(campaign, emails={"ana": OWNER}).warnings == []
    return campaign.tables()["labels"]["label"].tolist()


def typing(page, text, name="label"):
    return lambda: page.locator(f"input[name={name}]").press_sequentially(text, delay=30)


def ticking(page, *choices):
    return lambda: [page.locator(f"input[name='{choice}']").click() for choice in choices]


def test_typed_numbers_arrive_as_typed(studio, page, start):
    texts = ["0.05", "-0.5", "10.01\n", "1e-3", "0", "2,5"]
    campaign = start(len(texts), task="number", range=(-1, 100))
    assert answered(studio, page, campaign, [typing(page, text) for text in texts]) == [
        *(0.05, -0.5, 10.01, 0.001, 0, 2.5)
    ]


def test_a_number_can_be_changed_after_enter(studio, page, start):
    def change():
        typing(page, "7\n")()
        page.get_by_test_id("textarea-region").first.hover()
        page.get_by_role("button", name="Edit Region").click()
        page.keyboard.press("Control+a")
        page.keyboard.type("0.07\n", delay=30)

    assert answered(studio, page, start(1), [change]) == [0.07]


def test_a_project_that_had_the_number_box(studio, page, start):
    studio.sync(campaign := start(1), emails={"ana": OWNER})
    old = '<View><Text name="item" value="$item"/><Number name="label" toName="item"/></View>'
    studio.call("owner", "PATCH", f"projects/{studio.projects()[0]['id']}/", {"label_config": old})
    assert answered(studio, page, campaign, [typing(page, "0.05", "label_typed")]) == [0.05]


@pytest.mark.parametrize(
    ("settings", "ticks", "label"),
    [
        ({"task": "scale", "classes": ["poor", "fair", "good"]}, ["fair"], "fair"),
        ({"task": "ticks", "classes": ["red", "green", "blue"]}, ["blue", "red"], "red|blue"),
        ({"task": "ticks", "classes": ["red", "green", "blue"]}, ["none"], "none"),
        ({"task": "pair"}, ["right"], "right"),
    ],
)
def test_choices(studio, page, start, settings, ticks, label):
    assert answered(studio, page, start(1, **settings), [ticking(page, *ticks)]) == [label]


def test_several_questions(studio, page, start):
    campaign = start(
        1, task=None, questions={"topic": {"classes": ["billing", "delivery"]}, "hours": "number"}
    )

    def both():
        ticking(page, "delivery")()
        typing(page, "1.02", "label_2")()  # 1 and 2 are also the keys of the choices.

    assert answered(studio, page, campaign, [both]) == ["delivery", 1.02]


def test_one_of_two_thousand_classes_is_found_by_searching(studio, page, start):
    def choose():
        page.get_by_placeholder("Search").fill("ind 1234")
        expect(page.locator("input[name='kind 7']")).to_be_hidden(timeout=90_000)
        ticking(page, "kind 1234")()

    campaign = start(1, task="class", classes=[f"kind {k}" for k in range(2000)])
    assert answered(studio, page, campaign, [choose]) == ["kind 1234"]
