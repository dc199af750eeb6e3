"""The files of a pretrained model, on the Hugging Face hub or in a folder."""

import hashlib
import importlib
import json
import mmap
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Self

from crowdwise.data.places import shown
from crowdwise.errors import InputError

ONNX = ("onnx/model.onnx", "model.onnx")

# In ONNX's protobuf, a tensor that is kept in another file has the key "location", then that file's name.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")


@dataclass(frozen=True)
class ModelFiles:
    """`name` is on the hub, at the commit `revision`, or with no revision is a folder."""

    name: str
    revision: str | None

    @classmethod
    def named(cls, name: object, first: str) -> Self:
        """`first` is a file that the model must have."""
        if not isinstance(name, str | os.PathLike) or not os.fspath(name):
            raise InputError(f"embeddings must be a model's name or folder, not {shown(name)}.")
        if (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()), None)
        if folder.suffix in (".npy", ".parquet", ".jsonl"):
            raise InputError(f"--embeddings names a model. Give your own embeddings as --items {name}.")
        if isinstance(name, os.PathLike) or name.startswith((".", "/", "~")) or folder.exists():
            raise InputError(f"{name} is not a folder. Give the one that holds the model and its {first}.")
        return cls(name, cls(name, "main").path(first).parent.name)

    def find(self, file: str) -> Path | None:
        """None only if the model is known to have no such file. What was downloaded needs no network."""
        if self.revision is None:
            return path if (path := Path(self.name, file)).is_file() else None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            known = try_to_load_from_cache(self.name, file, revision=self.revision)
            if known is not None and not isinstance(known, str):  # The hub has said before that it has none.
                return None
            return Path(hf_hub_download(self.name, file, revision=self.revision))
        except Exception as error:  # The client's errors have no common base.
            replies = (getattr(one, "response", None) for one in (error, error.__cause__))
            if any(getattr(reply, "status_code", None) == 404 for reply in replies):
                return None
            raise InputError(
                f"Cannot get {file} of the embedding model {self.name} ({type(error).__name__}). It is no "
                "folder, so check the name and the connection."
            ) from error

    def first(self, *choices: str) -> str:
        """The first of these files that can be had."""
        failure = None
        for choice in choices:
            try:
                if self.find(choice) is not None:
                    return choice
            except InputError as error:
                failure = failure or error
        raise failure or InputError(
            f"Cannot get {' or '.join(choices)} of the embedding model {self.name}: it has no such file. "
            "docs/reference/features.md says which models can be used."
        )

    def path(self, file: str) -> Path:
        return self.find(file) or self.path(self.first(file))

    def settings(self, file: str, kind: type = dict) -> Any:
        """The content of a JSON file, or None if the model has none."""
        if (path := self.find(file)) is None:
            return None
        try:
            if isinstance(content := json.loads(path.read_bytes()), kind):
                return content
        except (OSError, ValueError):
            pass
        raise InputError(f"{file} of the embedding model {self.name} is damaged. Get a fresh copy.")

    def weights(self, network: str) -> tuple[Path, ...]:
        """The files in which an ONNX network keeps its weights, such as model.onnx_data. Most have none."""
        if not network.endswith(".onnx") or not (path := self.path(network)).stat().st_size:
            return ()
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            places = [(one.end(), one[1][0]) for one in _LOCATION.finditer(content)]
            names = {content[start : start + size].decode(errors="replace") for start, size in places}
        if any(name.startswith("/") or ".." in name for name in names):
            raise InputError(
                f"The embedding model {self.name} names weights outside its folder. Use another."
            )
        return tuple(self.path(str(PurePosixPath(network).parent / name)) for name in sorted(names))


def require_extra(extra: str, what: str, *modules: str, otherwise: str = "") -> None:
    try:
        for module in ("huggingface_hub", "onnxruntime", *modules):
            importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{what} need the extra '{extra}'. In crowdwise's folder, run: "
            f"pip install '.[{extra}]'{otherwise}"
        ) from error


def changed(name: str) -> InputError:
    return InputError(
        f"The embedding model {name} has changed since these features were learnt. "
        "Put the earlier one back, or start again with this one."
    )


def stamps(paths: Iterable[Path]) -> tuple[tuple[int, int], ...]:
    """They differ once a file is rewritten."""
    return tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in paths)


def checksum(paths: Iterable[Path], more: bytes = b"") -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    digest.update(more)
    return digest.hexdigest()


def onnx_session(network: Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
