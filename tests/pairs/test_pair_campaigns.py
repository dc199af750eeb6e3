"""Campaigns of pairs: the policy, sheets, pay, judges, the audit and replays."""

import json
from dataclasses import replace
from io import StringIO
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scripted_judge import scripted
from simulated_pairs import WORDS, choose, comparisons

import crowdwise as cw
from crowdwise.data.table import Evidence, Labels
from crowdwise.models.pairs.choice import quality
from crowdwise.tasks import task_named

SCORES = np.random.default_rng(0).normal(size=40)
PEOPLE = {"ana": (2.5, 0, -2), "ben": (2.5, 0.8, -2), "cy": (2.5, 0, -1), "random": (0, 0, 0)}
PEOPLE |= {"left": (0, 99, 0), "tie": (0, 0, 99)}


def start(location=None, **settings):
    return cw.Campaign.create(
        location, **{"items": range(40), "task": "pair", "annotators": list(PEOPLE)} | settings
    )


def work(job, batches, size, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(batches):
        for one in job.ask(size):
            care, side, tie = PEOPLE[one.annotator]
            job.tell(
                one.id, WORDS[1 - int(choose(care * (SCORES[one.item] - SCORES[one.other]) + side, tie, rng))]
            )
    return job


def better(left, right):
    return np.where(SCORES[left] > SCORES[right], "left", "right")


@pytest.mark.parametrize("policy", ["default", "random"])
def test_each_pair_of_a_group_is_asked_once_of_each_person_on_sides_drawn_by_lot(policy):
    items = pd.DataFrame({"group": [0, 1] * 10 + [2]})
    job = start(items=items, annotators=["ana", "ben"], policy=policy)
    job.skip(*(one.id for one in job.ask(30)))
    work(job, 1, 50)
    last, asked = job.ask(500), job.tables()["requests"]
    assert (len(asked), last.stopped, "every pair" in last.reason) == (180, "pool", True)
    assert (
        len({(frozenset(pair), who) for *pair, who in asked[["left", "right", "annotator"]].to_numpy()})
        == 180
    )
    assert ((asked["left"] - asked["right"]) % 2 == 0).all()
    assert 0.35 < (asked["left"] < asked["right"]).mean() < 0.65


def test_the_policy_ranks_better_than_chance_pairs_and_turns_from_those_who_guess():
    errors = dict.fromkeys(("random", "default"), 0)
    for seed, policy in product(range(2), errors):
        ours = work(start(policy=policy, seed=seed), *(8, 50) if policy == "default" else (1, 400), seed)
        errors[policy] += ours.score(pd.Series(SCORES))["error"]
    assert errors["default"] < 0.75 * errors["random"]
    assert ours.annotators().loc[["ana", "ben", "cy"], "labels"].sum() > 0.7 * 400
    progress = ours.progress()
    assert (progress.next_labels, progress.next_error < progress.estimated_error) == (100, True)


def test_a_batch_spreads_over_the_items_and_goes_to_the_cheaper_of_two_strangers():
    batch = start(annotators={"ana": 1, "ben": 50}).ask(20)
    assert len({item for one in batch for item in (one.item, one.other)}) == 40
    assert {one.annotator for one in batch} == {"ana"}


def test_care_earns_a_bonus_and_guessing_or_one_answer_earns_none():
    bonus = work(start(bonus=1, cap=40), 3, 240).pay(final=True).table["bonus"]
    assert (bonus[["random", "left", "tie"]] == 0).all()
    assert (bonus[["ana", "ben", "cy"]] > 0.1 * 120).all()


def assessed(labels):
    evidence = Evidence(np.empty((labels.n_items, 0)), labels)
    return task_named("pair").assess("default", evidence, (0.05, 0.4), np.ones(len(labels), bool), None)


def test_the_pay_check_finds_the_true_quality_and_nobody_vouches_for_themselves():
    rng, labels = np.random.default_rng(0), comparisons(40, 4000, 4).labels
    gap = (SCORES[labels.item] - SCORES[labels.other]) / SCORES.std(ddof=1)
    sharpness = np.array([1.0, 2, 2, 3])
    labels = replace(labels, value=choose(sharpness[labels.annotator] * gap, -1, rng))
    assert assessed(labels).score == pytest.approx(quality(sharpness, 0, -1), abs=0.06)
    alone = assessed(labels.select(labels.annotator == 3))
    assert (alone.checked.sum(), alone.share.sum()) == (0, 0)


def test_always_left_earns_nothing_even_where_the_better_item_is_mostly_there():
    rng, labels = np.random.default_rng(0), comparisons(40, 1200, 4).labels
    swap = (SCORES[labels.item] < SCORES[labels.other]) & (rng.random(1200) < 0.8)
    left, right = np.where(swap, [labels.other, labels.item], [labels.item, labels.other])
    value = np.where(labels.annotator == 0, 1, choose(3 * (SCORES[left] - SCORES[right]), -3, rng))
    share = assessed(Labels(left, labels.annotator, value, 40, 4, right)).share
    assert (share[0], share[1:].min() > 0.1) == (0, True)


@pytest.mark.parametrize(
    ("setting", "problem"),
    [
        ({"guarantee": 0.05, "expert": "ana"}, "takes no guarantee: .* An audit measures"),
        ({"expert": "ana"}, "takes no expert"),
        ({"gold": {1: "left"}}, "takes no gold"),
        ({"classes": ["a", "b"]}, "left, right or tie"),
        ({"items": "pool"}, "not from a pool"),
    ],
)
def test_what_a_ranking_cannot_have_is_refused_with_the_reason(setting, problem):
    with pytest.raises(cw.InputError, match=problem):
        start(**setting)
    with pytest.raises(cw.InputError, match="takes no guarantee"):
        start().set_guarantee(0.1)


def test_from_labels_through_a_sheet_to_the_export(run):
    comparisons(10, 60, 3).table.assign(group="g").to_csv("labels.csv", index=False)
    run("init job.db --labels labels.csv --budget 10 --price 0.5")
    assert "Added 0 labels" in run("add job.db --labels labels.csv").err
    sheet = pd.read_csv(StringIO(run("ask job.db -n 4 --annotator 0").out)).assign(
        label=["Left", "tie", "right", ""]
    )
    sheet.assign(left=sheet["right"], right=sheet["left"]).to_csv("sheet.csv", index=False)
    assert "row 2: request 1 is for the left" in run("tell job.db sheet.csv", 2).err
    sheet.drop(columns="request").to_csv("sheet.csv", index=False)
    assert "Recorded 3 new labels" in run("tell job.db sheet.csv").err
    assert json.loads(run("status job.db --json").out)["spent"] == "1.50"
    run("export job.db --out out")
    told = pd.read_csv("out/labels.csv").tail(3)
    assert told[["left", "right"]].to_numpy().tolist() == sheet[["left", "right"]][:3].to_numpy().tolist()
    assert told["label"].tolist() == ["left", "tie", "right"]
    again = cw.CrowdRanker().fit(None, pd.read_csv("out/labels.csv")).consensus_["estimate"]
    ours = pd.read_csv("out/consensus.csv", index_col="item")["estimate"]
    assert ours.to_dict() == pytest.approx(again.to_dict(), abs=1e-6)


def test_labels_across_groups_are_refused():
    table = pd.DataFrame({"left": [0, 0], "right": [1, 2], "annotator": "ana", "label": "left"})
    with pytest.raises(cw.InputError, match="row 1: 0 is paired with an item of another group"):
        start(items=pd.DataFrame({"group": list("aab")}), labels=table)


def test_an_audit_grows_is_stored_and_lapses_when_items_are_added(tmp_path):
    with work(start(tmp_path / "job.db", items=range(30), policy="random"), 1, 150) as job:
        before, sheet = job.consensus(), job.tables()["to_audit"]
        sheet["label"] = better(sheet["left"], sheet["right"])
        assert [job.add_audit(sheet[rows]) for rows in (slice(30), slice(20, 50), slice(50))] == [30, 20, 0]
    with cw.Campaign.open(tmp_path / "job.db") as job:
        pd.testing.assert_frame_equal(job.consensus(), before)
        lead = before["estimate"][sheet["left"]].to_numpy() - before["estimate"][sheet["right"]].to_numpy()
        wrong = ((lead > 0) != (sheet["label"] == "left"))[:50].mean()
        assert (job.progress().error.estimate, len(job.tables()["audit"])) == (wrong, 50)
        job.add_items(range(30, 40))
        assert (job.progress().error.basis, "10 items were added" in job.progress().notes[-1]) == (
            "model",
            True,
        )
        assert job.consensus()["rank"].isna().tolist() == [False] * 30 + [True] * 10


def test_a_judge_gets_both_items_and_is_held_against_the_ranking(tmp_path):
    job = start(items=pd.DataFrame({"size": SCORES[:8]}), annotators=["ana"])
    work(job, 1, 28).add_judge(
        "ruler", call=lambda pair: "left" if pair["left_size"] > pair["right_size"] else "right"
    )
    assert (job.run().labels, job.run().labels) == (28, 0)
    tables = job.tables()
    theirs = tables["labels"].query("annotator == 'ruler'")
    assert (theirs["label"] == better(theirs["left"], theirs["right"])).all()
    scores = tables["consensus"]["estimate"].to_numpy()
    right = np.mean((scores[theirs["left"]] > scores[theirs["right"]]) == (theirs["label"] == "left"))
    assert tables["annotators"].loc["ruler", "right"] == pytest.approx(right)
    assert "report.html" in job.export(tmp_path)


def test_a_language_model_is_shown_both_texts_and_no_id():
    items = pd.DataFrame({"text": ["A good reply", "A poor reply", "A poor joke"]}, ["gpt", "llama", "qwen"])

    def reply(call):
        sides = [side for side in ("left", "right") if f'"{side}_text": "A good' in call.prompt]
        return json.dumps({"answer": sides[0] if sides else "tie", "confidence": 0.9})

    with scripted(reply) as server:
        job = start(items=items, annotators=None)
        assert len(job.try_judge("lm", 2, url=server.url, model="m")) == 2
        job.add_judge("lm", url=server.url, model="m")
        assert job.run().labels == 3
    assert not any(name in call.prompt for call in server.calls for name in items.index)
    told = job.tables()["labels"]
    assert [row.get(row["label"]) for _, row in told.iterrows()].count("gpt") == 2


@pytest.mark.slow
def test_a_replay_gives_the_recorded_winner_on_either_side(run):
    table = comparisons(12, 400, 4).table
    table.assign(label=better(table["left"], table["right"])).to_csv("labels.csv", index=False)
    pd.DataFrame({"item": range(12), "truth": SCORES[:12]}).to_csv("truth.csv", index=False)
    run("replay labels.csv --truth truth.csv --labels 60 --policy default --out out")
    assert pd.read_csv("out/curve.csv")["rank_correlation"].iloc[-1] > 0.95
    assert "takes no guarantee" in run("replay labels.csv --truth truth.csv --guarantee 0.1 --out o", 2).err
