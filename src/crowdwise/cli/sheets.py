"""`ask` and `tell`: a sheet goes out, and comes back filled in."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crowdwise as cw
from crowdwise.cli.inputs import pool_cluster
from crowdwise.cli.options import LabelColumn, Location, Scheduler
from crowdwise.cli.status import money_lines
from crowdwise.cli.terminal import print_table, progress_bar, say
from crowdwise.data.phrases import counted
from crowdwise.errors import CrowdwiseError, InputError

BATCH = 20


def ask(
    location: Location,
    n: Annotated[
        int | None, Option("-n", metavar="N", min=1, max=10**9, help=f"How many requests. [default: {BATCH}]")
    ] = None,
    annotator: Annotated[
        str | None, Option("--annotator", metavar="ID", help="For this person only.")
    ] = None,
    still_open: Annotated[
        bool, Option("--open", help="Print the requests that are still out, and make no new ones.")
    ] = False,
    scheduler: Scheduler = None,
) -> None:
    """Hand out requests, as a sheet to fill in."""

    if still_open and n is not None:
        raise InputError("--open prints every open request and makes no new ones. Leave out -n or --open.")
    with cw.Campaign.open(location) as campaign:
        if still_open:
            requests, stopped = campaign.pending(annotator), None
        else:
            with pool_cluster(scheduler, campaign.pool is not None), progress_bar("Choosing"):
                requests = batch = campaign.ask(n or BATCH, annotator)
            stopped = batch.reason
        try:
            print_table(campaign.sheet(requests))
        except OSError as error:
            with suppress(OSError):
                sys.stdout.close()  # Or Python would try to write the rest as it exits.
            raise CrowdwiseError(
                f"The sheet could not be printed: {error.strerror}. Its requests are stored, and "
                "`ask --open` prints them again."
            ) from error
        say(f"{'Still open:' if still_open else 'Handed out'} {counted(len(requests), 'request')}.")
        if stopped is not None:
            say(f"Stopped: {stopped}")
        say(*money_lines(campaign.status()))


def tell(
    location: Location,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Table with request and label, or item, annotator and label.")
    ],
    correct: Annotated[bool, Option("--correct", help="Let these answers replace earlier ones.")] = False,
    label_column: LabelColumn = None,
) -> None:
    """Record a sheet of answers: all its rows, or none."""
    from crowdwise.data.names import listed
    from crowdwise.workflows.additions import tell_file

    with cw.Campaign.open(location) as campaign:
        receipt, classes = tell_file(campaign, file, label_column, correct)
        rest = {
            "of them late": receipt.late,
            "corrected": receipt.corrected,
            "told before": receipt.unchanged,
            "left blank": receipt.blank,
        }
        others = "".join(f", {count:,} {what}" for what, count in rest.items() if count)
        say(f"Recorded {counted(receipt.new, 'new label')}{others}.")
        if classes:
            say(f"Note: New classes: {listed(classes)}. --correct replaces a misspelt answer.")
        say(*money_lines(campaign.status()))
