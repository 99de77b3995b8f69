"""TextVectorizer."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastlogit.base.parameters import FLAG, NONE, Rule, check_parameters, parameter, with_parameters
from fastlogit.exceptions import warn
from fastlogit.io.model.state import State
from fastlogit.problem.design import Design
from fastlogit.runtime.extras import scipy_sparse
from fastlogit.runtime.limits import MemoryNeed
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.text.documents import Reader, as_documents, in_batches
from fastlogit.text.fixed import learn_rarity, listed_terms, with_terms
from fastlogit.text.options import settled_options
from fastlogit.text.space import TextSpace
from fastlogit.text.steps import STEPS, OwnSteps, TextSteps
from fastlogit.text.vocabulary import VocabularyBuilder, is_selective

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


Texts = Iterable[Any] | None
# A fit keeps no copy of these: the terms are kept apart, and the others may change after it.
NOT_OPTIONS = ("vocabulary", "input", "encoding", "decode_error")
INTEGERS = tuple(map(np.dtype, np.typecodes["AllInteger"]))  # scikit-learn takes them for float64


def _is_float_type(value: Any) -> bool:
    try:
        return value is not None and np.dtype(value) in (np.float32, np.float64, *INTEGERS)
    except TypeError:
        return False


@with_parameters
class TextVectorizer(TextSteps):
    """Texts to a sparse matrix of TF-IDF: scikit-learn's TfidfVectorizer, in native threads.

    Attributes
    ----------
    vocabulary_ : dict
        Each term's column.
    idf_ : ndarray
        Each column's weight for rarity.
    n_features_out_ : int
        The number of columns.
    """

    vocabulary: Iterable[str] | None = parameter(
        None,
        NONE | Rule(lambda v: isinstance(v, Collection) and not isinstance(v, str), "some terms"),
        "The only terms to count: a list, or a dict of their columns. No limit then applies.",
    )
    smooth_idf: bool = parameter(True, FLAG, "Whether to count one more text, with every term.")
    dtype: DTypeLike = parameter(
        np.float64, Rule(_is_float_type, "float32 or float64"), "float64 or float32."
    )

    def fit(
        self,
        texts: Texts = None,
        y: Any = None,
        *,
        memory: float | None = None,
        raw_documents: Texts = None,
    ) -> Self:
        """Learn the terms and their rarity, holding only a batch of the texts at a time.

        Parameters
        ----------
        texts : iterable of str, default=None
        y : ignored, default=None
        memory : float, default=None
            The rarest terms are forgotten whenever all take more bytes than this.
        raw_documents : iterable of str, default=None
            scikit-learn's name for `texts`.
        """
        space = self._new_space()
        batches = in_batches(_either(texts, raw_documents), self._reader(space.options))
        with Team(self.n_jobs) as team, MemoryNeed(0, space.advice):
            if self.fixed_vocabulary_:
                learn_rarity(space, batches, team)
                return self._keep(space)
            builder = VocabularyBuilder(space.analyzer, space.options, team)
            for documents in batches:
                builder.add(documents)
                if memory is not None:
                    builder.shrink_to(memory)
            space.learn(builder.close(), builder.n_texts)
        if builder.forgotten_below:
            warn(
                f"The terms outgrew {memory:,.0f} bytes, so some that were in fewer than "
                f"{builder.forgotten_below} texts at the time were forgotten. To keep them, allow "
                "more memory, or hash with n_features."
            )
        return self._keep(space)

    def fit_transform(
        self, texts: Texts = None, y: Any = None, *, raw_documents: Texts = None
    ) -> csr_matrix:
        """`fit` and `transform` in one pass.

        Parameters
        ----------
        texts : iterable of str, default=None
        y : ignored, default=None
        raw_documents : iterable of str, default=None
            scikit-learn's name for `texts`.
        """
        return _as_matrix(self._fit_rows(_either(texts, raw_documents)))

    def transform(self, texts: Texts = None, *, raw_documents: Texts = None) -> csr_matrix:
        """A row for each text. Terms that the fit did not keep are left out.

        Parameters
        ----------
        texts : iterable of str, default=None
        raw_documents : iterable of str, default=None
            scikit-learn's name for `texts`.
        """
        read = self._reader(self._fitted_space().options)
        return _as_matrix(self._rows(_either(texts, raw_documents), self.n_jobs, read))

    def inverse_transform(self, X: Any) -> list[NDArray[np.str_]]:
        """For each row of a matrix, the terms whose values are not 0.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_texts, n_features_out_)
        """
        space, present = self._named_space(), scipy_sparse().csr_matrix(X) != 0
        if present.shape[1] != space.width:
            raise ValueError(
                f"X has {present.shape[1]} columns, but there are {space.width} terms."
            )
        names = space.names(present.indices)
        return [np.array(names[start:stop], str) for start, stop in pairwise(present.indptr)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each column's term, or its number after a # when hashing.

        Parameters
        ----------
        input_features : ignored, default=None
        """
        space = self._named_space()
        return np.fromiter(space.names(np.arange(space.width)), object, space.width)

    def get_feature_names(self) -> list[str]:
        """`get_feature_names_out` as a list, as scikit-learn gave it before version 1.2."""
        return self.get_feature_names_out().tolist()

    @property
    def fixed_vocabulary_(self) -> bool:
        return self.vocabulary is not None

    @property
    def vocabulary_(self) -> dict[str, int]:
        if "_columns" not in vars(self):
            terms = self._named_space().terms
            if terms is None:
                raise AttributeError("With n_features, a TextVectorizer keeps no vocabulary_.")
            columns = dict(zip(terms.strings(), range(len(terms)), strict=True))
            if not hasattr(self, "_space"):
                return columns
            self._columns = columns
        return self._columns

    @vocabulary_.setter
    def vocabulary_(self, columns: dict[str, int]) -> None:
        """The two setters put a fitted vectoriser together, in either order."""
        space = with_terms(self._options(), columns)
        idf = self._space.idf if hasattr(self, "_space") else vars(self).pop("_idf", None)
        vars(self).pop("_space", None)
        self._columns = columns
        if not self.use_idf:
            self._keep(space)
        elif idf is not None and len(idf) == space.width:
            self.idf_ = idf

    @property
    def idf_(self) -> Floats:
        idf = self._fitted_space().idf
        if idf is None:
            raise AttributeError("With use_idf=False, a TextVectorizer has no idf_.")
        return idf

    @idf_.setter
    def idf_(self, values: ArrayLike) -> None:
        if not self.use_idf:
            raise ValueError("With use_idf=False, a TextVectorizer takes no idf_.")
        idf = np.array(values, np.float64)
        if not (self.fixed_vocabulary_ or vars(self).keys() & {"_space", "_columns"}):
            self._idf = idf
            return
        space = self._named_space()
        if idf.shape != (space.width,) or not np.isfinite(idf).all():
            raise ValueError(f"idf_ must be a finite number for each of the {space.width} terms.")
        space.idf = idf
        self._keep(space)

    @property
    def n_features_out_(self) -> int:
        return self._fitted_space().width

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_space") or _needs_no_fit(vars(self))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(two_d_array=False, string=True),
        )

    def _fit_rows(self, texts: Iterable[str]) -> Design:
        space = self._new_space()
        documents = as_documents(texts, 0, self._reader(space.options))
        with Team(self.n_jobs) as team, MemoryNeed(0, space.advice):
            if _needs_no_fit(space.options):
                counts = space.transform(documents, team)
            elif self.fixed_vocabulary_:
                space.finish(counts := learn_rarity(space, [documents], team), None, team)
            else:
                builder = VocabularyBuilder(space.analyzer, space.options, team)
                counts = builder.add(documents)
                columns = builder.close()
                space.learn(columns, builder.n_texts)
                space.finish(counts, columns.numbers, team)
        self._keep(space)
        return counts.design(space.width)

    def _rows(self, texts: Iterable[str], n_jobs: int | None, read: Reader | None = None) -> Design:
        """`transform`, without the time that making a SciPy matrix takes."""
        return self._fitted_space().rows(as_documents(texts, 0, read), n_jobs)

    def _memory_advice(self) -> str:
        return self._fitted_space().advice()

    def _exported(self) -> Any:
        from fastlogit.text.export import exported_vectorizer

        return exported_vectorizer(self, TextVectorizer)

    def _saved_parameters(self) -> dict[str, Any]:
        terms = listed_terms(self.vocabulary) if self.fixed_vocabulary_ else None
        return self.get_params() | {"vocabulary": terms}

    def _state(self) -> dict[str, Any]:
        check_parameters(self)  # or the file would not open
        return self._fitted_space().state()

    def _restore(self, state: State) -> None:
        check_parameters(self)
        options = {str(name): value for name, value in state.instance("options", dict).items()}
        self._space = TextVectorizer().set_params(**options)._new_space()
        self._space.restore(state)

    def _new_space(self) -> TextSpace:
        options = self._options()
        return (
            with_terms(options, self.vocabulary) if self.fixed_vocabulary_ else TextSpace(options)
        )

    def _options(self) -> dict[str, Any]:
        check_parameters(self)
        given = {name: getattr(self, name) for name in self._parameters if name not in NOT_OPTIONS}
        if np.dtype(self.dtype).kind != "f":
            warn(f"The values are float64, since dtype={np.dtype(self.dtype)} cannot hold TF-IDF.")
            given["dtype"] = np.float64
        if type(self) is not TextVectorizer and self._overrides(*STEPS):
            given |= dict.fromkeys(("stop_words", "tokenizer", "token_pattern"))
            given["analyzer"] = OwnSteps(self)
        return settled_options(given)

    def _named_space(self) -> TextSpace:
        """One that has its terms, which a given vocabulary does before any fit."""
        if not hasattr(self, "_space"):
            terms = vars(self).get("_columns", self.vocabulary)
            if terms is not None:
                return with_terms(self._options(), terms)
        return self._fitted_space()

    def _keep(self, space: TextSpace) -> Self:
        self._space = space
        vars(self).pop("_columns", None)
        return self

    def _fitted_space(self) -> TextSpace:
        if hasattr(self, "_space"):
            return self._space
        space = self._new_space()
        self._check_fitted()
        return self._keep(space)._space if self.fixed_vocabulary_ else space


def _either(texts: Texts, raw_documents: Texts) -> Any:
    if texts is not None and raw_documents is not None:
        raise TypeError("raw_documents is another name for texts. Give only one of them.")
    return raw_documents if texts is None else texts


def _needs_no_fit(options: dict[str, Any]) -> bool:
    if options.get("vocabulary") is not None:
        return not options["use_idf"]
    return bool(options["n_features"]) and not options["use_idf"] and not is_selective(options)


def _as_matrix(rows: Any) -> csr_matrix:
    index = np.int32 if len(rows.values) < 2**31 else np.int64
    arrays = rows.values, rows.indices.astype(index, copy=False), rows.indptr.astype(index)
    return scipy_sparse().csr_matrix(arrays, rows.shape)
