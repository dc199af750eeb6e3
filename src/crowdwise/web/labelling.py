"""The page on which an annotator answers, one item at a time. It is a plain form, which a script improves."""

import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError

from crowdwise.campaign import answers, links, requests
from crowdwise.campaign.flags import Kind
from crowdwise.data.media import media_file, media_type
from crowdwise.data.table import Id
from crowdwise.errors import InputError
from crowdwise.integrations.prolific import participants
from crowdwise.web.annotator_pages import annotator_page
from crowdwise.web.answers import check_points, read_answer, read_answers
from crowdwise.web.layout import layout_of
from crowdwise.web.pages import malformed, message, no_such_link, script, see
from crowdwise.web.search import class_list
from crowdwise.web.site import Site, SiteDep, site_of


class _Direct(APIRoute):
    """For a route that reads the request by itself, and so is spared FastAPI's work."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(include_in_schema=False)
answering = APIRouter(include_in_schema=False, route_class=_Direct)

LONGEST_SECONDS = 24 * 3600
MEDIA_HEADERS = {
    "Cache-Control": "private, no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


class Sent(BaseModel):
    """`seconds` is the script's timing. Without the script there is `shown`, when the page was made."""

    model_config = ConfigDict(extra="allow")  # The fields of several questions.
    request: int
    choice: str = ""
    ticked: list[str] = []
    label: str = ""
    skip: str = ""
    flag: Kind | None = None
    comment: str = ""
    correct: str = ""
    seconds: str = ""
    shown: str = ""


@router.get("/static/labelling.js")
def labelling_script() -> Response:
    return script("labelling.js")


@router.get("/static/search.js")
def search_script() -> Response:
    return script("search.js")


@router.get("/a/{secret}/classes/{question}")
def classes(site: SiteDep, secret: str, question: int) -> Response:
    with site.journal.reading() as state:
        known = links.holder(site.journal, secret) is not None
        return class_list(state.questions, question) if known else no_such_link()


@answering.get("/a/{secret}")
async def show(request: Request) -> Response:
    site, secret, back = site_of(request), request.path_params["secret"], request.query_params.get("back", "")
    if not await site.admits(secret):
        return no_such_link()
    earlier = int(back) if back.isascii() and back.isdigit() and len(back) < 19 else None
    return await annotator_page(site, secret, earlier)


@answering.post("/a/{secret}")
async def answer(request: Request) -> Response:
    """Sending the same again changes nothing, so a browser may retry as often as it likes."""
    site, secret, sent = site_of(request), request.path_params["secret"], await _sent(request)

    def record() -> bool:
        if (annotator := links.holder(site.journal, secret)) is not None:
            _record(site, annotator, sent, request.headers.get("accept-language", ""))
        return annotator is not None

    try:
        if not (await site.admits(secret) and await site.commits.run(record)):
            return no_such_link()
    except answers.NotYours:
        return message(404, "This item is not one of yours", "Open your own link again to carry on.")
    except InputError as error:
        back = sent.request if sent.correct else None
        return await annotator_page(site, secret, back, str(error), sent.model_dump())
    # The script takes the next page at once. Without it, a reload of that page would send the form again.
    at_once = request.headers.get("prefer") == "return=representation"
    return await annotator_page(site, secret) if at_once else see(f"./{secret}")


async def _sent(request: Request) -> Sent:
    """An empty field counts as not given."""
    async with request.form(max_files=0) as form:
        fields = {name: value for name, value in form.items() if value}
    try:
        return Sent.model_validate(fields | {"ticked": form.getlist("ticked")})
    except ValidationError as error:
        raise malformed(error) from None


@router.get("/a/{secret}/media/{request}/{place}")
def media_of(site: SiteDep, secret: str, request: int, place: int) -> Response:
    """No name of a file comes from the browser: only a cell of an item that they hold or can go back to."""
    annotator = links.holder(site.journal, secret)
    theirs = [] if annotator is None else site.campaign.pending(annotator)
    with site.journal.reading() as state:
        recent = [] if annotator is None else answers.correctable(state, annotator)
        theirs += requests.describe(state, (one - 1 for one in recent))
    for asked in (asked for asked in theirs if asked.id == request):
        cells = layout_of(site.journal, asked, site.columns.shown, site.options.media).sources
        if 0 <= place < len(cells) and (file := media_file(site.options.media, cells[place])):
            return FileResponse(file, media_type=media_type(cells[place]), headers=MEDIA_HEADERS)
    return Response(status_code=404)


def _record(site: Site, annotator: Id, sent: Sent, languages: str) -> None:
    """An expired request still takes its answer, since the work was done. A skipped one does not."""
    state = site.journal.glance()
    stage = answers.own_request(state, annotator, sent.request).state
    missing = site.options.media is not None and _lacks_file(site, sent.request)
    if sent.skip or sent.flag:
        if stage == "open" and sent.flag:
            participants.flag(site.journal, annotator, sent.request, sent.flag, sent.comment, missing)
        elif stage == "open":
            participants.skip(site.journal, annotator, sent.request)
        return
    if stage == "skipped":
        raise InputError("You had skipped that item, so the answer was not recorded.")
    if missing:
        raise InputError("This item’s file cannot be shown, so it takes no answer.")
    if len(state.questions) > 1:
        label: object = read_answers(state.questions, sent.model_extra or {}, languages)
    else:
        check_points(state.task, sent.label, languages)
        label = read_answer(state.task, sent.choice, sent.label, sent.ticked)
    if sent.correct:
        answers.correct_own(site.journal, annotator, sent.request, label)
        return
    try:
        answers.tell_own(site.journal, annotator, sent.request, label, _seconds(sent))
    except InputError as error:
        if stage in ("open", "expired"):
            raise InputError("That answer cannot be taken. Give another, or skip the item.") from error
        raise InputError("You had already answered that item. Your first answer stands.") from error


def _lacks_file(site: Site, request: int) -> bool:
    asked = requests.describe(site.journal.glance(), [request - 1])[0]
    return "missing" in layout_of(site.journal, asked, site.columns.shown, site.options.media).kinds


def _seconds(sent: Sent) -> float | None:
    with suppress(ValueError):
        seconds = round(float(sent.seconds) if sent.seconds else time.time() - float(sent.shown), 3)
        if 0 < seconds <= LONGEST_SECONDS:
            return seconds
    return None
