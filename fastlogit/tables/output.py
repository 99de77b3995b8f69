"""An encoder's matrix as a data frame, which scikit-learn's `set_output` asks for."""

from __future__ import annotations

from importlib import import_module
from typing import Any, Self

from fastlogit.base.parameters import NONE, one_of
from fastlogit.runtime.extras import is_sparse
from fastlogit.runtime.limits import require_memory


class FrameOutput:
    _sklearn_output_config: dict[str, str]  # the name under which `clone` keeps it

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` gives, and return the encoder.

        Parameters
        ----------
        transform : str, default=None
            'pandas' or 'polars' for a dense frame, 'default' for a matrix, or None for no change.
        """
        (NONE | one_of("default", "pandas", "polars")).check("set_output", "transform", transform)
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self


def as_asked(encoder: Any, matrix: Any, X: Any) -> Any:
    """The matrix that an encoder made of X, in the form that `set_output` chose."""
    library = getattr(encoder, "_sklearn_output_config", {}).get("transform", "default")
    if library == "default":
        return matrix
    if is_sparse(matrix):
        if encoder.sparse != "auto":
            raise ValueError(f"A {library} frame is dense. Leave out sparse=True, or set_output.")
        require_memory(8 * matrix.shape[0] * matrix.shape[1], encoder._memory_advice)
        matrix = matrix.toarray()
    frame, names = import_module(library).DataFrame, encoder.get_feature_names_out().tolist()
    if library == "polars":
        return frame(matrix, schema=names, orient="row")
    return frame(matrix, X.index if isinstance(X, frame) else None, names, copy=False)
