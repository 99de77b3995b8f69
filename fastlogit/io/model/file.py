"""Model files, which hold data only. docs/files.md specifies the format."""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from fastlogit.exceptions import ModelFileError
from fastlogit.io.model.archive import Archive, archive_size, write_archive
from fastlogit.io.model.state import Record
from fastlogit.io.model.values import TAG, Decoder, Encoder, Unsavable
from fastlogit.io.streams import FilePath, input_name
from fastlogit.version import __version__

FORMAT, VERSION = "fastlogit model", 2
RecordOf = Callable[[Any], Record | None]


def write_model(
    path: FilePath, estimator: Any, record_of: RecordOf, compact: bool, max_size: float | None
) -> None:
    contents = _contents(estimator, record_of, compact)
    if max_size is not None and (size := archive_size(*contents)) > max_size:
        raise ValueError(
            f"This {type(estimator).__name__} has changed since its fit, and would take {size:,} "
            f"bytes, more than max_size={max_size}. Raise max_size, or fit it again."
        )
    write_archive(path, *contents)


def compact_size(estimator: Any, record_of: RecordOf) -> int:
    """The most bytes that its compact file takes."""
    return archive_size(*_contents(estimator, record_of, True))


def _contents(estimator: Any, record_of: RecordOf, compact: bool) -> tuple[Any, list[Any]]:
    encoder = Encoder(record_of, compact)
    try:
        model = encoder.encode(estimator)
    except Unsavable as error:
        raise ValueError(
            f"This {type(estimator).__name__} cannot be saved, because it holds {error}. "
            "Use strings, numbers or dates as labels and categories."
        ) from None
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"fastlogit {__version__}",
        "model": model,
    }
    return document, encoder.arrays


def read_model(path: FilePath, build: Callable[[Record], Any], functions: dict[str, Any]) -> Any:
    """The file's estimator. `build` makes it, and each one within it, from its record."""
    with nullcontext(sys.stdin.buffer) if path == "-" else open(os.fspath(path), "rb") as file:
        try:
            archive = Archive(file)
            decoder = Decoder(archive, build, functions)
            estimator = decoder.decode(_model_of(archive.document()))
            for name in functions.keys() - decoder.functions_used:
                raise ModelFileError(f"it had no function as its {name!r}, so leave that out")
            return estimator
        except (ModelFileError, MemoryError) as error:
            cause = str(error).removesuffix(".") or "memory ran out"
            raise ModelFileError(f"Cannot load {input_name(path)}: {cause}.") from error.__cause__


def _model_of(document: Any) -> Any:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelFileError("it is not a fastlogit model")
    version, model = document.get("version"), document.get("model")
    if type(version) is not int or version < 1:
        raise ModelFileError("it does not give the version of its format")
    if version > VERSION:
        raise ModelFileError(
            f"it is of format {version}, and this fastlogit reads up to format {VERSION}, "
            "so upgrade fastlogit"
        )
    if not isinstance(model, dict) or model.get(TAG) != "estimator":
        raise ModelFileError("it holds no estimator")
    return model
