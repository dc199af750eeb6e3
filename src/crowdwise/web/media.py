"""Pictures and sound, from the owner's folder or at a web address."""

import re
from pathlib import Path, PurePath
from typing import Any

TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".webp": "image/webp",
    ".aac": "audio/aac",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".mp3": "audio/mpeg",
    ".oga": "audio/ogg",
    ".ogg": "audio/ogg",
    ".opus": "audio/ogg",
    ".wav": "audio/wav",
}
"""SVG is not among them, because it can hold scripts."""

HEADERS = {
    "Cache-Control": "private, no-store",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
}


def media_type(cell: Any) -> str | None:
    """The type of the file that a cell names, by its ending."""
    if not isinstance(cell, str) or len(cell) > 1000 or "\n" in cell or "://" in cell:
        return None
    return TYPES.get(PurePath(cell.strip()).suffix.lower())


def linked_type(cell: Any) -> str | None:
    """The same for a web address. The annotator's browser fetches it, and this server never does."""
    found = isinstance(cell, str) and re.fullmatch(r"https?://[^\s/?#]+/([^\s?#]+)([?#]\S*)?", cell.strip())
    return media_type(found[1]) if found else None


def media_file(folder: Path | None, cell: Any) -> Path | None:
    """The picture or sound that a cell names, if it is inside the folder once all links are followed."""
    if folder is None or media_type(cell) is None:
        return None
    try:
        root = folder.resolve(strict=True)
        file = (root / cell.strip()).resolve(strict=True)
        return file if file.is_relative_to(root) and file.suffix.lower() in TYPES and file.is_file() else None
    except (OSError, RuntimeError, ValueError):  # No such file, a loop of links, or a null in the name.
        return None
