"""The one ask-and-tell loop, as its users see it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from decimal import getcontext, localcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

import pandas as pd

from crowdwise.campaign import answers, flags, links, sheets
from crowdwise.campaign.annotators import Roster, add_annotators, add_expert, set_standing
from crowdwise.campaign.answers import Receipt, current
from crowdwise.campaign.arguments import plain_ids, positive, whole
from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.money.amounts import Amount, money, share
from crowdwise.campaign.status import Status, status
from crowdwise.campaign.storage import records
from crowdwise.campaign.storage.store import MemoryStore
from crowdwise.data.names import listed
from crowdwise.data.places import shown
from crowdwise.data.questions import by_question, refuse_several, stacked
from crowdwise.data.table import Id, Table, Trusted
from crowdwise.errors import InputError, choose
from crowdwise.features.columns import as_items
from crowdwise.models.posterior import Fit
from crowdwise.planning.policy import Method
from crowdwise.tasks.questions import Question, Questions
from crowdwise.tasks.task import Class, Task

if TYPE_CHECKING:
    from crowdwise.campaign.alerts import Alert
    from crowdwise.campaign.items import Items
    from crowdwise.campaign.judges.roster import JudgeTerms
    from crowdwise.campaign.judges.run import Run
    from crowdwise.campaign.money.statements import Payout
    from crowdwise.campaign.progress import Progress
    from crowdwise.campaign.requests import Batch, Request
    from crowdwise.judges.function import Function
    from crowdwise.pools.jobs import Snapshot

T = TypeVar("T")


class Campaign:
    """One labelling job. `ask` hands out requests, and `tell` takes their answers in any order.

    Any number of threads and processes may work on one campaign. When a method returns, its change is stored;
    when it raises, nothing has changed.
    """

    def __init__(self, journal: Journal) -> None:
        """Internal: use `create` or `open`."""
        self._journal = journal
        self._functions: dict[str, Function] = {}

    @classmethod
    def create(
        cls,
        location: Location | None = None,
        *,
        items: Items | None = None,
        task: str | None = None,
        budget: Amount | None = None,
        price: Amount = 1,
        fee: Amount = 0,
        bonus: Amount = 0,
        band: tuple[float, float] | None = None,
        rule: str = "default",
        hourly_minimum: Amount | None = None,
        annotators: Roster | None = None,
        gold: Trusted | None = None,
        classes: Iterable[Class] | None = None,
        range: tuple[float, float] | None = None,
        target: Id | None = None,
        goal: str | None = None,
        stop_at: float | None = None,
        cap: int | None = None,
        expire_after: timedelta | None = timedelta(days=7),
        policy: str | tuple[Method, Fit] = "default",
        model: str | None = None,
        basis: str = "linear",
        ignore: Iterable[str] | None = None,
        embeddings: Location | None = None,
        seed: int = 0,
        labels: Table | Mapping[str, pd.DataFrame] | None = None,
        expert: Id | Iterable[Id] | None = None,
        guarantee: float | None = None,
        confidence: float = 0.95,
        tolerance: float | None = None,
        instructions: str | None = None,
        questions: Questions | None = None,
        title: str | None = None,
        currency: str | None = None,
    ) -> Self:
        """Start a campaign in a new SQLite file, at a PostgreSQL URL, or in memory if `location` is None.

        items: a DataFrame indexed by id, an array of features, or a list of ids. Or a `Pool` of Parquet
            files, or just its path, from which each `ask` draws a few.
        task: "number", "class", "scale", "ticks" or "pair". `range` or `classes` declares the answers
            allowed.
        budget: the most that may be spent, fees included, or None for no limit.
        price, cap: the price of a label and the most open requests, for annotators with none of their own.
        fee: what a platform adds to the price, such as "0.2" or "20%".
        bonus: the most that a label can earn on top of its price. `band` is the quality at which the bonus
            starts and at which it is whole. With rule="published" it is of precision, and UCB allocates.
        hourly_minimum: a payout warns if the timings show that the price alone pays less than this.
        target: for classes, the annotator whose answers are to be predicted, or "gold".
        goal: "model" (the default with features) or "labels" (the default without).
        stop_at: hand out no more requests while the estimated error is at or below this.
        expire_after: how long a request keeps its money reserved, or None for ever.
        ignore: the names of columns that must not become features.
        embeddings: a sentence model's name on the Hugging Face hub, or its folder. None means TF-IDF.
        labels: labels that exist already, as for `add_labels`. Without `items`, their items are the
            campaign's.
        expert: the id, or several, of those whose answers count as right.
        guarantee, confidence, tolerance: as in `set_guarantee`.
        instructions: what annotators read on the page, and judges in their prompt.
        title, currency: as in `describe`.
        questions: several things to ask about each item, as for `QuestionsModel`. `task` is for those that
            name none. Labels and gold then have a column `question`, and so do the tables that come back.
        """
        from crowdwise.campaign import settings
        from crowdwise.campaign.pool import is_pool

        asked, named = settings.first_questions(
            questions, task, classes, range, target is not None, labels, gold
        )
        kind = asked[0].task
        assert kind is not None
        method, policy = (policy, "default") if isinstance(policy, tuple) else (None, policy)
        if rule == "published" and len(asked) > 1:
            raise InputError("The published rule is for one question. Leave it out.")
        if rule == "published" and policy == "default" and rule in kind.pay_rules:
            policy = "robust-ucb"
        kind.method(policy, model)
        if not (expire_after is None or isinstance(expire_after, timedelta)):
            raise InputError(f"expire_after must be a timedelta or None, not {shown(expire_after)}.")
        kind.require(*["guarantee"] * (guarantee is not None), *["pool"] * is_pool(items))
        if (items := named() if items is None else items) is None:
            raise InputError("A campaign needs items, or labels that name them.")
        if guarantee is None and tolerance is not None:
            raise InputError("A tolerance is for a guarantee. Set one, or leave it out.")
        if guarantee is not None and goal == "model":
            raise InputError(
                "A guarantee is of these items' labels, so its goal is 'labels'. Leave the goal out."
            )
        goal = "labels" if guarantee is not None or (kind.compares and goal is None) else goal
        seed, bonus = whole(seed, "The seed"), money(bonus, "The bonus")
        first, columns, feature_map, aim = settings.first_items(
            items, target is not None, goal, basis, ignore, embeddings, seed
        )
        chosen = records.Settings(
            questions=tuple(map(settings.stored, asked)),
            target=None
            if target is None
            else plain_ids(pd.Index([target], dtype=object), "target", "annotator")[0],
            goal=aim,
            policy=policy,
            model=model,
            seed=seed,
            budget=None if budget is None else money(budget, "The budget"),
            price=money(price, "The price"),
            fee=share(fee, "The fee"),
            cap=None if cap is None else whole(cap, "The cap", 1),
            expire_after=None
            if expire_after is None
            else positive(expire_after.total_seconds(), "The expiry"),
            columns=columns,
            feature_map=feature_map,
            bonus=bonus,
            rule=rule,
            band=settings.bonus_band(band, rule, kind, bonus) if band or len(asked) == 1 else None,
        )
        campaign = cls(Journal(draft := MemoryStore([chosen, first]), method))
        campaign.describe(title, currency)
        if instructions is not None:
            campaign.set_instructions(instructions)
        if labels is not None:
            campaign.add_labels(labels)
        if gold is not None:
            campaign.add_gold(gold)
        if annotators is not None:
            campaign.add_annotators(annotators)
            with campaign._journal.reading() as state:
                state.target_row()  # refuses a target who is not among them
        for name in [expert] if isinstance(expert, str | int) else () if expert is None else expert:
            campaign.add_expert(name)
        if guarantee is not None:
            campaign.set_guarantee(guarantee, confidence=confidence, tolerance=tolerance)
        if stop_at is not None:
            campaign.stop_at(stop_at)
        if hourly_minimum is not None:
            campaign.set_hourly_minimum(hourly_minimum)
        if location is None or location == ":memory:":
            return campaign
        from crowdwise.campaign.storage.sql import SqlStore

        return cls(Journal(SqlStore.create(location, draft.read(0)), method))

    @classmethod
    def open(cls, location: Location) -> Self:
        """Open a stored campaign, by its file or its PostgreSQL URL."""
        return cls(Journal.open(location))

    def close(self) -> None:
        """Let go of the database. Nothing is lost without it."""
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all the changes made inside the block when it ends, or none. Other writers wait for it."""
        callers = getcontext()
        with self._journal.writing(), localcontext(callers):
            yield

    def add_items(self, items: Items) -> None:
        """They need the features that the first items had. A pool replaces the one that is drawn from."""
        from crowdwise.campaign.items import add_items

        add_items(self._journal, items)

    def add_gold(self, gold: Trusted) -> None:
        """Add trusted answers, by item id. They replace any earlier gold for the same items."""
        from crowdwise.campaign.labels import add_gold

        self._for_each(add_gold, gold, "gold")

    def add_audit(self, audit: Trusted) -> int:
        """Add trusted answers for labelled items drawn at random, such as the top of to_audit.csv.

        They teach the model, and measure its error. Returns how many were new.
        """
        from crowdwise.campaign import pairs
        from crowdwise.campaign.audit import add_audit

        return sum(self._for_each(pairs.add_audit if self.task.compares else add_audit, audit, "the audit"))

    def add_labels(self, labels: Table | Mapping[str, pd.DataFrame]) -> int:
        """Add labels from elsewhere, without charge, and return how many the campaign did not have.

        Their authors are not asked for more until `add_annotators` names them.
        """
        from crowdwise.campaign import pairs
        from crowdwise.campaign.labels import add_labels

        return sum(
            self._for_each(pairs.add_comparisons if self.task.compares else add_labels, labels, "labels")
        )

    def add_annotators(self, annotators: Roster, price: Amount | None = None, cap: int | None = None) -> None:
        """Give a list of ids, a mapping from id to price, or a frame with annotator, and price or cap.

        For someone who has joined already, a price or cap applies to their later requests.
        """
        add_annotators(self._journal, annotators, price, cap)

    def add_expert(self, annotator: Id) -> None:
        """Their answers count as right, those that they have given too. Someone new joins."""
        add_expert(self._journal, annotator)

    def set_instructions(self, text: str) -> None:
        """People see them from now on. A judge keeps those that it joined with, until it is added again."""
        from crowdwise.campaign import settings

        settings.set_instructions(self._journal, text)

    def describe(self, title: str | None = None, currency: str | None = None) -> None:
        """Set the pages' heading, and the currency of their amounts, such as "EUR" or "$". None keeps one."""
        from crowdwise.campaign import settings

        settings.describe(self._journal, title, currency)

    def flags(self) -> pd.DataFrame:
        """What annotators have flagged as broken or unclear, and you have not dealt with."""
        with self._journal.reading() as state:
            return flags.flags_table(state)

    def clear_flags(self, item: Id) -> None:
        """An item that its flags held back is asked again."""
        flags.review(self._journal, item, None)

    def withdraw_item(self, item: Id) -> None:
        """It is asked no more and gets no estimate. Its labels stay paid, and teach the model nothing."""
        flags.review(self._journal, item, True)

    def restore_item(self, item: Id) -> None:
        """Undo `withdraw_item`."""
        flags.review(self._journal, item, False)

    def alerts(self) -> list[Alert]:
        """Who seems to be guessing, answers too fast, or has changed in quality."""
        from crowdwise.campaign.alerts import alerts

        return alerts(self._journal)

    def add_judge(self, judge: Id, **terms: Unpack[JudgeTerms]) -> Id:
        """Add a language model, by `url` and `model`, or a function of an item, by `call`. Returns its id.

        With another model, prompt or instructions, a judge that has answered joins anew, under another id.

        call: it takes an item's cells as a Series named by its id, and gives a label, (label, confidence) or
            None. It is not stored, so add it again after each `open`.
        prompt: the text of a Jinja template, in place of the default one.
        key_env: the name of the environment variable that holds the server's key.
        price, token_prices: of a label, or else of a million tokens read and a million written.
        max_tokens, timeout: the most tokens, and seconds, that an answer may take.
        media: the folder of the items' pictures. It is not stored, so give it to `run` too.
        """
        from crowdwise.campaign.judges import roster

        name = roster.add_judge(self._journal, judge, given := roster.Given(**terms))
        if given.call is not None:
            self._functions[str(name)] = given.call
        return name

    def try_judge(self, judge: Id, n: int = 5, **terms: Unpack[JudgeTerms]) -> pd.DataFrame:
        """What `add_judge` would get for `n` random items: each prompt, reply, label and cost.

        Nothing is stored, so the server's bill for these calls is outside the budget.
        """
        from crowdwise.campaign.judges import roster
        from crowdwise.campaign.judges.trial import try_judge

        return try_judge(self._journal, judge, n, roster.Given(**terms))

    def run(
        self,
        *,
        parallel: int | None = None,
        media: Location | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Run:
        """Have the judges answer what the policy asks of them, until only people's work is left, or it stops.

        Answers are stored as they come, and stay if it raises.

        parallel: each judge's calls at a time. By default 8 for a language model, and 1 for a function.
        progress: it is called with the requests done, and those known of.
        """
        from crowdwise.campaign.judges.run import run_judges

        return run_judges(self._journal, self._functions, parallel=parallel, media=media, progress=progress)

    def set_guarantee(
        self, share: float | None, *, confidence: float | None = None, tolerance: float | None = None
    ) -> None:
        """Have `ask` work until at most this share of the labels differ from the expert's. None withdraws it.

        confidence: 0.95 at first. Left out, it stays as it was, and so does the tolerance.
        tolerance: for numbers, how far a label may be from the expert's and still count as right.
        """
        from crowdwise.campaign.guarantee import set_guarantee

        set_guarantee(self._journal, share, confidence, tolerance)

    def pause(self, annotator: Id) -> None:
        """Give them no new requests. Those that a person has stay open, and a judge's expire."""
        set_standing(self._journal, annotator, "paused")

    def leave(self, annotator: Id) -> None:
        """As `pause`, and their open requests expire."""
        set_standing(self._journal, annotator, "left")

    def resume(self, annotator: Id) -> None:
        """Undo `pause`, whether it was yours or automatic."""
        set_standing(self._journal, annotator, "active")

    def erase(self, annotator: Id) -> Id:
        """As `leave`, and their id is replaced for good. Labels and money stay, under the id returned."""
        return set_standing(self._journal, annotator, "erased")

    def invite(self, annotator: Id) -> str:
        """The secret of a new private link, which ends any earlier one. Someone new joins."""
        return links.invite(self._journal, annotator)

    def revoke(self, annotator: Id) -> None:
        """End their private link."""
        links.revoke(self._journal, annotator)

    def top_up(self, amount: Amount, *, once: str | None = None) -> None:
        """Add to the budget. What is owed is paid first. A call with a `once` that was used does nothing."""
        with self._journal.writing() as state:
            if once is not None and once in state.top_ups:
                return
            if state.account.budget is None:
                raise InputError("This campaign has no budget to top up: its spending has no limit.")
            added = money(amount, "The top-up")
            money(state.account.budget + added, "The budget")
            self._journal.add(records.ToppedUp(added, time.time(), once))

    def stop_at(self, error: float | None) -> None:
        """Set the error at which `ask` stops, or with None go on whatever it is.

        Without an audit it goes by the model's own estimate, which is only a floor.
        """
        with self._journal.writing():
            self._journal.add(
                records.ErrorWanted(None if error is None else positive(error, "The wanted error"))
            )

    def ask(self, n: int = 1, annotator: Id | None = None, *, among: pd.DataFrame | None = None) -> Batch:
        """Hand out `n` requests and reserve their cost. If the list is shorter, its `stopped` says why.

        annotator: give them all to this person. Without it, no judge is asked: `run` does that.
        among: a frame of the only (item, annotator) pairs that can be bought. For the task "pair" it
            has left and right in place of item.
        """
        from crowdwise.campaign import requests

        n = whole(n, "The number of requests")
        answers.expire_due(self._journal)
        return requests.ask(self._journal, n, annotator, among)

    def pending(self, annotator: Id | None = None) -> list[Request]:
        """The requests still out."""
        from crowdwise.campaign import requests

        with current(self._journal) as state:
            code = None if annotator is None else state.code(annotator)
            return requests.describe(state, state.open_requests(code))

    def sheet(self, requests: Sequence[Request]) -> pd.DataFrame:
        """These requests as `crowdwise ask` prints them, with an empty `label` to fill in for `tell_all`."""
        return sheets.sheet_of(self._journal, requests)

    def tell(
        self,
        request: int,
        label: object,
        *,
        correct: bool = False,
        seconds: float | None = None,
        confidence: float | None = None,
    ) -> None:
        """Record an answer, even a late one. The same again changes nothing; another needs `correct`.

        With several questions, `label` is a mapping from each to its answer.
        """
        answers.tell(self._journal, request, label, correct, seconds, confidence)

    def tell_all(self, sheet: pd.DataFrame | Mapping[str, pd.DataFrame], *, correct: bool = False) -> Receipt:
        """Record all rows or none: request and label, or item, annotator and label. Blank rows stay open."""
        return sheets.tell_sheet(self._journal, sheet, correct)

    def skip(self, *requests: int) -> None:
        """The annotator will not answer. The money is freed, and the item may go to someone else."""
        answers.close(self._journal, requests, "skipped")

    def expire(self, *requests: int) -> None:
        """Stop waiting for these, as happens by itself after `expire_after`."""
        answers.close(self._journal, requests, "expired")

    def withdraw(self, *requests: int) -> None:
        """Take these answers out of the model. They stay paid."""
        answers.close(self._journal, requests, "withdrawn")

    def pay(self, *, commit: bool = False, final: bool = False) -> Payout:
        """What is due now. No money moves: the amounts are for you to send.

        commit: fix this payout for good, so that nothing in it is ever due again.
        final: settle every bonus that is still held, on a cautious estimate.
        """
        from crowdwise.campaign.money.payouts import pay

        return pay(self._journal, commit, final)

    def payouts(self) -> list[Payout]:
        """Those that were committed, oldest first."""
        from crowdwise.campaign.money.statements import payout_of

        with self._journal.reading() as state:
            return [payout_of(state, paid, number) for number, paid in enumerate(state.payouts, 1)]

    def set_hourly_minimum(self, amount: Amount | None) -> None:
        """Have `pay` name those who earn less than this in an hour. None turns that off."""
        hourly = None if amount is None else money(amount, "The hourly minimum")
        with self._journal.writing():
            self._journal.add(records.MinimumSet(hourly))

    def items(self) -> pd.DataFrame:
        """The items as they were given, indexed by id. Of a pool, those drawn so far. It fits no model."""
        with self._journal.reading() as state:
            return state.items.copy()

    @property
    def pool(self) -> Path | None:
        """The folder that items are drawn from, if there is one."""
        with self._journal.reading() as state:
            return None if state.pool is None else Path(state.pool["path"])

    def notes(self) -> tuple[str, ...]:
        """Sentences on which columns of the items are features, and how. None if all are plain numbers."""
        with self._journal.reading() as state:
            return state.settings.columns.notes

    @property
    def task(self) -> Task:
        """Internal: how answers are read, with the declared range or the classes so far."""
        with self._journal.reading() as state:
            return state.task

    def status(self) -> Status:
        """The counts and the money. It fits no model."""
        with current(self._journal) as state:
            return status(state)

    def progress(self) -> Progress:
        """How good the estimates are thought to be, and what more labels should buy."""
        from crowdwise.campaign.figures import progress_of_all

        with current(self._journal) as state:
            return progress_of_all(self._journal, state)

    def consensus(self) -> pd.DataFrame:
        """Every item's estimate from its labels and features."""
        from crowdwise.campaign import findings

        return self._joined(findings.consensus)

    def predict(self, items: Table) -> pd.DataFrame:
        """Estimates for any items, from their features alone."""
        from crowdwise.campaign import estimates

        return self._joined(lambda one: estimates.predictions(one, as_items(items)))

    def predict_proba(self, items: Table, question: str | None = None) -> pd.DataFrame:
        """For classes: the probability of each, from the items' features alone."""
        from crowdwise.campaign import estimates

        return estimates.probabilities(self._asking(question), as_items(items))

    def annotators(self) -> pd.DataFrame:
        """Each one's labels and quality, then their standing, terms and earnings."""
        from crowdwise.campaign import tables

        return self._joined(tables.annotators)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Everything in the campaign as plain tables, all of the same moment."""
        from crowdwise.campaign.export import tables_of

        return tables_of(self._journal)

    def score(
        self, truth: Trusted, items: Table | None = None, question: str | None = None
    ) -> dict[str, float]:
        """The error of the predictions for `items`, or else of the consensus. The truth is not kept."""
        from crowdwise.campaign import estimates

        return estimates.score(self._asking(question), truth, items)

    def export(self, folder: Location) -> list[str]:
        """Write the tables, plots and report, and return their names. It replaces only an earlier export."""
        from crowdwise.campaign.export import export

        return export(self._journal, Path(folder))

    def _questions(self) -> list[Question]:
        with self._journal.reading() as state:
            return [Question(one.name, one.task, one.text) for one in state.questions]

    def _asking(self, question: str | None) -> Journal:
        each = self._journal.each()
        if question is None and len(each) > 1:
            raise InputError(f"Say which question is meant: {listed(each)}.")
        return self._journal if question is None else choose(each, question, "question")

    def _for_each(self, add: Callable[[Journal, Any], T], table: object, what: str) -> list[T]:
        each = self._journal.each()
        if len(each) == 1:
            refuse_several(table, "The campaign has one.")
            return [add(self._journal, table)]
        with self._journal.writing():
            return [add(each[name], part) for name, part in by_question(table, each, what).items()]

    def _joined(self, table: Callable[[Journal], pd.DataFrame]) -> pd.DataFrame:
        with current(self._journal):
            tables = {name: table(one) for name, one in self._journal.each().items()}
        return stacked(tables) if len(tables) > 1 else next(iter(tables.values()))

    def _snapshot(self) -> Snapshot:
        from crowdwise.campaign.pool import snapshot

        self._asking(None)
        return snapshot(self._journal)
