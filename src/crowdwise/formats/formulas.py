"""Text that a spreadsheet would run is written behind an apostrophe, which reading takes off again."""

import re

GUARDED = r"^'('*\s*[-+=@])"
"""Group 1 is where the text itself starts."""

_RISKY = re.compile(r"'*\s*[-+=@]")
_HARMLESS = re.compile(r"[-+]([0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?|\.[0-9]+)?")


def guarded(text: str) -> str:
    """Text that only looks guarded gets an apostrophe too, so that it comes back as it was."""
    return f"'{text}" if _RISKY.match(text) and not _HARMLESS.fullmatch(text) else text


def unguarded(text: str) -> str:
    return re.sub(GUARDED, r"\1", text)
