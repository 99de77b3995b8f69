"""scikit-learn's estimator protocol, without the second that importing it costs; and saving.

scikit-learn is imported only inside the methods that exist for its sake.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any, ClassVar, Self

from fastlogit import pickles
from fastlogit.base.parameters import (
    THREADS,
    changed_parameters,
    check_parameters,
    defaults_of,
    parameter,
    with_parameters,
)
from fastlogit.base.routing import Routed
from fastlogit.exceptions import ModelFileError, NotFittedError, for_sklearn_too
from fastlogit.io.model.state import Record, State
from fastlogit.io.source import Source
from fastlogit.io.streams import FilePath

# Parameters that only steer the fit. If one is code, a model file leaves it out.
FIT_ONLY = ("cv", "scoring", "random_state", "class_weight")
# A pickle holds the saved state in place of these attributes, whose classes are free to move.
SAVED = "saved state"
REBUILT = ("_learner", "_tree", "_few_weights", "_space", "columns_", "trained_on_")


@with_parameters
class Estimator(Routed):
    """Parameters are stored untouched under their own names, and checked at `fit`."""

    _parameters: ClassVar[dict[str, Any]]
    # What a model was fitted with if it was saved before these parameters existed.
    _FORMERLY: ClassVar[dict[str, Any]] = {}

    n_jobs: int | None = parameter(
        None, THREADS, "The most threads; None for every core that this process may use."
    )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, by name.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include those of nested estimators, of which there are none.
        """
        return {name: getattr(self, name) for name in defaults_of(self)}

    def set_params(self, **params: Any) -> Self:
        """Change some parameters, and return the estimator.

        Parameters
        ----------
        **params
            The new values, by name.
        """
        known = defaults_of(self)
        for name in params.keys() - known.keys():
            raise ValueError(
                f"Invalid parameter {name!r} for estimator {type(self).__name__}. "
                f"Valid parameters are: {sorted(known)}."
            )
        vars(self).update(params)
        return self

    def save(self, path: FilePath) -> None:
        """Write a model file for `fastlogit.load`.

        The file holds no code. A function that predicting needs, such as a tokeniser, must be
        given to `load`. A splitter, scoring function or random generator is left out.

        Parameters
        ----------
        path : str or path
            Where to write. If that fails, an earlier file there stays whole.
        """
        from fastlogit.io.model.file import write_model

        write_model(path, self, _record_of, self._is_compact(), vars(self).get("max_size"))

    def to_sklearn(self) -> Any:
        """A copy made of scikit-learn's own classes, fitted, which gives the same results.

        If scikit-learn has no equal, a ValueError says why. docs/migrating.md lists the classes.
        """
        self._check_fitted()
        return self._exported()

    def __repr__(self) -> str:
        changed = sorted(changed_parameters(self).items())
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed)})"

    def _repr_html_(self) -> str | None:
        """A notebook's diagram, which scikit-learn draws if it is installed and set to."""
        try:
            from sklearn import get_config
            from sklearn.utils import estimator_html_repr
        except ImportError:
            return None
        return estimator_html_repr(self) if get_config()["display"] == "diagram" else None

    def __reduce__(self) -> tuple[Any, ...]:
        if _is_ours(self):
            return pickles.blank, (type(self).__name__,), self.__getstate__()
        return object.__new__, (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        """Pickles hold what a model file does, so that they outlive a change of the layout."""
        attributes = dict(vars(self))
        # What a file would refuse, such as a model that was half set by hand, goes as it stands.
        with suppress(ValueError, AttributeError):
            if len(attributes) > len(defaults_of(self)) and self.__sklearn_is_fitted__():
                check_parameters(self)
                attributes[SAVED] = self._whole_state()
                return {name: value for name, value in attributes.items() if name not in REBUILT}
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(defaults_of(self) | attributes)  # an older pickle lacks newer parameters
        if (saved := vars(self).pop(SAVED, None)) is not None:
            self._restore_whole(saved)

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            message = f"This {type(self).__name__} is not fitted yet; call fit first."
            raise for_sklearn_too(NotFittedError)(message)

    def _is_compact(self) -> bool:
        """Whether its file is worth the time that deflating takes."""
        return False

    def _exported(self) -> Any:
        raise NotImplementedError

    def _saved_parameters(self) -> dict[str, Any]:
        return self.get_params()

    def _state(self) -> dict[str, Any]:
        """What fitting found: plain values, arrays and estimators, in lists and dicts.

        The keys are part of the file format, so later versions must go on reading them.
        """
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Check and adopt what `_state` gave. The parameters are already set, but unchecked."""
        raise NotImplementedError

    def _whole_state(self) -> dict[str, Any]:
        source = vars(self).get("trained_on_")
        return self._state() | ({"trained_on": source.state()} if source else {})

    def _restore_whole(self, values: dict[str, Any]) -> None:
        self._restore(state := State(values, type(self).__name__))
        if "trained_on" in state:
            self.trained_on_ = Source.restored(state.section("trained_on"))


def no_equal(what: str, advice: str) -> ValueError:
    """For `to_sklearn` to raise."""
    return ValueError(f"scikit-learn has no equal of {what}. {advice}")


def from_record(kind: type[Estimator], record: Record) -> Estimator:
    for name in record.parameters.keys() - defaults_of(kind).keys():
        raise ModelFileError(
            f"its {record.name} has the parameter {name!r:.40}, which this fastlogit lacks"
        )
    estimator = kind(**kind._FORMERLY | record.parameters)
    try:
        estimator._restore_whole(record.state)
    except ValueError as error:  # such as from a check of the parameters
        raise ModelFileError(str(error)) from None
    return estimator


def twin(estimator: Any, **attributes: Any) -> Any:
    """A shallow copy. `copy` would go through the saved state, which takes long."""
    other = object.__new__(type(estimator))
    vars(other).update(vars(estimator), **attributes)
    return other


def saved_size(estimator: Estimator) -> int:
    """The most bytes that its file takes, if that is compact."""
    from fastlogit.io.model.file import compact_size

    return compact_size(estimator, _record_of)


def _record_of(value: Any) -> Record | None:
    from fastlogit.io.model.values import is_data

    if not isinstance(value, Estimator):
        return None
    name = type(value).__name__
    if not _is_ours(value):
        raise ValueError(f"A model file holds only fastlogit's own classes, not a {name}.")
    value._check_fitted()
    parameters = {
        k: v for k, v in value._saved_parameters().items() if k not in FIT_ONLY or is_data(v)
    }
    return Record(name, parameters, value._whole_state())


def _is_ours(value: Any) -> bool:
    return type(value).__module__.startswith("fastlogit.")
