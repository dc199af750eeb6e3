"""The README and the pages of docs/, taken apart, and the real commands to hold them against."""

import re
import runpy
from functools import cache
from pathlib import Path

from typer.main import get_command

from crowdwise.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_GENERATOR = runpy.run_path(str(ROOT / "docs" / "scripts" / "references.py"))
GENERATED = _GENERATOR["PAGES"]
"""The function that writes each generated page."""
WRITTEN = [page for page in PAGES if page not in GENERATED]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """The language and the text of each fenced block."""
    return _FENCE.findall(page.read_text("utf-8"))


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def lines(block):
    """A shell block's commands, each with its continuation lines."""
    return [line for line in re.split(r"(?<!\\)\n", block) if line.strip()]


@cache
def commands():
    """Every real command by its words, such as ("annotator", "pause")."""
    return _GENERATOR["commands"](get_command(app))


def flags(command):
    return {name for parameter in command.params for name in parameter.opts if name.startswith("-")}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))
