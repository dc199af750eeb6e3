"""What the tests of campaigns share."""

from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import create_engine

from crowdwise import InputError
from crowdwise.campaign.storage.databases import database_at

ITEMS = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), [f"i{k}" for k in range(30)], ["x", "y"])
stored = pytest.mark.parametrize("location", ["sqlite", "postgres"], indirect=True)
in_a_file = pytest.mark.parametrize("location", ["sqlite"], indirect=True)
on_a_server = pytest.mark.parametrize("location", ["postgres"], indirect=True)


def money(campaign):
    """Spent, reserved and owed."""
    status = campaign.status()
    return f"{status.spent} {status.reserved} {status.owed}"


def states(campaign):
    return campaign.tables()["requests"]["state"].tolist()


def sheet(*rows, columns=("request", "label")):
    return pd.DataFrame(rows, columns=columns, dtype=object)


def contents(campaign):
    return campaign.status(), {name: table.to_csv() for name, table in campaign.tables().items()}


@contextmanager
def refused(campaign, message, error=InputError):
    """The block raises, and leaves no record in the store or in the campaign's state."""

    def look():
        with campaign._journal.reading() as state:
            return campaign.status(), state.position, len(campaign._journal.store.read(0))

    before = look()
    with pytest.raises(error, match=message):
        yield
    assert look() == before


@contextmanager
def connected(location):
    """The database behind a campaign's back."""
    database = database_at(location, create=True)
    engine = create_engine(f"{database.dialect}://", creator=database.connect)
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def sql(location, statement):
    with connected(location) as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def balanced(campaign):
    """The tables, once the status, the ledger and the requests are seen to agree."""
    status, tables = campaign.status(), campaign.tables()
    requests, ledger = tables["requests"], tables["ledger"]

    def moved(kind):
        return sum(map(Decimal, ledger["amount"][ledger["kind"] == kind]))

    def cost(rows):
        return sum(map(Decimal, requests["cost"][rows]))

    assert status.spent == moved("spent") == cost(requests["answered"].notna()) - status.owed
    assert status.reserved == moved("reserved") - moved("released") == cost(requests["state"] == "open")
    assert status.owed == cost(requests["owed"].astype(bool))
    assert status.spent + status.reserved <= status.budget == moved("budget")
    assert not requests.duplicated(["item", "annotator"]).any()
    return tables
