"""The user's X as the terms of a model, each with a name."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fastlogit.problem.design import Design, as_design
from fastlogit.problem.frames import as_array, check_names, frame_columns, is_mixed_frame
from fastlogit.problem.series import is_arrow
from fastlogit.runtime.team import Team
from fastlogit.stats.inference.collinearity import Relation
from fastlogit.stats.inference.estimable import check_new_rows
from fastlogit.stats.inference.reading import FILLING, strict_encoder
from fastlogit.stats.inference.variables import AGAINST, EncodedRecipe, Recipe, Term, check_size
from fastlogit.stats.rendering import listing

if TYPE_CHECKING:
    from fastlogit.stats.inference.formula import Formula
    from fastlogit.tables.encoder import TableEncoder


class ModelTerms:
    """Reads X at the fit, and later rows in the same way. `names` leaves out the intercept."""

    def __init__(
        self,
        X: Any,
        names: Sequence[str] | None,
        encoder: Any,
        missing: str,
        team: Team,
        formula: "Formula | None" = None,
    ) -> None:
        self.encoder: TableEncoder | None = None
        self.formula = formula
        if formula is None:
            self.recipe = self._recipe_of(_as_columns(X), names, encoder, missing, team)
        else:
            from fastlogit.stats.inference.formula_recipe import FormulaRecipe

            self.recipe = FormulaRecipe(formula, X, team)
        self.design, self.names = self.recipe.design, self.recipe.names
        self.kept = list(range(len(self.names)))  # the recipe's columns that are in the model
        self.left_out: list[str] = []
        self.notes: list[str] = []
        self.relations: list[
            Relation
        ] = []  # among the recipe's columns, which limit what is estimable
        if self.encoder and (powers := self._idle_powers()):
            self.leave_out(powers)
            names = listing(self.left_out)
            self.notes.append(f"Powers of a column of 0 and 1 are left out as repeats: {names}.")

    @property
    def source_names(self) -> list[str]:
        """What new rows call the variables, if there is no encoder."""
        given = None if self.formula else self.recipe.design.names
        return list(self.recipe.variables if given is None else given)

    @property
    def terms(self) -> list[Term]:
        """Each with its places among `names`."""
        found = (term._replace(columns=self.places(term.columns)) for term in self.recipe.terms)
        return [term for term in found if term.columns]

    @property
    def variables(self) -> dict[str, list[int]]:
        """The places among `names` of all the columns that each variable takes part in."""
        found = {name: self.places(own.columns) for name, own in self.recipe.variables.items()}
        return {name: places for name, places in found.items() if places}

    def places(self, columns: Sequence[int]) -> list[int]:
        """Where some of the recipe's columns are among `names`."""
        places = ((bisect_left(self.kept, j), j) for j in columns)
        return [place for place, j in places if self.kept[place : place + 1] == [j]]

    def leave_out(self, places: Sequence[int]) -> None:
        """Take some of `names` out of the model, which holds their coefficients at 0."""
        gone = {self.kept[place] for place in places}
        self.left_out += [self.names[place] for place in places]
        self.kept = [j for j in self.kept if j not in gone]
        self.names = [self.recipe.names[j] for j in self.kept]
        self.design = self._narrowed(self.recipe.design)

    def leave_out_implied(self, relations: Sequence[Relation]) -> None:
        """Where a whole variable goes, the model is simply one without it, and has no limits."""
        kept = self.kept
        found = [
            r._replace(column=kept[r.column], others=[kept[k] for k in r.others]) for r in relations
        ]
        self.leave_out([relation.column for relation in relations])
        gone = set(self.recipe.columns_of(list(self.recipe.variables.keys() - self.variables)))
        self.relations = [r for r in self.relations + found if r.column not in gone]

    def kin(self, term: Term) -> list[int]:
        """The places of the other terms that are made from any of its variables."""
        own = {self.kept[place] for place in term.columns}
        shared = (
            v.columns for v in self.recipe.variables.values() if not own.isdisjoint(v.columns)
        )
        return self.places(sorted(set().union(*shared) - own))

    def check_any(self, purpose: str) -> None:
        if not self.names:
            raise ValueError(f"The model has only an intercept, so there is no term {purpose}.")

    def title(self, term: Term) -> str:
        """Its name or, if it has only one column, that column's."""
        return self.names[term.columns[0]] if len(term.columns) == 1 else term.name

    def step(self, place: int) -> str:
        """What a rise of 1 in a column is."""
        j, steps = self.kept[place], self.recipe.steps
        said = steps.get(j, f"each unit of {self.names[place]}")
        level, against, reference = said.partition(AGAINST)
        # Where others imply the reference level, the level that went has taken its part.
        for relation in self.relations if against else ():
            gone, _, its_reference = steps.get(relation.column, "").partition(AGAINST)
            if its_reference == reference and j in relation.others:
                return f"{level}{AGAINST}{gone},"
        return said

    def tied_to(self, place: int) -> list[int]:
        """The other columns that must move if this one does."""
        return self.places(self.recipe.tied_to(self.kept[place]))

    def read(self, X: Any, team: Team) -> Design:
        """New rows. Those of a frame or a dict are found by name."""
        X = _as_columns(X)
        if self.formula:
            design = self.recipe.read(X, team)  # type: ignore[attr-defined]
        else:
            design = as_design(self.encoder.transform(X) if self.encoder else self._picked(X), team)
        fitted = self.recipe.design
        if design.names is not None and fitted.names is not None:
            check_names(fitted.names, design.names, "infer")
        if design.shape[1] != fitted.shape[1]:
            raise ValueError(f"X has {design.shape[1]} columns, but the fit had {fitted.shape[1]}.")
        design.check_values()
        check_new_rows(self.relations, design)
        return self._narrowed(design)

    def _idle_powers(self) -> list[int]:
        raised = [(t, {f for f in t.factors if t.factors.count(f) > 1}) for t in self.recipe.terms]
        idle = set(filter(self.recipe.levels, set().union(*(names for _, names in raised))))
        return [j for term, names in raised if names & idle for j in term.columns]

    def _recipe_of(
        self, X: Any, names: Sequence[str] | None, encoder: Any, missing: str, team: Team
    ) -> Recipe:
        if encoder is not None or missing in FILLING or _needs_encoding(X):
            X = self._encode(X, encoder, missing, team)
        design = as_design(X, team).without_repeats()
        width = design.shape[1]
        check_size(width)  # before each term gets a name
        found = self.encoder.get_feature_names_out() if self.encoder else design.names
        given = found if names is None else names
        own = [f"x{j}" for j in range(width)] if given is None else list(map(str, given))
        if len(own) != width:
            raise ValueError(f"names has {len(own)} entries, but X gives {width} terms.")
        return EncodedRecipe(design, own, self.encoder) if self.encoder else Recipe(design, own)

    def _picked(self, X: Any) -> Any:
        """The columns that a plain fit needs, from a dict or a frame that may have more."""
        if _needs_encoding(X) and isinstance(X, Mapping):
            columns = {str(name): column for name, column in X.items()}
        elif (found := frame_columns(X)) and found[0] is not None and not hasattr(X, "sparse"):
            columns = dict(zip(found[0], found[1], strict=True))
        else:
            return X
        if lacking := [name for name in self.source_names if name not in columns]:
            if self.recipe.design.names is None and not isinstance(X, Mapping):
                return X  # the fit's columns had no names, so they go by position
            raise ValueError(f"X lacks the columns {lacking}. Its columns are {list(columns)}.")
        from fastlogit.tables.encoder import TableEncoder

        picked = {name: columns[name] for name in self.source_names}
        kinds = dict.fromkeys(picked, "number")
        encoder = TableEncoder(kinds=kinds, missing="error", sparse=False)
        return encoder.fit(dict.fromkeys(picked, (0, 1))).transform(picked)

    def _encode(self, X: Any, given: Any, missing: str, team: Team) -> Any:
        self.encoder = strict_encoder(given, missing, team.size)
        matrix = self.encoder.fit_transform(X)
        for name, reading in self.encoder.columns_.items():
            if reading.kind == "text" and name not in (self.encoder.kinds or {}):
                raise ValueError(
                    f"Column {name!r} holds free text, which has too many words to give each an "
                    "odds ratio. Leave it out, or give it the kind 'category'."
                )
        return matrix

    def _narrowed(self, design: Design) -> Design:
        if not self.left_out:
            return design
        values = design.values if design.indices is None else design.as_scipy()
        with Team(1) as team:
            return as_design(values[:, self.kept], team)


def _as_columns(X: Any) -> Any:
    """A series or a vector is one column."""
    if is_arrow(X) and hasattr(X, "type"):  # an array, where a table has a schema
        X = as_array(X)
    if len(getattr(X, "shape", ())) != 1:
        return X
    return X.to_frame() if hasattr(X, "to_frame") else X.reshape(-1, 1)


def as_rows(X: Any, terms: ModelTerms) -> Any:
    """In a dict, a single value stands for every row, or makes one if all are single."""
    if hasattr(X, "iloc") and X.ndim == 1 and X.index.isin(terms.source_names[:1]).any():
        X = X.to_dict()  # one row of a frame
    if not isinstance(X, Mapping) or hasattr(X, "toarray"):
        return X
    single = {k for k, v in X.items() if isinstance(v, str) or not hasattr(v, "__len__")}
    n_rows = next((len(v) for k, v in X.items() if k not in single), 1) if single else 0
    return {k: [v] * n_rows if k in single else v for k, v in X.items()}


def _needs_encoding(X: Any) -> bool:
    return not hasattr(X, "toarray") if isinstance(X, Mapping) else is_mixed_frame(X)
