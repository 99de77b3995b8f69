"""An estimator's parameters, each declared once: its default, the values it takes and its meaning.

The constructor, the checks at `fit` and the docstring's list all follow from that declaration.
"""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import field, make_dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
_ABSENT = object()


class Rule(NamedTuple):
    """The values that something may have, as a test and in words."""

    accepts: Callable[[Any], bool]
    wanted: str

    def __or__(self, other: "Rule") -> "Rule":
        either = f"{self.wanted}, or {other.wanted}"
        return Rule(lambda value: self.accepts(value) or other.accepts(value), either)

    def check(self, owner: str, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {self.wanted}. Got {value!r} instead."
            )


def is_number(value: Any) -> bool:
    return isinstance(value, (float, int, Real)) and not isinstance(value, bool)


def is_whole(value: Any) -> bool:
    return isinstance(value, (int, Integral)) and not isinstance(value, bool)


def one_of(*names: str) -> Rule:
    return Rule(lambda value: isinstance(value, str) and value in names, f"one of {names}")


def list_of(rule: Rule, wanted: str) -> Rule:
    return Rule(lambda v: np.ndim(v) == 1 and len(v) > 0 and all(map(rule.accepts, v)), wanted)


CHECKED_LATER = Rule(lambda _: True, "")  # against the data
NONE = Rule(lambda value: value is None, "None")
FUNCTION = Rule(callable, "a function")
FLAG = Rule(lambda v: isinstance(v, (int, np.bool_)) and v in (0, 1), "True or False")
SHARE = Rule(lambda value: is_number(value) and 0 <= value <= 1, "a number from 0 to 1")
POSITIVE = Rule(lambda value: is_number(value) and value > 0, "a positive number")
COUNT = Rule(lambda value: is_whole(value) and value > 0, "a positive integer")
THREADS = NONE | Rule(lambda value: is_whole(value) and value != 0, "an integer other than 0")
SEED = NONE | Rule(
    lambda value: is_whole(value) or isinstance(value, np.random.RandomState | np.random.Generator),
    "an integer or a NumPy generator",
)


class Parameter(NamedTuple):
    default: Any
    rule: Rule
    meaning: str
    annotation: str = ""


def parameter(default: Any, rule: Rule, meaning: str) -> Any:
    """Declare a parameter. A subclass may give it another default by plain assignment."""
    return Parameter(default, rule, meaning)


def fitted(*, init: Literal[False] = False) -> Any:
    """Declare an attribute that is not a parameter, and that is absent until `fit` sets it."""
    return _ABSENT


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(fitted,))
def with_parameters(kind: type[T]) -> type[T]:
    """Give a class its constructor, and add the parameters to its docstring in numpydoc's form.

    It does not become a dataclass, since Dask would take two with equal fields for one model.
    """
    declared: dict[str, Parameter] = {}
    for base in reversed(kind.__bases__):
        declared |= getattr(base, "_parameters", {})
    for name, annotation in inspect.get_annotations(kind).items():
        if annotation.startswith("ClassVar"):
            continue
        value = vars(kind)[name]
        delattr(kind, name)
        if isinstance(value, Parameter):
            declared[name] = value._replace(annotation=annotation)
        elif value is not _ABSENT:
            declared[name] = declared[name]._replace(default=value)
    # The most particular come first.
    order = (name for base in kind.__mro__ for name in inspect.get_annotations(base))
    declared = {name: declared[name] for name in order if name in declared}
    first = getattr(kind, "_POSITIONAL", None)  # the one parameter that needs no name
    fields = [
        (name, each.annotation, field(default=each.default, kw_only=name != first))
        for name, each in declared.items()
    ]
    maker: Any = make_dataclass(kind.__name__, fields, eq=False, repr=False)
    made: Any = kind
    made.__init__, made._parameters = maker.__init__, declared
    made.__doc__ = kind.__doc__ and _documented(kind.__doc__, declared)
    return kind


def defaults_of(estimator: Any) -> dict[str, Any]:
    """Each parameter of an estimator, or of its class, with its default."""
    return _signature(estimator if isinstance(estimator, type) else estimator.__class__)


def changed_parameters(estimator: Any, *names: str) -> dict[str, Any]:
    """Those of these parameters, or of all if none is named, that are not at their defaults."""
    changed, defaults = {}, defaults_of(estimator)
    for name in names or defaults:
        value = getattr(estimator, name)
        default = defaults[name] if name in defaults else estimator._parameters[name].default
        alike = value is default or (np.isscalar(value) and value == default)
        if not alike and repr(value) != repr(default):
            changed[name] = value
    return changed


def check_parameters(estimator: Any, *names: str) -> None:
    """Raise unless these parameters, or all if none is named, have values that they may."""
    declared = estimator._parameters
    for name in names or declared:
        if (value := getattr(estimator, name)) is not declared[name].default:
            declared[name].rule.check(type(estimator).__name__, name, value)


def as_seed(random_state: Any) -> int:
    """An integer for the order of the rows. NumPy's global generator is never used."""
    if is_whole(random_state):
        return int(random_state)
    source = np.random.default_rng() if random_state is None else random_state
    return int.from_bytes(source.bytes(8))


@cache
def _signature(kind: type) -> dict[str, Any]:
    """A user's subclass may have a constructor of its own."""
    taken = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in taken if each.kind is not each.VAR_KEYWORD}


def _documented(docstring: str, declared: dict[str, Parameter]) -> str:
    summary, heading, attributes = inspect.cleandoc(docstring).partition("\n\nAttributes")
    lines = [summary, "", "Parameters", "----------"]
    for name, each in declared.items():
        lines.append(f"{name} : {each.annotation}, default={each.default!r}")
        lines.append(textwrap.indent(textwrap.fill(each.meaning, 80), "    "))
    return "\n".join(lines) + heading + attributes
