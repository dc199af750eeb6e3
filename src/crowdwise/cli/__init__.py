"""The command line: parse, call, print.

Commands import the numerical libraries inside their bodies, so that `--help` answers at once.
"""

import atexit
import gc
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperGroup

from crowdwise.cli import (
    changes,
    convert,
    experiments,
    export,
    judges,
    models,
    pay,
    serve,
    setup,
    sheets,
    status,
    sync,
)
from crowdwise.cli.terminal import say, step_bar, without_passwords
from crowdwise.data.progress import progress_to
from crowdwise.errors import CrowdwiseError, notes_to


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """The parser's own errors quote the arguments that they refuse."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(
    cls=_Commands,
    help="Learn from noisy crowd labels, and choose what to label next and who should label it.",
    context_settings={"max_content_width": 110},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (experiments.demo, models.fit, models.predict, experiments.replay, experiments.simulate):
    app.command()(command)
for step in (setup.init, sheets.ask, sheets.tell, setup.add, status.status, export.export, pay.pay):
    app.command()(step)
app.command()(judges.judge)
app.command()(judges.run)
app.command()(serve.serve)
app.command()(sync.sync)
app.command()(convert.convert)
app.add_typer(changes.annotator, name="annotator")
app.add_typer(changes.item, name="item")
app.add_typer(changes.request, name="request")
app.add_typer(experiments.reproduce, name="reproduce")


@contextmanager
def _less_collecting() -> Iterator[None]:
    """Looking for garbage among the modules, as they load and at exit, is a fifth of a short command's
    time."""
    usual = gc.get_threshold()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with status 2 and one message if the user can put the failure right."""
    try:
        with (
            _less_collecting(),
            warnings.catch_warnings(),
            notes_to(lambda note: say(f"Note: {note}")),
            progress_to(step_bar),
        ):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="crowdwise")
    except CrowdwiseError as error:
        say(without_passwords(f"Error: {error}"))
        raise SystemExit(2) from None
