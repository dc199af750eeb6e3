"""The JSON API, by which a script or an automatic judge is an annotator, and the owner reads the model."""

from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial
from inspect import signature
from typing import Annotated, Any

import fastapi
import pandas as pd
from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
)

from crowdwise.campaign import annotators, answers, links
from crowdwise.campaign.campaign import Campaign
from crowdwise.campaign.flags import Kind
from crowdwise.campaign.guarantee import Guarantee, guarantee_of
from crowdwise.campaign.items import cells_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.statements import rule_in_words
from crowdwise.campaign.queues import NoWork
from crowdwise.data.table import Id
from crowdwise.integrations.prolific import participants
from crowdwise.tasks import TASKS
from crowdwise.web.guards import bearer_secret
from crowdwise.web.pages import malformed
from crowdwise.web.site import Site, SiteDep, site_of

Whole = Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)]
Cell = StrictStr | StrictBool | Whole | StrictFloat
Label = Annotated[StrictStr, Field(pattern=r"\S")] | StrictBool | Whole | StrictFloat
_bearer = HTTPBearer(auto_error=False, description="The last part of an annotator's link, or of the owner's.")
Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


class Problem(BaseModel):
    detail: str


_REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"model": Problem, "description": "The secret is missing, wrong, revoked or of the other kind."},
    422: {"model": Problem, "description": "The body cannot be used. Nothing has changed."},
    429: {"model": Problem, "description": "Too many requests. Wait as long as Retry-After says."},
}
_NOT_YOURS: dict[int | str, dict[str, Any]] = {
    404: {"model": Problem, "description": "You have no such request."},
    409: {"model": Problem, "description": "You have skipped it, or given another answer."},
}


@dataclass(frozen=True)
class Caller:
    site: Site
    secret: str

    def holder(self) -> Id:
        """Only this grants access, so a route calls it within its own transaction."""
        if (annotator := links.holder(self.site.journal, self.secret)) is None:
            raise _refusal("an annotator's")
        return annotator


def _refusal(whose: str) -> HTTPException:
    message = f"This needs {whose} secret, in the header Authorization: Bearer SECRET."
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def _link(request: fastapi.Request, _: Credentials = None) -> Caller:
    """Turns strangers away early."""
    caller = Caller(site_of(request), bearer_secret(request.headers))
    if not await caller.site.admits(caller.secret):
        raise _refusal("an annotator's")
    return caller


async def _owner(site: SiteDep, given: Credentials) -> None:
    if given is None or not site.is_owner(given.credentials):
        raise _refusal("the owner's")


Link = Annotated[Caller, Depends(_link)]


class _Direct(APIRoute):
    """For a route that takes a `Link` and perhaps a body. FastAPI describes it, but does not call it: solving
    its dependencies would take longer than storing an answer."""

    def get_route_handler(self) -> Callable[[fastapi.Request], Coroutine[Any, Any, Response]]:
        kinds = [one.annotation for one in signature(self.endpoint).parameters.values()][1:]

        async def handle(request: fastapi.Request) -> Response:
            caller, body = await _link(request), await request.body()
            try:
                given = [kind.model_validate_json(body) for kind in kinds]
            except ValidationError as error:
                raise malformed(error) from None
            if (reply := await self.endpoint(caller, *given)) is None:
                return Response(status_code=204)
            return Response(reply.model_dump_json(), media_type="application/json")

        return handle


router = APIRouter(prefix="/api", responses=_REFUSALS)
answering = APIRouter(prefix="/api", responses=_REFUSALS, route_class=_Direct)


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Request(BaseModel):
    id: int = Field(description="The request's number, to give back to tell or skip.")
    item: str | int
    cells: dict[str, object] = Field(description="The item's columns, but for any that could be the answer.")
    price: Decimal
    asked: datetime


class PairRequest(Request):
    other: str | int = Field(description="The item on the right. `item` is on the left.")
    other_cells: dict[str, object]


class Asked(BaseModel):
    request: PairRequest | Request | None
    stopped: NoWork | None = Field(description="Why there is no request.")


class Skipped(_Body):
    request: StrictInt


class Told(Skipped):
    label: Label | dict[str, Label] = Field(
        description='For ticks: the options joined by "|", or "none". An object answers several questions.'
    )
    seconds: StrictFloat | None = Field(None, gt=0, description="How long the answer took.")
    confidence: StrictFloat | None = Field(None, ge=0, le=1, description="How sure you are of it.")
    correction: StrictBool = Field(
        False, description="Replace one of your last five answers, which earns nothing."
    )


class Flagged(Skipped):
    kind: Kind
    comment: StrictStr = ""


class Question(BaseModel):
    name: str
    text: str
    task: str = Field(json_schema_extra={"enum": [*TASKS]})
    classes: list[Any] | None
    range: tuple[float, float] | None


class Me(BaseModel):
    """`task`, `classes` and `range` are those of the first of the `questions`."""

    questions: list[Question]
    annotator: str | int
    instructions: str
    task: str = Field(json_schema_extra={"enum": [*TASKS]})
    classes: list[Any] | None
    range: tuple[float, float] | None
    price: Decimal
    rule: str = Field(description="The pay rule in plain words.")
    answered: int
    earned: Decimal = Field(
        description="The price of your answers that the budget covers, without any bonus."
    )
    bonus: Decimal = Field(description="What payouts have added to that.")


class Status(BaseModel):
    labels: int
    pending: int
    budget: Decimal | None
    spent: Decimal
    reserved: Decimal
    owed: Decimal
    free: Decimal | None
    fees: Decimal
    estimated_error: float | None = Field(
        description="The model's own, and so a floor. It may lack the newest labels."
    )
    guarantee: Guarantee | None = Field(description="Its terms, whether it is met, and its statement.")
    guarantees: dict[str, Guarantee] = Field(
        description="By question. `guarantee` is the one furthest from met."
    )
    planned: int = Field(description="Requests that the policy chose, since the server started.")
    by_lot: int = Field(description="Requests handed out while no choice of the policy was ready.")


class Items(_Body):
    items: list[dict[str, Cell | None]] = Field(
        min_length=1, description="For each item its features by column, and if you like its id as `item`."
    )


class Predictions(BaseModel):
    predictions: list[dict[str, Any]] = Field(description="item, estimate, then sd or probability.")


@answering.post("/ask", tags=["annotator"])
async def ask(caller: Link) -> Asked:
    """Your open request, or else a new one. Asking twice reserves no more money than asking once."""
    return await caller.site.with_plan(partial(_ask, caller))


def _ask(caller: Caller, patient: bool) -> Asked | Future[None]:
    site, annotator = caller.site, caller.holder()
    if patient and (plan := site.planner.awaited(annotator)):
        return plan
    found = site.planner.next(annotator)
    if isinstance(found, str):
        return Asked(request=None, stopped=found)
    fields: dict[str, Any] = vars(found) | {"cells": _cells(site, found.id, False)}
    if found.other is None:
        return Asked(request=Request(**fields), stopped=None)
    return Asked(request=PairRequest(**fields, other_cells=_cells(site, found.id, True)), stopped=None)


def _cells(site: Site, request: int, other: bool) -> dict[str, object]:
    given = cells_of(site.journal, request, other)
    return {str(name): None if pd.isna(given[name]) else given[name] for name in site.columns.shown}


@answering.post("/tell", tags=["annotator"], status_code=204, responses=_NOT_YOURS)
async def tell(caller: Link, told: Told) -> None:
    """Answer a request. The reply comes once the answer is stored, and the same again changes nothing."""
    await caller.site.commits.run(partial(_tell, caller, told))


def _tell(caller: Caller, told: Told) -> None:
    journal, annotator, label = caller.site.journal, caller.holder(), _sent(caller.site, told.label)
    if told.correction:
        answers.correct_own(journal, annotator, told.request, label)
    else:
        answers.tell_own(journal, annotator, told.request, label, told.seconds, told.confidence)


def _sent(site: Site, label: object) -> object:
    with site.journal.reading() as state:
        tasks = {one.name: one.task for one in state.questions}
    if not isinstance(label, dict):
        return state.task.sent(label) if len(tasks) == 1 else label
    return {name: tasks[name].sent(answer) if name in tasks else answer for name, answer in label.items()}


@answering.post("/skip", tags=["annotator"], status_code=204, responses=_NOT_YOURS)
async def skip(caller: Link, skipped: Skipped) -> None:
    """Decline a request. It is not paid, and its item does not come to you again."""
    site = caller.site
    await site.commits.run(lambda: participants.skip(site.journal, caller.holder(), skipped.request))


@answering.post("/flag", tags=["annotator"], status_code=204, responses=_NOT_YOURS)
async def flag(caller: Link, flagged: Flagged) -> None:
    """Decline a request, and tell the owner that its item is broken or unclear."""
    site, said = caller.site, (flagged.request, flagged.kind, flagged.comment)
    await site.commits.run(lambda: participants.flag(site.journal, caller.holder(), *said))


@router.get("/me", tags=["annotator"])
def me(caller: Link) -> Me:
    """The instructions, the answers that are allowed, and your own terms and counts."""
    site = caller.site
    with site.journal.reading() as state:
        who, task = annotators.find(site.journal, caller.holder()), state.task
        return Me(
            questions=[
                Question(
                    name=one.name,
                    text=one.text,
                    task=own.name,
                    classes=None if own.choices is None else [*own.choices],
                    range=own.ends,
                )
                for one in state.questions
                for own in [one.task]
            ],
            annotator=who.id,
            instructions=site.instructions,
            task=task.name,
            classes=None if task.choices is None else list(task.choices),
            range=task.ends,
            price=who.price,
            rule=rule_in_words(state, who.id),
            answered=who.answered,
            earned=who.earned - who.owed,
            bonus=who.bonus,
        )


@router.get("/status", tags=["owner"], dependencies=[Depends(_owner)])
def status(site: SiteDep) -> Status:
    """The counts, the money with fees, and the model's estimate of its own error. It waits for no fit."""
    account, sources = site.campaign.status(), site.planner.sources
    error = site.planner.estimated_error(site.journal.version())
    with site.journal.reading() as state:
        each = {one.question.name: found for one in state.each() if (found := guarantee_of(one))}
    return Status(
        guarantee=max(each.values(), key=lambda one: one.unsettled, default=None),
        guarantees=each,
        **vars(account),
        estimated_error=error,
        planned=sources["planned"],
        by_lot=sources["by_lot"],
    )


@router.post("/predict", tags=["owner"], dependencies=[Depends(_owner)])
def predict(site: SiteDep, given: Items) -> Predictions:
    """Estimates for any items, from their features alone."""
    return Predictions(predictions=site.analyse(_predictions, given.items))


def _predictions(journal: Journal, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    ids = [row.pop("item", position) for position, row in enumerate(rows)]
    table = Campaign(journal).predict(pd.DataFrame(rows, index=pd.RangeIndex(len(rows))))
    estimates: list[Any] = table.to_dict("records")
    known = ({key: cell for key, cell in row.items() if cell == cell} for row in estimates)  # Not NaN.
    return [
        {"item": ids[place]} | row
        for place, row in zip(table.index, known if "question" in table else estimates, strict=True)
    ]
