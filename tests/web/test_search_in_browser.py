"""The search box for many classes, in Chromium."""

import pandas as pd
import pytest
from playwright.sync_api import expect
from web.pages import DASHBOARD, MARKUP
from web.test_owner_in_browser import check_page, press
from web.test_pages_in_browser import after, browser, labels, serve, visit

from crowdwise.tasks.classes import MOST_CLASSES
from crowdwise.web.search import MOST_BUTTONS

__all__ = ["browser", "serve", "visit"]

NAMED = ["Bobcat", "Catfish", "Tabby cat", "cat", "Cat", "Crème brûlée", "Sports > 3 wheels", MARKUP]
CLASSES = [f"Product {k}" for k in range(MOST_CLASSES - len(NAMED))] + NAMED


def fetches(page):
    """It gathers the page's requests for a list of classes, from a fresh start."""
    found = []
    page.wait_for_load_state("networkidle")
    page.on("request", lambda request: "/classes" in request.url and found.append(request.url))
    page.evaluate("sessionStorage.clear()")
    page.reload()
    return found


def seek(page, text, first):
    page.keyboard.type(text)
    expect(page.get_by_role("option", selected=True)).to_have_text(first)


def test_a_class_is_found_by_any_part_of_its_name_and_corrected(serve, visit):
    site, campaign = serve(classes=CLASSES)
    page = visit(f"{site}/a/{campaign.invite('ann')}")
    lists = fetches(page)
    page.keyboard.press("Enter")
    seek(page, "CAT", "cat")
    expect(page.get_by_role("option")).to_have_text(["cat", "Cat", "Tabby cat", "Catfish", "Bobcat"])
    check_page(page)
    for key in ["ArrowUp", "ArrowDown", "ArrowDown", "Enter"]:
        page.keyboard.press(key)
    after(page, 1)
    # The s, the p and the digit are also keys of the page.
    for answered, (text, name) in enumerate([("sp 3", NAMED[6]), ("BRULEE", NAMED[5]), ("<img", MARKUP)], 2):
        page.locator("#item").click()
        seek(page, text, name)
        page.keyboard.press("Enter")
        after(page, answered)
    page.keyboard.type("zebra\n")
    expect(page.get_by_text("No class has that in its name.")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Back").click()
    expect(page.locator("#said")).to_contain_text(MARKUP)
    seek(page, "obc", "Bobcat")
    page.keyboard.press("Enter")
    expect(page.locator("main:not([aria-busy]) #item")).to_have_attribute("data-request", "5")
    assert labels(campaign) == ["Cat", NAMED[6], NAMED[5], "Bobcat"]
    assert (len(lists), page.title(), "Product 7" in page.content()) == (1, "reviews · labelling", False)


def test_on_a_phone_a_tap_chooses_and_a_lost_list_is_fetched_again(serve, visit):
    site, campaign = serve(classes=CLASSES)
    page = visit(f"{site}/a/{campaign.invite('ann')}", "phone")
    page.route("**/classes/*", lambda route: route.abort())
    fetches(page)
    page.get_by_role("combobox").tap()
    expect(page.get_by_text("did not come")).to_be_visible()
    page.unroute_all()
    seek(page, "duct", "Product 0")
    expect(page.get_by_text("The first 100 of")).to_be_in_viewport(ratio=1)
    check_page(page)
    page.get_by_role("option", name="Product 42", exact=True).tap()
    after(page, 1)
    assert labels(campaign) == ["Product 42"]


def test_buttons_give_way_once_enough_classes_have_been_typed(serve, visit):
    known = pd.Series(CLASSES[:MOST_BUTTONS]).rename("i{}".format)
    items = pd.DataFrame({"text": "A review"}, [*known.index])
    site, campaign = serve(items=items, classes=None, gold=known)
    page = visit(f"{site}/a/{campaign.invite('ann')}")
    page.keyboard.type("Catfish\n")
    after(page, 1)
    seek(page, "cat", "Catfish")
    page.get_by_role("option", name="Add “cat” as a new class").click()
    after(page, 2)
    seek(page, "CAT", "cat")
    expect(page.get_by_role("option")).to_have_text(["cat", "Catfish"])
    page.keyboard.press("Enter")
    after(page, 3)
    assert labels(campaign) == ["Catfish", "cat", "cat"]


def test_without_scripts_the_whole_name_is_typed(serve, visit):
    site, campaign = serve(classes=CLASSES)
    page = visit(f"{site}/a/{campaign.invite('ann')}", "no scripts")
    for text, problem in [("fish", "such as 'Catfish'"), ("CAT", "such as 'cat', 'Cat'"), ("catFISH", "")]:
        page.get_by_role("combobox").fill(text)
        press(page, "Send")
        expect(page.locator("#problem")).to_contain_text([problem] if problem else [])
    assert labels(campaign) == ["Catfish"]
    missing = [f"{site}/a/wrong/classes/0", f"{page.url}/classes/1", f"{site}/owner/wrong/classes?question=0"]
    assert {page.request.get(address).status for address in missing} == {404}


@pytest.mark.parametrize("place", ["annotator", "expert"])
def test_several_questions_each_have_their_own_box(serve, visit, place):
    questions = {
        "kind": {"task": "class", "classes": CLASSES},
        "mood": {"task": "scale", "classes": ["low", "high"]},
        "land": {"task": "class", "classes": [f"Land {k}" for k in range(40)]},
    }
    site, campaign = serve(task=None, questions=questions)
    if place == "expert":
        campaign.add_expert("eva")
        campaign.ask(2, "eva")
    link = f"/a/{campaign.invite('ann')}" if place == "annotator" else f"{DASHBOARD}/expert?who=0"
    lists = fetches(page := visit(site + link))
    for answered in (1, 2):
        seek(page, "fish", "Catfish")
        page.keyboard.type("\n2")
        seek(page, "d 12", "Land 12")
        page.keyboard.type("\n\n")
        expect(page.get_by_role("combobox").first).to_be_empty()
        page.wait_for_load_state()
        if place == "annotator":
            after(page, answered)
    assert (sorted(labels(campaign)), len(lists)) == (sorted(["Catfish", "high", "Land 12"] * 2), 2)


def test_an_audit_keeps_its_choices_over_a_reload(serve, visit):
    site, campaign = serve(classes=CLASSES)
    campaign.add_labels(pd.DataFrame({"item": ["i0", "i1"], "annotator": "ann", "label": "cat"}))
    lists = fetches(page := visit(f"{site}{DASHBOARD}/audit"))
    seek(page, "Cat", "Cat")
    page.keyboard.press("Enter")
    page.reload()
    seek(page, "tabby", "Tabby cat")
    check_page(page)
    page.keyboard.press("Enter")
    press(page, "Add to the audit")
    expect(page.locator("#audited")).to_have_text("2")
    assert (sorted(campaign.consensus()["estimate"][["i0", "i1"]]), len(lists)) == (["Cat", "Tabby cat"], 1)
