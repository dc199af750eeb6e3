"""Telling the user what was made of a file. The command line prints each note as it comes."""

import warnings
from collections.abc import Sequence
from typing import Any


class FileNote(UserWarning):
    """A file was read, but not quite as it stands."""


def note(message: str) -> None:
    warnings.warn(message, FileNote, stacklevel=2)


def note_left_out(where: str, rows: Sequence[Any], why: str) -> None:
    if rows:
        places = ", ".join(map(str, rows[:5])) + (", ..." if len(rows) > 5 else "")
        note(f"{where}: left out {len(rows):,} row{'s' * (len(rows) > 1)} {why} (row {places}).")
