"""A small campaign behind the API."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from fastapi.testclient import TestClient

from crowdwise import Campaign
from crowdwise.web.app import create_app
from crowdwise.web.planner import Planner
from crowdwise.web.site import Options, Site

OWNER = "only-the-owner-knows-this"


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def create(path, **settings):
    items = pd.DataFrame({"x": np.linspace(-1, 1, 40)}).rename(index="i{}".format)
    return Campaign.create(path, **{"items": items, "task": "number", "price": "0.10"} | settings)


@contextmanager
def serving(folder, monkeypatch, options=None, **settings):
    """With no worker processes. Yields the client and the server's campaign."""
    monkeypatch.setattr(Planner, "_plan", lambda planner: None)
    monkeypatch.setattr(Site, "analyse", lambda site, function, *rest: function(site.campaign, *rest))
    create(folder / "job.db", **settings).close()
    app = create_app(folder / "job.db", options or Options(), OWNER)
    with TestClient(app, follow_redirects=False) as client:
        yield client, app.state.site.campaign


def ask(client, secret):
    return client.post("/api/ask", headers=bearer(secret)).json()["request"]


def tell(client, secret, request, label):
    return client.post("/api/tell", headers=bearer(secret), json={"request": request, "label": label})
