"""The column that names the items' pictures, and opening one safely."""

from __future__ import annotations

import io
import warnings
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdwise.data.media import TYPES
from crowdwise.errors import InputError

if TYPE_CHECKING:
    from PIL import Image

COLUMN = "picture_file"
"""It holds full paths. The files that any other column names are never opened for a model or a report."""
ENDINGS = (*(ending for ending, kind in TYPES.items() if kind.startswith("image")), ".tif", ".tiff")
MOST_BYTES, MOST_PIXELS = 200_000_000, 80_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF")


class Unreadable(InputError):
    """The message is the cause alone."""


def is_picture_path(cell: object) -> bool:
    return isinstance(cell, str) and cell.lower().endswith(ENDINGS) and PurePath(cell).is_absolute()


def holds_pictures(column: pd.Series) -> bool:
    return column.name == COLUMN and any(map(is_picture_path, column))


def picture_bytes(path: str) -> bytes:
    try:
        if not is_picture_path(path):
            raise Unreadable("it is not the full path of a picture")
        if not Path(path).is_file():
            raise Unreadable("there is no such file")
        if Path(path).stat().st_size > MOST_BYTES:
            raise Unreadable(f"it has over {MOST_BYTES:,} bytes")
        return Path(path).read_bytes()
    except OSError as error:
        raise Unreadable(error.strerror) from error


def decoded(content: bytes) -> Image.Image:
    """In RGB as a browser shows it: upright, and on white where it is transparent.

    Saved models and the cache rest on this, so what it returns may never change.
    """
    from PIL import Image, ImageOps

    large = Unreadable(f"it has over {MOST_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), "r", _FORMATS) as file:
            if file.width * file.height > MOST_PIXELS:
                raise large
            picture = ImageOps.exif_transpose(file) or file
            if picture.mode.startswith(("I", "F")):  # Pillow would turn everything above 255 white.
                levels = np.nan_to_num(np.asarray(picture, np.float32))
                levels -= levels.min()
                picture = Image.fromarray((levels * (255 / (levels.max() or 1))).round().astype(np.uint8))
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            return picture.convert("RGB")
    except (Unreadable, Image.DecompressionBombError):
        raise large from None
    except MemoryError:
        raise
    except Exception as error:  # A damaged file raises nearly anything in Pillow's decoders.
        raise Unreadable("it is damaged, or is no picture") from error
