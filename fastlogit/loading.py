"""Estimators from model files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fastlogit import pickles
from fastlogit.base.estimator import from_record
from fastlogit.exceptions import ModelFileError
from fastlogit.io.model.file import read_model
from fastlogit.io.model.state import Record
from fastlogit.io.streams import FilePath

# The only classes that a file can name. Each is imported when a file does.
CLASSES = (
    "LabelTreeClassifier",
    "LogisticRegression",
    "LogisticRegressionCV",
    "SGDLogisticRegression",
    "TableClassifier",
    "TableEncoder",
    "TextClassifier",
    "TextVectorizer",
)


def load(path: FilePath, **functions: Callable[..., Any]) -> Any:
    """The estimator that `save` wrote, which predicts the same, bit for bit.

    Nothing in the file is executed. One that is cut short, altered or of a later format raises a
    ModelFileError that names the cause.

    Parameters
    ----------
    path : str or path
        The model file, or "-" for standard input.
    **functions
        Each function that predicting needs, which a file cannot hold, under its parameter's
        name: `load(path, tokenizer=split)`.
    """
    return read_model(path, _build, functions)


def _build(record: Record) -> Any:
    if record.name not in CLASSES:
        raise ModelFileError(f"it holds a {record.name[:40]!r}, which this fastlogit does not have")
    return from_record(type(pickles.blank(record.name)), record)
