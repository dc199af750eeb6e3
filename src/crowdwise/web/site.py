"""What every route works with: one campaign, its options and the processes that fit its model."""

import asyncio
import hmac
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast

import fastapi
from fastapi.concurrency import run_in_threadpool

from crowdwise.campaign import links
from crowdwise.campaign.campaign import Campaign
from crowdwise.campaign.invitations import Invitations
from crowdwise.campaign.items import visible_columns
from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.links import digest
from crowdwise.integrations.prolific.study import Study, stored_study
from crowdwise.web.commits import Commits
from crowdwise.web.judges import BackgroundJudges
from crowdwise.web.latest import Latest
from crowdwise.web.planner import PATIENCE, Planner
from crowdwise.web.worker import Worker
from crowdwise.workflows.assessment import Assessment
from crowdwise.workflows.previews import Preview

T = TypeVar("T")


@dataclass(frozen=True)
class Options:
    """`public_url` is the address at which people reach the server. Without it, each request's own."""

    instructions: str = ""
    media: Path | None = None
    public_url: str | None = None
    prolific: Study | None = None


class Server:
    """What is known with or without a campaign."""

    def __init__(self, options: Options, owner_secret: str) -> None:
        self.options, self._owner = options, digest(owner_secret)

    def is_owner(self, secret: str) -> bool:
        return hmac.compare_digest(digest(secret), self._owner)

    def recognises(self, secret: str) -> bool:
        """Whether it seems to be an annotator's. It never waits, and grants nothing."""
        return False

    def address(self, request: fastapi.Request) -> str:
        """Where people reach the server."""
        return (self.options.public_url or str(request.base_url)).rstrip("/")


class Site(Server):
    """Call nothing on `campaign` that fits a model, since annotators would wait for it: use `analyse`."""

    def __init__(self, location: Location, options: Options, owner_secret: str) -> None:
        journal = Journal.open(location)
        journal.store.expect_traffic()
        super().__init__(replace(options, prolific=stored_study(journal, options.prolific)), owner_secret)
        self._attach(journal, location, Worker(location))
        self.invitations = Invitations(journal)
        self.report, self.assessment = Latest[str](rest=1), Latest[Assessment](rest=1)
        self.pay = {final: Latest[Preview](rest=0) for final in (False, True)}
        self._analyst, self._judges = Worker(location), BackgroundJudges(journal, location, options.media)

    def _attach(self, journal: Journal, location: Location, planning: Worker) -> None:
        """All that the annotator's page needs."""
        self._untitled = "Campaign" if "://" in str(location) else Path(location).stem
        self.journal, self.campaign, self.columns = journal, Campaign(journal), visible_columns(journal)
        self.planner, self.commits = Planner(journal, planning), Commits(journal)

    @property
    def name(self) -> str:
        return self.journal.glance().title or self._untitled

    @property
    def instructions(self) -> str:
        return self.options.instructions or self.journal.glance().instructions

    def recognises(self, secret: str) -> bool:
        return links.recognises(self.journal, secret)

    async def admits(self, secret: str) -> bool:
        """It keeps strangers from the writers' lock, and grants nothing: a step must look up the `holder`."""
        return (
            self.recognises(secret) or await run_in_threadpool(links.holder, self.journal, secret) is not None
        )

    async def with_plan(self, step: Callable[[bool], T | Future[None]]) -> T:
        """`step(True)` may give a plan that is `Planner.awaited`. Then `step(False)` follows the wait."""
        found = await self.commits.run(lambda: step(True))
        if isinstance(found, Future):
            await asyncio.wait([asyncio.wrap_future(found)], timeout=PATIENCE)
            found = await self.commits.run(lambda: step(False))
        return cast(T, found)

    def analyse(self, function: Callable[..., T], *arguments: Any) -> T:
        """`function(journal, *arguments)` in another process. It must be at the top level of a module."""
        return self._analyst.call(function, *arguments)

    def close(self) -> None:
        self.commits.close()
        self._judges.close()
        self.planner.close()
        self._analyst.close()
        self.campaign.close()


def site_of(request: fastapi.Request) -> Site:
    if request.app.state.site is None:
        raise fastapi.HTTPException(404)
    return request.app.state.site


async def _site(request: fastapi.Request) -> Site:
    return site_of(request)


SiteDep = Annotated[Site, fastapi.Depends(_site)]
