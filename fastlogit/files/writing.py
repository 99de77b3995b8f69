"""A model's predictions for files, written to a file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fastlogit.base.parameters import NONE, SHARE, one_of
from fastlogit.exceptions import warn
from fastlogit.files.applying import top_count
from fastlogit.files.dataset import Dataset
from fastlogit.files.description import FilesOrPaths, as_files, class_name, refuse, selection_for
from fastlogit.files.feeding import dataset_for
from fastlogit.files.scoring import ScoredRows, Scorer
from fastlogit.io.inputs import format_by_name
from fastlogit.io.output.csv import as_csv
from fastlogit.io.output.json import as_json_lines
from fastlogit.io.output.rows import Part
from fastlogit.io.output.settling import settled
from fastlogit.io.records import Column, Records, Skipped
from fastlogit.io.streams import FilePath, check_output, open_output, write_behind
from fastlogit.kernels.io.cells import joined
from fastlogit.problem.label_lists import to_lists
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.runtime.display import printable
from fastlogit.runtime.extras import import_extra

FORMATS = ("csv", "tsv", "jsonl", "parquet")
_OBEYED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # by a terminal; tabs and lines are wanted


class RowCounts(NamedTuple):
    n_scored: int
    n_written: int
    n_skipped: int


def write_predictions(
    model: Any,
    files: FilesOrPaths,
    output: FilePath = "-",
    *,
    output_format: str | None = None,
    top: int | str = "auto",
    keep: bool = False,
    only: Any = None,
    min_probability: float = 0,
    skip_bad: bool = False,
    verbatim: bool = False,
) -> RowCounts:
    """Write each row's label and probabilities, in order and a batch at a time.

    Parameters
    ----------
    model, files
        As in `predict_files`.
    output : str or path, default="-"
        It is replaced once it is whole. "-" is standard output.
    output_format : {"csv", "tsv", "jsonl", "parquet"}, default=None
        None goes by the output's name. If that tells none, it is CSV or, with `keep`, the input's.
    top : int, "all" or "auto", default="auto"
        As in `predict_files`.
    keep : bool, default=False
        Whether each record is written too, unaltered.
    only : label or list of labels, default=None
        Write only the rows that are given one of these.
    min_probability : float, default=0
        Give no label that is less likely than this.
    skip_bad : bool, default=False
        Whether a record that cannot be read is passed over, in place of being an error.
    verbatim : bool, default=False
        Whether to write ids and labels exactly, even if a spreadsheet or terminal would obey them.

    Returns
    -------
    n_scored, n_written, n_skipped : int
        A named tuple of the numbers of rows.
    """
    files, output = as_files(files), os.fspath(output)
    SHARE.check("write_predictions", "min_probability", min_probability)
    (NONE | one_of(*FORMATS)).check("write_predictions", "output_format", output_format)
    refuse(["id"] * bool(keep and files.id), "does not apply to `keep`, which writes every column")
    check_output(output, files.paths)
    format = output_format or format_by_name(output)
    if format == "xlsx":
        raise ValueError(f"{output} names a workbook. Write .csv, .tsv, .jsonl or .parquet.")
    if format == "parquet":
        import_extra("pyarrow", "tables", "Writing Parquet")
    k, wanted = top_count(model, top), selection_for(model, files)
    answers, skipped = _Answers(model, k, only, min_probability), Skipped() if skip_bad else None
    options = {"every_row": True, "lines": wanted.shape == "texts", "keep": keep}
    with dataset_for(model, files, wanted, **options, skipped=skipped) as data:
        format = format if format in FORMATS else _like_input(data, keep, only is not None)
        scored = Scorer(model, k, min_probability).over(data, wanted, overlap=True)
        with closing(scored), open_output(output) as out:
            parts = answers.parts(scored, data)
            if format == "parquet":
                refuse(["output"] * out.isatty(), "must name a file, since Parquet is not text")
                from fastlogit.io.output.parquet import write_parquet

                settle = bool(keep or files.id) and _columns_may_change(data)
                write_parquet(parts, out, answers.labels[0], model.kind_ == "multilabel", settle)
            else:
                _write(_as_text(parts, format, data, verbatim), out, verbatim)
    if skipped and skipped.count:
        warn(f"Skipped {skipped.count:,} bad record{'s' * (skipped.count > 1)}.")
    return RowCounts(answers.n_scored, answers.n_written, skipped.count if skipped else 0)


class _Answers:
    """The columns that say what was predicted, for the rows that are wanted."""

    def __init__(self, model: Any, k: int | None, only: Any, least: float) -> None:
        classes = model.classes_.tolist()
        self._names, self._k, self._least = list(map(class_name, classes)), k, least
        plain = all(type(label) is type(classes[0]) in (int, bool) for label in classes)
        whole = all(isinstance(label, float) and label.is_integer() for label in classes)
        labels = classes if plain else list(map(int, classes)) if whole else self._names
        self.labels = np.array([*labels, None], object)  # the last is at the position -1
        self._wanted = None if only is None else self._marked(only)
        self.n_scored = self.n_written = 0
        if least and model.kind_ in ("binary", "multilabel"):
            sure = np.min(model.threshold_)
            sure = min(sure, 1 - sure) if model.kind_ == "binary" else sure
            if least < sure:
                warn(
                    f"`min_probability` removes no label, since each is at least {sure:.3g} "
                    "likely. To say yes at less, lower `threshold`."
                )

    def parts(self, scored: Iterable[ScoredRows], data: Dataset) -> Iterator[Part]:
        """At least one, so that a file of no rows has its titles."""
        for batch, rows, chosen, proba in scored:
            kept, added = self._columns(chosen, proba)
            own = rows if kept is None else (rows.start + kept).tolist()
            self.n_scored, self.n_written = self.n_scored + len(rows), self.n_written + len(own)
            records = batch.records if data.keep else _ids(batch.ids or {}, added)
            yield Part(records, own, added)
        if not self.n_scored:
            if data.skipped and data.skipped.count:
                raise ValueError("Every record is bad, so there is nothing to predict.")
            none = np.empty((0, min(self._k or len(self._names), len(self._names))))
            proba = (none.astype(np.intp), none) if self._k else none
            added = self._columns(np.empty(0, np.intp), proba)[1]
            names = data.table.names if data.keep and data.format == "table" else data.files.ids
            columns: dict[str, Column] = {name: [] for name in names}
            yield Part(Records(columns) if data.keep else _ids(columns, added), range(0), added)

    def _columns(self, chosen: Any, proba: Any) -> tuple[Any, dict[str, Column]]:
        """The positions of the rows to write, or None for all; and their columns."""
        places, proba = proba if self._k else (None, proba)
        several = isinstance(chosen, LabelMatrix)
        if self._least and not several:
            given = proba * (places == chosen[:, None]) if self._k else proba
            own = given.sum(axis=1) if self._k else given[np.arange(len(chosen)), chosen]
            chosen = np.where(own >= self._least, chosen, -1)
        kept = None
        if self._wanted is not None:
            found = self._wanted[chosen.columns if several else chosen]
            kept = np.unique(chosen.rows[found]) if several else np.flatnonzero(found)
            chosen, proba, places = (x if x is None else x[kept] for x in (chosen, proba, places))
        labels = map(tuple, to_lists(chosen, self.labels)) if several else self.labels[chosen]
        columns: dict[str, Column] = {"label": list(labels)}
        if places is None:
            return kept, columns | dict(zip([f"p_{n}" for n in self._names], proba.T, strict=True))
        for rank, (best, chances) in enumerate(zip(places.T, proba.T, strict=True), 1):
            likely = chances >= self._least
            columns[f"label_{rank}"] = self.labels[np.where(likely, best, -1)].tolist()
            columns[f"probability_{rank}"] = np.where(likely, chances, np.nan)
        return kept, columns

    def _marked(self, only: Any) -> Any:
        from fastlogit.files.labels import Labels
        from fastlogit.stats.rendering import listing

        known, marks = Labels(self._names), np.zeros(len(self.labels), bool)
        for label in map(class_name, only if isinstance(only, list | tuple | set) else [only]):
            name = label if label in self._names else known.class_of(label)
            if name not in self._names:
                names = listing(list(map(repr, self._names)))
                raise ValueError(f"`only` is {label!r}, but the model's labels are {names}.")
            marks[self._names.index(name)] = True
        return marks


def _ids(ids: dict[str, Column], added: dict[str, Column]) -> Records:
    return Records({f"input_{name}" if name in added else name: ids[name] for name in ids})


def _like_input(data: Dataset, keep: bool, filtered: bool) -> str | None:
    """Lines have no room for an answer, so they stay lines only if the choice of them is one."""
    if keep and data.format != "table":
        return "lines" if filtered else None
    return "jsonl" if keep and data.source.format == "jsonl" else None


def _columns_may_change(data: Dataset) -> bool:
    paths = data.files.paths
    return len(paths) > 1 or os.path.isdir(paths[0]) or data.source.format == "jsonl"


def _as_text(
    parts: Iterator[Part], format: str | None, data: Dataset, verbatim: bool
) -> Iterator[bytes]:
    if format == "jsonl":
        return as_json_lines(parts)
    if format == "lines":
        return map(_as_lines, parts)
    settle = data.keep and _columns_may_change(data)
    return as_csv(settled(parts) if settle else parts, format, data.keep, verbatim)


def _as_lines(part: Part) -> bytes:
    if not part.rows:
        return b""
    if not part.records.style or part.records.style.format != "lines":
        raise ValueError("Some of the files are tables and some are lines. Give `output_format`.")
    return joined([part.taken(part.records.raw), b"\n"], len(part.rows))


def _write(blocks: Iterator[bytes], out: BinaryIO, verbatim: bool) -> None:
    shown = not verbatim and out.isatty()
    for block in blocks:
        out.write(printable(block.decode(errors="replace"), _OBEYED).encode() if shown else block)
        out.flush()
        write_behind(out)
