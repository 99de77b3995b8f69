"""An encoder and a linear model as one classifier: the base of those for text and for tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from functools import partial
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import (
    CHECKED_LATER,
    FLAG,
    changed_parameters,
    check_parameters,
    defaults_of,
    fitted,
    one_of,
    parameter,
    with_parameters,
)
from fastlogit.exceptions import NotOnlineError
from fastlogit.io.model.state import State
from fastlogit.linear_model.base import Classifier, Scored
from fastlogit.linear_model.explanation import Explanation, explain_row
from fastlogit.linear_model.matrix import MatrixClassifier
from fastlogit.linear_model.parameters import (
    PenaltyParameters,
    SearchParameters,
    SolverParameters,
    StreamParameters,
)
from fastlogit.linear_model.tree.choice import MOST_FLAT, as_tree, wants_tree
from fastlogit.linear_model.tuned import TunedClassifier
from fastlogit.problem.chunks import copied, has_no_weight, is_empty, unpack
from fastlogit.problem.design import as_design
from fastlogit.problem.footprint import columns_made_by
from fastlogit.problem.gathered import Gathered
from fastlogit.problem.label_lists import as_label_lists
from fastlogit.problem.pairing import in_step
from fastlogit.problem.vectors import naming_chunk
from fastlogit.runtime.cores import thread_count
from fastlogit.runtime.limits import Advice
from fastlogit.runtime.pipeline import prepare_and_use
from fastlogit.runtime.spool import Folder, Spool
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats

if TYPE_CHECKING:
    from fastlogit.linear_model.held_out import Refit, TermBlock

EXACT_ONLY = ("C", "cv", "Cs", "scoring", "solver", "multi_class")
ONLINE_THREADS = 4  # enough to keep the one that learns busy
# The encoder's parameters that may change after a fit.
LIVE = ("n_jobs", "unseen", "missing")
FittedTo = tuple[Any, Any, Any, Any]  # the matrix, y, sample_weight and groups
Shrink = Callable[[Any, Any, FittedTo], tuple[Any, Any, "Refit | None"]]  # see small/fitting.py


class _OfTheModel:
    """An attribute of `model_` that reads as the classifier's own."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, classifier: Any, owner: type) -> Any:
        return self if classifier is None else getattr(classifier._model(), self._name)

    def __set__(self, classifier: Any, value: Any) -> None:
        setattr(classifier._model(), self._name, value)


class OnlineOnly:
    """A method that is absent without online=True, which is how scikit-learn asks."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, classifier: Any, owner: type) -> Any:
        if classifier is not None and not classifier.online:
            raise NotOnlineError(f"{self._method.__name__} needs online=True.")
        return self._method if classifier is None else MethodType(self._method, classifier)


@with_parameters
class EncodedClassifier(
    SearchParameters, PenaltyParameters, SolverParameters, StreamParameters, TunedClassifier
):
    multi_class: str = parameter(
        "multinomial",
        one_of("auto", "tree", "multinomial", "ovr"),
        "'multinomial' for softmax, 'ovr' for each class against the rest, or 'tree' for a "
        f"LabelTreeClassifier. 'auto' is a tree above {MOST_FLAT} classes or labels, and otherwise "
        "'multinomial'.",
    )
    cv: Any = parameter(
        None,
        CHECKED_LATER,
        "None to use `C`. Otherwise folds, as for LogisticRegressionCV, that choose C from `Cs`.",
    )
    online: bool = parameter(
        False,
        FLAG,
        "Whether to learn by SGD with the penalty `alpha`, which allows `partial_fit`. Terms are "
        "then hashed, with no idf. `tol` and `max_iter` become SGDLogisticRegression's, and have "
        "its defaults unless you change them.",
    )

    model_: Any = fitted()
    _USUAL_C: ClassVar[float] = 1.0
    _ENCODER: ClassVar[str]  # what the encoder is called, in attributes and in files

    classes_, coef_, intercept_, kind_, _listed, _from_counts = (_OfTheModel() for _ in range(6))
    n_iter_, objective_, gap_, converged_, solver_, gap_history_ = (_OfTheModel() for _ in range(6))
    C_, Cs_, scores_, gaps_, cv_score_, cv_accuracy_ = (_OfTheModel() for _ in range(6))
    progressive_loss_, loss_curve_, n_steps_ = (_OfTheModel() for _ in range(3))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the encoder and then the model. If this raises, the classifier is left as it was.

        Parameters
        ----------
        X : table
            The rows, or what `gather` made of them.
        y : array-like
            A label for each row, a list of labels for each, or a matrix of 0 and 1.
        sample_weight : array-like, default=None
            How many rows each stands for in the loss.
        groups : array-like, default=None
            Rows that share a value stay in one fold, of `cv`, `calibrate` or threshold="f1".
        """
        return self._fit(X, y, sample_weight, groups, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, shrink: Shrink | None) -> Self:
        self._check_before_fit()
        if groups is not None and self.cv is None and not self._tunes:
            raise ValueError("groups does not apply without cv or other folds. Leave it out.")
        X, y, sample_weight, groups = self._fetched(
            None, None, X=X, y=y, sample_weight=sample_weight, groups=groups
        )
        y = as_label_lists(y) or y
        encoder, model = self._new_encoder(), self._new_model()
        matrix = self._fit_encoder(encoder, X, model)
        matrix = self._balanced(encoder, matrix, model, y, sample_weight)
        if not self.online and wants_tree(self.multi_class, y):
            model = as_tree(model, changed_parameters(self))
        blocks = partial(self._term_blocks, encoder)

        def fit() -> tuple[Any, Refit | None]:
            nonlocal encoder, model
            if self.cv is None:
                model.fit(matrix, y, sample_weight)
            else:
                model._usual_Cs = not changed_parameters(self, "Cs")
                model._search(matrix, y, groups, blocks(), sample_weight)
            refit = None
            if shrink:
                encoder, model, refit = shrink(encoder, model, (matrix, y, sample_weight, groups))
            return model, refit

        with columns_made_by(self._advice_of(encoder)):
            self._tuned = self._fit_tuned(fit, model, matrix, blocks, y, sample_weight, groups)
        return self._keep(encoder, model)

    @OnlineOnly
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of a stream. The first settles each column's kind and scale.

        Parameters
        ----------
        X, y : rows, and a label for each
        classes, sample_weight : array-like, default=None
            As in `SGDLogisticRegression.partial_fit`.
        """
        X, y, sample_weight = in_step(X=X, y=y, sample_weight=sample_weight)
        if is_empty(y) and (is_empty(X) or not self._copy(X, 0)[1]):
            return self
        if has_no_weight(sample_weight, y):  # so it must not settle how the columns are read
            return self
        if self.__sklearn_is_fitted__():
            self._continued_model()
            encoder, X = self._grown(self._encoder(), X)
            matrix, model = self._encode(encoder, X, self.n_jobs), self._model_for(encoder)
        else:
            self._check_before_fit()
            encoder, model = self._new_encoder(), self._new_model()
            matrix = self._begin_stream(encoder, X, model)
        with columns_made_by(self._advice_of(encoder)):
            model.partial_fit(matrix, as_label_lists(y) or y, classes, sample_weight)
        return self._keep(encoder, model) if model.__sklearn_is_fitted__() else self

    @OnlineOnly
    def partial_fit_chunks(
        self, chunks: Iterable[tuple[Any, ...]], classes: ArrayLike | None = None
    ) -> Self:
        """`partial_fit` on each chunk in turn, while other threads encode the next few.

        Parameters
        ----------
        chunks : iterable of (X, y) or (X, y, sample_weight)
            They are copied, so their arrays may be reused.
        classes : array-like, default=None
            As in `partial_fit`.
        """
        stream = self._copied_chunks(chunks)
        for first in stream:
            with naming_chunk(first[0]):
                self.partial_fit(first[1], first[2], classes, first[3])
            if self.__sklearn_is_fitted__():
                break
        else:
            return self

        def with_encoders(encoder: Any) -> Iterator[tuple[Any, ...]]:
            for number, X, *per_row in stream:
                if not has_no_weight(per_row[1], per_row[0]):
                    encoder, X = self._grown(encoder, X)
                yield number, encoder, X, *per_row

        def encode(chunk: tuple[Any, ...]) -> tuple[Any, ...]:
            return *chunk[:2], self._encode(chunk[1], chunk[2], 1), *chunk[3:]

        def learn(chunk: tuple[Any, ...]) -> None:
            number, encoder, matrix, y, sample_weight = chunk
            model = self._model_for(encoder).set_params(n_jobs=1)  # the other threads encode
            with naming_chunk(number):
                self._keep(encoder, model.partial_fit(matrix, y, classes, sample_weight))

        threads = 1 if self._runs_functions() else min(thread_count(self.n_jobs), ONLINE_THREADS)
        prepare_and_use(encode, learn, with_encoders(self._encoder()), threads)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = self._new_model().__sklearn_tags__()
        tags.input_tags = self._new_encoder().__sklearn_tags__().input_tags
        return tags

    def _check_before_fit(self) -> None:
        check_parameters(self)
        for name, when in self._idle_parameters().items():
            raise ValueError(f"{name} does not apply {when}. Leave it at its default.")

    def _idle_parameters(self) -> dict[str, str]:
        """Those that are set but can have no effect, each with the reason."""
        if self.online:
            learnt = ["threshold"] * isinstance(self.threshold, str)
            idle = dict.fromkeys([*EXACT_ONLY, "calibrate", *learnt], "with online=True")
        elif self.cv is None:
            idle = {"alpha": "without online=True", "Cs": "without cv", "scoring": "without cv"}
        else:
            idle = {"alpha": "without online=True", "C": "with cv, which chooses it from Cs"}
        return {name: idle[name] for name in changed_parameters(self, *idle)}

    def _new_model(self) -> Any:
        if self.online:
            from fastlogit.linear_model.sgd.classifier import SGDLogisticRegression

            return SGDLogisticRegression(**self._online_parameters(SGDLogisticRegression))
        flat: dict[str, Any] = {
            "multi_class": "ovr" if self.multi_class == "ovr" else "multinomial"
        }
        if self.cv is None:
            from fastlogit.linear_model.logistic import LogisticRegression

            flat["C"] = self._USUAL_C if self.C is None else self.C
            return LogisticRegression(**self._shared_with(LogisticRegression) | flat)
        from fastlogit.linear_model.cv import LogisticRegressionCV

        shared = self._shared_with(LogisticRegressionCV) | flat
        return LogisticRegressionCV(l1_ratios=(self.l1_ratio,), **shared)

    def _continued_model(self) -> Any:
        """The model with today's parameters. The encoder cannot take new ones part way."""
        if not hasattr(self.model_, "partial_fit"):
            raise ValueError(
                "partial_fit cannot continue a fit that was not made with online=True."
            )
        for name, value in self._fixed_parameters.items():
            now = getattr(self, name)
            if now is not value and name not in LIVE and repr(now) != repr(value):
                raise ValueError(f"A model cannot change {name} part way. Start a new one.")
        return self.model_.set_params(**self._online_parameters(type(self.model_)))

    def _model_for(self, encoder: Any) -> Any:
        """The online model, or a copy with the columns of an encoder that has grown."""
        if encoder is self._encoder():
            return self.model_
        return self.model_._with_columns(self._new_places(encoder), encoder.n_features_out_)

    def _online_parameters(self, kind: type) -> dict[str, Any]:
        stopping = {name: defaults_of(kind)[name] for name in ("tol", "max_iter")}
        return self._shared_with(kind) | stopping | changed_parameters(self, *stopping)

    def _shared_with(self, kind: type) -> dict[str, Any]:
        return {name: getattr(self, name) for name in defaults_of(kind) if name in self._parameters}

    def _keep(self, encoder: Any, model: Any) -> Self:
        if vars(self).get(f"{self._ENCODER}_") is not encoder:
            fixed = [*self._shared_with(type(encoder)), *EXACT_ONLY]
            self._fixed_parameters = {name: getattr(self, name) for name in fixed}
        with model._steady():
            vars(self).update({f"{self._ENCODER}_": encoder, "model_": model})
        return self

    def _model(self) -> Any:
        """The linear model, with the parameters that may have changed since the fit."""
        self._check_fitted()
        model = self.model_
        model.threshold = self._model_threshold(model._kind, model.classes_)
        model.n_jobs = self.n_jobs
        return model

    def _encoder(self) -> Any:
        """The encoder, likewise."""
        encoder = getattr(self, f"{self._ENCODER}_")
        vars(encoder).update({name: vars(self)[name] for name in LIVE if name in vars(encoder)})
        return encoder

    def _scored(self, X: Any, offset: ArrayLike | None) -> Scored:
        model, matrix = self._encoded(X)
        return model._scored(matrix, offset)

    def _encoded(self, X: Any) -> tuple[Classifier, Any]:
        """Every prediction is the model's, which may have a `_top` of its own."""
        with self._steady():  # a stream replaces both when it adds features
            encoder, model = self._encoder(), self._model()
        return model, [] if is_empty(X) else self._to_score(encoder, X)

    def _explain(self, X: Any, label: Any) -> Explanation:
        """`explain`, for an X of one row."""
        with self._steady(), Team(1) as team:
            row = as_design(self._to_score(self._encoder(), X), team)
            label = self.positive if label is None and self.kind_ == "binary" else label
            return explain_row(self._model(), row, label, partial(self._names_in, X))

    def _toward(self) -> Iterable[tuple[NDArray[np.integer], Floats]]:
        return self._model()._toward()

    def _steady(self) -> AbstractContextManager[Any]:
        return self._model()._steady()

    def _gatherer(self, spool: Spool, team: Team, widen: bool) -> Gathered[Any]:
        if widen:
            raise ValueError("widen applies only to sparse matrices.")
        return Gathered(spool, self._parts)

    def _fetched(self, memory: float | None, folder: Folder, **arguments: Any) -> list[Any]:
        """`in_step`, with the first argument gathered if it is on Dask."""
        with closing(Spool(memory, folder)) as spool:
            return in_step(Gathered(spool, self._parts), **arguments)

    def _copied_chunks(self, chunks: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        row = 0
        for number, chunk in enumerate(chunks):
            with naming_chunk(number):
                X, *per_row = unpack(chunk, 3)
                part, n_rows = self._copy(X, row)
            if n_rows:
                yield number, part, *map(copied, per_row)
            row += n_rows

    def _is_compact(self) -> bool:
        return bool(self._model()._is_compact())

    def _exported(self) -> Any:
        from sklearn.pipeline import Pipeline

        with self._steady():
            model = self._model().to_sklearn()
            return Pipeline([(self._ENCODER, self._encoder().to_sklearn()), ("model", model)])

    def _state(self) -> dict[str, Any]:
        with self._steady():
            return {self._ENCODER: self._encoder(), "model": self._model()} | self._tuning_state()

    def _restore(self, state: State) -> None:
        check_parameters(self, "threshold", "n_jobs", "online")
        encoder = state.instance(self._ENCODER, type(self._new_encoder()))
        model = state.instance("model", MatrixClassifier)
        agree = encoder.n_features_out_ == model.n_features_in_
        state.require(agree, "model", f"as wide as its {self._ENCODER}'s matrix")
        if "labels" in state:  # the model within knew them only by number
            state.require(model.kind_ == "multilabel", "model", "one of several labels")
            model.classes_, model._listed = state.labels("labels", len(model.classes_)), True
        self._restore_tuning(state, model)
        self._keep(encoder, model)

    def _new_encoder(self) -> Any:
        raise NotImplementedError

    def _advice_of(self, encoder: Any) -> Advice:
        """How to get fewer columns from it."""
        raise NotImplementedError

    def _fit_encoder(self, encoder: Any, X: Any, model: Any) -> Any:
        """Fit the encoder to rows or to a `Gathered`, suit the model to it, and give the matrix."""
        raise NotImplementedError

    def _balanced(self, encoder: Any, matrix: Any, model: Any, y: Any, sample_weight: Any) -> Any:
        """Settle how hard each column is penalised, and give the matrix to fit."""
        return matrix

    def _term_blocks(self, encoder: Any) -> list[TermBlock]:
        """The columns that come from texts."""
        raise NotImplementedError

    def _begin_stream(self, encoder: Any, X: Any, model: Any) -> Any:
        return self._fit_encoder(encoder, X, model)

    def _grown(self, encoder: Any, X: Any) -> tuple[Any, Any]:
        """The encoder, or a copy with features for what is new in a batch; and the batch."""
        return encoder, X

    def _new_places(self, encoder: Any) -> Any:
        """Where each of the model's columns is in the matrix of that copy."""
        raise NotImplementedError

    def _encode(self, encoder: Any, X: Any, n_jobs: int | None) -> Any:
        raise NotImplementedError

    def _to_score(self, encoder: Any, X: Any) -> Any:
        """`_encode` for a prediction, which may not need the whole matrix."""
        return self._encode(encoder, X, self.n_jobs)

    def _copy(self, X: Any, first_row: int) -> tuple[Any, int]:
        """Rows that share nothing with the caller's, and their number."""
        raise NotImplementedError

    def _parts(self, X: Any, first_row: int) -> Iterator[tuple[Any, int, float]]:
        """The `split` of a `Gathered`."""
        raise NotImplementedError

    def _names_in(self, X: Any, columns: NDArray[np.integer]) -> list[str]:
        """`_names` for the columns of an X of one row, which can spell its hashed terms."""
        raise NotImplementedError

    def _runs_functions(self) -> bool:
        """Whether encoding calls the user's own code, which must stay on the user's thread."""
        raise NotImplementedError
