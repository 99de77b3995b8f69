"""TextClassifier."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastlogit.base.parameters import (
    NONE,
    POSITIVE,
    Rule,
    fitted,
    is_number,
    parameter,
    with_parameters,
)
from fastlogit.linear_model.encoded import EncodedClassifier, FittedTo, OnlineOnly
from fastlogit.linear_model.explanation import Explanation
from fastlogit.linear_model.held_out import TermBlock
from fastlogit.problem.design import Design
from fastlogit.problem.gathered import Gathered
from fastlogit.problem.pairing import in_step
from fastlogit.runtime.limits import Advice, MemoryNeed
from fastlogit.runtime.spool import Folder, Spool
from fastlogit.text.analyzer import ANY_WORD_PATTERN, work_per_character
from fastlogit.text.blocks import term_blocks, terms_in
from fastlogit.text.documents import as_documents, in_batches
from fastlogit.text.options import TextParameters, refuse_overruled
from fastlogit.text.scoring import TextRows
from fastlogit.text.vectorizer import TextVectorizer
from fastlogit.text.vocabulary import is_selective

ONLINE_COLUMNS = 2**22
CV_GRID = (0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0)  # for rows of unit length; a search extends it


@with_parameters
class TextClassifier(TextParameters, EncodedClassifier):
    """Texts and labels in, probabilities out: a TextVectorizer and a logistic regression.

    Attributes
    ----------
    vectorizer_, model_ : estimator
        The two parts. The model's attributes, such as coef_ and gap_, are also this one's.
    size_cost_ : dict or None
        If `max_size` lost anything: "terms", "weights" and "gap", and with `measure_cost`
        "accuracy", each for the full model and the small one. A model file leaves it out.
    """

    ngram_range: tuple[int, int] = (1, 2)
    token_rules: str = "unicode"
    token_pattern: str | None = ANY_WORD_PATTERN
    min_df: float | str = "auto"
    sublinear_tf: bool = True
    C: float | None = parameter(  # type: ignore[assignment]
        None,
        NONE | POSITIVE,
        "The weight of the loss against the penalty; None for 30, or a tree's own default.",
    )
    multi_class: str = "auto"
    Cs: int | ArrayLike = CV_GRID
    alpha: float = 1e-7
    max_size: float | None = parameter(
        None,
        NONE | Rule(lambda v: is_number(v) and 1 <= v < 2**63, "a number of bytes"),
        "The most bytes that the saved model may take. The fit then keeps the terms and weights "
        "that matter most, and rounds them.",
    )

    vectorizer_: TextVectorizer = fitted()
    _ENCODER = "vectorizer"
    _USUAL_C = 30.0
    _FORMERLY: ClassVar[dict[str, Any]] = {"token_rules": "sklearn"}
    size_cost_: dict[str, Any] | None = fitted()

    def fit(
        self,
        texts: Iterable[str] | Gathered[Any],
        labels: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        memory: float | None = None,
        folder: Folder = None,
        measure_cost: bool = False,
    ) -> Self:
        """Fit the vectoriser and then the model. If this raises, the classifier is left as it was.

        Parameters
        ----------
        texts : iterable of str
            An iterator is read once, and may be larger than memory.
        labels : iterable
            A label for each text, a list of labels for each, or a matrix of 0 and 1.
        sample_weight : array-like, default=None
            How many texts each stands for in the loss.
        groups : array-like, default=None
            Texts that share a value, such as their author, stay in one fold.
        memory, folder : default=None
            As in `fit_chunks`.
        measure_cost : bool, default=False
            With `max_size`, whether to make the full and the small model again without a fifth of
            the texts, and give their accuracy on those in `size_cost_`.
        """
        self._check_before_fit()
        if measure_cost and self.max_size is None:
            raise ValueError("measure_cost does not apply without max_size. Leave it out.")
        texts, labels, sample_weight, groups = self._fetched(
            memory, folder, texts=texts, labels=labels, sample_weight=sample_weight, groups=groups
        )
        if isinstance(labels, Iterator):  # the two may be branches of one stream
            stream, labels = labels, []
            texts = _side_by_side(texts, stream, labels)
        if not isinstance(texts, Gathered):
            with closing(Spool(memory, folder)) as spool:
                gathered = Gathered(spool, self._parts)
                gathered.append(texts)
                texts = gathered.finish()
        if isinstance(labels, list | tuple) and len(labels) != texts.n_rows:
            raise ValueError(f"There are {texts.n_rows} texts, but labels for {len(labels)}.")
        cost: dict[str, Any] = {}
        shrink = partial(self._shrunk, cost, measure_cost) if self.max_size else None
        self._fit(texts, labels, sample_weight, groups, shrink)
        self.size_cost_ = cost or None
        return self

    @OnlineOnly
    def partial_fit(
        self,
        texts: Iterable[str],
        labels: Any,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch of a stream. It needs `online=True`.

        Parameters
        ----------
        texts, labels : texts, and a label for each
        classes, sample_weight : array-like, default=None
            As in `SGDLogisticRegression.partial_fit`.
        """
        texts, labels, sample_weight = in_step(
            texts=texts, labels=labels, sample_weight=sample_weight
        )
        return super().partial_fit(texts, labels, classes, sample_weight)

    def explain(self, text: str, label: Any = None) -> Explanation:
        """Each term's contribution to a text's score.

        Parameters
        ----------
        text : str
        label : default=None
            The class whose score it is; None for the positive one of two, or else the likeliest.
        """
        if not isinstance(text, str):
            raise ValueError(f"explain takes one text, not a {type(text).__name__}.")
        return self._explain([text], label)

    def _check_before_fit(self) -> None:
        super()._check_before_fit()
        refuse_overruled(self)

    def _idle_parameters(self) -> dict[str, str]:
        sized = self.online and self.max_size is not None
        return super()._idle_parameters() | ({"max_size": "with online=True"} if sized else {})

    def _shrunk(
        self, cost: dict[str, Any], measure: bool, encoder: Any, model: Any, fitted_to: FittedTo
    ) -> Any:
        from fastlogit.linear_model.small.fitting import Shrinking
        from fastlogit.text.narrowing import TermNarrowing

        shrinking = Shrinking(self, encoder, TermNarrowing(encoder), fitted_to)
        small = shrinking.run(model)
        cost |= shrinking.cost
        if cost and measure:
            cost |= shrinking.accuracies()
        return small

    def _is_compact(self) -> bool:
        return self.max_size is not None or super()._is_compact()

    def _new_encoder(self) -> TextVectorizer:
        vectorizer = TextVectorizer(dtype=np.float32, **self._shared_with(TextVectorizer))
        if self.online:
            vectorizer.set_params(n_features=self.n_features or ONLINE_COLUMNS, use_idf=False)
        return vectorizer

    def _advice_of(self, encoder: TextVectorizer) -> Advice:
        return encoder._memory_advice

    def _fit_encoder(self, encoder: TextVectorizer, X: Gathered[list[str]], model: Any) -> Design:
        if not X.n_rows:
            raise ValueError("There are no texts to learn from.")
        if X.memory_for_terms is None:
            return encoder._fit_rows(list(chain.from_iterable(X.drain())))
        encoder.fit(chain.from_iterable(X), memory=X.memory_for_terms)
        with MemoryNeed(0, encoder._memory_advice):
            return X.encoded(lambda texts: encoder._rows(texts, self.n_jobs), self.n_jobs)

    def _term_blocks(self, encoder: TextVectorizer) -> list[TermBlock]:
        return list(term_blocks([encoder], 0))

    def _begin_stream(self, encoder: TextVectorizer, X: Any, model: Any) -> Design:
        if is_selective(vars(encoder)):
            raise ValueError("min_df, max_df and max_features need all the texts, so use fit.")
        return encoder._fit_rows(X)

    def _encode(self, encoder: TextVectorizer, X: Iterable[str], n_jobs: int | None) -> Design:
        return encoder._rows(X, n_jobs)

    def _to_score(self, encoder: TextVectorizer, X: Iterable[str]) -> Design:
        space = encoder._fitted_space()
        # Texts are read within the model's lock, which a stream waits for, and on any thread.
        if self.online or not space.analyzer.native or space.options["dtype"] != np.float32:
            return super()._to_score(encoder, X)
        return TextRows(space, as_documents(X), self.n_jobs)

    def _copy(self, X: Any, first_row: int) -> tuple[list[str], int]:
        texts = list(as_documents(X).texts)
        return texts, len(texts)

    def _parts(self, X: Any, first_row: int) -> Iterator[tuple[Any, int, float]]:
        cost = 2 + 2 * work_per_character(vars(self))  # bytes, as text, terms and entries
        return ((texts, len(texts), cost * int(sizes[-1])) for texts, sizes in in_batches(X))

    def _runs_functions(self) -> bool:
        return not self.vectorizer_._fitted_space().analyzer.native

    def _names(self, columns: NDArray[np.integer]) -> list[str]:
        return self.vectorizer_._fitted_space().names(columns)

    def _names_in(self, X: list[str], columns: NDArray[np.integer]) -> list[str]:
        return terms_in(self.vectorizer_, X[0], columns)


def _side_by_side(texts: Iterable[str], labels: Iterator[Any], read: list[Any]) -> Iterator[str]:
    """The texts, while as many labels go into `read`; and one more, if there are too many."""
    for documents in in_batches(texts):
        read.extend(islice(labels, len(documents.texts)))
        yield from documents.texts
    read.extend(islice(labels, 1))
