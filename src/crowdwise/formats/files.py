"""Writing files so that a failure leaves what was there before."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from crowdwise.errors import CrowdwiseError, InputError


def check_folder(folder: Path, results: Sequence[str] = (), inputs: Sequence[Path | None] = ()) -> None:
    """Find out before a long run, and without making anything, whether its results can go in `folder`."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Choose another place for the results.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"You may not write in {nearest}. Choose another place for the results.")
    written = {os.path.realpath(folder / name) for name in results}
    for path in inputs:
        if path is not None and os.path.realpath(path) in written:
            raise InputError(f"{path} would be overwritten by a result. Rename it or choose another folder.")


def write_file(path: Path, content: bytes) -> None:
    """Replace `path` with `content` in one step, making its folder if need be."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CrowdwiseError(
            f"{path} cannot be written: {error.strerror}. Put that right or choose another folder."
        ) from error
