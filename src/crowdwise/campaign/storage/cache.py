"""Files that spare a command some work, and are safe to lose.

Each holds JSON and plain arrays, and names the source code that wrote it and the point of the journal that it
is of. One that does not fit, or fails its checksums, is ignored. None holds an annotator's id.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tempfile
import time
import zlib
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ABANDONED = 600
"""Seconds after which a half-written file is taken to be a killed process's."""


def _source() -> str:
    """Not the version, which two installations from different commits can share."""
    digest = hashlib.sha256(sys.byteorder.encode())
    for path in sorted(map(str, Path(__file__).parents[2].rglob("*.py"))):
        with open(path, "rb") as file:
            digest.update(file.read())
    return digest.hexdigest()[:32]


SOURCE = _source()


@dataclass(frozen=True)
class Cached:
    position: int
    plain: Any
    arrays: Sequence[array[Any]]


@dataclass(frozen=True)
class Cache:
    """`mark` gives a text that only this journal's first so many records have, or None if it has fewer.

    Only the user who writes the files can read them.
    """

    folder: Path
    mark: Callable[[int], str | None]

    def read(self, name: str) -> Cached | None:
        with suppress(OSError, ValueError), open(self.folder / name, "rb") as file:
            source, position, mark, of_text, of_arrays = file.readline(200).decode().split()
            if source != SOURCE or not 0 < int(position) < 2**31 or mark != self.mark(int(position)):
                return None
            if zlib.crc32(text := file.readline()) != int(of_text):
                return None
            plain, sizes = json.loads(text)
            arrays = [array(typecode, [0]) * size for typecode, size in sizes]
            whole = all(file.readinto(one) == len(one) * one.itemsize for one in arrays)
            if whole and _checksum(arrays) == int(of_arrays):
                return Cached(int(position), plain, arrays)
        return None

    def write(self, name: str, cached: Cached) -> None:
        """It does nothing where it cannot write. Nor does it sync: a torn file fails its checksums."""
        sizes = [(one.typecode, len(one)) for one in cached.arrays]
        text = json.dumps([cached.plain, sizes], separators=(",", ":")).encode() + b"\n"
        head = SOURCE, cached.position, self.mark(cached.position), zlib.crc32(text), _checksum(cached.arrays)
        with suppress(OSError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            descriptor, part = tempfile.mkstemp(".part", dir=self.folder)
            try:
                with open(descriptor, "wb") as file:
                    file.writelines([" ".join(map(str, head)).encode() + b"\n", text, *cached.arrays])
                os.replace(part, self.folder / name)
            finally:
                Path(part).unlink(missing_ok=True)
            for left in self.folder.glob("*.part"):
                if left.stat().st_mtime < time.time() - ABANDONED:
                    left.unlink()


def _checksum(arrays: Sequence[array[Any]]) -> int:
    checksum = 0
    for one in arrays:
        checksum = zlib.crc32(one, checksum)
    return checksum
