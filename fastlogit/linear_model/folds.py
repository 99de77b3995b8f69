"""The rows that each fold of a cross-validation trains and tests on."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from fastlogit.linear_model.copies import originals
from fastlogit.linear_model.held_out import TermBlock
from fastlogit.problem.design import Design
from fastlogit.problem.frames import as_array
from fastlogit.problem.labels import encode_labels
from fastlogit.problem.targets import Targets
from fastlogit.problem.vectors import check_length
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Indices

Fold = tuple[Indices, Indices]
USUAL_FOLDS = 5


def folds_of(
    model: Any,
    X: Any,
    y: Any,
    groups: Any,
    design: Design,
    targets: Targets,
    blocks: Sequence[TermBlock],
    seed: int,
    team: Team,
) -> dict[int, Fold]:
    """Those of a model's `cv` whose training rows have something to learn, by number."""
    if model.cv is None or isinstance(model.cv, Integral):
        first_word = blocks[0].start if blocks else 0
        folds = drawn_folds(model.cv, design, targets, groups, first_word, seed, team)
    else:
        if targets.multilabel and hasattr(model.cv, "split"):
            y = targets.values.toarray()  # the one form that every splitter takes
        rows = np.empty((design.shape[0], 0)) if X is design else X
        folds = given_folds(model.cv, rows, y, groups, design.shape[0])
    kept = {
        k: (train, test)
        for k, (train, test) in enumerate(folds)
        if targets.learnable_from(train, model.class_weight).any()
    }
    if not kept:
        raise ValueError("No fold of cv has two classes with weight among its training rows.")
    return kept


def drawn_folds(
    cv: Any, design: Design, targets: Targets, groups: Any, first_word: int, seed: int, team: Team
) -> list[Fold]:
    """`cv` shuffled, stratified folds that keep whole the groups, or else the sets of copies.

    If the columns from `first_word` on are a table's texts, rows that agree in those are copies.
    """
    n_rows = design.shape[0]
    rows = np.arange(n_rows) if targets.weights is None else np.flatnonzero(targets.weights)
    if groups is not None:
        groups = as_array(groups).ravel()
        check_length("groups", groups, n_rows)
    count = USUAL_FOLDS if cv is None else int(cv)
    if cv is None:  # nobody asked for more folds than can be filled
        most = len(rows if groups is None else encode_labels(groups[rows], "groups")[0])
        count = max(min(count, most), 2)
    if not 2 <= count <= len(rows):
        raise ValueError(
            f"cv must be from 2 to the number of rows (n_samples={len(rows)}), not {cv}."
        )
    strata, rng = strata_of(targets)[rows], np.random.default_rng(seed % 2**64)
    if groups is None:
        firsts = _first_copies(design, rows, strata, first_word, team)
        fold_of = _turns(strata, firsts, count, rng) % count
    else:
        fold_of = _grouped(strata, groups[rows], count, rng)
    return [(rows[fold_of != k], rows[fold_of == k]) for k in range(count)]


def drawn_share(
    share: float, design: Design, targets: Targets, first_word: int, seed: int, team: Team
) -> NDArray[np.bool_]:
    """Whether each row is in a test fold of about that share, drawn as `drawn_folds` draws one."""
    strata, rng = strata_of(targets), np.random.default_rng(seed % 2**64)
    firsts = _first_copies(design, np.arange(len(strata)), strata, first_word, team)
    turns = _turns(strata, firsts, 2, rng)
    held: NDArray[np.bool_] = np.rint((turns + 1) * share) > np.rint(turns * share)
    return held


def given_folds(cv: Any, X: Any, y: Any, groups: Any, n_rows: int) -> list[Fold]:
    """`cv` is a scikit-learn splitter, or (train, test) pairs."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv must be a number, a splitter or a list of (train, test), not {cv!r}.")
    pairs = list(cv.split(X, y, groups) if hasattr(cv, "split") else cv)
    if not all(hasattr(pair, "__len__") and len(pair) == 2 for pair in pairs):
        raise ValueError("cv must list (train, test) pairs. For fold numbers, use PredefinedSplit.")
    folds = [
        (_rows(train, n_rows, k), _rows(test, n_rows, k)) for k, (train, test) in enumerate(pairs)
    ]
    if not folds:
        raise ValueError("cv gave no folds. If it is a generator, it may be used up; pass a list.")
    return folds


def _rows(given: Any, n_rows: int, fold: int) -> Indices:
    try:
        rows = np.arange(n_rows, dtype=np.int64)[np.asarray(given)]
    except IndexError as error:
        raise ValueError(
            f"Fold {fold} of cv does not fit the {n_rows} rows of X: {error}"
        ) from None
    if rows.ndim != 1 or len(rows) == 0:
        raise ValueError(f"Fold {fold} of cv needs a list of rows to train on and one to test on.")
    return rows


def strata_of(targets: Targets) -> NDArray[Any]:
    """Each row's class; its likeliest; or, of several labels, its rarest."""
    if targets.values.ndim == 1:
        return targets.values.astype(np.intp)
    if not targets.multilabel:
        return np.asarray(targets.values.argmax(axis=1))
    ranks = np.argsort(np.argsort(targets.totals(), kind="stable"))
    strata = np.full(len(targets.values), len(ranks))
    np.minimum.at(strata, targets.values.rows, ranks[targets.values.columns])
    return strata


def _first_copies(
    design: Design, rows: Indices, strata: NDArray[Any], first_word: int, team: Team
) -> Indices:
    firsts = originals(design, rows, strata, 0, team)
    if first_word:
        firsts = np.minimum(firsts, originals(design, rows, strata, first_word, team))
    return firsts


def _turns(strata: NDArray[Any], firsts: Indices, fewest: int, rng: Generator) -> NDArray[Any]:
    """Each row's turn to be dealt: class by class, each shuffled. A row follows its first copy."""
    leaders, set_of = np.unique(firsts, return_inverse=True)
    if len(leaders) < fewest:
        leaders = set_of = np.arange(len(strata))
    order = rng.permutation(len(leaders))
    order = order[np.argsort(strata[leaders[order]], kind="stable")]
    turns = np.empty(len(leaders), np.intp)
    turns[order] = np.arange(len(leaders))
    return turns[set_of]


def _grouped(strata: NDArray[Any], groups: Any, count: int, rng: Generator) -> NDArray[Any]:
    """Keep groups whole. The largest first, each joins the fold that has least of its classes."""
    names, group_of = encode_labels(groups, "groups")
    if len(names) < count:
        raise ValueError(f"cv={count} needs at least {count} groups, but there are {len(names)}.")
    sizes = np.bincount(group_of)
    members = np.split(strata[np.argsort(group_of, kind="stable")], np.cumsum(sizes)[:-1])
    shares = 1 / np.maximum(np.bincount(strata), 1)
    held = np.zeros((len(shares), count))
    fold_of = np.empty(len(names), np.intp)
    for group in np.lexsort((rng.random(len(sizes)), -sizes)):
        crowding = held[members[group]].sum(axis=0) + 1e-6 * held.sum(axis=0)
        fold_of[group] = fold = crowding.argmin()
        np.add.at(held[:, fold], members[group], shares[members[group]])
    return fold_of[group_of]
