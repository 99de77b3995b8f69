"""The columns of a formula, for the fitted rows and for new or altered ones."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import PandasMaterializer
from formulaic.transforms.contrasts import TreatmentContrasts
from numpy.typing import NDArray

from fastlogit.problem.design import Design, as_design
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.stats.inference.formula import Formula, as_frame, columns_in
from fastlogit.stats.inference.rowwise import dense
from fastlogit.stats.inference.variables import (
    Block,
    Recipe,
    Setting,
    Term,
    Variable,
    check_size,
    quoted,
)
from fastlogit.tables.columns import spread
from fastlogit.tables.encoder import DENSE_SHARE
from fastlogit.tables.matrix import Factor, assemble

# Of a variable's size, for a slope by differences: rounding then costs about 1e-9 of the slope,
# and a one-sided step at the edge of the data about 1e-7.
STEP = 1e-7
LEAST_SIZE = 1e-3  # standard deviations, or the step would vanish at 0
JUMP = 1e-2  # of a column's range: no curve moves so far in such a step
PROBED_VALUES = 1000  # at which a slope is checked for jumps
PROBED_ROWS = 8  # that are made alone, to see that they do not depend on the others


class FormulaRecipe(Recipe):
    def __init__(self, formula: Formula, X: Any, team: Team) -> None:
        _check_complete(X)
        self.formula = formula
        self._frame = pd.DataFrame({name: self._typed(X[name]) for name in X}, copy=False)
        self._subsets: dict[tuple[int, ...], Any] = {}
        self._sound: set[int] = set()  # the terms that are known to go row by row
        self._ranges: dict[str, tuple[float, float, float, Floats]] = {}
        self._smooth: dict[str, bool] = {}
        output = "sparse" if self._is_sparse() else "pandas"
        matrix = self._evaluate(formula.right, self._frame, output=output, na_action="ignore")
        self._spec, names = matrix.model_spec, list(matrix.model_spec.column_names[1:])
        check_size(len(names))
        super().__init__(self._as_design(matrix, team), names)

    def read(self, X: Any, team: Team) -> Design:
        given = columns_in(X)
        if lacking := [name for name in self._frame if name not in given]:
            raise ValueError(f"X lacks the columns {lacking}. Its columns are {list(given)}.")
        new = as_frame({name: given[name] for name in self._frame}, set(self.formula.dates))
        _check_complete(new)
        self._check_row_by_row(range(len(self.terms)))
        frame = pd.DataFrame({name: self._as_fitted(name, new[name]) for name in new}, copy=False)
        return self._as_design(self._evaluate(self._spec, frame), team)

    def values(self, name: str) -> NDArray[Any]:
        levels = self.variable(name).levels
        if levels is None:
            return self._frame[name].to_numpy(np.float64)
        return pd.Index(levels).get_indexer(self._frame[name])

    def is_plain(self, name: str) -> bool:
        (first, *others), plain = self.variables[name].columns, self.formula.uses.get(name)
        return not others and plain is not None and self.names[first] == name

    def tied_to(self, column: int) -> list[int]:
        own = next(term for term in self.terms if column in term.columns)
        variables = set(self._variables_in(own.factors))
        tied = [
            term
            for term in self.terms
            if own.is_within(term)
            or variables.intersection(self._variables_in(set(term.factors) - set(own.factors)))
        ]
        if not all(self.formula.uses[factor].is_whole for factor in own.factors):
            tied += [own] * (column not in self.steps)
        return sorted(j for term in tied for j in term.columns if j != column)

    def altered(self, block: Block, setting: Setting) -> Floats:
        if len(setting) == 1 and self.is_plain(*setting):
            return super().altered(block, setting)
        terms = self._terms_with(setting)
        needed = self._variables_in([f for k in terms for f in self.terms[k].factors])
        rows = block.rows if set(needed).difference(setting) else slice(1)
        frame = self._frame[needed].iloc[rows].reset_index(drop=True)
        for name, value in setting.items():
            one = self._as_fitted(name, pd.Series([value]))
            frame[name] = one.take(np.zeros(len(frame), np.int64)).array
        columns = self._columns(terms, frame)
        if not (finite := np.isfinite(columns).all(axis=1)).all():
            name = self.names[self.columns_of(setting)[finite.argmin()]]
            raise ValueError(f"{name} is not a finite number at {dict(setting)}.")
        return columns

    def slopes(self, block: Block, name: str) -> Floats:
        if name not in self._smooth:
            self._smooth[name] = self._has_slope(name)
        if not self._smooth[name]:
            return np.full((len(self.variables[name].columns), 1), np.nan)
        return self._differences(name, self._frame.iloc[block.rows], STEP)

    def is_linear(self, name: str) -> bool:
        return all(use.is_whole for use in self.formula.uses.values() if name in use.variables)

    def kind(self, name: str) -> str:
        return "date" if name in self.formula.dates else super().kind(name)

    def checked(self, name: str, value: Any) -> Any:
        if name in self.formula.dates and not isinstance(value, Real):
            value = as_frame({name: [value]}, {name})[name].iloc[0]
        return super().checked(name, value)

    def spelling(self, factor: str, power: int) -> str | None:
        return quoted(factor) if factor in self.variables else factor

    def variable_of(self, term: Term) -> str | None:
        names = self._variables_in(term.factors)
        alone = len(term.factors) == len(term.columns) == len(names) == 1
        return names[0] if alone else None

    def _is_indicator(self, name: str) -> bool:
        return bool(np.isin(self.values(name), [0, 1]).all())

    def _typed(self, column: Any) -> Any:
        """Numbers as floats, whose powers do not overflow, and levels without those not seen."""
        uses = {e: use for e, use in self.formula.uses.items() if column.name in use.variables}
        column = column.reset_index(drop=True).infer_objects()
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.remove_unused_categories()
        if column.dtype.kind not in "biuf":  # formulaic is quickest with codes
            return column.astype("category") if all(u.is_whole for u in uses.values()) else column
        if column.dtype.kind == "b":
            return column.copy()
        named = any(use.is_whole and use.is_code for use in uses.values())
        return column.astype(np.int64 if named and not (column % 1).any() else np.float64).copy()

    def _is_category(self, name: str) -> bool:
        uses = self.formula.uses.values()
        named = any(use.is_whole and use.is_code and use.variables == [name] for use in uses)
        return named or self._frame[name].dtype.kind not in "biuf"

    def _is_sparse(self) -> bool:
        """Also refuses too many levels, before each has been given a column."""
        widths = dict.fromkeys(self.formula.uses, 1)
        for expr, use in self.formula.uses.items():
            if use.is_whole and self._is_category(name := use.variables[0]):
                widths[expr] = self._frame[name].nunique() - 1
                if not widths[expr]:
                    level = self._frame[name].iloc[:1].tolist()[0]
                    raise ValueError(
                        f"Column {name!r} is {level!r} in every fitted row. Take it out of the "
                        "formula."
                    )
        terms = self.formula.right
        width = sum(math.prod(widths[factor.expr] for factor in term.factors) for term in terms)
        check_size(width - 1)
        return len(terms) < DENSE_SHARE * width

    def _evaluate(self, spec: Any, frame: Any, **options: Any) -> Any:
        materializer = PandasMaterializer(frame, context=self.formula.context)
        with self.formula.running():
            matrix = materializer.get_model_matrix(spec, **options)
        for expr, factor in materializer.factor_cache.items():
            if factor.metadata.kind.value == "categorical":  # whose empty cells get no column
                empty = np.asarray(pd.isna(factor.values.__wrapped__))
                if empty.any():
                    raise ValueError(f"{expr} has no value in row {empty.argmax()}.")
        return matrix

    def _as_design(self, matrix: Any, team: Team) -> Design:
        """Without the intercept."""
        names, values = matrix.model_spec.column_names[1:], matrix.__wrapped__
        if matrix.model_spec.output == "sparse":
            values = values[:, 1:]
        else:
            columns = [column.to_numpy() for _, column in values.items()][1:]
            for name, column in zip(names, columns, strict=True):
                if column.dtype.kind not in "biuf":
                    raise ValueError(f"{name} is not a number. If it is a category, use C().")
            each = [(j,) for j in range(len(columns))]
            values = assemble([Factor(1, c) for c in columns], each, len(values), False, team)
        design = as_design(values, team)
        design.names = np.array(names, object)
        design.check_values()
        return design

    def _learn(self) -> None:
        for term, places in list(self._spec.term_indices.items())[1:]:
            factors = tuple(factor.expr for factor in term.factors)
            self.terms.append(Term(":".join(factors), [j - 1 for j in places], factors))
        codings = {factor.expr: own for factor, own in self._spec.factor_contrasts.items()}
        for name in self._frame:
            columns = [j for k in self._terms_with([name]) for j in self.terms[k].columns]
            levels = None
            if self._is_category(name):
                levels = pd.Categorical(self._frame[name]).categories.tolist()
            self.variables[name] = Variable(columns, levels)
        for expr, coding in codings.items():
            use, levels = self.formula.uses[expr], list(coding.levels)
            if not isinstance(coding.contrasts, TreatmentContrasts):
                continue
            base = coding.contrasts.base if coding.contrasts.base in levels else levels[0]
            name, others = (
                use.variables[0] if use.is_whole else expr,
                [v for v in levels if v != base],
            )
            if use.is_whole:
                self.variables[name] = self.variables[name]._replace(levels=[base, *others])
            for term in self.terms:
                if term.factors == (expr,) and len(term.columns) == len(others):
                    for j, level in zip(term.columns, others, strict=True):
                        self.steps[j] = f"{name}={level}, in place of {name}={base},"

    def _as_fitted(self, name: str, column: Any) -> Any:
        """New values, in the type that the variable had."""
        kind = self._frame[name].dtype
        if self.variables[name].levels is None:
            if column.dtype.kind not in "biuf" or (
                kind == "bool" and not column.isin([0, 1]).all()
            ):
                wanted = "true or false" if kind == "bool" else "numbers"
                raise ValueError(f"Column {name!r} must hold {wanted}, as it did at the fit.")
            return pd.Series(column.to_numpy(kind))
        codes, distinct = pd.factorize(column)
        levels = pd.Series([self.checked(name, value) for value in distinct], dtype=kind)
        return levels.take(codes).reset_index(drop=True)

    def _variables_in(self, factors: Any) -> list[str]:
        return list(dict.fromkeys(v for f in factors for v in self.formula.uses[f].variables))

    def _terms_with(self, names: Sequence[str] | Mapping[str, Any]) -> tuple[int, ...]:
        used = (self._variables_in(term.factors) for term in self.terms)
        return tuple(k for k, own in enumerate(used) if any(name in own for name in names))

    def _columns(self, terms: tuple[int, ...], frame: Any) -> Floats:
        """Those of some terms, as (columns, rows)."""
        if not terms:
            return np.empty((0, 1))
        self._check_row_by_row(terms)
        if terms not in self._subsets:
            self._subsets[terms] = self._spec.subset([self._spec.terms[k + 1] for k in terms])
        matrix = self._evaluate(self._subsets[terms], frame.reset_index(drop=True))
        return np.asarray(dense(matrix.__wrapped__), np.float64).T

    def _check_row_by_row(self, terms: Sequence[int]) -> None:
        """Code such as `x - x.mean()` would mean something else for other rows."""
        for k in set(terms) - self._sound:
            term = self.terms[k]
            self._sound.add(k)
            if all(self.formula.uses[factor].is_whole for factor in term.factors):
                continue
            values = [self.values(name) for name in self._variables_in(term.factors)]
            ends = [int(end(own)) for own in values for end in (np.argmin, np.argmax)]
            for row in [*ends, *spread(len(self._frame), PROBED_ROWS).tolist()]:
                fitted = Block(self.design, row, row + 1).columns(term.columns)
                try:
                    alone = self._columns((k,), self._frame.iloc[row : row + 1])
                except ValueError:
                    alone = np.full(fitted.shape, np.nan)
                if not np.allclose(alone, fitted, 1e-9, 1e-12):
                    self._sound.remove(k)
                    raise ValueError(
                        f"A row's {term.name} depends on the other rows, so it cannot be made for "
                        "new or altered ones. Use center(), scale() or bs(), which remember the "
                        "fitted rows, or write the numbers into the formula."
                    )

    def _differences(self, name: str, frame: Any, step: float) -> Floats:
        """Central ones, but never beyond the data, where a spline or a logarithm may end."""
        if name not in self._ranges:
            values = self.values(name)
            extents = [np.ptp(self._column(j)) for j in self.variables[name].columns]
            self._ranges[name] = values.min(), values.max(), values.std(), np.c_[extents]
        (least, most, deviation, spans), values = self._ranges[name], frame[name].to_numpy()
        sizes = np.abs(values).clip(LEAST_SIZE * deviation, deviation)
        if least > 0:  # a logarithm's curve is as tight as its argument is small
            sizes = np.minimum(sizes, 10 * values)
        steps = np.maximum(step * sizes, np.spacing(np.abs(values)))
        ends = np.maximum(values - steps, least), np.minimum(values + steps, most)
        terms = self._terms_with([name])
        low, high = (self._columns(terms, frame.assign(**{name: end})) for end in ends)
        return np.where(np.abs(high - low) > JUMP * spans, np.nan, high - low) / (ends[1] - ends[0])

    def _has_slope(self, name: str) -> bool:
        """A step, as in `I(age > 65)`, has none: nothing changes, or all at once."""
        rows = np.unique(self.values(name), return_index=True)[1]
        frame = self._frame.iloc[rows[[0, *spread(len(rows), PROBED_VALUES), -1]]]
        fine, coarse = (self._differences(name, frame, step) for step in (STEP, 16 * STEP))
        sizes = np.abs(coarse).mean(axis=1, keepdims=True)
        if not (np.abs(fine - coarse) <= 0.01 * (np.abs(coarse) + sizes)).all():
            return False
        size_of = dict(zip(self.variables[name].columns, sizes[:, 0], strict=True))
        terms = [self.terms[k] for k in self._terms_with([name])]
        return all(
            any(size_of[j] for j in term.columns) for term in terms if len(term.factors) == 1
        ) and bool(sizes.any())


def _check_complete(frame: Any) -> None:
    for name, column in frame.items():
        if (empty := column.isna().to_numpy()).any():
            raise ValueError(
                f"Column {name!r} is empty (NaN) in {empty.sum():,} of its rows, first in row "
                f"{empty.argmax()}. Fill those cells, or fit with missing='drop'."
            )
