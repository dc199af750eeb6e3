"""Experts and the guarantee, in small simulated campaigns."""

import json
import shutil
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from campaign.helpers import refused, stored
from scipy.stats import nbinom

from crowdwise import Campaign, InputError
from crowdwise.experiments.guarantees import THREE_TIERS, finish, share_differing, three_tier_answers

RNG = np.random.default_rng(0)
TRUTH = pd.Series(RNG.choice(["no", "yes"], 300), [f"i{k}" for k in range(300)], object)
SURE = pd.Series(RNG.random(300), TRUTH.index)
SAID = TRUTH.where(RNG.random(300) > 0.3 * (1 - SURE) ** 3, TRUTH.map({"no": "yes", "yes": "no"}))
LABELS = pd.DataFrame({"item": TRUTH.index, "annotator": "model", "label": SAID, "confidence": SURE})


def checking(location=None, **terms):
    return Campaign.create(
        location, **{"labels": LABELS, "task": "class", "expert": "eva", "guarantee": 0.1} | terms
    )


def truly(item, annotator):
    return TRUTH[item]


def finished(location=None, **terms):
    job = checking(location, **terms)
    assert finish(job, truly, 40) == "guarantee"
    return job


def guarantee(job):
    return job.progress().guarantee


def test_the_claim_can_be_worked_out_again_from_the_export(tmp_path):
    finished().export(tmp_path)
    terms = json.loads((tmp_path / "summary.json").read_text())["guarantee"]
    steps, final = (
        pd.read_csv(tmp_path / "guarantee.csv"),
        pd.read_csv(tmp_path / "consensus.csv", index_col="item"),
    )
    assert (terms["share"], terms["confidence"], terms["met"], terms["allowed"]) == (0.1, 0.95, True, 30)
    assert nbinom.cdf(terms["catches"] - 1, terms["allowed"] + 1, 1 - terms["rate"]) < 0.05
    caught = steps["checked"] & (steps["label"] != steps["expert"])
    passed = steps[~steps["checked"] & (caught.cumsum() < terms["catches"])].set_index("item")["label"]
    crowd = final[final["source"] == "crowd"]["estimate"]
    assert 100 < len(crowd) == terms["passed"]
    assert crowd.to_dict() == passed.loc[crowd.index].to_dict()
    assert (final.drop(crowd.index)["estimate"] == TRUTH.drop(crowd.index)).all()
    assert (
        "With 95% confidence, at most 10% of the 300 labels differ" in (tmp_path / "report.html").read_text()
    )


def test_withdrawing_the_items_that_were_caught_clears_no_catch():
    job = finished()
    steps, before = job.tables()["guarantee"], guarantee(job)
    caught = steps[steps["checked"] & (steps["label"] != steps["expert"])]["item"]
    assert len(caught)
    for item in caught:
        job.withdraw_item(item)
    assert (guarantee(job).caught, guarantee(job).passed) == (before.caught, before.passed)
    assert set(job.consensus().query("source == 'withdrawn'").index) == set(caught)


def test_gold_that_overrules_the_expert_clears_no_catch():
    job = finished()
    steps, before = job.tables()["guarantee"], guarantee(job)
    job.add_gold(steps[steps["caught"]].set_index("item")["label"])
    assert guarantee(job).gold == before.caught > 0
    assert (guarantee(job).caught, guarantee(job).passed) == (before.caught, before.passed)


def test_a_label_that_has_passed_stays_whatever_the_crowd_says_later():
    job = finished()
    before = job.consensus()["estimate"]
    other = before.map({"no": "yes", "yes": "no"})
    kept = job.consensus().query("source == 'crowd'").index[:20]
    job.add_labels(
        pd.concat(
            [LABELS.assign(annotator=who, label=TRUTH.mask(TRUTH.index.isin(kept), other)) for who in "abc"]
        )
    )
    job.erase("model")
    assert job.consensus()["estimate"].equals(before)
    assert (job.consensus().loc[kept, "probability"] < 0.5).all()
    assert job.ask().stopped == "guarantee"


@stored
def test_a_retry_a_second_process_and_a_lost_change_toss_the_same_coins(location, opened):
    job, other = opened(checking(location)), opened(Campaign.open(location))
    for request in job.ask(100):
        job.tell(request.id, TRUTH[request.item])
    with pytest.raises(KeyError), job.transaction():  # noqa: PT012
        job.ask(5)
        lost = job.tables()["guarantee"]
        raise KeyError
    assert other.tables()["guarantee"].empty
    other.ask(8)
    job.set_guarantee(0.1)
    again = job.tables()["guarantee"].merge(lost, on="item")
    assert len(again) > 10
    assert (again["checked_x"] == again["checked_y"]).all()
    assert finish(job, truly, 40) == "waiting"
    assert not other.tables()["guarantee"]["item"].duplicated().any()


def test_late_skipped_and_expired_answers_do_not_keep_it_from_finishing():
    job, rng, late = checking(), np.random.default_rng(1), []
    while (batch := job.ask(30)) or late:
        for request in late:
            job.tell(request.id, TRUTH[request.item])
        late = []
        for request, lot in zip(batch, rng.random(len(batch)), strict=True):
            if lot < 0.7:
                job.tell(request.id, TRUTH[request.item])
            else:
                (job.skip if lot < 0.8 else job.expire)(request.id)
                late += [request] * bool(lot > 0.9)
    assert batch.stopped == "guarantee"


def test_an_expert_who_skips_the_wrong_labels_gets_no_guarantee_until_they_are_settled():
    job, wrong = checking(), SAID.index[SAID != TRUTH]
    while batch := job.ask(60):
        for request in batch:
            job.skip(request.id) if request.item in wrong else job.tell(request.id, TRUTH[request.item])
    assert (batch.stopped, guarantee(job).met) == ("annotators", False)
    assert "Every expert has skipped" in guarantee(job).statement
    job.add_expert("eve")
    assert finish(job, truly, 60) == "guarantee"


def test_an_open_check_holds_the_guarantee_back_and_a_correction_takes_it_away():
    job = finished()
    steps, requests = job.tables()["guarantee"], job.tables()["requests"].set_index("item")["request"]
    right = steps[steps["checked"] & ~steps["caught"]].head(guarantee(job).catches)
    job.withdraw(requests[right["item"].iloc[0]])
    assert not guarantee(job).met
    assert job.ask(5)[0].item == right["item"].iloc[0]
    for item, label in zip(right["item"], right["label"], strict=True):
        job.tell(requests[item], {"no": "yes", "yes": "no"}[label], correct=True)
    assert not guarantee(job).met
    assert guarantee(job).passed < 60


def test_new_items_suspend_it_with_a_note_and_a_restart_is_accounted_for(caplog):
    job = finished(labels=LABELS[:200])
    job.add_items(list(TRUTH.index[200:]))
    job.add_labels(LABELS)
    assert "does not hold until the new items" in caplog.text
    assert (guarantee(job).met, guarantee(job).allowed) == (False, 20)
    job.set_guarantee(0.1)
    assert finish(job, truly, 40) == "guarantee"
    assert (guarantee(job).allowed, guarantee(job).risk) == (30, 0.1)
    assert "confidence left is 90%" in guarantee(job).statement


def test_a_looser_guarantee_stays_met_and_a_tighter_one_does_not():
    job = finished()
    job.set_guarantee(0.2)
    assert (guarantee(job).met, guarantee(job).risk) == (True, 0.05)
    job.set_guarantee(0.02)
    assert not guarantee(job).met
    job.set_guarantee(None)
    assert guarantee(job) is None


def test_a_budget_that_ends_first_claims_only_what_holds():
    job = checking(budget=45)
    assert job.progress().forecasts == ()
    assert finish(job, truly, 10) == "budget"
    found, (same, looser, tighter) = guarantee(job), job.progress().forecasts
    assert (found.met, job.status().spent) == (False, 45)
    assert 0.1 < found.holds < 1 - 45 / 300
    assert found.statement.startswith("The guarantee of 10% is not met")
    assert (looser.share, tighter.share) == (0.2, 0.05)
    assert 0 < same.low <= same.cost <= same.high
    assert looser.cost < tighter.cost


def test_the_confidence_of_labels_saves_the_experts_time():
    def answers(labels):
        return sum(finished(labels=labels, guarantee=0.05, seed=seed).status().spent for seed in range(4))

    assert answers(LABELS) < answers(LABELS.drop(columns="confidence"))


def test_numbers_differ_only_beyond_the_tolerance():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.normal(50, 10, 300))
    job = Campaign.create(
        items=list(truth.index),
        task="number",
        annotators={"a": 0.02, "b": 0.02, "c": 0.02, "eva": 1},
        expert="eva",
        guarantee=0.1,
        tolerance=3,
    )
    assert finish(job, lambda item, who: truth[item] + (who != "eva") * rng.normal(0, 2), 150) == "guarantee"
    assert 0 < share_differing(job, truth, 3) <= 0.1
    assert job.status().spent < 150
    assert "differ by more than 3" in guarantee(job).statement


@pytest.mark.parametrize("terms", [{"guarantee": 0.05}, {"budget": 60}])
@pytest.mark.slow
def test_cheap_labels_are_bought_where_they_save_the_experts_time(terms):
    costs = []
    for seed in range(4 if "guarantee" in terms else 1):  # The coins make one run's cost vary twofold.
        world = three_tier_answers(800, seed)
        job = Campaign.create(
            items=list(world.index), task="class", annotators=THREE_TIERS, expert="eva", seed=seed, **terms
        )
        assert finish(job, lambda item, who, world=world: world.at[item, who], 200) == next(iter(terms))
        assert share_differing(job, world["eva"]) < 0.07
        assert (job.annotators()["labels"] > 20).all()
        costs.append(job.status().spent)
    assert np.mean(costs) < 220  # The expert alone costs 400, and the judges alone leave 13% wrong.


def test_experts_share_the_work_and_get_their_price_and_no_bonus():
    job = finished(annotators={"eva": "0.50", "eve": "0.60"}, expert=["eva", "eve"], bonus="0.2")
    paid = job.pay(final=True).table
    assert paid["labels"].min() > 0.4 * paid["labels"].sum()
    assert paid["total"].tolist() == (paid["labels"] * [Decimal("0.5"), Decimal("0.6")]).tolist()
    assert (job.status().reserved, job.tables()["requests"]["item"].is_unique) == (0, True)


def test_an_experts_earlier_labels_count_and_an_erased_experts_stay():
    job = checking(labels=pd.concat([LABELS, LABELS[:50].assign(annotator="eva", label=TRUTH[:50])]))
    assert (job.consensus()["source"][:50] == "expert").all()
    assert not {request.item for request in job.ask(100)} & set(TRUTH.index[:50])
    job.erase("eva")
    assert (guarantee(job).expert, job.ask().stopped) == (50, "annotators")


@pytest.mark.parametrize(
    ("terms", "cure"),
    [
        ({"expert": None}, "needs an expert.*--expert"),
        ({"guarantee": 0}, "above 0.*0.05"),
        ({"guarantee": 5}, "at most 1.*0.05"),
        ({"guarantee": float("nan")}, "above 0"),
        ({"confidence": 95}, "such as 0.95"),
        ({"tolerance": 1}, "for numbers"),
        ({"goal": "model"}, "Leave the goal out"),
        ({"policy": "random"}, "default policy"),
        ({"task": "number", "labels": LABELS.assign(label=SURE)}, "needs a tolerance.*--tolerance"),
    ],
)
def test_a_guarantee_that_cannot_be_given_is_refused_with_the_cure(terms, cure, tmp_path):
    with pytest.raises(InputError, match=cure):
        checking(tmp_path / "job.db", **terms)
    assert not list(tmp_path.iterdir())


def test_a_refused_change_leaves_the_guarantee(tmp_path):
    job = checking()
    with refused(job, "at most 1"):
        job.set_guarantee(1.5)


def test_a_reopened_campaign_finishes_as_one_in_memory(tmp_path):
    checking(path := tmp_path / "job.db").close()
    for _ in range(50):
        with Campaign.open(path) as job:
            for request in (batch := job.ask(40)):
                job.tell(request.id, TRUTH[request.item])
        if not batch:
            break
    with Campaign.open(shutil.copy(path, tmp_path / "copy.db")) as job:
        assert job.tables()["guarantee"].equals(finished().tables()["guarantee"])


def test_labels_mended_by_one_campaigns_checks_do_not_meet_its_coins_again():
    def checked(job):
        steps = job.tables()["guarantee"]
        return set(steps["item"]), set(steps["item"][steps["checked"]])

    first = finished(labels=LABELS.assign(label=SAID.mask(np.arange(300) % 4 == 0, "no")), guarantee=0.3)
    second = finished(labels=LABELS.assign(label=first.consensus()["estimate"]), guarantee=0.3)
    (taken, before), (_, after) = checked(first), checked(second)
    assert len(after & taken) >= 5
    assert 0 < len(after & taken - before) > len(after & before)


def test_the_statement_counts_gold_apart_and_names_no_expert_who_had_no_part(caplog):
    job = finished(gold=TRUTH[:40])
    answers = job.annotators()["labels"]["eva"]
    assert (guarantee(job).gold, guarantee(job).expert) == (40, answers)
    assert "gold or audit answers 40 items" in guarantee(job).statement
    job.erase("eva")
    job.add_expert("prof")
    assert "still count as right" in caplog.text
    assert "the expert (erased-1) would say" in guarantee(job).statement


def test_an_experts_last_word_on_an_item_counts():
    job = checking()
    [first] = job.ask(1)
    job.expire(first.id)
    [again] = job.ask(1)
    assert again.item == first.item
    job.tell(again.id, "yes")
    job.tell(first.id, "yes")
    job.tell(first.id, "no", correct=True)
    assert job.consensus()["estimate"][first.item] == "no"


def test_a_new_share_keeps_the_confidence_and_a_walk_that_proves_it():
    job = finished(confidence=0.9)
    for share in (0.2, 0.1):
        job.set_guarantee(share)
        assert (guarantee(job).met, guarantee(job).confidence, guarantee(job).risk) == (True, 0.9, 0.1)
    job.set_guarantee(0.2, confidence=0.95)
    assert not guarantee(job).met


def test_whole_ratings_pass_as_whole_numbers():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(1, 6, 300), TRUTH.index)
    said = LABELS.assign(label=(truth + rng.choice([-1, 0, 0, 0, 1], 300)).clip(1, 5))
    job = checking(labels=said, task="number", tolerance=1)
    assert finish(job, lambda item, _: truth[item], 40) == "guarantee"
    assert guarantee(job).passed > 100
    assert (job.consensus()["estimate"] % 1 == 0).all()


def test_it_says_so_when_nobody_is_cheaper_than_the_expert(caplog):
    job = checking(annotators={"ana": "0.05", "eva": "0"})
    assert "nobody else is cheaper" in job.ask(5, "ana").reason
    assert "nobody else is cheaper" in caplog.text
