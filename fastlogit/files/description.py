"""What a caller says about data files, and which of their columns a model then takes."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastlogit.files.numbering import Numbering
from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.source import Source
from fastlogit.io.streams import FilePath


class Files:
    """Data files, and how to read them. Whatever is None is as in training, or is found out.

    Parameters
    ----------
    *paths : str or path
        Tables, folders of Parquet files, fastText lines or svmlight. "-" is standard input.
    label, text : str, default=None
        A table's column of outcomes ("label" if a model knows no other), and its column of text for
        a model of text alone.
    id : str or list of str, default=None
        Columns that are copied beside the predictions.
    first_index : {0, 1}, default=None
        The svmlight index of the model's first feature; 0 if a model knows no other.
    **dialect
        Any of format, encoding, delimiter, quote, skip (the lines above the header), sheet, and
        columns (the names for a file without a header).
    """

    def __init__(
        self,
        *paths: FilePath,
        label: str | None = None,
        text: str | None = None,
        id: str | Sequence[str] | None = None,
        first_index: int | None = None,
        **dialect: Any,
    ) -> None:
        self.paths = [os.fspath(path) for path in paths]
        if not paths or self.paths.count("-") > 1:
            raise ValueError("Name one file or more. Standard input, -, can be read only once.")
        self.label, self.text, self.id, self.first_index = label, text, id, first_index
        self.dialect = Dialect(**dialect)

    @property
    def ids(self) -> list[str]:
        """The columns that `id` names."""
        return [self.id] if isinstance(self.id, str) else list(self.id or ())


FilesOrPaths = Files | FilePath | Iterable[FilePath]


def as_files(files: FilesOrPaths) -> Files:
    if isinstance(files, Files):
        return files
    paths: list[Any] = list(files) if isinstance(files, list | tuple | Iterator) else [files]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        kind = type(files).__name__
        raise ValueError(f"files must be a path, a list of paths or a Files, not this {kind}.")
    return Files(*paths)


@dataclass
class Selection:
    """What is wanted of each file. The names are those of a table's columns, in any case."""

    shape: str  # of X: "texts", "table", "numbers" (a table as an array) or "matrix" (svmlight)
    label: str
    features: Sequence[str] = ()  # for "texts", the one column of them
    numeric: Collection[str] = ()  # the features whose spelling does not matter
    kinds: dict[str, str] = field(default_factory=dict)  # those that the caller set
    first_index: int | None = None  # of svmlight's features, if known
    numbering: Numbering | None = None
    optional: Collection[str] = ()  # the features that some rows of training lacked


def source_of(model: Any) -> Source:
    return getattr(model, "trained_on_", None) or Source()


def shape_of(model: Any) -> str:
    """Of a fitted model's X. Its parts tell, since importing every class would be slow."""
    parts = {"vectorizer_": "texts", "encoder_": "table", "feature_names_in_": "numbers"}
    return next((shape for part, shape in parts.items() if hasattr(model, part)), "matrix")


def class_name(label: Any) -> str:
    """How a class is printed: svmlight's 1.0 is 1."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def selection_for(model: Any, files: Files) -> Selection:
    """What a fitted model takes: the columns of its training, unless `files` names others."""
    source, shape = source_of(model), shape_of(model)
    label = files.label or source.label
    if shape == "texts":
        return Selection(shape, label, [files.text or source.text])
    refuse(given(text=files.text), "applies only to a model of text alone")
    if shape == "table":
        used = [column for column in model.encoder_.columns_.values() if column.kind != "ignore"]
        numeric = [c.name for c in used if c.kind == "number" and c.decimal == "."]
        optional = {c.name for c in used if c.n_empty or c.flagged or c.blank or c.kind == "text"}
        return Selection(shape, label, [c.name for c in used], numeric, optional=optional)
    if shape == "numbers":
        names = model.feature_names_in_.tolist()
        return Selection(shape, label, names, names)
    first_index = source.first_index if files.first_index is None else files.first_index
    first = bool(model.uses_feature(0) or (source.usage and source.usage.counts[0]))
    ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", 0))
    lasso = np.any(ratio) or getattr(model, "penalty", None) == "l1"  # which zeroes used columns
    numbering = Numbering(first_index or 0, files.first_index is not None, source.usage)
    numbering.width = model.n_features_in_
    numbering.uses_first = None if lasso and not (first or source.usage) else first
    return Selection(shape, label, first_index=first_index, numbering=numbering)


def choose_columns(table: Any, label: str, kinds: dict[str, str], decimal: str | None) -> Selection:
    """For a new model: every column of an open table but the label and those to ignore."""
    label, own = table.find(label), {}
    records = {name: fields_of(table, name) for name in kinds if kinds[name] == "ignore"}
    for name in (name for name in kinds if not records.get(name)):
        if (column := table.find(name)) == label or column in own:
            raise ValueError(f"The options give the column {column!r} two roles.")
        own[column] = kinds[name]
    # A field that has a role of its own keeps it.
    own = {column: "ignore" for fields in records.values() for column in fields} | own
    features = [name for name in table.names if name != label and own.get(name) != "ignore"]
    if not features:
        raise ValueError(f"{table.name} has no column to learn from, beside the label {label!r}.")
    numeric = {name for name in features if own.get(name, "number") == "number" and decimal != ","}
    return Selection("table", label, features, numeric, without_ignored(own))


def fields_of(table: Any, record: str) -> list[str]:
    """The columns such as meta.body, unless a column has the very name of the record."""
    keys = {name: name_key(name) for name in table.names}
    if name_key(record) in keys.values():
        return []
    return [name for name, key in keys.items() if key.startswith(f"{name_key(record)}.")]


def without_ignored(kinds: dict[str, str]) -> dict[str, str]:
    return {name: kind for name, kind in kinds.items() if kind != "ignore"}


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def refuse(names: Iterable[str], why: str) -> None:
    """An option that would have no effect is a mistake. The command line respells `name`."""
    for name in sorted(names):
        raise ValueError(f"`{name}` {why}.")
