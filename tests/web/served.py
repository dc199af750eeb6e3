"""A small campaign behind the API."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from web.pages import OWNER, in_process, without_workers

from crowdwise import Campaign
from crowdwise.web.app import create_app
from crowdwise.web.site import Options


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def create(path, **settings):
    items = pd.DataFrame({"x": np.linspace(-1, 1, 40)}).rename(index="i{}".format)
    return Campaign.create(path, **{"items": items, "task": "number", "price": "0.10"} | settings)


@contextmanager
def serving(folder, monkeypatch, options=None, **settings):
    """With no worker processes. Yields the client and the server's campaign."""
    without_workers(monkeypatch)
    create(folder / "job.db", **settings).close()
    with in_process(create_app(folder / "job.db", options or Options(), OWNER)) as served:
        yield served


def ask(client, secret):
    return client.post("/api/ask", headers=bearer(secret)).json()["request"]


def tell(client, secret, request, label):
    return client.post("/api/tell", headers=bearer(secret), json={"request": request, "label": label})
