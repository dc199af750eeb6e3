"""A guarantee reached through the API and the page, with the planner in the server's process."""

from itertools import cycle, islice

import pytest
from web.pages import DASHBOARD, OWNER, in_process
from web.served import bearer, tell

from crowdwise import Campaign
from crowdwise.campaign.journal import Journal
from crowdwise.experiments.guarantees import three_tier_answers
from crowdwise.web.app import create_app
from crowdwise.web.site import Options
from crowdwise.web.worker import Worker

WORLD = three_tier_answers(120, 0)
PRICES = {"ana": "0.05", "eva": "0.50"}


@pytest.mark.slow
def test_the_crowd_and_the_expert_reach_it_without_the_owner(tmp_path, monkeypatch):
    terms = {
        "task": "class",
        "classes": list("abc"),
        "annotators": PRICES,
        "expert": "eva",
        "guarantee": 0.25,
    }
    Campaign.create(path := tmp_path / "job.db", items=list(WORLD.index), **terms).close()
    monkeypatch.setattr("crowdwise.web.planner.REST", 0)
    with Journal.open(path) as journal:
        monkeypatch.setattr(Worker, "call", lambda _, function, *rest: function(journal, *rest))
        with in_process(create_app(path, Options(), OWNER)) as (client, job):
            secrets, reasons = {who: job.invite(who) for who in PRICES}, []
            for who in islice(cycle(PRICES), 60):
                while (asked := client.post("/api/ask", headers=bearer(secrets[who])).json())["request"]:
                    request = asked["request"]
                    assert tell(
                        client, secrets[who], request["id"], WORLD.at[request["item"], who]
                    ).is_success
                if not reasons:
                    page = client.get(f"/a/{secrets[who]}")
                    assert ("Nothing for you just now" in page.text, page.headers["Refresh"]) == (True, "10")
                reasons.append(asked["stopped"])
                if reasons[-1] == "guarantee":
                    break
            assert (reasons[0], reasons[-1]) == ("waiting", "guarantee")
            assert "The job is finished" in client.get(f"/a/{secrets['ana']}").text
            assert client.get("/api/status", headers=bearer(OWNER)).json()["guarantee"]["met"]
            assert client.get(DASHBOARD).is_success
            assert job.annotators()["labels"]["ana"] > 100
            assert (job.consensus()["source"] == "crowd").any()
