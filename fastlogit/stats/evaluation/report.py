"""How well probabilities predict labels."""

from __future__ import annotations

from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlogit.base.parameters import COUNT
from fastlogit.linear_model.metrics import Ranking, mean_of_known
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import check_threshold, decide, is_half, place_of_positive
from fastlogit.problem.ranking import best_places
from fastlogit.runtime.types import Floats
from fastlogit.stats.evaluation.calibration import Bins
from fastlogit.stats.evaluation.one_class import OneClassMeasures
from fastlogit.stats.rendering import ResultTable, number

LARGEST_MATRIX_SHOWN = 12  # classes; beyond that, the commonest mistakes say more
MISTAKES_SHOWN = 10
LONGEST_LIST_SHOWN = 100  # classes; beyond that, only the commonest get a line,
COMMONEST_SHOWN = 20  # this many
RANKS_SHOWN = (1, 3, 5, 10)  # those that papers report
MEASURES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "micro_f1": "F1 of all decisions",
    "auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier": "Brier score",
}


class Report(OneClassMeasures):
    """What `evaluate` returns. Each measure is computed when first read.

    Precision, recall, F1 and the areas are those of the class `positive` or, if that is None,
    plain means over the classes. A measure that the rows leave undefined is NaN.
    `kind` is "binary", "multiclass" or "multilabel", and `measured` has the places in `classes` of
    that one class, or of all.
    """

    _MEASURED = tuple(MEASURES)
    _OF_A_CLASS = "Precision, recall, F1 and the areas"

    def __init__(
        self,
        classes: NDArray[Any],
        truth: Any,  # each row's class as a position, or a LabelMatrix
        proba: Floats,
        threshold: Any,
        weights: Floats | None,
        positive: Any = None,
        weight_kind: str = "auto",
    ) -> None:
        self._weight_kind = weight_kind
        self.n_unknown = 0  # the last classes, which the model lacks, so it has no loss for them
        self.classes, self.threshold, self.n_rows = classes, threshold, len(proba)
        self.kind = "multilabel" if truth.ndim == 2 else "multiclass"
        if truth.ndim == 1 and len(classes) == 2:
            self.kind = "binary"
        self._model_kind = "multinomial" if self.kind == "multiclass" else self.kind
        if not is_half(threshold):
            check_threshold(len(classes), self._model_kind, threshold)
        self.positive, self.measured = None, list(range(len(classes)))
        if positive is not None or self.kind == "binary":
            self.measured = [place_of_positive(positive, classes)]
            self.positive = classes.tolist()[self.measured[0]]
        self._truth, self._proba, self._weighted = truth, proba, weights is not None
        self._weights = np.ones(len(proba)) if weights is None else weights.copy()

    @cached_property
    def confusion_matrix(self) -> NDArray[Any]:
        """True classes down, predicted across; for several labels, a 2 x 2 matrix for each."""
        n, weights = len(self.classes), self._weights if self._weighted else None
        if self.kind != "multilabel":
            return np.bincount(self._truth * n + self._predicted, weights, n * n).reshape(n, n)
        right, actual, called = self._counts
        total = self.n_rows if weights is None else weights.sum()
        cells = [total - actual - called + right, called - right, actual - right, right]
        return np.maximum(np.transpose(cells), 0).reshape(n, 2, 2)

    @cached_property
    def accuracy(self) -> float:
        """The share of rows that are wholly right."""
        if self.kind == "multilabel":
            return self._mean(self._truth.equals(self._predicted))
        return self._mean(self._predicted == self._truth)

    def precision_at(self, k: int) -> float:
        """The share of a row's k likeliest labels that it has, as a mean over the rows.

        Parameters
        ----------
        k : int
            More than there are classes means them all.
        """
        return self._mean(self._hits(k).mean(axis=1))

    def recall_at(self, k: int) -> float:
        """The share of a row's labels that are among its k likeliest, as a mean over the rows.

        Rows without a label are left out. With one class a row, this is the top-k accuracy.

        Parameters
        ----------
        k : int
        """
        found = self._hits(k).sum(axis=1)
        if self.kind != "multilabel":
            return self._mean(found)
        wanted = np.bincount(self._truth.rows, minlength=self.n_rows)
        weights = self._weights * (wanted > 0)
        shares = found / np.maximum(wanted, 1)
        return float(np.average(shares, weights=weights)) if weights.any() else np.nan

    @cached_property
    def at_k(self) -> ResultTable:
        """`precision_at` and `recall_at`, for the usual values of k."""
        ranks = self._ranks()
        shares = {
            "precision": list(map(self.precision_at, ranks)),
            "recall": list(map(self.recall_at, ranks)),
        }
        titles = {name: f"{name} at k" for name in shares}
        return ResultTable({"k": ranks, **shares}, dict.fromkeys(shares, ".4f"), titles)

    @cached_property
    def log_loss(self) -> float:
        """The mean of minus the logarithm of the probability given to the truth."""
        n_known, weights = len(self.classes) - self.n_unknown, self._weights
        if self.kind == "multilabel":
            given = np.where(self._present, self._proba, 1 - self._proba)
            given[(given == 0) & ~self._present] = np.finfo(float).epsneg  # 1 - p has rounded to 0
            given = given[:, :n_known]
        else:
            given = np.take_along_axis(self._proba, self._truth[:, None], axis=1)
            weights = weights * (self._truth < n_known)
        losses = -np.log(np.maximum(given, np.finfo(float).tiny)).mean(axis=1)
        return float(np.average(losses, weights=weights)) if weights.any() else np.nan

    @cached_property
    def brier(self) -> float:
        """The mean squared error of a probability; for three or more classes, summed over them."""
        errors = self._proba - self._present
        squares = self._mean(np.einsum("ik,ik->i", errors, errors))
        return squares if self.kind == "multiclass" else squares / len(self.classes)

    @property
    def precision(self) -> float:
        """The share of the rows given a class that have it."""
        return self._overall("precision")

    @property
    def recall(self) -> float:
        """The share of the rows with a class that are given it."""
        return self._overall("recall")

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self._overall("f1")

    @property
    def micro_f1(self) -> float:
        """F1 with the decisions about every class pooled."""
        right, actual, called = (counts.sum() for counts in self._counts)
        return float(2 * right / (actual + called)) if actual + called else np.nan

    @property
    def auc(self) -> float:
        """The area under the ROC curve, of each class against the rest."""
        return mean_of_known(self._areas[:, 0])

    @property
    def average_precision(self) -> float:
        """The area under the curve of precision against recall."""
        return mean_of_known(self._areas[:, 1])

    @cached_property
    def per_class(self) -> ResultTable:
        """Precision, recall, F1 and support. A class that is never predicted has precision 0."""
        right, actual, called = self._counts
        unknown = np.where(actual + called > 0, 0, np.nan)
        shares = {"precision": called, "recall": actual, "f1": (actual + called) / 2}
        columns = {k: np.divide(right, n, unknown.copy(), where=n > 0) for k, n in shares.items()}
        return ResultTable(
            {"label": self.classes, **columns, "support": actual},
            dict.fromkeys(shares, ".4f"),
            {"label": "label" if self.kind == "multilabel" else "class", "f1": "F1"},
        )

    def ranking(self, k: int) -> Ranking:
        """The rows in order of their probability of a class: the source of its curves.

        Parameters
        ----------
        k : int
            The class's place in `classes`.
        """
        return Ranking(self._proba[:, k], self._present[:, k], self._weights)

    @cached_property
    def calibration(self) -> ResultTable:
        """`calibration_table` with its defaults."""
        return self.calibration_table()

    def calibration_table(self, bins: int = 10, strategy: str = "uniform") -> ResultTable:
        """Predicted against observed frequency; of three or more classes, of the predicted one.

        Parameters
        ----------
        bins : int, default=10
        strategy : {"uniform", "quantile"}, default="uniform"
            Bins of equal widths, or of equal counts.
        """
        proba, happened, weights = self._decisions()
        return Bins(proba, weights, bins, strategy).table(happened)

    def best_threshold(
        self, *, false_positive_cost: float | None = None, false_negative_cost: float | None = None
    ) -> float:
        """The threshold with the highest F1 on these rows. Several labels share one.

        Parameters
        ----------
        false_positive_cost, false_negative_cost : float, default=None
            Given either, the total cost is minimised instead, and the other is 1.
        """
        check_threshold(len(self.classes), self._model_kind)
        ranking = self._pooled()
        yes, no = np.append(0, ranking.yes), np.append(0, ranking.no)
        if false_positive_cost is None and false_negative_cost is None:
            merit = yes / np.maximum(yes + no + yes[-1], np.finfo(float).tiny)
        else:
            costs = [1 if c is None else c for c in (false_positive_cost, false_negative_cost)]
            if not all(isinstance(cost, Real) and 0 <= cost < np.inf for cost in costs):
                raise ValueError(f"Costs must be finite and not negative. Got {costs} instead.")
            merit = costs[1] * yes - costs[0] * no
        # No threshold says yes to a probability of 0.
        best = merit[: 1 + np.count_nonzero(ranking.scores)].argmax()
        above, below = np.concatenate([[1], ranking.scores, [0]])[best : best + 2]
        middle = (above + below) / 2
        return float(middle if middle < above else below)

    def to_dict(self) -> dict[str, Any]:
        """Everything, in the types of strict JSON."""
        names = "kind", "n_rows", "classes", "positive", *MEASURES, "per_class", "at_k"
        fields = self._json(*names, "calibration")
        fields |= self._validation_fields()
        if self.kind == "multilabel" or len(self.classes) <= LONGEST_LIST_SHOWN:
            fields |= self._json("confusion_matrix")
        if self.kind == "multiclass":
            fields |= self._json(commonest_mistakes=self._mistakes())
        if self.kind != "multiclass":
            fields |= self._json("threshold", best_threshold=self.best_threshold())
        return fields

    def to_frame(self, library: str = "pandas") -> Any:
        """`per_class` as a DataFrame.

        Parameters
        ----------
        library : {"pandas", "polars"}, default="pandas"
        """
        return self.per_class.to_frame(library)

    @cached_property
    def _predicted(self) -> Any:
        if self.kind == "binary" and self.measured == [0] and not is_half(self.threshold):
            return 1 - decide(self._proba[:, :1], "binary", self.threshold)
        chosen = decide(self._proba, self._model_kind, self.threshold)
        return LabelMatrix.of_marks(chosen) if self.kind == "multilabel" else chosen

    @cached_property
    def _present(self) -> NDArray[np.bool_]:
        if self.kind == "multilabel":
            return self._truth.toarray(bool)
        return self._truth[:, None] == np.arange(len(self.classes))

    @cached_property
    def _counts(self) -> tuple[NDArray[Any], ...]:
        """For each class: the rows rightly given it, those that have it, and those given it."""
        weights = self._weights if self._weighted else None

        def totals(rows: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
            return np.bincount(
                places, None if weights is None else weights[rows], len(self.classes)
            )

        actual, (rows, places) = (
            own.nonzero() if self.kind == "multilabel" else (np.arange(self.n_rows), own)
            for own in (self._truth, self._predicted)
        )
        right = self._has(rows, places)
        return totals(rows[right], places[right]), totals(*actual), totals(rows, places)

    def _has(self, rows: NDArray[Any], places: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether each of some rows has the class at its place."""
        if self.kind == "multilabel":
            return self._truth.holds(rows, places)
        return self._truth[rows] == places

    def _hits(self, k: int) -> NDArray[np.bool_]:
        COUNT.check("Report", "k", k)
        return self._has(np.arange(self.n_rows)[:, None], self._best(k))

    def _best(self, k: int) -> NDArray[np.intp]:
        return best_places(self._proba, k)

    def _ranks(self) -> list[int]:
        return [k for k in RANKS_SHOWN if k == 1 or k < len(self.classes)]

    def _pooled(self) -> Ranking:
        return self._ranking if self.kind == "binary" else Ranking(*self._decisions())

    @cached_property
    def _areas(self) -> Floats:
        rankings = [self._ranking] if self._has_positive else map(self.ranking, self.measured)
        return np.array([(ranking.auc, ranking.average_precision) for ranking in rankings])

    def _decisions(self) -> tuple[Floats, NDArray[Any], Floats]:
        """Each decision's probability of yes, whether the answer was yes, and its weight."""
        if self.kind == "binary":
            (k,) = self.measured
            return self._proba[:, k], self._truth == k, self._weights
        if self.kind == "multiclass":
            return self._proba.max(axis=1), self._predicted == self._truth, self._weights
        return self._proba.ravel(), self._present.ravel(), self._weights.repeat(len(self.classes))

    def _mean(self, values: NDArray[Any]) -> float:
        return float(np.average(values, weights=self._weights))

    def _overall(self, measure: str) -> float:
        return mean_of_known(self.per_class[measure][self.measured])

    def _sections(self) -> list[str | ResultTable]:
        n, own = len(self.classes), np.ndim(self.threshold)
        cut = "above its own threshold" if own else f"above a probability of {self.threshold:g}"
        whose = "means over them" if self.positive is None else f"those of {self.positive!r}"
        means = f"{self._OF_A_CLASS} are {whose}."
        opening = {
            "binary": f"{self.positive!r} is the positive class, predicted {cut}.",
            "multiclass": f"There are {n:,} classes. {means}",
            "multilabel": f"There are {n:,} labels, each predicted {cut}. {means}",
        }[self.kind]
        shown = [name for name in self._MEASURED if name != "micro_f1" or self.kind == "multilabel"]
        values = {MEASURES[name]: getattr(self, name) for name in shown}
        if self._has_positive:
            values["KS statistic"] = self.ks
        measures = ResultTable(
            {"measure": list(values), "value": list(values.values())}, {"value": ".4f"}
        )
        sections: list[str | ResultTable] = [f"{self.n_rows:,} rows. {opening}", measures]
        if len(self.at_k) > 1:
            sections.append(self.at_k)
        if n <= LONGEST_LIST_SHOWN:
            sections.append(self.per_class)
        else:
            commonest = np.argsort(-self.per_class.support, kind="stable")[:COMMONEST_SHOWN]
            sections += [f"The {COMMONEST_SHOWN} commonest:", self.per_class.take(commonest)]
        if self.kind != "multilabel":
            sections += self._confusions()
        about = " of the predicted class" if self.kind == "multiclass" else ""
        sections += [f"Calibration, by the probability{about}:", self.calibration]
        sections += self._validation_sections()
        if self.kind != "multiclass" and not own:
            best = number(self.best_threshold(), "ratio")
            f1 = MEASURES["f1" if self.kind == "binary" else "micro_f1"]
            sections.append(f"{f1} is highest at a threshold of {best}.")
        return sections

    def _confusions(self) -> list[str | ResultTable]:
        if len(self.classes) <= LARGEST_MATRIX_SHOWN:
            columns = {str(k): column for k, column in enumerate(self.confusion_matrix.T)}
            titles = dict(zip(columns, map(str, self.classes.tolist()), strict=True))
            return [ResultTable({"true \\ predicted": self.classes, **columns}, titles=titles)]
        mistakes = self._mistakes()
        return ["The commonest mistakes:", mistakes] if len(mistakes) else []

    def _mistakes(self) -> ResultTable:
        n, wrong = len(self.classes), (self._truth != self._predicted) & (self._weights > 0)
        cells = self._truth[wrong].astype(np.int64) * n + self._predicted[wrong]
        cells, codes = np.unique(cells, return_inverse=True)
        counts = np.bincount(codes, self._weights[wrong] if self._weighted else None)
        worst = np.argsort(-counts, kind="stable")[:MISTAKES_SHOWN]
        true, predicted = (self.classes[places] for places in np.divmod(cells[worst], n))
        return ResultTable({"true": true, "predicted": predicted, "count": counts[worst]})
