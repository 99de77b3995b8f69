"""What every classifier does, whatever its X: chunks in, and probabilities and labels out."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.estimator import twin
from fastlogit.base.parameters import COUNT, Rule, check_parameters, is_whole
from fastlogit.functions import log_sigmoid, logit, sigmoid
from fastlogit.kernels import elementwise
from fastlogit.linear_model.parameters import ClassifierParameters
from fastlogit.problem.chunks import PER_ROW, Gatherer, join_chunks
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.frames import is_dask
from fastlogit.problem.label_lists import nested_rows, to_lists
from fastlogit.problem.label_matrix import LabelMatrix
from fastlogit.problem.labels import (
    as_target_matrix,
    check_alike,
    check_threshold,
    decide,
    encode_labels,
    is_half,
    place_of_positive,
)
from fastlogit.problem.pairing import in_step
from fastlogit.problem.ranking import Top, best_places
from fastlogit.problem.targets import from_successes, product_of
from fastlogit.problem.vectors import as_weights, check_length, naming_chunk, row_labels
from fastlogit.runtime.spool import Folder, Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

Scored = tuple[Floats, str, Any]  # raw scores, with the kind and classes that they belong to
Chosen = NDArray[np.intp] | LabelMatrix  # each row's class as a position, or its several labels
EVEN_ODDS = 1.5 * 2.0**-53  # the highest score whose probability rounds to one half
NO_ROWS = "There are no rows. If the chunks are a generator, it may be used up."


class Classifier(ClassifierParameters):
    """A subclass supplies `fit`, the raw scores of an X, and a way to gather the parts of one."""

    fit: Callable[..., Any]
    classes_: NDArray[Any]
    coef_: Floats
    intercept_: Floats
    kind_: str  # "binary", "multinomial", "ovr" or "multilabel"
    _listed = False  # whether `fit` had a list of labels for each row,
    _from_counts = False  # or counts

    @property
    def threshold_(self) -> Any:
        """The threshold in force: a number, or one for each label."""
        self._check_fitted()
        self._check_threshold(len(self.classes_), self._kind)
        return np.array(self.threshold, float) if np.ndim(self.threshold) else float(self.threshold)

    def fit_chunks(
        self,
        chunks: Iterable[tuple[Any, ...]],
        *,
        memory: float | None = None,
        folder: Folder = None,
        widen: bool = False,
    ) -> Self:
        """Fit the model that `fit` would, from rows of any number.

        Parameters
        ----------
        chunks : iterable of (X, y)
            They are read once and copied, so their arrays may be reused. After y may come what
            `fit` takes of sample_weight, offset and trials, in that order.
        memory : float, default=None
            The bytes of rows to keep in memory; None for 30% of what this process may use.
        folder : str or path, default=None
            Where more rows go, in files without names; None for the temporary folder.
        widen : bool, default=False
            Whether sparse chunks may differ in their number of columns.
        """
        self._check_before_fit()
        taken = [name for name in PER_ROW if name in inspect.signature(self.fit).parameters]
        with closing(Spool(memory, folder)) as spool, Team(self.n_jobs) as team:
            gatherer = self._gatherer(spool, team, widen)
            joined = join_chunks(enumerate(chunks), gatherer, widen, len(taken))
        if joined is None:
            raise ValueError(NO_ROWS)
        return self.fit(joined.X, joined.y, **{name: getattr(joined, name) for name in taken})

    def gather(
        self,
        parts: Iterable[Any],
        *,
        memory: float | None = None,
        folder: Folder = None,
        widen: bool = False,
    ) -> Any:
        """An X for one call of `fit`, from its parts: for labels that are settled only later.

        Parameters
        ----------
        parts : iterable
            The X of each chunk, as in `fit_chunks`.
        memory, folder : default=None
        widen : bool, default=False
            As in `fit_chunks`.
        """
        self._check_before_fit()
        with closing(Spool(memory, folder)) as spool, Team(self.n_jobs) as team:
            gatherer, n_rows = self._gatherer(spool, team, widen), 0
            for number, part in enumerate(parts):
                with naming_chunk(number):
                    n_rows += gatherer.append(*in_step(X=part))
            if not n_rows:
                raise ValueError(NO_ROWS)
            return gatherer.finish()

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """The raw scores: the log-odds of `classes_[1]`, or a column for each class.

        Parameters
        ----------
        X : rows, in any form that `fit` takes
        offset : array-like, default=None
            Added to the scores: a value for each row, or for each row and class. It is needed
            if `fit` had one.
        """
        if is_dask(X):
            return self._on_dask("decision_function", X, offset)
        scores = self._checked_scores(X, offset)[0]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """The probability of each of `classes_`, for each row.

        Parameters
        ----------
        X : rows
        offset : array-like, default=None
            As in `decision_function`.
        """
        if is_dask(X):
            return self._on_dask("predict_proba", X, offset)
        return probabilities(*self._checked_scores(X, offset)[:2], log=False)

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """The logarithm of `predict_proba`, accurate even where that rounds to 0.

        Parameters
        ----------
        X : rows
        offset : array-like, default=None
            As in `decision_function`.
        """
        if is_dask(X):
            return self._on_dask("predict_log_proba", X, offset)
        return probabilities(*self._checked_scores(X, offset)[:2], log=True)

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Any:
        """The likeliest class; for two classes or several labels, yes above `threshold`.

        Several labels come back in the form that `fit` was given: lists, or a matrix of 0 and 1.

        Parameters
        ----------
        X : rows
        offset : array-like, default=None
            As in `decision_function`.
        """
        if is_dask(X):
            return self._on_dask("predict", X, offset)
        chosen, classes = self._predicted(X, offset)
        if isinstance(chosen, LabelMatrix):
            return to_lists(chosen, classes) if self._listed else chosen.toarray(np.intp)
        return np.take(classes, chosen)

    def predict_top(self, X: Any, k: int = 5, offset: ArrayLike | None = None) -> tuple[Any, Any]:
        """Each row's likeliest labels and their probabilities, best first.

        Equal scores keep the order of `classes_`, and `threshold` plays no part.

        Parameters
        ----------
        X : rows
        k : int, default=5
            How many labels for each row. A model that has fewer gives them all.
        offset : array-like, default=None
            As in `decision_function`.

        Returns
        -------
        labels, probabilities : ndarray of shape (rows, k)
        """
        COUNT.check("predict_top", "k", k)
        if is_dask(X):
            pairs = self._on_dask("_top_pairs", X, offset, k=k)
            return pairs["label"], pairs["probability"]
        model, X, offset = self._prepared(X, offset)
        with model._steady():
            places, chances = model._top(X, min(int(k), len(model.classes_)), offset)
            return np.take(model.classes_, places), chances

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        """The share of the rows, or of the trials, that `predict` gets wholly right.

        Parameters
        ----------
        X, y : rows and their labels, in the form that `fit` was given
        sample_weight, offset, trials : array-like, default=None
            As in `LogisticRegression.fit`.
        """
        per_row = {"y": y, "sample_weight": sample_weight, "trials": trials}
        if is_dask(X):  # only the predictions come to this process
            predicted = self.predict(X, offset)
            index = X.map_partitions(row_labels) if hasattr(X, "index") else predicted
            _, y, sample_weight, trials, predicted = in_step(X=index, **per_row, found=predicted)
        else:
            X, offset, y, sample_weight, trials = in_step(X=X, offset=offset, **per_row)
            marks = self._kind == "multilabel" and not self._listed
            predicted = self._predicted(X, offset)[0] if marks else self.predict(X, offset)
        if not len(predicted):
            raise ValueError("X has no rows, so no share of them is right.")
        weights = as_weights(sample_weight, len(predicted))
        if self._listed:
            pairs = zip(predicted, self._as_lists(y, len(predicted)), strict=True)
            return float(np.average([set(a) == set(b) for a, b in pairs], weights=weights))
        labels = as_target_matrix(y, len(predicted))
        if labels.shape != predicted.shape:
            raise ValueError(
                f"y has the shape {labels.shape}, but the predictions {predicted.shape}."
            )
        if isinstance(predicted, LabelMatrix):
            return float(np.average(predicted.equals(labels), weights=weights))
        if isinstance(labels, LabelMatrix):
            return float(np.average(labels.equals(predicted), weights=weights))
        if trials is not None:
            counts = from_successes(labels, as_weights(trials, len(labels), "trials"))
            right = np.where(predicted == self.classes_[1], *counts.values.T[::-1])
            return float(np.average(right, weights=product_of(counts.weights, weights)))
        if self._kind != "multilabel":
            self._check_labels(encode_labels(labels)[0].tolist())
        right = (predicted == labels).reshape(len(labels), -1).all(axis=1)
        return float(np.average(right, weights=weights))

    def top_features(self, k: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """For each class, the features that speak for it most, with their weights toward it.

        Parameters
        ----------
        k : int, default=10
            The most features for each class.
        """
        Rule(lambda v: is_whole(v) and v >= 0, "a count").check("top_features", "k", k)
        self._check_fitted()
        with self._steady():
            toward, classes = self._toward(), self.classes_.tolist()
        top = {}
        for label, (columns, weights) in zip(classes, toward, strict=True):
            best = np.flatnonzero(weights > 0)
            if k < len(best):
                best = np.sort(best[np.argpartition(-weights[best], k)[:k]])
            best = best[np.argsort(-weights[best], kind="stable")]
            top[label] = columns[best], weights[best].tolist()
        # All in one call, since each may cost as much as naming every column.
        names = iter(self._names(np.concatenate([columns for columns, _ in top.values()])))
        return {label: [(next(names), w) for w in weights] for label, (_, weights) in top.items()}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(sparse=True),
        )

    @property
    def _kind(self) -> str:
        """`kind_`, or the usual one for a model whose coefficients were set by hand."""
        return getattr(self, "kind_", "") or ("binary" if len(self.coef_) == 1 else "multinomial")

    def _check_before_fit(self) -> None:
        check_parameters(self)

    def _check_threshold(self, n_scores: int, kind: str) -> None:
        if not is_half(self.threshold):
            check_parameters(self, "threshold")
            check_threshold(n_scores, kind, self.threshold)

    def _check_labels(self, labels: list[Any]) -> None:
        """A label that the fit never saw is merely wrong, unless it shows that y is misread."""
        classes = self.classes_.tolist()
        check_alike(labels[0], classes[0])
        if self._from_counts and not set(labels) <= set(classes):
            raise ValueError("y seems to hold counts of successes. Pass trials to score as well.")

    def _as_lists(self, y: Any, n_rows: int) -> list[Any]:
        """Lists are labels, as they were at `fit`, unless they can only be a matrix."""
        rows, classes = nested_rows(y), self.classes_.tolist()
        if rows is not None:
            check_length("y", rows, n_rows)
            marks = all(len(own) == len(classes) and set(own) <= {0, 1} for own in rows)
            if not marks or {0, 1} <= set(classes) or isinstance(rows[0], set | frozenset):
                return rows
        matrix = as_target_matrix(y, n_rows)
        if matrix.shape[1:] != (len(classes),):
            raise ValueError("y needs a list of labels for each row, as it had at fit.")
        return to_lists(matrix, self.classes_)

    def _checked_scores(self, X: Any, offset: ArrayLike | None) -> Scored:
        if offset is not None or isinstance(X, dict):
            X, offset = in_step(X=X, offset=offset)
        return self._scored(X, offset)

    def _scored(self, X: Any, offset: ArrayLike | None) -> Scored:
        with self._steady():  # a model that was set by hand may have no classes
            return self._scores(X, offset), self._kind, getattr(self, "classes_", None)

    def _prepared(self, X: Any, offset: Any) -> tuple[Classifier, Any, Any]:
        """The model that has the weights, with the X and the offset to give it."""
        self._check_fitted()
        if offset is not None or isinstance(X, dict):
            X, offset = in_step(X=X, offset=offset)
        return *self._encoded(X), offset

    def _encoded(self, X: Any) -> tuple[Classifier, Any]:
        return self, X

    def _predicted(self, X: Any, offset: ArrayLike | None) -> tuple[Chosen, Any]:
        model, X, offset = self._prepared(X, offset)
        with model._steady():
            return model._chosen(X, offset), getattr(model, "classes_", None)

    def _chosen(self, X: Any, offset: ArrayLike | None) -> Chosen:
        """Each row's class as a position, or its labels."""
        raise NotImplementedError

    def _top(self, X: Any, k: int, offset: ArrayLike | None = None) -> Top:
        """The positions and probabilities of `predict_top`, for a k that `classes_` can fill."""
        tops = [_top_of(scores, self._kind, k) for scores in self._score_blocks(X, offset)]
        places, chances = zip(*tops, strict=True)
        return np.concatenate(places), np.concatenate(chances)

    def _top_pairs(self, X: Any, offset: ArrayLike | None, k: int) -> NDArray[Any]:
        """`predict_top` as one array, so that Dask computes both of its parts at once."""
        labels, chances = self.predict_top(X, k, offset)
        pairs = np.empty(labels.shape, [("label", labels.dtype), ("probability", chances.dtype)])
        pairs["label"], pairs["probability"] = labels, chances
        return pairs

    def _score_blocks(self, X: Any, offset: ArrayLike | None) -> Iterator[Floats]:
        """`_scores`, for one run of rows after another. There is always at least one."""
        yield self._scores(X, offset)

    def _steady(self) -> AbstractContextManager[Any]:
        """Within this, no other thread's `partial_fit` changes the model."""
        return nullcontext()

    def _scores(self, X: Any, offset: ArrayLike | None) -> Floats:
        """A row for each of X's, and one column for two classes or else one for each."""
        raise NotImplementedError

    def _on_dask(self, method: str, X: Any, offset: Any, **options: Any) -> Any:
        """A Dask array that is computed block by block."""
        from fastlogit.cluster.blocks import map_rows

        self._check_lazy(X, offset)
        model = copy(self).set_params(n_jobs=1)  # as it is now; Dask has a thread for each block
        function = partial(_as_rows, partial(getattr(model, method), **options))
        return map_rows(function, X, offset, function([], 0))

    def _check_lazy(self, X: Any, offset: Any) -> None:
        """Raise for what is known to be wrong before any block is computed."""

    def _gatherer(self, spool: Spool, team: Team, widen: bool) -> Gatherer:
        raise NotImplementedError

    def _toward(self) -> Iterable[tuple[NDArray[np.integer], Floats]]:
        """For each class, some columns in rising order, and their weights toward it."""
        raise NotImplementedError

    def _names(self, columns: NDArray[np.integer]) -> list[str]:
        raise NotImplementedError


def _as_rows(method: Callable[..., Any], X: Any, offset: Any) -> NDArray[Any]:
    rows = method(X, offset)
    return np.fromiter(rows, object, len(rows)) if isinstance(rows, list) else rows


def _top_of(scores: Floats, kind: str, k: int) -> Top:
    # Scores still tell apart the labels whose probabilities round to 0 or 1.
    places = best_places(np.hstack([-scores, scores]) if kind == "binary" else scores, k)
    if kind == "multilabel":
        return places, sigmoid(np.take_along_axis(scores, places, 1))
    return places, np.take_along_axis(probabilities(scores, kind, log=False), places, 1)


def probabilities(scores: Floats, kind: str, log: bool) -> Floats:
    """A column for each class or label."""
    require_scores(*scores.shape)
    out: Floats
    if kind == "binary":
        out = np.empty((len(scores), 2))
        elementwise.both_classes(scores, out, log)
    elif kind == "multilabel":
        out = log_sigmoid(scores) if log else sigmoid(scores)
    else:
        # Normalising each class's own probability in logarithms survives their all being tiny.
        out = np.empty(scores.shape)
        elementwise.softmax(log_sigmoid(scores) if kind == "ovr" else scores, out, log)
    return out


def labels_above(model: Classifier, X: Any, threshold: Any) -> Chosen:
    """What a model of several labels would predict at another threshold."""
    inner, matrix, _ = model._prepared(X, None)
    other: Classifier = twin(inner, threshold=threshold)
    return other._chosen(matrix, None)


def threshold_of(model: Classifier, positive: Any = None) -> Any:
    """A model's threshold; of two classes, as a probability of `positive` or of `classes_[1]`."""
    if model._kind != "binary":
        return model.threshold_
    own, asked = (
        place_of_positive(each, model.classes_)
        for each in (getattr(model, "positive", None), positive)
    )
    return model.threshold_ if own == asked else round(1 - model.threshold_, 15)


def decisions(scores: Floats, kind: str, threshold: Any) -> NDArray[np.intp]:
    """`decide`, from raw scores."""
    return decide(
        scores, kind, EVEN_ODDS if is_half(threshold) else logit(np.asarray(threshold, float))
    )
