"""A campaign that is not started yet, behind the annotator's real page. Its answers are thrown away."""

from collections.abc import Callable
from typing import Any

from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.links import invite, new_secret
from crowdwise.campaign.queues import Suggestions
from crowdwise.web.site import Options, Server, Site
from crowdwise.web.worker import Worker


class _ByLot(Worker):
    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return Suggestions({}, False, 0, None)


class Trial(Site):
    """`secret` opens its page."""

    def __init__(self, journal: Journal, location: Location, options: Options) -> None:
        Server.__init__(self, options, new_secret())
        self._attach(journal, location, _ByLot(location))
        self.secret = invite(journal, "preview")

    def close(self) -> None:
        self.commits.close()
        self.planner.close()
