"""What a cross-validation and an explanation need to know of the vectorisers behind a matrix."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from fastlogit.linear_model.held_out import TermBlock
from fastlogit.text.space import NORMS
from fastlogit.text.vectorizer import TextVectorizer
from fastlogit.text.vocabulary import PLENTY, is_selective


def term_blocks(vectorizers: Iterable[TextVectorizer], start: int) -> Iterator[TermBlock]:
    """For fitted vectorisers whose columns lie side by side, from `start` on."""
    for each in vectorizers:
        width = each.n_features_out_
        if each.n_features and not is_selective(vars(each)):
            min_df: float = 0
        elif isinstance(each.min_df, str):
            min_df = 2 if width >= PLENTY and not each.n_features else 1
        else:
            min_df = each.min_df or 1
        boundary = start + each._fitted_space().boundary
        if boundary > start:
            yield TermBlock(start, boundary, NORMS[each.norm], min_df)
        yield TermBlock(boundary, start + width, NORMS[each.norm], min_df)
        start += width


def terms_in(vectorizer: TextVectorizer, text: str, columns: NDArray[np.integer]) -> list[str]:
    """The terms behind some of a text's columns, even if they are hashed."""
    return vectorizer._fitted_space().names_in(text, columns)
