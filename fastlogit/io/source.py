"""What a model remembers of the files that it was trained on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from fastlogit.io.dialect import Dialect
from fastlogit.io.model.state import State


@dataclass(frozen=True)
class Usage:
    """How many of a sample of svmlight rows had each of some columns."""

    n_rows: int
    columns: list[int]
    counts: list[int]


@dataclass(frozen=True)
class Source:
    """An estimator's `trained_on_`. It is saved with it, apart from the counts and the report."""

    label: str = "label"
    text: str = "text"
    first_index: int | None = None  # of svmlight's features; unknown for a model from Python
    dialect: Dialect = field(default_factory=Dialect)  # of the first file
    n_rows: int = field(default=0, compare=False)
    label_counts: Mapping[Any, int] = field(default_factory=dict, compare=False, repr=False)
    usage: Usage | None = field(default=None, repr=False)
    report: Any = field(default=None, compare=False, repr=False)  # on rows that were held out

    def state(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"label": self.label, "text": self.text}
        if usage := self.usage:
            counts = np.array([usage.columns, usage.counts], np.int64)
            columns["usage"] = {"n_rows": usage.n_rows, "counts": counts}
        return columns | {"first_index": self.first_index, "dialect": asdict(self.dialect)}

    @classmethod
    def restored(cls, state: State) -> Self:
        first_index = state.integer("first_index", 0, 1) if "first_index" in state else None
        dialect = _dialect(state.section("dialect")) if "dialect" in state else Dialect()
        usage = _usage(state.section("usage")) if "usage" in state else None
        return cls(state.text("label"), state.text("text"), first_index, dialect, usage=usage)


def _usage(state: State) -> Usage:
    return Usage(state.integer("n_rows", 1), *state.array("counts", np.int64, (2, None)).tolist())


def _dialect(state: State) -> Dialect:
    texts = ("format", "encoding", "delimiter", "quote", "sheet")
    known: dict[str, Any] = {name: state.text(name) for name in texts if name in state}
    try:
        "".encode(known.get("encoding", "utf-8"))
    except LookupError:
        state.require(False, "encoding", "one that Python knows")
    if "skip" in state:
        known["skip"] = state.integer("skip")
    if "columns" in state:
        known["columns"] = state.strings("columns").tolist()
    return Dialect(**known)
