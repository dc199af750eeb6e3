"""The command line: parse, call, print.

Commands import the numerical libraries inside their bodies, so that `--help` answers at once.
"""

import warnings
from collections.abc import Sequence

import typer

from crowdwise.cli import experiments, models
from crowdwise.cli.terminal import say
from crowdwise.errors import CrowdwiseError

app = typer.Typer(
    help="Learn from noisy crowd labels, and choose what to label next and who should label it.",
    context_settings={"max_content_width": 110},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (experiments.demo, models.fit, models.predict, experiments.replay, experiments.simulate):
    app.command()(command)
app.add_typer(experiments.reproduce, name="reproduce")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with status 2 and one message if the user can put the failure right."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="crowdwise")
    except CrowdwiseError as error:
        say(f"Error: {error}")
        raise SystemExit(2) from None
