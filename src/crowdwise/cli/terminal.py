"""Data goes to standard output; messages and progress go to standard error."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crowdwise.data.progress import Bar, in_lines, progress_to

if TYPE_CHECKING:
    import pandas as pd


def say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def print_table(table: "pd.DataFrame") -> None:
    """The same bytes as in a written file, whatever the terminal's encoding."""
    from crowdwise.formats.csv_output import as_csv

    print_bytes(as_csv(table))


def print_bytes(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def without_passwords(message: str) -> str:
    """A campaign's URL in the wrong place of a command would be quoted like any other bad argument."""
    message = re.sub(r"(:/+[^/:\s]*):\S*@", r"\1:***@", message)
    return re.sub(r"(password=)\S+", r"\1***", message)


def aligned(table: "pd.DataFrame") -> str:
    """A small table for people to read."""
    return table.to_string(index=False)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `update(done, total)`. Until it is called the bar only pulses. A log file gets no bar."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    )

    @contextmanager
    def line(title: str) -> Iterator[Callable[[int, int], None]]:
        """A step within this one gets a line below it."""
        task = bars.add_task(title, total=None)
        try:
            yield lambda done, total: bars.update(task, completed=done, total=total)
        finally:
            bars.remove_task(task)

    with bars, progress_to(line if console.is_terminal else step_bar), line(title) as update:
        yield update


def step_bar(title: str) -> Bar:
    """For a step that the library reports. In a log file, a long one gets a line now and then."""
    return progress_bar(title) if sys.stderr.isatty() else in_lines(title, say)
