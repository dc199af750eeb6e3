import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from crowdwise import Campaign
from crowdwise.campaign.annotators import find
from crowdwise.campaign.answers import AlreadyClosed, skip_own, tell_own
from crowdwise.campaign.links import holder
from crowdwise.campaign.queues import next_request, note_error, suggest
from crowdwise.campaign.routing import SHORTLIST
from crowdwise.errors import CrowdwiseError, InputError
from crowdwise.integrations.prolific.participants import Refused, enrol
from crowdwise.integrations.prolific.study import Study

ITEMS = pd.DataFrame({"x": np.linspace(-1, 1, 40)})


def start(location=None, **settings):
    terms = {"items": ITEMS, "task": "number", "price": "0.10", "annotators": ["ana", "ben"]} | settings
    campaign = Campaign.create(location, **terms)
    campaign._journal.store.expect_traffic()
    return campaign, campaign._journal


def test_a_stale_suggestion_asks_no_pair_twice():
    campaign, journal = start()
    campaign.add_labels(pd.DataFrame({"item": [3], "annotator": "ana", "label": 1}))
    items = []
    for _ in range(39):
        items.append((request := next_request(journal, "ana", [3, 7, 5])).item)
        skip_own(journal, "ana", request.id)
    assert (items[:2], sorted(items)) == ([7, 5], [k for k in range(40) if k != 3])
    assert next_request(journal, "ana", [7]) == "pool"


def test_threads_keep_to_the_budget_with_fee_and_bonus(tmp_path):
    campaign, journal = start(
        tmp_path / "job.db", annotators=range(8), budget="0.95", fee="0.2", bonus="0.10"
    )
    with campaign, ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda who: next_request(journal, who % 8, []), range(16)))
        assert found[:8] == found[8:]
        assert (found.count("budget"), campaign.status().reserved) == (10, Decimal("0.72"))


def test_a_pause_keeps_the_open_request_and_an_expired_one_is_still_paid():
    campaign, journal = start()
    request = next_request(journal, "ana", [])
    campaign.pause("ana")
    assert next_request(journal, "ana", []) == request
    campaign.expire(request.id)
    assert next_request(journal, "ana", []) == "paused"
    tell_own(journal, "ana", request.id, 2)
    assert (find(journal, "ana").earned, find(journal, "ben").earned) == (Decimal("0.10"), 0)


def test_a_participant_gets_a_quota_and_no_one_elses_account():
    _, journal = start()
    assert holder(journal, enrol(journal, "p1", Study("C", 1, 1))) == "p1"
    for name, reason in [("p1", "known"), ("ana", "known"), ("p2", "full")]:
        with pytest.raises(Refused) as refusal:
            enrol(journal, name, Study("C", 1, 1))
        assert refusal.value.reason == reason
    skip_own(journal, "p1", next_request(journal, "p1", []).id)
    tell_own(journal, "p1", next_request(journal, "p1", []).id, 1)
    assert next_request(journal, "p1", []) == "quota"
    with pytest.raises(AlreadyClosed):
        tell_own(journal, "p1", 1, 1)


def test_links_are_kept_as_digests_and_can_be_ended(tmp_path):
    with start(path := tmp_path / "job.db")[0] as campaign:
        secrets = [campaign.invite(who) for who in ("ana", "ana", "ben", "new")]
        campaign.revoke("ben")
        with pytest.raises(InputError, match="no link"):
            campaign.revoke("ben")
    assert not any(secret.encode() in path.read_bytes() for secret in secrets)
    with Campaign.open(path) as campaign:
        assert [holder(campaign._journal, secret) for secret in [*secrets, ""]] == [
            None,
            "ana",
            None,
            "new",
            None,
        ]


def test_suggestions_reserve_nothing_and_the_wanted_error_stops_the_work():
    campaign, journal = start(stop_at=100)
    campaign.add_labels(pd.DataFrame({"item": range(32), "annotator": "ben", "label": np.arange(32) % 5}))
    made = suggest(journal, ["ben", "stranger"], 3)
    assert list(made.items) == ["ben"]
    assert len(set(made.items["ben"]) & set(range(32, 40))) == 3
    assert (made.reached, campaign.pending()) == (True, [])
    note_error(journal, made)
    assert next_request(journal, "ana", [], True) == next_request(journal, "ana", []) == "error"
    campaign.stop_at(None)
    assert next_request(journal, "ana", [4], True).item == 4


def test_a_targets_sampler_resumes_between_plans(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdwise.models.target.inference.SWEEPS", (40, 40))
    campaign, journal = start(tmp_path / "job.db", task="class", target="ana")
    model, starts = campaign._journal.model.fit, []
    campaign._journal.model.fit = lambda evidence, rng, warm: (
        starts.append(warm) or model(evidence, rng, warm)
    )
    with campaign:
        campaign.add_labels(pd.DataFrame({"item": [0, 39], "annotator": "ana", "label": ["no", "yes"]}))
        for _ in range(2):
            tell_own(
                journal,
                "ben",
                next_request(journal, "ben", suggest(journal, ["ben"], 2).items["ben"]).id,
                "no",
            )
    assert [warm is None for warm in starts] == [True, False]


def test_a_served_file_is_synced_erases_and_goes_back_to_being_one(tmp_path, monkeypatch):
    campaign, journal = start(path := tmp_path / "job.db")
    campaign.invite("a-name-to-forget")
    with Campaign.open(path) as elsewhere:
        elsewhere.erase("a-name-to-forget")
    assert not any(b"a-name-to-forget" in file.read_bytes() for file in tmp_path.iterdir())
    request, synced = next_request(journal, "ana", []), []
    if campaign._journal.store._log is not None:
        monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
        tell_own(journal, "ana", request.id, 1)
        assert synced == [os.stat(f"{path}-wal").st_ino]
    campaign.close()
    assert os.listdir(tmp_path) == ["job.db"]
    assert path.read_bytes()[18:20] == b"\x01\x01"  # SQLite's mark of a rollback journal.


def test_nothing_is_acknowledged_once_the_file_is_gone(tmp_path):
    campaign, journal = start(path := tmp_path / "job.db")
    with campaign:
        request = next_request(journal, "ana", [])
        path.unlink()
        with pytest.raises(CrowdwiseError, match="moved or deleted"):
            tell_own(journal, "ana", request.id, 1)


def test_a_served_campaign_goes_on_drawing_from_its_pool(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdwise.campaign.pool.KEPT", 5)
    monkeypatch.setattr("crowdwise.campaign.queues.SPARE", 4)
    ITEMS.rename(index="i{}".format).rename_axis("item").reset_index().to_parquet(tmp_path / "part.parquet")
    campaign, journal = start(items=tmp_path, annotators=["ana"])
    suggest(journal, [], 1)
    sizes = [len(campaign.items())]
    for _ in range(40):
        request = next_request(journal, "ana", suggest(journal, ["ana"], 1).items["ana"])
        skip_own(journal, "ana", request.id)
        sizes.append(len(campaign.items()))
    assert sizes[:5] == [5, 11, 11, 11, 17]
    assert next_request(journal, "ana", []) == "pool"


def test_under_a_guarantee_everyone_whose_labels_are_worth_their_price_gets_a_queue():
    rng, crowd = np.random.default_rng(0), [f"w{k}" for k in range(3 * SHORTLIST)]
    truth, prices = rng.integers(2, size=1000), dict.fromkeys(crowd, "0.02") | {"dear": "0.95", "eva": "1"}
    terms = {"task": "class", "classes": [0, 1], "annotators": prices, "expert": "eva", "guarantee": 0.05}
    campaign, journal = start(items=list(range(len(truth))), **terms)
    for request in campaign.ask(5000):
        slip = request.annotator != "eva" and rng.random() < 0.1
        campaign.tell(request.id, int(truth[request.item] ^ slip))
    queues = suggest(journal, [*crowd, "dear"], 3).items
    assert {name: len(items) for name, items in queues.items()} == dict.fromkeys(crowd, 3)
    assert len({item for items in queues.values() for item in items}) == 3 * len(crowd)
