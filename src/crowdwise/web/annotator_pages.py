"""What an annotator is shown: an item to answer or to correct, or why there is none."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any

from fastapi import Response

from crowdwise.campaign import annotators, answers, links, requests
from crowdwise.campaign.links import digest
from crowdwise.campaign.money.amounts import in_currency
from crowdwise.campaign.money.statements import rule_in_words
from crowdwise.campaign.state import State
from crowdwise.integrations.prolific import participants
from crowdwise.web.controls import control_of
from crowdwise.web.layout import layout_of
from crowdwise.web.markdown import rendered
from crowdwise.web.pages import no_such_link, page
from crowdwise.web.site import Site

LOOK_AGAIN = 10
"""Seconds after which the page of someone who is waiting reloads."""
_ENOUGH = "That is all for now", "There are enough answers, so no more are needed at the moment."
_ENDINGS = {
    "budget": ("That is all for now", "The budget pays for no more answers at the moment."),
    "pool": ("You have seen every item", "There is nothing left for you to label."),
    "error": _ENOUGH,
    "enough": _ENOUGH,
    "guarantee": ("The job is finished", "The labels are good enough, so no more answers are needed."),
    "waiting": ("Nothing for you just now", "Your next items depend on answers that others are giving."),
    "paused": ("Your work is paused", "Whoever runs this job is giving you no new items for now."),
    "quota": ("You have finished", "That was the last of your items."),
}


async def annotator_page(
    site: Site, secret: str, back: int | None = None, problem: str = "", sent: Mapping[str, Any] | None = None
) -> Response:
    """`back` is a request of theirs to correct. A `problem` is with the fields that they `sent`."""
    return (await site.with_plan(partial(_contents, site, secret, back, problem, sent)))()


def _contents(
    site: Site, secret: str, back: int | None, problem: str, sent: Mapping[str, Any] | None, patient: bool
) -> Callable[[], Response] | Future[None]:
    """What renders the page, which needs the lock no more."""
    with site.journal.writing() as state:
        if (annotator := links.holder(site.journal, secret)) is None:
            return no_such_link
        recent = answers.correctable(state, annotator)
        earlier = requests.describe(state, [back - 1])[0] if back is not None and back in recent else None
        if earlier is None and patient and (plan := site.planner.awaited(annotator)):
            return plan
        asked = earlier or site.planner.next(annotator)
        who, several = annotators.find(site.journal, annotator), len(state.questions) > 1
        again = sent if sent and not isinstance(asked, str) and sent["request"] == asked.id else {}
        values: dict[str, Any] = {
            "name": site.name,
            "who": who,
            "rule": rule_in_words(state, annotator),
            "amount": lambda amount, places=2: in_currency(amount, state.currency, places),
            "problem": problem if again else "",
            "last_problem": "" if again else problem,
            "shelf": digest(secret)[:16],
            "secret": secret,
            "back": next((one for one in recent if earlier is None or one < earlier.id), None),
        }
        if isinstance(asked, str):
            return _ending(site, state, asked, 422 if problem else 200, values)
        questions = [(one.text or one.name * several, control_of(one.task)) for one in state.questions]
        said = _said(state, asked.id) if earlier else ""
    return partial(
        page,
        "labelling.html",
        422 if problem else 200,
        instructions=rendered(site.instructions),
        request=asked,
        layout=layout_of(site.journal, asked, site.columns.shown, site.options.media),
        questions=questions,
        correcting=earlier is not None,
        said=said,
        given=again,
        skips=participants.skips_left(who),
        typed=again.get("label", ""),
        ticked=",".join(again.get("ticked", ())).split(","),
        shown=again.get("shown") or f"{time.time():.3f}",
        **values,
    )


def _said(state: State, request: int) -> str:
    labels = (one.task.decode(one.coded([one.answers[request - 1]])).tolist()[0] for one in state.questions)
    return "; ".join(
        f"{label:.15g}" if isinstance(label, float) else str(label) or "none" for label in labels
    )


def _ending(
    site: Site, state: State, reason: str, status: int, values: dict[str, Any]
) -> Callable[[], Response]:
    who, ending = values["who"], _ENDINGS[reason]
    if reason == "paused" and (cause := state.annotators[state.code(who.id)].cause):
        words = "You are paid for every answer that you gave. Whoever runs this job can let you go on."
        ending = ending[0], f"It was paused automatically, because {cause}. {words}"
    study = participants.study_of(state, who.id, site.options.prolific)
    code, address = (
        (study.code, study.completion_address)
        if study and participants.has_completed(who, reason)
        else (None, None)
    )
    waiting = reason == "waiting"

    def ended() -> Response:
        response = page(
            "finished.html", status, ending=ending, code=code, address=address, waiting=waiting, **values
        )
        if address and status == 200:
            response.headers["Refresh"] = f"5; url={address}"
        elif waiting:
            response.headers["Refresh"] = str(LOOK_AGAIN)
        return response

    return ended
