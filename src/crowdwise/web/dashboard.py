"""Where the campaign stands, and its report. Counts and money come straight from the books, and whatever
needs a model follows."""

from itertools import islice

from fastapi import APIRouter, Response
from markupsafe import Markup

from crowdwise.campaign import requests, walk
from crowdwise.campaign.answers import current
from crowdwise.campaign.export import results_of
from crowdwise.campaign.guarantee import guarantee_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.breakdown import breakdown, first_labels
from crowdwise.campaign.standstill import standstill
from crowdwise.campaign.status import status
from crowdwise.integrations.prolific.participants import places_taken
from crowdwise.integrations.prolific.study import QUERY
from crowdwise.report.page import views
from crowdwise.web.owner.visit import PATIENCE, Owner, lag
from crowdwise.web.pages import templates

router = APIRouter(include_in_schema=False)

OLDEST = 10


@router.get("/owner/{secret}")
def overview(owner: Owner) -> Response:
    site, (fit, behind) = owner.site, owner.fit()
    study = site.options.prolific
    with current(site.journal) as state:
        joined = places_taken(site.journal)
        reached = fit is not None and fit.progress.reached and fit.progress.wanted_error == state.wanted_error
        return owner.page(
            "overview",
            status=status(state),
            parts=breakdown(state),
            stopped=standstill(state, reached, study is not None and joined < study.places),
            guarantees={one.question.name: found for one in state.each() if (found := guarantee_of(one))},
            due=len(walk.due(state)),
            first_labels=first_labels(state),
            n_items=len(state.items) - len(state.withdrawn),
            tasks={one.name: one.task for one in state.questions},
            oldest=requests.describe(state, islice(state.pending, OLDEST)),
            flagged=len(state.flags),
            fit=fit,
            behind=behind,
            codes=state.codes,
            columns=site.columns,
            by_lot=site.planner.share_by_lot(),
            study=study,
            joined=joined,
            study_link=f"{site.address(owner.request)}/prolific?{QUERY}",
        )


@router.get("/owner/{secret}/report")
def report_page(owner: Owner) -> Response:
    site, version = owner.site, owner.site.journal.version()
    outcome = site.report.get(version, lambda: site.analyse(report, site.name), PATIENCE)
    return owner.page(
        "report", report=Markup((outcome and outcome.value) or ""), behind=lag(outcome, version)
    )


@router.post("/owner/{secret}/setup")
@router.get("/owner/{secret}/setup")
def set_up_already(owner: Owner) -> Response:
    """The second click on Start, or the way back from the first."""
    return owner.see()


def report(journal: Journal, name: str) -> str:
    return templates().get_template("live_report.html").render(views=views(results_of(journal, name)[0]))
