"""Blocks of svmlight lines, parsed on threads straight into the arrays of the result."""

import codecs
import re
from itertools import islice, pairwise
from typing import Any, NoReturn

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from fastlogit.io.inputs import SVMLIGHT_SIZES
from fastlogit.kernels.io import svmlight as kernel
from fastlogit.problem.design import MAX_COLUMNS
from fastlogit.problem.label_lists import LabelLists
from fastlogit.runtime.limits import memory_limit
from fastlogit.runtime.memory import zeros
from fastlogit.runtime.team import Team

BYTES_PER_COLUMN = 16  # the least that any fit needs
_LINE_END, _TOKEN = re.compile(rb"\r\n?|\n"), re.compile(rb"[^ \t\r\n]{0,60}")
_COMPLAINTS = {
    "label": "is not a label, which must be a number",
    "no label": "stands where the label should. For lists of labels, pass multilabel=True",
    "several labels": "is not one label. For lists of labels, pass multilabel=True",
    "pair": "is not index:value, with a whole number from 0 up as the index",
    "value": "has a value that is not a number like 1, -0.5 or 1e-3",
    "index low": "has the index 0, but zero_based is False",
}


class Reader:
    """`add` parses blocks in their file's order, and `take` hands over the rows so far."""

    def __init__(
        self,
        name: str,
        n_features: int | None,
        zero_based: bool,
        drop_unseen: bool,
        multilabel: bool | None,
    ) -> None:
        whole = isinstance(n_features, int | np.integer)
        if n_features is not None and not (whole and 0 < n_features <= MAX_COLUMNS):
            raise ValueError(f"n_features must be from 1 to {MAX_COLUMNS:,}, not {n_features!r}.")
        if not isinstance(zero_based, bool | np.bool_):
            raise ValueError(f"zero_based must be True or False, not {zero_based!r}.")
        self._name, self._n_features, self._multilabel = name, n_features, multilabel
        self._base = int(not zero_based)
        self._limit = n_features or min(memory_limit() // BYTES_PER_COLUMN, MAX_COLUMNS)
        self._clip = drop_unseen and n_features is not None
        self._lists = multilabel is None or bool(multilabel)
        self.n_lines = 0
        self._clear()

    def _clear(self) -> None:
        self._indices, self._values = np.empty(0, np.int32), np.empty(0)
        self._labels, self._lengths = [np.empty(0)], [np.empty((0, 2), np.int64)]
        self._entries, self._width, self._ordered = 0, 0, True

    def add(self, block: memoryview, team: Team, bytes_in_all: int = 0) -> None:
        """If known, `bytes_in_all` lets the arrays be made once, at about their final size."""
        if not self.n_lines and (sizes := SVMLIGHT_SIZES.match(block)):
            block = block[sizes.end() :]
        if not _LINE_END.match(block[-1:]):
            block = memoryview(b"".join([block, b"\n"]))
        texts = _split(block, team.parts(len(block)))
        counts = team.run(lambda part: kernel.count(texts[part]), len(texts))
        starts = np.cumsum(
            [self._entries, *(colons for _, colons, _ in counts)], dtype=np.int64
        ).tolist()
        # Pages that are never written cost nothing, so the estimate is generous.
        self._reserve(starts[-1] + 1, int(1.25 * starts[-1] * bytes_in_all / len(block)))

        def parse(part: int) -> tuple[Any, ...]:
            lines, _, commas = counts[part]
            labels = np.empty(lines + commas * self._lists)
            lengths = np.empty((lines, 2), np.int64)
            room = self._indices[starts[part] :], self._values[starts[part] :], labels, lengths
            options: Any = self._base, self._limit, self._clip, self._lists, bool(self._multilabel)
            return labels, lengths, *kernel.parse(texts[part], *room, *options)

        for part, parsed in enumerate(team.run(parse, len(texts))):
            labels, lengths, fault, position, (rows, entries, n_labels), width, ordered = parsed
            if fault:
                self._complain(fault, texts[part], position)
            start, at = starts[part], self._entries
            if start != at:  # some colons were not entries
                for array in (self._indices, self._values):
                    array.data[at : at + entries] = array.data[start : start + entries]
            self._labels.append(labels[:n_labels])
            self._lengths.append(lengths[:rows])
            self._entries += entries
            self.n_lines += counts[part][0]
            self._width, self._ordered = max(self._width, width), self._ordered and ordered

    def take(self) -> tuple[Any, Any]:
        lengths, labels = np.concatenate(self._lengths), np.concatenate(self._labels)
        arrays = self._values[: self._entries], self._indices[: self._entries]
        X = _as_csr(*arrays, lengths[:, 0], self._n_features or max(self._width, 1))
        X.has_canonical_format = X.has_sorted_indices = self._ordered
        X.sum_duplicates()
        self._clear()
        if not self._multilabel:
            labels = _whole_if_exact(labels)
            if (lengths[:, 1] == 1).all():
                return X, labels
            flat = iter(labels.tolist())
            return X, LabelLists(tuple(islice(flat, count)) for count in lengths[:, 1].tolist())
        columns, width = labels.astype(np.int32), int(labels.max(initial=0)) + 1
        y = _as_csr(np.ones(len(labels), bool), columns, lengths[:, 1], width)
        y.sum_duplicates()
        return X, y.astype(np.int8)

    def _reserve(self, needed: int, expected: int) -> None:
        if needed > len(self._values):
            size = max(needed, expected if not self._entries else 0, 3 * len(self._values))
            indices, values = zeros((size,), np.int32), zeros((size,))
            indices[: self._entries] = self._indices[: self._entries]
            values[: self._entries] = self._values[: self._entries]
            self._indices, self._values = indices, values

    def _complain(self, fault: str, text: memoryview, position: int) -> NoReturn:
        line = self.n_lines + len(_LINE_END.findall(text[:position])) + 1
        token = _TOKEN.findall(text[position : position + 60])[0]
        if line == 1 and token.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError(f"{self._name} is UTF-16 text. Save it as UTF-8.")
        if fault == "label" and self._multilabel:
            complaint = "is not a list of labels, which must be whole numbers from 0 up"
        elif fault != "index high":
            complaint = _COMPLAINTS[fault]
        elif self._n_features:
            complaint = (
                f"is beyond the {self._limit:,} columns of n_features. "
                "To leave such features out, pass drop_unseen=True"
            )
        else:
            complaint = (
                f"has an index too large to allocate; the limit is {self._limit - 1:,}. Renumber "
                "or hash the features into a smaller range. In Python, n_features lifts the limit"
            )
        shown = token.decode(errors="replace")
        raise ValueError(f"{self._name}, line {line}: {shown!r} {complaint}.")


def _split(block: memoryview, parts: int) -> list[memoryview]:
    ends = [_LINE_END.search(block, len(block) * part // parts) for part in range(1, parts)]
    cuts = sorted({0, len(block), *(end.end() for end in ends if end)})
    return [block[start:stop] for start, stop in pairwise(cuts)]


def _as_csr(values: NDArray[Any], indices: NDArray[Any], lengths: NDArray[Any], width: int) -> Any:
    indptr = np.zeros(len(lengths) + 1, np.int32 if len(values) < 2**31 else np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return sp.csr_array((values, indices, indptr), (len(lengths), width))


def _whole_if_exact(labels: NDArray[np.float64]) -> NDArray[Any]:
    if not (np.abs(labels) <= 2**53).all():
        return labels
    whole = labels.astype(np.int64)
    return whole if whole.astype(np.float64).tobytes() == labels.tobytes() else labels
