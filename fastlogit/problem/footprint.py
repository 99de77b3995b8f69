"""The least memory that a model takes, and what to tell a user who does not have it.

Only the arrays that every solver fills are counted, so a fit that would succeed is never refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fastlogit.runtime.limits import UNCHECKED, Advice, MemoryNeed, require_memory

FEWER_COLUMNS = "If a large index makes them so many, renumber or hash them into a smaller range."
SCORE_MATRICES = 3  # the targets, the residuals, and the certificate's scores


def fit_memory(
    n_rows: int, n_columns: int, n_scores: int, separate: bool, points: int, ridge: bool
) -> MemoryNeed:
    """For an exact fit that keeps its weights at that many values of C."""
    # Beside those there is a gradient, or the estimator's copy. Unless L1 or a class's turn narrows
    # them, the solver's own weights are held too, in single precision at least.
    halves = 2 * (points + 1) + (ridge and not separate)
    weights = n_columns * (2 + halves * n_scores) // 2
    scores = SCORE_MATRICES * n_rows * (1 if separate else n_scores)  # separate models take turns
    if scores > weights:
        return MemoryNeed(8 * scores, partial(_too_tall, n_rows, 1 if separate else n_scores))
    return MemoryNeed(8 * weights, partial(too_wide, n_columns, n_scores, points))


def inference_memory(n_rows: int, n_scores: int) -> MemoryNeed:
    classes = f" and {n_scores:,} classes. Merge rare classes, or use" if n_scores > 1 else ". Use"
    advice = f"Inference keeps scores for each of {n_rows:,} rows{classes} a sample of the rows."
    return MemoryNeed(8 * SCORE_MATRICES * n_rows * n_scores, lambda: advice)


def weights_memory(n_columns: int, n_scores: int) -> MemoryNeed:
    return MemoryNeed(8 * n_columns * n_scores, partial(too_wide, n_columns, n_scores))


def require_scores(n_rows: int, n_scores: int) -> None:
    if 8 * n_rows * n_scores > UNCHECKED:  # spares a single prediction the call
        classes = f" and {n_scores:,} classes" if n_scores > 1 else ""
        advice = f"There is a score for each of {n_rows:,} rows{classes}. Take fewer at a time."
        require_memory(8 * n_rows * n_scores, lambda: advice)


def require_search(n_kept: int, n_scores: int, points: int) -> None:
    """For a fold that keeps that many rows' scores, or columns' weights, at each C."""
    classes = f" and {n_scores:,} classes" if n_scores > 1 else ""
    advice = f"A fold keeps its results for each of {points:,} Cs{classes}. Ask for fewer Cs."
    require_memory(8 * n_kept * n_scores * points, lambda: advice)


@contextmanager
def columns_made_by(advice: Advice) -> Iterator[None]:
    """If a model proves too wide, let the encoder that made its columns give the remedy."""
    try:
        yield
    except MemoryError as error:
        raise MemoryError(str(error).replace(FEWER_COLUMNS, advice())) from None


def too_wide(n_columns: int, n_scores: int = 1, points: int = 1) -> str:
    sizes, remedies = f"{n_columns:,} columns", FEWER_COLUMNS
    if n_scores > 1:
        sizes, remedies = f"{n_scores:,} classes and {sizes}", f"{remedies} Or merge rare classes."
    if points > 1:
        remedies += f" Or ask for fewer than {points:,} Cs."
    return f"The model has a weight for each of {sizes}. {remedies}"


def _too_tall(n_rows: int, n_scores: int) -> str:
    if n_scores == 1:
        return f"A fit keeps a few numbers for each of {n_rows:,} rows. Learn online, or use Dask."
    return (
        f"A softmax keeps scores for each of {n_rows:,} rows and {n_scores:,} classes. Check that "
        "the labels are not ids or measurements, merge rare classes, or use multi_class='ovr'."
    )
