"""A campaign's audit, on a simulated crowd that is wrong more often than its labels show."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulated_audits import CLASSES, ITEMS, TRUTH, fill_in, table

from crowdwise import Campaign, InputError
from crowdwise.assurance.sample import audit_order

TOP = ITEMS.index[audit_order(ITEMS.index, 0)]


def started(location=None, labels=CLASSES, **options):
    campaign = Campaign.create(location, items=ITEMS[[]], task="class", annotators=["new"], **options)
    campaign.add_labels(labels)
    return campaign


@pytest.mark.slow
def test_from_export_to_audit_and_back(run):
    started("job.db").close()
    run("export job.db --out out")
    for text in (run("status job.db").out, Path("out/report.html").read_text(encoding="utf-8")):
        assert all(words in text for words in ("only a floor", "top 100 rows of to_audit.csv", "--audit"))

    fill_in("out/to_audit.csv", TRUTH, 40)
    filled = table("out/to_audit.csv")
    assert "is left as it is" in run("export job.db --out out").err
    assert "Added 40 new answers" in run("add job.db --audit out/to_audit.csv").err
    assert "Added 0 new answers" in run("add job.db --audit out/to_audit.csv").err
    run("export job.db --out out")
    pd.testing.assert_frame_equal(table("out/to_audit.csv"), filled)

    fill_in("out/to_audit.csv", TRUTH, 100)
    assert "Added 60 new answers" in run("add job.db --audit out/to_audit.csv").err
    run("export job.db --out out")
    summary = json.loads(Path("out/summary.json").read_text())
    status, error = json.loads(run("status job.db --json").out), summary["error"]
    assert summary == {key: status[key] for key in ("error", "agreement", "guarantee")}
    assert (error["basis"], error["audited"]) == ("audit", 100)
    wrong = pd.read_csv("out/consensus.csv", index_col="item")["estimate"] != TRUTH
    assert error["low"] < wrong.mean() < error["high"]
    assert f"Auditing {error['to_halve']} more rows would halve" in run("status job.db").out


def test_stop_at_goes_by_the_floor_until_an_audit_and_then_by_the_top_of_its_interval():
    campaign = started(stop_at=0.1)
    campaign.add_gold(TRUTH[TOP[-1:]])
    batch = campaign.ask(1)
    assert (batch, batch.stopped) == ([], "error")
    assert all(words in batch.reason for words in ("No audit", "only a floor", "--audit"))

    campaign.add_audit(TRUTH[TOP[:60]])
    now = campaign.progress()
    assert max(now.estimated_error, now.error.estimate) < now.error.high - 0.01
    campaign.stop_at(now.error.high - 0.01)
    assert len(campaign.ask(1)) == 1
    campaign.stop_at(now.error.high + 0.01)
    batch = campaign.ask(1)
    assert (batch, batch.stopped) == ([], "error")
    assert "top of the audit's interval" in batch.reason


def test_an_audit_does_not_speak_for_items_that_were_labelled_after_it():
    early = CLASSES["item"].isin(ITEMS.index[:150])
    campaign = started(labels=CLASSES[early], stop_at=0.45)
    campaign.add_audit(TRUTH[TOP[TOP.isin(ITEMS.index[:150])][:30]])
    assert campaign.progress().error.basis == "audit"

    campaign.add_labels(CLASSES[~early])
    now = campaign.progress()
    assert (now.error.basis, now.reached) == ("model", False)
    assert now.estimated_error < 0.45
    assert "150 items were labelled after it" in now.notes[-1]

    campaign.add_audit(TRUTH[TOP[:80]])
    now = campaign.progress()
    assert (now.error.basis, now.reached) == ("audit", True)


def test_a_bad_audit_is_refused_with_its_cause_and_leaves_nothing_behind():
    campaign = started()
    doubtful = campaign.consensus()["probability"].nsmallest(40).index
    for answers, cause in (
        (TRUTH[TOP[:30]].rename({TOP[3]: "nobody"}), "'nobody' is not among the items"),
        (TRUTH[TOP[:30]].mask(TOP[:30] == TOP[3], "maybe"), "'maybe' is not one of the classes"),
        (TRUTH[TOP[:5]], "too few"),
        (TRUTH[doubtful], "looks hand-picked"),
    ):
        with pytest.raises(InputError, match=cause):
            campaign.add_audit(answers)
    assert (campaign.progress().audited, campaign.task.classes) == (0, ("no", "yes"))
    assert campaign.tables()["gold"].empty


def test_an_audited_item_is_scored_without_its_own_answer():
    campaign = started()
    campaign.add_audit(pd.Series(np.random.default_rng(0).choice(["no", "yes"], 60), TOP[:60]))
    assert campaign.progress().error.estimate > 0.8 * 0.35
    assert (campaign.consensus()["probability"][TOP[:60]] == 1).all()
