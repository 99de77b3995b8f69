"""The variables behind a model's columns.

A variable is what the user measured, such as `rank`. A term is a run of columns that stand or fall
together, such as the three of `gpa:rank`. A recipe knows both, and can make the columns again with
some variables set to other values.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlogit.problem.design import Design
from fastlogit.runtime.types import Floats
from fastlogit.solvers.cholesky import MAX_SIDE
from fastlogit.stats.inference.rowwise import dense
from fastlogit.stats.rendering import listing
from fastlogit.tables.cells import level_name, plain_numbers

if TYPE_CHECKING:
    from fastlogit.tables.encoder import TableEncoder
    from fastlogit.tables.encodings import ColumnEncoding

Setting = Mapping[str, Any]  # a value for some variables, as `Recipe.checked` gives it
AGAINST = ", in place of "  # in the step of a level
FIRST_ROWS = 64  # which show at little cost that most numbers are not just 0 and 1


def check_size(n_columns: int, n_classes: int = 2) -> None:
    size = (n_columns + 1) * (n_classes if n_classes > 2 else 1)
    if size > MAX_SIDE:
        classes = f" and {n_classes:,} classes" if n_classes > 2 else ""
        raise ValueError(
            f"{n_columns:,} columns{classes} make {size:,} coefficients; the limit for inference "
            f"is {MAX_SIDE:,}. Leave columns out, or merge rare levels or classes."
        )


def quoted(name: str) -> str:
    """A column's name as a formula has it."""
    return name if name.isidentifier() else f"`{name}`"


class Variable(NamedTuple):
    columns: list[int]  # all that it takes part in
    levels: list[Any] | None = None  # a category's, with the reference first


class Term(NamedTuple):
    name: str
    columns: Sequence[int]
    factors: tuple[str, ...]  # that it multiplies; a power repeats one

    def is_within(self, other: "Term") -> bool:
        """Whether `other` is this term times something."""
        longer = len(self.factors) < len(other.factors)
        return longer and Counter(self.factors) < Counter(other.factors)


class Block:
    """A run of a design's rows, from which columns are quick to take."""

    def __init__(self, design: Design, start: int, stop: int) -> None:
        part = design.run(start, stop)
        self.rows, self.size = slice(start, start + part.shape[0]), part.shape[0]
        self.values = part.values if part.indices is None else part.as_scipy().tocsc()

    def columns(self, places: Sequence[int]) -> Floats:
        """A copy, as (columns, rows)."""
        return np.ascontiguousarray(dense(self.values[:, list(places)]).T, np.float64)


class Recipe:
    """Of a matrix, each of whose columns is a variable. Subclasses know more."""

    def __init__(self, design: Design, names: list[str]) -> None:
        self.design, self.names = design, names
        self.variables: dict[str, Variable] = {}
        self.terms: list[Term] = []
        self.steps: dict[int, str] = {}  # what a rise of 1 in a column is, unless just "each unit"
        self.aliases: dict[str, int] = {}  # other names of some columns
        self._learn()

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            known = listing(list(map(repr, self.variables)), 30)
            raise ValueError(f"The model has no variable {name!r}. It has {known}.")
        return self.variables[name]

    def values(self, name: str) -> NDArray[Any]:
        """A variable in each row: a number, or a category's position among its levels."""
        return self._column(self.variable(name).columns[0])

    def levels(self, name: str) -> list[Any] | None:
        """A category's levels, the reference first; 0 and 1 for a number that has no others."""
        if (levels := self.variable(name).levels) is not None:
            return levels
        return [0, 1] if self._is_indicator(name) else None

    def label(self, name: str, level: Any) -> str:
        """What a table calls the change from a variable's reference to this level."""
        return name if self.variables[name].levels is None else f"{name}={level}"

    def checked(self, name: str, value: Any) -> Any:
        """The user's value for a variable, as one of its levels or as a float."""
        levels = self.variable(name).levels
        if levels is None:
            if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
                raise ValueError(f"{name!r} must be set to a finite number, not to {value!r}.")
            return float(value)
        for same in (lambda v: v, level_name):
            for level in levels:
                if same(level) == same(value):
                    return level
        known = listing(list(map(repr, levels)), 30)
        raise ValueError(f"{name!r} has no level {value!r}. Its levels are {known}.")

    def columns_of(self, names: Sequence[str] | Setting) -> list[int]:
        return sorted({j for name in names for j in self.variables[name].columns})

    def is_plain(self, name: str) -> bool:
        """Whether a variable is one column, which nothing else is made from."""
        return len(self.variables[name].columns) == 1

    def is_linear(self, name: str) -> bool:
        """Whether the log-odds are a straight line in a number, if the others stay as they are."""
        return all(term.factors.count(name) < 2 for term in self.terms)

    def kind(self, name: str) -> str:
        """As TableEncoder would call it."""
        return "number" if self.variables[name].levels is None else "category"

    def variable_of(self, term: Term) -> str | None:
        """The number of which a term is a function, if it is one column and uses no other."""
        name, *others = set(term.factors)
        return (
            name if not others and name in self.variables and self.kind(name) == "number" else None
        )

    def spelling(self, factor: str, power: int) -> str | None:
        """A power of a factor as a formula has it; None if it is not a column of the data."""
        return quoted(factor) if power == 1 else f"I({quoted(factor)}**{power})"

    def tied_to(self, column: int) -> list[int]:
        """The other columns that must move if this one does."""
        return []

    def altered(self, block: Block, setting: Setting) -> Floats:
        """`columns_of(setting)` under that setting, as (columns, rows). If all rows are alike,
        one may stand for them."""
        names = sorted(setting, key=lambda name: self.variables[name].columns)
        return np.array([setting[name] for name in names], np.float64)[:, None]

    def slopes(self, block: Block, name: str) -> Floats:
        """The derivative in a number of each of its columns, laid out as by `altered`."""
        return np.ones((1, 1))

    def _learn(self) -> None:
        for j, name in enumerate(self.names):
            self._add_column(name, j)

    def _add_column(self, name: str, j: int) -> None:
        name = f"{name} ({j})" if name in self.variables else name
        self.variables[name] = Variable([j])
        self.terms.append(Term(name, [j], (name,)))

    def _column(self, j: int, stop: int | None = None) -> Floats:
        if self.design.indices is None:
            return np.asarray(self.design.values[:stop, j], np.float64)
        return self._whole.columns([j])[0, :stop]

    @cached_property
    def _whole(self) -> Block:
        return Block(self.design, 0, self.design.shape[0])

    def _is_indicator(self, name: str) -> bool:
        return self._holds_only(self.variables[name].columns[0], [0.0, 1.0])

    def _holds_only(self, j: int, values: list[float]) -> bool:
        return all(np.isin(self._column(j, stop), values).all() for stop in (FIRST_ROWS, None))


class EncodedRecipe(Recipe):
    """Of a TableEncoder. Each column is a product of the first ones, so X is not needed again."""

    def __init__(self, design: Design, names: list[str], encoder: "TableEncoder") -> None:
        self._encoder = encoder
        self._factors: list[tuple[int, ...]] = [(j,) for j in range(len(names))]
        # The columns that say a variable's value, and how they do.
        self._own: dict[str, tuple[list[int], ColumnEncoding]] = {}
        super().__init__(design, names)

    def values(self, name: str) -> NDArray[Any]:
        if name not in self._own:
            return super().values(name)
        own, encoding = self._own[name]
        if encoding.kind == "category":
            return sum(k * self._column(j) for k, j in enumerate(own, 1)).astype(np.int64)  # type: ignore[union-attr]
        column = self._column(own[0])
        return column if encoding.scale is None else column * encoding.scale + encoding.mean

    def label(self, name: str, level: Any) -> str:
        variable = self.variables[name]
        place = 0 if variable.levels is None else variable.levels.index(level) - 1
        return self.names[variable.columns[place]]

    def checked(self, name: str, value: Any) -> Any:
        if name in self._own and self._own[name][1].kind == "date" and not isinstance(value, Real):
            from fastlogit.tables.columns import as_table

            value = self._own[name][1].values(as_table({name: [value]}).columns[0])[0][0]
        return super().checked(name, value)

    def spelling(self, factor: str, power: int) -> str | None:
        if factor not in self._own or self._own[factor][1].n_empty:
            return None
        levels = self.variables[factor].levels
        coded = levels is not None and plain_numbers(levels) is not None
        return f"C({quoted(factor)})" if coded else super().spelling(factor, power)

    def tied_to(self, column: int) -> list[int]:
        own = Counter(self._factors[column])
        return [j for j, factors in enumerate(self._factors) if own < Counter(factors)]

    def altered(self, block: Block, setting: Setting) -> Floats:
        fixed: dict[int, float] = {}
        for name in sorted(setting, key=lambda name: name not in self._own):  # flags come last
            fixed |= self._coded(name, setting[name])
        return self._products(block, [self._factors[j] for j in self.columns_of(setting)], fixed)

    def columns_of(self, names: Sequence[str] | Setting) -> list[int]:
        flags = (j for name in names if name in self._own for j in self._own[name][0])
        return sorted({*super().columns_of(names), *flags})

    def slopes(self, block: Block, name: str) -> Floats:
        own = self.variables[name].columns[0]
        made = [self._factors[j] for j in self.variables[name].columns]
        rests = [f[: f.index(own)] + f[f.index(own) + 1 :] for f in made]
        return self._products(block, rests, {}) * [[factors.count(own)] for factors in made]

    def _coded(self, name: str, value: Any) -> dict[int, float]:
        variable = self.variables[name]
        if name not in self._own:
            return {variable.columns[0]: value}
        own, encoding = self._own[name]
        if variable.levels is not None:
            return {j: float(k == variable.levels.index(value)) for k, j in enumerate(own, 1)}
        if encoding.scale is not None:
            value = (value - encoding.mean) / encoding.scale
        return dict.fromkeys(own, 0.0) | {own[0]: value}  # a cell with a number is not flagged

    def _products(
        self, block: Block, products: list[tuple[int, ...]], fixed: dict[int, float]
    ) -> Floats:
        rest = list({j for factors in products for j in factors}.difference(fixed))
        found: dict[int, Any] = fixed | dict(zip(rest, block.columns(rest), strict=True))
        out = np.ones((len(products), block.size if rest else 1))
        for row, factors in zip(out, products, strict=True):
            for j in factors:
                row *= found[j]
        return out

    def _is_indicator(self, name: str) -> bool:
        if name not in self._own:
            return super()._is_indicator(name)
        own, encoding = self._own[name]
        values = [0.0, 1.0] + [encoding.mean] * (encoding.n_empty > 0)
        return self._holds_only(own[0], [self._coded(name, value)[own[0]] for value in values])

    def _learn(self) -> None:
        groups: list[range] = []  # the columns of each number, category and flag
        titles: list[str] = []
        for name, encoding in self._encoder.columns_.items():
            start = groups[-1].stop if groups else 0
            for place, (names, role) in enumerate(encoding.factors()):
                first = groups[-1].stop if groups else 0
                groups.append(range(first, first + len(names)))
                titles.append(self.names[first] if role == "flag" else name)
                for j in groups[-1]:
                    if step := _step(self.names[j], encoding, is_flag=place > 0):
                        self.steps[j] = step
            self._add_variables(encoding, list(range(start, groups[-1].stop if groups else 0)))
        self.terms, first = [], 0
        for term in self._encoder.terms_:
            made = list(product(*(groups[k] for k in term)))
            self._factors[first : first + len(made)] = made
            factors = tuple(titles[k] for k in term)
            title = " * ".join(f if n == 1 else f"{f}^{n}" for f, n in Counter(factors).items())
            self.terms.append(Term(title, range(first, first := first + len(made)), factors))
        users = defaultdict(list)
        for j in range(groups[-1].stop if groups else 0, first):
            for factor in set(self._factors[j]):
                users[factor].append(j)
        for variable in self.variables.values():
            variable.columns.extend(sorted(j for own in variable.columns for j in users[own]))
        for j in range(first, len(self.names)):  # words
            self._add_column(self.names[j], j)

    def _add_variables(self, encoding: "ColumnEncoding", own: list[int]) -> None:
        name = encoding.name
        if own and encoding.kind == "category":
            levels = [encoding.reference, *encoding.levels] + [""] * encoding.flagged
            self._own[name], self.variables[name] = (own, encoding), Variable(own.copy(), levels)
            return
        if own and encoding.kind != "vector":
            self._own[name], self.variables[name] = (own, encoding), Variable(own[:1])
            own = own[1:]
        self.variables |= {self.names[j]: Variable([j]) for j in own}


def _step(name: str, encoding: "ColumnEncoding", is_flag: bool) -> str | None:
    if is_flag:
        return f"an empty cell in {encoding.name}" if name.endswith(" is empty") else name
    if encoding.reference is not None:
        return f"{name}{AGAINST}{encoding.name}={encoding.reference},"
    if encoding.scale is not None and encoding.kind != "vector":
        return f"each standard deviation of {name}"
    return f"each day of {name}" if encoding.kind == "date" else None
