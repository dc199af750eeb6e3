"""The errors that users see. Each message names the place, the cause and the cure."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class CrowdwiseError(Exception):
    """Something the user can put right. The command line prints it without a traceback."""


class InputError(CrowdwiseError, ValueError):
    """A table, file or argument that cannot be used as it is."""


def choose(options: Mapping[str, T], name: str, what: str) -> T:
    """Look up an option that the user chose by name."""
    if not isinstance(name, str) or name not in options:
        raise InputError(f"There is no {what} {name!r}. Choose one of: {', '.join(options)}.")
    return options[name]
