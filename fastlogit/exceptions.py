"""The errors and warnings that fastlogit raises."""

import sys
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

E = TypeVar("E", bound=Exception)


class _Twinned(Exception):
    """An exception that scikit-learn has under the same name."""

    def __reduce__(self) -> tuple[Any, ...]:
        return globals()[type(self).__name__], self.args


class ConvergenceWarning(_Twinned, UserWarning):
    """A fit ended without proving that it is within `tol` of the optimum."""


class DataConversionWarning(_Twinned, UserWarning):
    """The input was reshaped to be used."""


class NotFittedError(_Twinned, ValueError, AttributeError):
    """The model was used before it was fitted."""


class NotOnlineError(ValueError, AttributeError):
    """A method needs online=True."""


class ModelFileError(ValueError):
    """A file is not a whole, sound model that this version can read."""


class _AboutColumns(ValueError):
    """`columns` names the ones at fault."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class SeparationError(_AboutColumns):
    """Some columns separate the classes, so the likelihood has no maximum."""


class CollinearityError(_AboutColumns):
    """Some columns are combinations of others, so their coefficients are not determined."""

    def __init__(
        self, message: str, columns: Sequence[str] = (), relations: Sequence[Any] = ()
    ) -> None:
        super().__init__(message, columns)
        self.relations = relations  # one for each column that the earlier ones imply


def for_sklearn_too(kind: type[E]) -> type[E]:
    """`kind`, in a form that handlers and filters for scikit-learn's twin catch too.

    Nobody can have named the twin unless its module is loaded, so this never imports it.
    """
    twin = getattr(sys.modules.get("sklearn.exceptions"), kind.__name__, None)
    return kind if twin is None else _both(kind, twin)  # type: ignore[arg-type]


@cache
def _both(kind: type, twin: type) -> type:
    return type(kind.__name__, (kind, twin), {"__module__": __name__})


def warn(message: str, kind: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the caller's own line."""
    warnings.warn(message, for_sklearn_too(kind), stacklevel=_first_frame_outside())


def _first_frame_outside() -> int:
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastlogit."):
        level, frame = level + 1, frame.f_back
    return level
