"""Campaigns behind a server, for the tests of the pages."""

import re
import socket
import threading
import time
from contextlib import contextmanager

import pandas as pd
import uvicorn
from fastapi.testclient import TestClient

from crowdwise import Campaign
from crowdwise.web.app import create_app
from crowdwise.web.planner import Planner
from crowdwise.web.protocol import LimitedHttp
from crowdwise.web.site import Options, Site

OWNER = "the-owners-secret-for-the-tests"
DASHBOARD = f"/owner/{OWNER}"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def without_workers(monkeypatch, analyst=False):
    """Starting a process takes seconds. Items then go out by lot, and analyses run in the server's."""
    monkeypatch.setattr(Planner, "_plan", lambda planner: None)
    if not analyst:
        monkeypatch.setattr(Site, "analyse", lambda site, function, *rest: function(site.journal, *rest))


def application(folder, options=None, *, items=None, task="class", **settings):
    if items is None:
        items = pd.DataFrame({"text": [f"Review number {k}" for k in range(20)]}).rename(index="i{}".format)
    if task == "class":
        settings.setdefault("classes", ["fine", "poor"])
    Campaign.create(folder / "reviews.db", items=items, task=task, **settings).close()
    return create_app(folder / "reviews.db", Options(**options or {}), OWNER)


@contextmanager
def in_process(app):
    """The client follows no redirect by itself."""
    with TestClient(app, follow_redirects=False) as client:
        yield client, app.state.site.campaign


@contextmanager
def on_loopback(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(
            uvicorn.Config(app, http=LimitedHttp, log_config=None, timeout_graceful_shutdown=2)
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}", app.state.site and app.state.site.campaign
        finally:
            server.should_exit = True
            thread.join()


def open_request(client, link):
    return int(re.search(r'data-request="(\d+)"', client.get(link).text)[1])


def send(client, link, **fields):
    return client.post(link, data={"request": open_request(client, link), **fields})
