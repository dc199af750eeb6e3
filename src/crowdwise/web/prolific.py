"""One study link for everyone from Prolific, and the way back there."""

import re
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response

from crowdwise.campaign import roster
from crowdwise.campaign.access import Refused
from crowdwise.campaign.records import Id
from crowdwise.campaign.roster import Member
from crowdwise.errors import InputError
from crowdwise.web.pages import message, see
from crowdwise.web.site import Site, SiteDep

router = APIRouter(include_in_schema=False)

PARAMETERS = {
    "PROLIFIC_PID": re.compile(r"[0-9A-Za-z]{24}"),
    "STUDY_ID": re.compile(r"[0-9A-Za-z]{1,64}"),
    "SESSION_ID": re.compile(r"[0-9A-Za-z]{1,64}"),
}
QUERY = "&".join(f"{name}={{{{%{name}%}}}}" for name in PARAMETERS)
"""With the placeholders that Prolific fills in."""
FEWEST_SKIPS = 3
_REMEMBERED = 30 * 24 * 3600


@router.get("/prolific")
def arrive(site: SiteDep, request: Request) -> Response:
    """An id is no secret, so only the cookie from their first visit lets a participant back in."""
    study = site.options.prolific
    if study is None:
        return message(404, "There is no study here", "Check the link, or message the researcher.")
    for name, pattern in PARAMETERS.items():
        given = request.query_params.getlist(name)
        if len(given) != 1 or not pattern.fullmatch(given[0]):
            text = f"Its {name} is missing or not valid. Open the study from Prolific itself."
            return message(400, "This link is incomplete", text)
    participant = request.query_params["PROLIFIC_PID"]
    cookie = f"crowdwise-{participant}"
    secret = request.cookies.get(cookie, "")
    if site.desk.holder(secret) == participant:
        return see(f"a/{secret}")
    try:
        secret = site.desk.enrol(participant, study.items, study.places)
    except Refused as refused:
        if refused.reason == "full":
            return message(403, "This study is full", "Sorry. Please return your submission on Prolific.")
        return message(
            403,
            "This study was already started with your id",
            "Carry on in the browser where you began. If you cannot, message the researcher for a new link.",
        )
    response = see(f"a/{secret}")
    secure = site.address(request).startswith("https:") or request.url.scheme == "https"
    response.set_cookie(cookie, secret, _REMEMBERED, secure=secure, httponly=True, samesite="lax")
    return response


def most_skips(quota: int) -> int:
    return max(FEWEST_SKIPS, quota // 2)


def skips_left(person: Member) -> int | None:
    """None means no limit."""
    return None if person.quota is None else max(0, most_skips(person.quota) - person.skipped)


def check_skip(site: Site, annotator: Id, request: int) -> None:
    person = roster.member(site.campaign, annotator)
    if person and skips_left(person) == 0 and roster.state_of(site.campaign, annotator, request) == "open":
        raise InputError("You have no skips left. Give your best answer.")


def has_completed(person: Member, reason: str) -> bool:
    """When the work runs out early they are not to blame, unless their skips used it up."""
    if person.quota is None or reason == "paused":
        return False
    return reason == "quota" or person.skipped <= min(person.answered, most_skips(person.quota))


def completion_address(code: str) -> str:
    return f"https://app.prolific.com/submissions/complete?{urlencode({'cc': code})}"
