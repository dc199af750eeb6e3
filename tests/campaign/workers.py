"""What the tests' other processes do. They are forked from one that has imported everything."""

import multiprocessing
import os
import resource
from contextlib import suppress

from threadpoolctl import threadpool_limits

from crowdwise import Campaign, CrowdwiseError

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        "crowdwise.campaign.campaign",
        "crowdwise.campaign.storage.sql",
        "psycopg",
        "pytest",
        "crowdwise.campaign.requests",
        "crowdwise.models.numbers.shared",
    ]
)


def answer(request):
    return request % 7 + 0.5


def until_killed(location, pipe):
    """Sends each request as soon as `ask` has returned it, and its id as soon as `tell` has returned."""
    campaign = Campaign.open(location)
    while True:
        batch = campaign.ask(2)
        pipe.send(batch)
        for request in batch:
            campaign.tell(request.id, answer(request.id))
            pipe.send(request.id)


def until_stopped(location, everyone, pipe):
    """Answers most requests, and skips some. Sends all that it was handed, or else its error."""
    try:
        with Campaign.open(location) as campaign, threadpool_limits(1):
            handed = list(campaign.ask(1))
            everyone.wait(120)
            batch = handed.copy()
            while batch:
                for request in batch:
                    if request.id % 5:
                        campaign.tell(request.id, answer(request.id))
                    else:
                        campaign.skip(request.id)
                handed += (batch := campaign.ask(3))
        pipe.send(handed)
    except Exception as error:
        pipe.send(repr(error))


def until_full(location, pipe):
    """Sends the requests that were acknowledged and the errors, and one more label once there is room."""
    campaign, told, errors = Campaign.open(location), [], []
    spare, usual = campaign.ask(2), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(location), usual[1]))
    try:
        for _ in range(500):
            (request,) = campaign.ask()
            campaign.tell(request.id, answer(request.id))
            told.append(request.id)
    except CrowdwiseError as error:
        errors.append(str(error))
    try:
        with campaign.transaction():
            campaign.top_up(1)
            with suppress(CrowdwiseError):  # Too large for SQLite's cache, so it fails before the commit.
                campaign.add_items([f"{k}{'x' * 10_000}" for k in range(400)])
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
            campaign.tell(spare[0].id, 0)
    except CrowdwiseError as error:
        errors.append(str(error))
    campaign.tell(spare[1].id, answer(spare[1].id))
    pipe.send(([*told, spare[1].id], errors))
