"""The owner's own answers: the audit, and an expert's work. Neither page shows a label or an estimate."""

import re
from concurrent.futures import wait
from functools import partial

from fastapi import APIRouter, Response
from starlette.datastructures import FormData

from crowdwise.assurance.sample import FEWEST_AUDITED
from crowdwise.campaign import answers
from crowdwise.campaign.links import digest
from crowdwise.campaign.state import State
from crowdwise.data.table import Id
from crowdwise.errors import InputError
from crowdwise.web.markdown import rendered
from crowdwise.web.owner import contents
from crowdwise.web.owner.fields import Answers
from crowdwise.web.owner.visit import Fields, Owner, Visit, text_in, within
from crowdwise.web.planner import PATIENCE
from crowdwise.web.search import class_list
from crowdwise.workflows.audits import Row, add_rows, next_rows

router = APIRouter(include_in_schema=False)

TELLING = 20
"""So many first items tell one campaign from another."""


@router.get("/owner/{secret}/classes")
def classes(owner: Owner, question: int) -> Response:
    with owner.site.journal.reading() as state:
        return class_list(state.questions, question)


@router.get("/owner/{secret}/audit")
def audit(owner: Owner) -> Response:
    return _audit_page(owner, {_field(row): row for row in owner.site.analyse(next_rows)}, FormData())


@router.post("/owner/{secret}/audit")
def add_to_audit(owner: Owner, form: Fields) -> Response:
    with owner.site.journal.reading() as state:
        rows, questions = {str(name): _row(state, str(name)) for name in form.getlist("row")}, state.questions
        first = not all(one.n_audited for one in state.each())
    numbers = {items: k for k, items in enumerate(dict.fromkeys(row.items for row in rows.values()), 1)}
    try:
        given = {
            row: Answers(owner.request, form).one(
                field, questions[row.question], f"Number {numbers[row.items]}, "
            )
            for field, row in rows.items()
        }
        empty = [row for row, answer in given.items() if answer is None]
        if empty and (first or len(empty) == len(given)):
            why = f" A first audit needs {FEWEST_AUDITED} answers to measure anything." * first
            raise InputError(f"Number {numbers[empty[0].items]} has no answer.{why}")
        owner.site.analyse(add_rows, {row: answer for row, answer in given.items() if answer is not None})
    except InputError as error:
        return _audit_page(owner, rows, form, str(error))
    return owner.see("audit")


def _field(row: Row) -> str:
    return "r" + "-".join(map(str, (row.question, *row.items)))


def _row(state: State, field: str) -> Row:
    if not re.fullmatch(r"r\d{1,9}" + r"-\d{1,9}" * (1 + state.task.compares), field):
        raise InputError("This form is not of this campaign’s audit. Open the audit again.")
    question, *items = map(int, field[1:].split("-"))
    return Row(
        tuple(within(item, len(state.items)) for item in items), within(question, len(state.questions))
    )


def _audit_page(owner: Visit, rows: dict[str, Row], form: FormData, problem: str = "") -> Response:
    subjects: dict[tuple[int, ...], dict[str, int]] = {}
    for field, row in rows.items():
        subjects.setdefault(row.items, {})[field] = row.question
    with owner.site.journal.reading() as state:
        # A browser's draft must never fill in the form of another campaign. Its fields name the items.
        shown = [contents.sources(owner.site, state, item) for item in range(min(len(state.items), TELLING))]
        about = owner.site.name, shown, [(one.name, one.text, one.task) for one in state.questions]
        return owner.page(
            "audit",
            problem,
            subjects=subjects,
            draft=digest(repr(about))[:16],
            audited=min(one.n_audited for one in state.each()),
            parts=partial(contents.parts, owner.site, state),
            instructions=rendered(owner.site.instructions),
            state=state,
            given=form,
        )


@router.get("/owner/{secret}/expert")
def expert(owner: Owner, who: int) -> Response:
    return _expert_page(owner, who, FormData())


@router.post("/owner/{secret}/expert")
def answer_as_expert(owner: Owner, form: Fields, who: int, request: int) -> Response:
    journal, name = owner.site.journal, _expert(owner, who)
    try:
        with journal.writing() as state:
            if text_in(form, "action") == "skip":
                answers.skip_own(journal, name, request)
            elif len(given := Answers(owner.request, form).each(state.questions)) < len(state.questions):
                raise InputError("Answer every question, or skip the item.")
            else:
                answers.tell_own(journal, name, request, {journal.names[k]: one for k, one in given.items()})
    except InputError as error:
        return _expert_page(owner, who, form, str(error), request)
    return owner.see("expert", who=who)


def _expert(owner: Visit, who: int) -> Id:
    with owner.site.journal.reading() as state:
        if who not in state.experts or who in state.judges:
            raise InputError("Only the work of a person who is an expert can be done here.")
        return state.annotators[who].id


def _expert_page(owner: Visit, who: int, form: FormData, problem: str = "", sent: int = 0) -> Response:
    site, name = owner.site, _expert(owner, who)
    if plan := site.planner.awaited(name):
        wait([plan], PATIENCE)
    asked = site.planner.next(name)
    request = None if isinstance(asked, str) else asked
    with site.journal.reading() as state:
        return owner.page(
            "expert",
            problem,
            who=who,
            request=request,
            stopped=asked,
            at=request and state.requests[request.id - 1].item,
            parts=partial(contents.parts, site, state),
            instructions=rendered(site.instructions),
            state=state,
            given=form if request and request.id == sent else FormData(),
        )
