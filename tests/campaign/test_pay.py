"""Payouts in a campaign: what is reserved, held, fixed and never paid twice."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdwise import Campaign, InputError

TRUTH = np.random.default_rng(7).normal(size=400)
HABITS = {"ana": (1, 0.3), "ben": (1, 0.3), "cy": (1, 0.4), "lazy": (0, 0)}


def start(location=None, annotators=tuple(HABITS), **options):
    options = {"task": "number", "price": "0.10", "bonus": "0.05", "items": list(range(400))} | options
    return Campaign.create(location, annotators=list(annotators), **options)


def work(campaign, count, annotator=None, **options):
    for request in campaign.ask(count, annotator):
        scale, noise = HABITS[request.annotator]
        campaign.tell(
            request.id,
            scale * TRUTH[request.item] + noise * np.random.default_rng(request.id).normal(),
            **options,
        )


def busy(location=None, **options):
    campaign = start(location, items=list(range(60)), **options)
    for name in HABITS:
        work(campaign, 40, name)
    return campaign


def test_the_largest_bonus_is_reserved_until_it_is_settled():
    campaign = start(budget="0.90", fee="20%")
    batch = campaign.ask(9)
    assert (len(batch), batch.stopped, campaign.status().reserved) == (5, "budget", Decimal("0.90"))
    campaign.tell(batch[0].id, 1)
    campaign.skip(batch[1].id)
    assert (campaign.status().spent, campaign.status().reserved) == (Decimal("0.12"), Decimal("0.60"))
    assert campaign.pay(commit=True).table[["base", "bonus", "held"]].sum().tolist() == [
        Decimal("0.10"),
        0,
        1,
    ]
    assert campaign.status().reserved == Decimal("0.60")
    assert campaign.pay(commit=True, final=True).total == 0
    assert campaign.status().reserved == Decimal("0.54")


def test_a_payout_is_previewed_then_fixed_and_never_due_again(tmp_path):
    campaign = busy(tmp_path / "pay.db", budget=100)
    before, preview = campaign.status(), campaign.pay()
    assert (campaign.status(), preview.number) == (before, None)
    assert preview.table["base"].tolist() == [Decimal("4.00")] * 4
    assert preview.table["bonus"].tolist() == [Decimal("2.00")] * 3 + [Decimal("0.00")]

    fixed = Campaign.open(tmp_path / "pay.db").pay(commit=True)
    assert fixed.number == 1
    pd.testing.assert_frame_equal(fixed.table, preview.table)
    assert (campaign.status().spent, campaign.status().reserved) == (fixed.total, 0)
    campaign.tell(1, 99, correct=True)
    campaign.withdraw(2)
    again = campaign.pay(commit=True, final=True)
    assert (again.number, again.total) == (None, 0)
    (stored,) = campaign.payouts()
    pd.testing.assert_frame_equal(stored.table, fixed.table)
    assert "Total: 6.00" in stored.statements["ana"]
    assert "earns 0% of the largest bonus" in " ".join(stored.statements["lazy"].split())


def test_a_withdrawn_label_keeps_its_price_and_earns_no_bonus():
    campaign = busy()
    campaign.withdraw(1, 2)
    assert campaign.pay().table.loc["ana", ["base", "bonus"]].tolist() == [Decimal("4.00"), Decimal("1.90")]


def test_the_policy_buys_the_overlap_that_settles_a_held_bonus():
    def checked(bonus):
        campaign = start(annotators=["ana", "ben", "cy"], bonus=bonus, policy="random")
        for _ in range(8):
            work(campaign, 20)
        return campaign, (campaign.consensus()["labels"] > 1).sum()

    assert checked(0)[1] == 0
    campaign, second_opinions = checked("0.05")
    assert 15 < second_opinions < 50
    assert campaign.pay().table["bonus"].min() > 0


def test_a_job_that_goes_out_in_one_batch_has_the_checks_that_pay_needs():
    campaign = start(annotators=["ana", "ben", "cy"])
    work(campaign, 300)
    payout = campaign.pay(final=True)
    assert payout.table["bonus"].sum() > Decimal("0.9") * 300 * Decimal("0.05")
    alone = start(annotators=["ana"])
    work(alone, 20)
    assert "cautious estimate" in alone.pay(final=True).warnings[0]


def test_fractions_of_a_cent_are_carried_and_rounded_up_at_the_end():
    campaign = start(price="0.004", bonus=0)
    paid = []
    for _ in range(3):
        work(campaign, 2, "ana")
        paid.append(campaign.pay(commit=True).total)
    assert paid == [0, Decimal("0.01"), Decimal("0.01")]
    last = campaign.pay(commit=True, final=True)
    assert last.total == Decimal("0.01")
    assert "rounded up" in last.statements["ana"]
    assert campaign.status().spent == Decimal("0.03")


def test_a_late_answer_waits_for_the_money_for_its_price_and_then_for_its_bonus():
    campaign = start(budget="0.15")
    (late,) = campaign.ask()
    campaign.expire(late.id)
    campaign.ask()
    campaign.tell(late.id, 1)
    assert campaign.pay(final=True).total == 0
    assert any("0.15 that the budget lacks" in warning for warning in campaign.pay().warnings)
    campaign.top_up("0.10")
    assert campaign.pay(commit=True, final=True).table[["base", "held"]].sum().tolist() == [
        Decimal("0.10"),
        1,
    ]
    campaign.top_up("0.05")
    assert campaign.pay(commit=True, final=True).table["held"].sum() == 0


def test_slow_work_at_a_low_price_is_warned_of():
    campaign = start(hourly_minimum=9)
    work(campaign, 6, "cy")
    assert "cannot be checked" in campaign.pay().warnings[0]
    work(campaign, 6, "ana", seconds=40)
    assert not campaign.pay().warnings
    campaign.tell_all(
        pd.DataFrame({"request": [r.id for r in campaign.ask(6, "ben")], "label": 1, "seconds": "60"})
    )
    assert "1 of 2" in campaign.pay().warnings[0]
    assert "ben (6.00)" in campaign.pay().warnings[0]


def test_the_published_mechanism_allocates_by_robust_ucb_and_holds_nothing():
    items = pd.DataFrame({"x": TRUTH})
    published, ucb = (
        start(items=items, rule="published", band=(1, 40), price=0),
        start(items=items, bonus=0, policy="robust-ucb"),
    )
    for _ in range(3):
        work(published, 20)
        work(ucb, 20)
    pd.testing.assert_frame_equal(published.tables()["labels"], ucb.tables()["labels"])
    table, precision = published.pay().table, published.annotators()["noise"] ** -2
    expected = 0.05 * table["labels"] * np.clip((precision - 1) / 39, 0, 1)
    np.testing.assert_allclose(table["bonus"].astype(float), expected, atol=0.0101)
    assert table["bonus"].sum() > 0
    assert table["held"].sum() == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"band": (0.8, 0.2)}, "the lower first"),
        ({"band": (0.2, 3)}, "from 0 to 1"),
        ({"bonus": "-1"}, "0 or more"),
        ({"hourly_minimum": -1}, "0 or more"),
        ({"bonus": 0, "band": (0.1, 0.5)}, "Set a bonus"),
        ({"rule": "published"}, "needs a band"),
        ({"rule": "generous"}, "no pay rule"),
    ],
)
def test_bad_terms_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        start(**options)


@pytest.mark.parametrize("task", ["number", "class"])
@settings(max_examples=4)
@given(order=st.permutations(range(90)))
def test_the_order_of_arrival_does_not_change_a_preview(task, order):
    def preview(order):
        campaign = start(annotators=["ana", "ben", "cy"], items=list(range(30)), task=task, policy="random")
        batch, noise = campaign.ask(90), np.random.default_rng(0).normal(0, 0.7, 90)
        for k in order:
            value = TRUTH[batch[k].item] + noise[k]
            campaign.tell(batch[k].id, value if task == "number" else "abc"[np.digitize(value, [-0.4, 0.4])])
        return campaign.pay(final=True).table

    expected = preview(range(90))
    assert 0 < expected["bonus"].sum() < Decimal("4.50")
    pd.testing.assert_frame_equal(preview(order), expected, check_exact=True)


STEPS = st.tuples(
    st.sampled_from(["ask", "work", "work", "expire", "late", "top up", "pay", "final"]), st.integers(1, 25)
)


@settings(max_examples=25)
@given(
    steps=st.lists(STEPS, min_size=6, max_size=14),
    price=st.sampled_from(["0.10", "0.013", "0"]),
    bonus=st.sampled_from(["0.05", "0.007"]),
    fee=st.sampled_from(["0", "0.333"]),
)
@pytest.mark.slow
def test_payouts_are_whole_cents_that_add_up_within_the_budget(steps, price, bonus, fee):
    campaign = start(
        annotators=["ana", "ben"],
        items=list(range(40)),
        price=price,
        bonus=bonus,
        fee=fee,
        policy="random",
        budget=40 * (Decimal(price) + Decimal(bonus)),
    )
    expired = []
    for step, size in steps:
        if step in ("ask", "work"):
            campaign.ask(size) if step == "ask" else work(campaign, size)
        elif step == "expire":
            expired += (ids := [request.id for request in campaign.pending()[:size]])
            campaign.expire(*ids)
        elif step == "late" and expired:
            campaign.tell(expired.pop(), size)
        elif step == "top up":
            campaign.top_up(Decimal(size) / 100)
        else:
            campaign.pay(commit=True, final=step == "final")
        status, paid = campaign.status(), sum(payout.total for payout in campaign.payouts())
        assert paid * (1 + Decimal(fee)) <= status.spent <= status.budget - status.reserved

    campaign.expire(*(request.id for request in campaign.pending()))
    campaign.top_up(100)
    campaign.pay(commit=True, final=True)
    status, lines = campaign.status(), campaign.tables()["payouts"]
    assert all(amount >= 0 and amount == round(amount, 2) for amount in [*lines["base"], *lines["bonus"]])
    assert (status.spent, status.reserved) == (sum(lines["total"]) * (1 + Decimal(fee)), 0)
    assert sum(lines["base"]) >= status.labels * Decimal(price)
    assert sum(lines["bonus"]) <= status.labels * Decimal(bonus)
