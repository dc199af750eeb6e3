from functools import partial

import httpx
import pandas as pd
import pytest
from integrations.fake_studio import FakeStudio

from crowdwise import Campaign
from crowdwise.errors import CrowdwiseError
from crowdwise.integrations.label_studio import client


@pytest.fixture
def run(run, monkeypatch):
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_API_KEY", raising=False)
    return run


def test_a_round_on_the_command_line(studio, run, tmp_path, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", studio.url + "/")
    if isinstance(studio.send, FakeStudio):
        monkeypatch.setattr(
            client, "Client", partial(client.Client, transport=httpx.MockTransport(studio.send))
        )
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio.tokens["owner"])
    items = pd.DataFrame({"text": ["Good", "Bad"], "Truth": ["secret-1", "secret-2"]}, index=["007", "NA"])
    settings = {"annotators": ["ana", "cy"], "ignore": list(items), "policy": "random", "budget": 10}
    Campaign.create("c.db", items=items, task="number", **settings).close()
    (tmp_path / "users.csv").write_text("annotator,E-mail\nana,Ana@example.com\n")

    printed = run("sync c.db -n 5 --users users.csv")
    link = f"{studio.url}/projects/{studio.projects()[0]['id']}/data?labeling=1"
    assert printed.out.splitlines() == ["annotator,link", f"ana,{link}"]
    for said in ("Handed out 4 requests.", "Stopped: the pool", "Pushed 2 tasks.", "pulled for 'cy'"):
        assert said in printed.err
    assert {task["data"]["item"] for task in studio.tasks()} == {"007", "NA"}
    assert "secret" not in str(studio.tasks())
    studio.answer("ana", studio.tasks()[0], 3)
    assert "Pulled 1 new label." in run("sync c.db --users users.csv").err


@pytest.mark.parametrize(
    ("options", "token", "message"),
    [
        ("", "very-secret", "--url or LABEL_STUDIO_URL"),
        ("--url 127.0.0.1", "very-secret", "http://"),
        ("--url http://me:very-secret@127.0.0.1", "token", "cannot have a user"),
        ("--url http://127.0.0.1?token=very-secret", "token", "cannot have a user"),
        ("--url http://127.0.0.1", "", "must hold a token"),
        ("--url http://127.0.0.1", "very-secret\nmore", "must hold a token"),
    ],
)
def test_bad_settings_are_refused(run, monkeypatch, options, token, message):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token)
    said = run(f"sync c.db {options}", 2).err
    assert message in said
    assert "very-secret" not in said


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (httpx.Response(307, headers={"Location": "/elsewhere"}), "redirects"),
        (httpx.Response(200, text="<html>"), "does not answer as Label Studio"),
        (httpx.Response(404), "does not answer as Label Studio"),
        (httpx.Response(500, json={"detail": "Token very-secret broke"}), "run sync again"),
    ],
)
def test_a_strange_reply_ends_the_run(fake, start, response, message):
    sent = []
    with pytest.raises(CrowdwiseError, match=message) as error:
        fake.sync(start(), send=lambda request: sent.append(request) or response, token="very-secret")
    assert "very-secret" not in str(error.value)
    assert [request.extensions["timeout"]["read"] for request in sent] == [30]


def test_one_user_cannot_be_two_annotators(fake, start):
    with pytest.raises(CrowdwiseError, match="same user"):
        fake.sync(start(), emails={"ana": "ana@example.com", "ben": "ANA@example.com"})


def test_classes_must_be_known(fake, start):
    with pytest.raises(CrowdwiseError, match="--classes"):
        fake.sync(start(0, task="class"))
