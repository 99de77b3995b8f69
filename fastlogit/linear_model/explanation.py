"""Why a text or a row got its score."""

from __future__ import annotations

import html
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem.design import Design
from fastlogit.problem.label_lists import to_lists
from fastlogit.runtime.display import printable, wants_colour

SHOWN = 20
BAR = 20  # characters for the largest contribution
TOWARD, AGAINST, PLAIN = "\x1b[34m", "\x1b[31m", "\x1b[0m"  # blue and red suit more eyes than green


@dataclass(frozen=True, repr=False)
class Explanation:
    """`score`, the raw score for `label`, is `intercept` plus all the `contributions`.

    Those are (term, value) pairs, the largest in size first; iterating gives them too.
    """

    label: Any
    probability: float
    score: float
    intercept: float
    contributions: list[tuple[str, float]]
    predicted: Any

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return iter(self.contributions)

    def __len__(self) -> int:
        return len(self.contributions)

    def __repr__(self) -> str:
        return self.render(wants_colour(sys.stdout))

    def render(self, colour: bool = False, limit: int | None = SHOWN) -> str:
        """As lines for a terminal.

        Parameters
        ----------
        colour : bool, default=False
            Whether to tint the terms by their sign.
        limit : int or None, default=20
            The terms past this many are added up in one line.
        """
        lines = [printable(self._heading())]
        for name, value, share in self._rows(limit):
            bar = ("+" if value > 0 else "-") * round(BAR * share)
            line = f"{value:+9.3f}  {bar:{BAR}}  {printable(name)}"
            tint = TOWARD if value > 0 else AGAINST
            lines.append(f"{tint}{line}{PLAIN}" if colour and share else line)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        cells = [
            f'<tr style="background:rgba({"40,110,220" if value > 0 else "220,60,40"},'
            f'{0.55 * share:.2f})"><td style="text-align:left;white-space:pre">'
            f"{html.escape(printable(name))}</td><td>{value:+.3f}</td></tr>"
            for name, value, share in self._rows(SHOWN)
        ]
        # The class keeps a notebook from reading dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{html.escape(printable(self._heading()))}</caption>{''.join(cells)}</table>"
        )

    def _heading(self) -> str:
        several = isinstance(self.predicted, list)
        predicted = ", ".join(map(str, self.predicted)) or "none" if several else self.predicted
        return (
            f"Predicted: {predicted}. The probability of {self.label} is "
            f"{self.probability:.3g}; positive terms speak for it."
        )

    def _rows(self, limit: int | None) -> list[tuple[str, float, float]]:
        """Each line's name, value, and size as a share of the largest term's."""
        shown = self.contributions[:limit]
        rest = [value for _, value in self.contributions[len(shown) :]]
        largest = abs(shown[0][1]) if shown else 0
        rows = [(term, value, abs(value) / (largest or 1)) for term, value in shown]
        if rest:
            rows.append((f"({len(rest)} other terms)", sum(rest), 0))
        return [*rows, ("(intercept)", self.intercept, 0), ("(score)", self.score, 0)]


def explain_row(
    model: Any, row: Design, label: Any, names: Callable[[NDArray[np.integer]], list[str]]
) -> Explanation:
    """A model's score for a design of one row. `names` spells some of that row's columns."""
    classes, binary = model.classes_.tolist(), model.kind_ == "binary"
    if label is not None and label not in classes:
        raise ValueError(f"The label {label!r} is not one of {classes}.")
    scores, predicted = model.decision_function(row).ravel(), model.predict(row)
    if isinstance(predicted, np.ndarray):
        several = predicted.ndim > 1
        predicted = to_lists(predicted, model.classes_) if several else predicted.tolist()
    k = classes.index(label) if label is not None else 1 if binary else int(scores.argmax())
    score, sign = (0, 2 * k - 1) if binary else (k, 1)
    entries = np.flatnonzero(row.values)
    columns = entries if row.indices is None else row.indices[entries]
    values, intercept = model._contributions(columns, row.values.ravel()[entries], score)
    order = np.argsort(-np.abs(values), kind="stable")
    return Explanation(
        label=classes[k],
        probability=float(model.predict_proba(row)[0, k]),
        score=float(sign * (scores[score] if model._linear else intercept + values.sum())),
        intercept=float(sign * intercept),
        contributions=list(
            zip(names(columns[order]), (sign * values[order]).tolist(), strict=True)
        ),
        predicted=predicted[0],
    )
