"""The columns of a formula, for the fitted rows and for new or altered ones."""

import math
from collections import Counter, defaultdict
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
from fastlogit.stats.inference.formula import Formula, as_frame, columns_in, rows_of
from fastlogit.stats.inference.rowwise import BLOCK_NUMBERS, dense
from fastlogit.stats.inference.variables import (
    AGAINST,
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
        typed = {name: self._typed(X[name]) for name in X}
        self._frame = pd.DataFrame(typed, pd.RangeIndex(len(X)), copy=False)
        self._subsets: dict[tuple[int, ...], Any] = {}
        self._sound: set[int] = set()  # the terms that are known to go row by row
        self._ranges: dict[str, tuple[float, float, float, Floats]] = {}
        self._smooth: dict[str, bool] = {}
        sparse, (intercept, *self._parsed) = self._is_sparse(), formula.right
        # A number that is only a column needs no code, and formulaic would copy it twice.
        self._lone = self._lone_numbers()
        self._plain = set() if sparse else self._lone
        for name in set(X) - self._plain:  # these are needed again, and the user's may change
            self._frame[name] = self._frame[name].copy()
        coded = [term for term in self._parsed if _name_of(term) not in self._plain]
        options = {"output": "sparse" if sparse else "pandas", "na_action": "ignore"}
        matrix = self._evaluate([intercept, *coded], self._frame, **options)
        self._spec = matrix.model_spec
        names: list[str] = []
        made = {row.term: row.columns for row in self._spec.structure}
        self._spans = []  # of each term's columns
        for term in self._parsed:
            own = made.get(term, [_name_of(term)])
            self._spans.append(range(len(names), len(names) + len(own)))
            names += own
        check_size(len(names))
        super().__init__(self._as_design(matrix, self._frame, names, team), names)

    def read(self, X: Any, team: Team) -> Design:
        given = columns_in(X)
        if lacking := [name for name in self._frame if name not in given]:
            raise ValueError(f"X lacks the columns {lacking}. Its columns are {list(given)}.")
        if not self.names:
            return self._as_design(None, rows_of(given, next(iter(given))), [], team)
        new = as_frame({name: given[name] for name in self._frame}, set(self.formula.dates))
        _check_complete(new)
        self._check_row_by_row(range(len(self.terms)))
        frame = pd.DataFrame({name: self._as_fitted(name, new[name]) for name in new}, copy=False)
        return self._as_design(self._evaluate(self._spec, frame), frame, self.names, team)

    def values(self, name: str) -> NDArray[Any]:
        levels = self.variable(name).levels
        if name in self._plain:  # which was not copied
            return super().values(name)
        if levels is None:
            return self._frame[name].to_numpy(np.float64)
        return pd.Index(levels).get_indexer(self._frame[name])

    def is_plain(self, name: str) -> bool:
        return name in self._lone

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
        column = column.reset_index(drop=True).infer_objects()
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column.cat.remove_unused_categories()
        if column.dtype.kind not in "biuf":  # formulaic is quickest with codes
            return column.astype("category") if self.is_linear(column.name) else column
        if column.dtype.kind == "b":
            return column
        named = column.name in self.formula.categories
        kind = np.int64 if named and not (column % 1).any() else np.float64
        return column if column.dtype == kind else column.astype(kind)

    def _lone_numbers(self) -> set[str]:
        """Those that are a term on their own, and in no other."""
        terms = Counter(
            v for t in self._parsed for f in t.factors for v in self._variables_in([f.expr])
        )
        lone = (_name_of(term) for term in self._parsed if len(term.factors) == 1)
        return {name for name in lone if terms[name] == 1 and not self._is_category(name)}

    def _is_category(self, name: str) -> bool:
        return name in self.formula.categories or self._frame[name].dtype.kind not in "biuf"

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

    def _as_design(self, matrix: Any, frame: Any, names: list[str], team: Team) -> Design:
        """Without the intercept."""
        if not names:
            return Design((len(frame), 0), np.empty((len(frame), 0)), sound=True)
        values = matrix.__wrapped__
        if matrix.model_spec.output == "sparse":
            values = values[:, 1:]
        else:
            columns = [
                (frame if name in self._plain else values)[name].to_numpy() for name in names
            ]
            for name, column in zip(names, columns, strict=True):
                if column.dtype.kind not in "biuf":
                    raise ValueError(f"{name} is not a number. If it is a category, use C().")
            each = [(j,) for j in range(len(columns))]
            values = assemble([Factor(1, c) for c in columns], each, len(frame), False, team)
        design = as_design(values, team)
        design.names = np.array(names, object)
        if not np.isfinite(design.values).all():
            row, column, _ = design.largest_value()
            raise ValueError(f"{names[column]} is not a finite number in row {row}.")
        design.sound = True
        return design

    def _learn(self) -> None:
        for term, span in zip(self._parsed, self._spans, strict=True):
            self.terms.append(Term(_name_of(term), span, tuple(f.expr for f in term.factors)))
        columns_of: dict[str, list[int]] = defaultdict(list)
        for term in self.terms:
            for name in self._variables_in(term.factors):
                columns_of[name].extend(term.columns)
        codings = {factor.expr: own for factor, own in self._spec.factor_contrasts.items()}
        for name in self._frame:
            levels = None
            if self._is_category(name):
                levels = pd.Categorical(self._frame[name]).categories.tolist()
            self.variables[name] = Variable(columns_of[name], levels)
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
                        self.aliases[f"{name}={level}"] = j
                        self.steps[j] = f"{name}={level}{AGAINST}{name}={base},"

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
        self._check_row_by_row(terms)
        coded = tuple(k for k in terms if self.terms[k].name not in self._plain)
        made: Any = iter(())
        if coded:
            if coded not in self._subsets:
                self._subsets[coded] = self._spec.subset([self._parsed[k] for k in coded])
            matrix = self._evaluate(self._subsets[coded], frame.reset_index(drop=True))
            made = iter(np.asarray(dense(matrix.__wrapped__), np.float64).T)
        columns = [
            next(made) if k in coded else frame[self.terms[k].name].to_numpy(np.float64)
            for k in terms
            for _ in self.terms[k].columns
        ]
        return np.array(columns) if columns else np.empty((0, 1))

    def _check_row_by_row(self, terms: Sequence[int]) -> None:
        """Code such as `x - x.mean()` would mean something else for other rows."""
        for k in set(terms) - self._sound:
            term = self.terms[k]
            self._sound.add(k)
            if all(self.formula.uses[factor].is_whole for factor in term.factors):
                continue
            values = [self.values(name) for name in self._variables_in(term.factors)]
            ends = [int(end(own)) for own in values for end in (np.argmin, np.argmax)]
            # Some rows are made alone, and then every row in other company and in another order.
            n_rows = len(self._frame)
            length = max(min(n_rows // 2, BLOCK_NUMBERS // max(len(term.columns), 1)), 1)
            runs = [(row, row + 1) for row in [*ends, *spread(n_rows, PROBED_ROWS).tolist()]]
            runs += [(row, min(row + length, n_rows)) for row in range(0, n_rows, length)]
            frame = self._frame[self._variables_in(term.factors)]
            for start, stop in runs:
                fitted = Block(self.design, start, stop).columns(term.columns)[:, ::-1]
                try:
                    alone = self._columns((k,), frame.iloc[start:stop].iloc[::-1])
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
        if len(rows) == 1:
            return False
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


def _name_of(term: Any) -> str:
    return ":".join(factor.expr for factor in term.factors)


def _check_complete(frame: Any) -> None:
    for name, column in frame.items():
        if (empty := column.isna().to_numpy()).any():
            raise ValueError(
                f"Column {name!r} is empty (NaN) in {empty.sum():,} of its rows, first in row "
                f"{empty.argmax()}. Fill those cells or drop the rows."
            )
