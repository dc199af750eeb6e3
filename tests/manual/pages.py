"""The README and the pages of docs/, taken apart, and the real commands to hold them against."""

import re
from pathlib import Path

from typer.main import get_command

from crowdwise.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The language and the text of each fenced block."""
    return _FENCE.findall(page.read_text("utf-8"))


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))


def lines(block):
    """A shell block's commands, each with its continuation lines."""
    return [line for line in re.split(r"(?<!\\)\n", block) if line.strip()]


def commands(group=None, path=()):
    """Every real command by its words, such as ("annotator", "pause")."""
    found = {}
    for name, command in (group or get_command(app)).commands.items():
        words = (*path, name)
        found |= commands(command, words) if hasattr(command, "commands") else {words: command}
    return found


def flags(command):
    return {name for parameter in command.params for name in parameter.opts if name.startswith("-")}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", text))
