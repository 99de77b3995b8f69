"""A formula's text: the columns and functions that it names, and the outcome that it gives.

formulaic parses it and runs its code. Only `infer` imports this, when it is given a formula.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any, NamedTuple

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval

from fastlogit.problem import frames, series
from fastlogit.problem.pairing import in_step
from fastlogit.stats.rendering import listing
from fastlogit.tables.columns import Column, as_table

CATEGORY = ("C", "factor")
# R's names, and an exp10 in place of formulaic's, which is the tenth power.
FUNCTIONS = {"factor": TRANSFORMS["C"], "sqrt": np.sqrt, "exp10": partial(np.power, 10.0)}
INSTEAD = {
    "offset": "Give the offset as an argument: offset='column'.",
    "ns": "A natural spline is cr(x, df=4, constraints='center').",
    "relevel": "Choose a reference level with C(x, Treatment('level')).",
    "as.factor": "A category is C(x).",
}
SPLINES_WITH_A_CONSTANT = ("cr", "cs", "cc")


class Use(NamedTuple):
    """What a factor, such as `log(dose)`, does with the data."""

    variables: list[str]
    is_whole: bool  # whether it is just one variable, or C() of one
    is_code: bool


class FileColumns(dict[str, Any]):
    """Messages count their rows from `first_row`, and their formula sees no caller's names."""

    first_row = 0


class Formula:
    """`scope` has the caller's names. A `.` stands for no column in `reserved`."""

    def __init__(
        self, text: str, columns: Iterable[str], scope: Mapping[str, Any], reserved: Iterable[str]
    ) -> None:
        self.text, self._columns = text, list(columns)
        self.context: dict[str, Any] = dict(FUNCTIONS)
        left, self.right = self._parse(self._columns)
        self.left = [factor for term in left for factor in term.factors]
        self.outcomes = [name for f in self.left for name in self._use(f, scope).variables]
        if not self.outcomes:
            raise ValueError(f"The left of the formula uses no column. {self._known()}")
        is_column = len(self.left) == 1 and self._use(self.left[0], {}).is_whole
        self.outcome = self.outcomes[0] if is_column else None
        taken = {*reserved, *self.outcomes}
        if "." in text:
            self.right = self._parse([name for name in self._columns if name not in taken])[1]
        self.uses = {
            factor.expr: self._use(factor, scope) for term in self.right for factor in term.factors
        }
        self.variables = list(dict.fromkeys(v for u in self.uses.values() for v in u.variables))
        self.categories = {u.variables[0] for u in self.uses.values() if u.is_whole and u.is_code}
        self.needed = list(dict.fromkeys([*self.outcomes, *self.variables]))
        self.dates: set[str] = set()  # the variables that `split` turned into days
        self.offset: str | None = None  # the column that it came from
        self.first_row = 0
        self._check()

    def split(self, data: Mapping[str, Any], given: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """X, which has the variables as they are, and `infer`'s other arguments for each row.
        Any of those may be `given` as the name of a column."""
        self.offset = given["offset"] if isinstance(given["offset"], str) else None
        for argument, name in given.items():
            if isinstance(name, str) and name not in data:
                raise ValueError(f"{argument} is {name!r}, which the data lacks. {self._known()}")
        given = {key: data[v] if isinstance(v, str) else v for key, v in given.items()}
        if self.variables:
            X = as_frame({name: data[name] for name in self.variables}, self.dates)
        else:
            X = rows_of(data, self.outcomes[0])
        for name, value in self.context.items():
            if isinstance(value, np.ndarray | pd.Series | list) and np.shape(value) == (len(X),):
                raise ValueError(f"The formula uses {name!r}. Add it to the data as a column.")
        parts = [self._outcome(factor, data) for factor in self.left]
        if isinstance(parts[0], tuple):
            parts = list(parts[0])
        if len(parts) == 1:
            return X, given | {"y": parts[0]}
        if (
            len(parts) > 2
            or given["trials"] is not None
            or any(p.dtype.kind not in "iuf" for p in parts)
        ):
            raise ValueError(
                "The left of a formula is the outcome, or the counts `successes + failures` "
                "with no `trials`."
            )
        return X, given | {"y": parts[0], "trials": parts[0] + parts[1]}

    def offset_in(self, X: Any) -> Any:
        """New rows' offsets, if the fit's were a named column that X has too."""
        return None if self.offset is None else columns_in(X).get(self.offset)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Puts a failure of the formula's code in the user's terms."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            try:
                yield
            except DataMismatchWarning as warning:
                levels = str(warning).partition("): ")[2].partition(". They are")[0]
                raise ValueError(f"The formula does not know the levels {levels}.") from None
            except Exception as error:
                unknown = isinstance(error.__cause__ or error, NameError)
                hint = f" {self._known()}" * unknown
                hint += " Put a term that gives words inside C()." * ("string" in str(error))
                raise ValueError(f"The formula {self.text!r} failed. {error}{hint}") from error

    def _parse(self, available: list[str]) -> tuple[Any, Any]:
        try:
            context = {"__formulaic_variables_available__": available}
            parsed = formulaic.Formula(self.text, _context=context)
        except (FormulaicError, SyntaxError) as error:
            hints = [hint for name, hint in INSTEAD.items() if f"{name}(" in self.text]
            reason = str(error).splitlines()[0]
            raise ValueError(
                f"The formula {self.text!r} cannot be read: {reason} "
                + (" ".join(hints) or "Put arithmetic inside I(), and odd names inside backticks.")
            ) from None
        sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        if not all(isinstance(side, formulaic.SimpleFormula) and len(side) for side in sides):
            raise ValueError(f"A formula has the form 'outcome ~ a + b', unlike {self.text!r}.")
        return sides

    def _use(self, factor: Any, scope: Mapping[str, Any]) -> Use:
        if factor.eval_method.value == "literal":
            return Use([], False, False)
        if factor.eval_method.value == "lookup":
            if factor.expr not in self._columns:
                raise ValueError(f"The data has no column {factor.expr!r}. {self._known()}")
            return Use([factor.expr], True, False)
        aliases: dict[str, str] = {}
        tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval").body
        called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
        found: dict[ast.AST, str] = {}
        for node in ast.walk(tree):
            _check_habits(node, factor.expr, scope)
            if isinstance(node, ast.Name):
                if aliases.get(node.id, node.id) in self._columns and node not in called:
                    found[node] = aliases.get(node.id, node.id)
                elif node.id in scope and _is_callers(node.id, scope[node.id]):
                    self.context[node.id] = scope[node.id]  # as it is now, whatever becomes of it
            elif isinstance(node, ast.Call) and _name_of(node) == "Q" and node.args:
                found[node] = getattr(node.args[0], "value", "")
                if found[node] not in self._columns:
                    raise ValueError(f"The data has no column {found[node]!r}. {self._known()}")
        whole = (
            tree.args[0]
            if isinstance(tree, ast.Call) and tree.args and _name_of(tree) in CATEGORY
            else tree
        )
        return Use(list(dict.fromkeys(found.values())), whole in found, tree not in found)

    def _check(self) -> None:
        if "1" not in self.right:
            raise ValueError(
                "infer always fits an intercept, so take `- 1` or `0 +` out of the formula. "
                "`margins` gives each level's own probability."
            )
        for expr, use in self.uses.items():
            if use.is_code and not use.variables:
                raise ValueError(f"{expr} uses no column of the data. {self._known()}")
        if both := [name for name in self.variables if name in self.outcomes]:
            raise ValueError(f"{both[0]!r} is on both sides of the formula.")

    def _outcome(self, factor: Any, data: Mapping[str, Any]) -> Any:
        use = self._use(factor, {})
        if use.is_whole:  # with any order that it declares
            return as_frame({name: data[name] for name in use.variables}).iloc[:, 0]
        frame = as_frame({name: data[name] for name in use.variables})
        names = TRANSFORMS | {"cbind": lambda *counts: counts} | self.context | dict(frame.items())
        with self.running():
            found = stateful_eval(factor.expr, names, None, None, None)
            if isinstance(found, tuple):
                return found
            # A comparison would turn an empty cell into False.
            outcome = pd.Series(found, frame.index, name=factor.expr)
            return outcome.where(frame.notna().all(axis=1))

    def _known(self) -> str:
        odd = next((name for name in self._columns if not name.isidentifier()), None)
        hint = f" Write such a name inside backticks: `{odd}`." if odd else ""
        return f"Its columns are {listing(list(map(repr, self._columns)), 30)}.{hint}"


def read_formula(
    text: str, given: dict[str, Any], caller: FrameType
) -> tuple[Formula, Any, dict[str, Any]]:
    """The formula, X, and `infer`'s arguments for each row, among which "y" was the data."""
    data = columns_in(given["y"])
    reserved = [name for name in given.values() if isinstance(name, str)]
    from_file = isinstance(given["y"], FileColumns)
    scope = {} if from_file else caller.f_globals | dict(caller.f_locals)
    formula = Formula(text, data, scope, reserved)
    formula.first_row = given["y"].first_row if from_file else 0
    return formula, *formula.split(data, given)


def columns_in(data: Any) -> dict[str, Any]:
    """The columns of a frame of any library, or of a dict, by name."""
    (data,) = in_step(X=data)
    if isinstance(data, Mapping):
        return dict(zip(frames.distinct(data), data.values(), strict=True))
    names, columns = frames.frame_columns(data) or (None, [])
    if names is None:
        raise ValueError("A formula needs its data as a frame or a dict, with named columns.")
    return dict(zip(names.tolist(), columns, strict=True))


def as_frame(columns: Mapping[str, Any], dates: set[str] | None = None) -> Any:
    """Columns as pandas', in which an empty string is missing. Dates become days since 1970.
    `dates` names columns that must hold them, and gains the others that do."""
    found: dict[str, Any] = {}
    for column in as_table(columns).columns:
        values = column.source
        if column.storage == "vector":
            raise ValueError(f"Column {column.name!r} holds lists, which a formula cannot use.")
        if column.storage == "date" or column.name in (dates or ()):
            values, strays = column.dates()
            if len(strays):
                raise ValueError(
                    f"Column {column.name!r} must hold dates such as 2024-12-31, but has "
                    f"{column.quote(int(strays[0]))}."
                )
            if dates is not None:
                dates.add(column.name)
        elif column.storage != "number":
            values = _as_levels(
                column,
                declared=column.ordered
                or isinstance(columns[column.name], pd.Series | pd.Categorical),
            )
        found[column.name] = values
    frame = pd.DataFrame(found, copy=False)
    frame.index = next((c.index for c in columns.values() if hasattr(c, "iloc")), frame.index)
    return frame


def rows_of(columns: Mapping[str, Any], name: str) -> Any:
    """A frame with the rows of one column, but no columns: all that `y ~ 1` needs."""
    column = columns[name]
    return pd.DataFrame(index=column.index if hasattr(column, "iloc") else range(len(column)))


def _as_levels(column: Column, declared: bool) -> Any:
    coded = column.storage == "category"
    distinct, codes = (
        (column.dictionary, column.source) if coded else series.factorize(column.source)
    )
    present = np.array([not series.is_missing(v) and bool(str(v).strip()) for v in distinct], bool)
    codes = np.where(present, present.cumsum() - 1, -1)[codes]
    values = pd.Categorical.from_codes(codes, pd.Index(distinct[present].tolist()), column.ordered)
    if not coded:
        return np.asarray(values)
    return values if declared else values.reorder_categories(values.categories.sort_values())


def _name_of(call: ast.Call) -> str:
    return ast.unparse(call.func)


def _is_callers(name: str, value: Any) -> bool:
    """Whether the caller means its own object, and not a formula's function of the same name."""
    if name not in TRANSFORMS and name not in FUNCTIONS:
        return True
    return callable(value) and not str(getattr(value, "__module__", "")).startswith("patsy")


def _check_habits(node: ast.AST, expr: str, scope: Mapping[str, Any]) -> None:
    if isinstance(node, ast.BitXor):
        raise ValueError(f"In {expr}, ^ is Python's exclusive or. Write a power as **.")
    if not isinstance(node, ast.Call):
        return
    name = _name_of(node)
    if name in scope and callable(scope[name]) and _is_callers(name, scope[name]):
        return
    if name in INSTEAD:
        raise ValueError(f"A formula has no {name}(). {INSTEAD[name]}")
    if name in SPLINES_WITH_A_CONSTANT and all(k.arg != "constraints" for k in node.keywords):
        raise ValueError(f"{expr} repeats the intercept. Give it constraints='center'.")
