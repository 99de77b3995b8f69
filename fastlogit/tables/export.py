"""A fitted table encoder, as scikit-learn's ColumnTransformer.

That reads only tidy cells. It is set to raise for any other, rather than to read it differently.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastlogit.base.estimator import no_equal
from fastlogit.tables.encodings import ColumnEncoding

INSTEAD = "Export the model alone, with model_.to_sklearn(), and give it this encoder's matrix."
TRUTH = {"false": False, "true": True}


def exported_encoder(encoder: Any) -> Any:
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.frozen import FrozenEstimator

    if any(len(term) > 1 for term in encoder.terms_):
        raise no_equal("these products of columns", INSTEAD)
    named = hasattr(encoder, "feature_names_in_")
    steps, words = [], []
    cells: dict[str, Any] = {}  # two rows to fit it to
    for place, (name, encoding) in enumerate(encoder.columns_.items()):
        key, cells[name] = name if named else place, [0.0, 0.0]
        if encoding.kind != "text" and not encoding.factors():
            continue
        if unequal := _unequal(encoding):
            raise no_equal(f"column {name!r}, which {unequal}", INSTEAD)
        if encoding.kind == "text":
            frozen = FrozenEstimator(encoding.vectorizer.to_sklearn())
            words.append((f"text{place}", frozen, key))
            cells[name] = ["", ""]
        elif encoding.kind == "category":
            one_hot = _one_hot(encoding)
            steps.append((f"category{place}", one_hot, [key]))
            cells[name] = one_hot.categories[0][:1] * 2
        else:
            own = _number_steps(encoding, encoder.missing)
            steps += [(f"{job}{place}", step, [key]) for job, step in own]
            # Fitted to these two, each step learns the mean and the deviation that we have.
            cells[name] = [encoding.mean + sign * (encoding.scale or 0) for sign in (-1, 1)]
    frame = pd.DataFrame(cells)
    theirs = ColumnTransformer([*steps, *words], sparse_threshold=float(encoder.sparse_))
    return theirs.fit(frame if named else frame.to_numpy(object))


def _unequal(encoding: ColumnEncoding) -> str | None:
    if encoding.kind in ("date", "vector"):
        return f"is a {encoding.kind}"
    if encoding.limits is not None:
        return "has outliers that are clipped, as they are not with clip=False"
    if encoding.words or (encoding.kind == "number" and encoding.decimal != "."):
        return "has words or decimal commas among its numbers"
    if encoding.weight != 1 or encoding.blank:
        return "was scaled for a stream, or was wholly empty"
    return None


def _one_hot(encoding: ColumnEncoding) -> Any:
    from sklearn.preprocessing import OneHotEncoder

    names = [encoding.reference] * (encoding.reference is not None) + encoding.levels
    levels: list[Any] = names
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", str(name)) for name in names):
        levels = list(map(int, levels))
    elif set(names) <= TRUTH.keys():
        levels = [TRUTH[name] for name in levels]
    dropped = None if encoding.reference is None else levels[:1]
    if dropped and not isinstance(levels[0], str) and levels[1:] == sorted(levels[1:]):
        levels = sorted(levels)  # as numbers must be
    return OneHotEncoder(categories=[levels + [np.nan] * encoding.flagged], drop=dropped)


def _number_steps(encoding: ColumnEncoding, missing: str) -> Iterator[tuple[str, Any]]:
    from sklearn.impute import MissingIndicator, SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    steps = [SimpleImputer()] * (missing != "error")
    steps += [StandardScaler()] * (encoding.scale is not None)
    yield "number", make_pipeline(*steps) if steps else "passthrough"
    if encoding.flagged:
        yield "empty", MissingIndicator(features="all")
