"""The budget, the payouts and the downloads."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from crowdwise.campaign.answers import current
from crowdwise.campaign.links import new_secret
from crowdwise.campaign.money.breakdown import breakdown
from crowdwise.campaign.money.statements import Payout, payout_of
from crowdwise.campaign.status import status
from crowdwise.errors import InputError
from crowdwise.web.owner.visit import PATIENCE, Owner, Paged, Visit, within
from crowdwise.workflows import downloads, previews

router = APIRouter(include_in_schema=False)

FILES = {
    "consensus.csv": downloads.consensus_file,
    "labels.csv": downloads.labels_file,
    "export.zip": downloads.export_file,
}
Token = Annotated[str, Form(min_length=1, max_length=64)]


@router.get("/owner/{secret}/budget")
def budget(owner: Owner, added: Literal["", "now", "before"] = "") -> Response:
    return _budget_page(owner, added)


@router.post("/owner/{secret}/budget")
def top_up(owner: Owner, once: Token, amount: Annotated[str, Form()] = "") -> Response:
    try:
        with owner.site.journal.writing() as state:
            again = once in state.top_ups
            owner.site.campaign.top_up(amount, once=once)
    except InputError as error:
        return _budget_page(owner, "", str(error), amount)
    return owner.see("budget", added="before" if again else "now")


def _budget_page(owner: Visit, added: str, problem: str = "", amount: str = "") -> Response:
    with current(owner.site.journal) as state:
        money = {"status": status(state), "parts": breakdown(state)}
    return owner.page("budget", problem, added=added, amount=amount, once=new_secret(), **money)


@router.get("/owner/{secret}/pay")
def pay(owner: Owner, final: bool = False, page: str = "") -> Response:
    return _pay_page(owner, final, page)


@router.post("/owner/{secret}/pay")
def commit(
    owner: Owner, number: Annotated[int, Form()], total: Token, final: Annotated[bool, Form()] = False
) -> Response:
    """`total` is the one that the owner saw."""
    try:
        new = owner.site.analyse(previews.commit, number, final)
    except InputError as error:
        return _pay_page(owner, final, "", str(error))
    differs = str(owner.site.campaign.payouts()[number - 1].total) != total
    return owner.see("payout", number=number, made="before" if not new else "changed" if differs else "now")


def _pay_page(owner: Visit, final: bool, page: str, problem: str = "") -> Response:
    site, version = owner.site, owner.site.journal.version()
    outcome = site.pay[final].get(version, lambda: site.analyse(previews.preview, final), 2 * PATIENCE)
    with site.journal.reading() as state:
        past = [
            (number, datetime.fromtimestamp(paid.time, UTC), sum(one.base + one.bonus for one in paid.lines))
            for number, paid in enumerate(state.payouts, 1)
        ]
    # A preview from before the last payout would show as due what has been paid.
    due = outcome.value if outcome and outcome.value and outcome.value.number > len(past) else None
    return owner.page(
        "pay",
        problem,
        due=due,
        failure=outcome and outcome.problem,
        stale=outcome and outcome.version != version,
        paged=due and _lines(due.payout, page),
        final=final,
        past=past[::-1],
    )


@router.get("/owner/{secret}/payout")
def payout(
    owner: Owner, number: int, made: Literal["", "now", "changed", "before"] = "", page: str = ""
) -> Response:
    with owner.site.journal.reading() as state:
        fixed = payout_of(state, state.payouts[within(number - 1, len(state.payouts))], number)
    return owner.page("payout", payout=fixed, made=made, paged=_lines(fixed, page))


def _lines(payout: Payout, page: str) -> Paged[object]:
    table = payout.table.sort_values("total", ascending=False, kind="stable")
    return Paged(table.reset_index().to_dict("records"), page)


@router.get("/owner/{secret}/payout.zip")
def payout_file(owner: Owner, number: int) -> Response:
    with owner.site.journal.reading() as state:
        within(number - 1, len(state.payouts))
    return _attachment(f"payout-{number}.zip", owner.site.analyse(downloads.payout_file, number))


@router.get("/owner/{secret}/downloads")
def files(owner: Owner) -> Response:
    return owner.page("downloads")


@router.get("/owner/{secret}/download")
def download(owner: Owner, file: Literal["consensus.csv", "labels.csv", "export.zip"]) -> Response:
    return _attachment(file, owner.site.analyse(FILES[file]))


def _attachment(name: str, content: bytes) -> Response:
    kind = "text/csv" if name.endswith(".csv") else "application/zip"
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
