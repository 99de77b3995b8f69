#!/usr/bin/env python3
"""Race the lasso against R's glmnet, both at their default accuracy: paths.py [NAME ...].

    micromamba create -y -p FOLDER -c conda-forge r-glmnet
    RSCRIPT=FOLDER/bin/Rscript paths.py

Both get the same 100 penalties, from the first coefficient's entry down to a share of that one.
glmnet has one thread and proves nothing; its clock leaves out reading the matrix.
"""

import os
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from measure import command, run_named
from race import GAP
from workloads import WORKLOADS

from fastlogit import LogisticRegressionCV, logistic_path

PATHS = {"l1-imdb": 0.01, "l2-glosses": 0.01, "l1-dense": 0.01, "l2-a9a": 1e-4}
PATH_TARGET, SEARCH_TARGET = 3, 4  # wanted: glmnet's time over fastlogit's
POINTS, FOLDS = 100, 10
GLMNET = """
suppressMessages(library(glmnet))
read <- function(name, type) readBin(name, type, file.size(name))
y <- read("y", "double"); p <- read("p", "integer"); lambda <- read("lambda", "double")
X <- new("dgCMatrix", i = read("i", "integer"), p = p, x = read("x", "double"),
         Dim = c(length(y), length(p) - 1L))
if (%s) X <- as.matrix(X)
folds <- read("folds", "integer") + 1L
run <- function(f, ...) f(X, y, family = "binomial", lambda = lambda, standardize = FALSE, ...)
took <- system.time(fit <- if (length(folds)) run(cv.glmnet, foldid = folds) else run(glmnet))
cat(took[3], if (length(folds)) fit$index[1] else length(fit$lambda))
"""
missed = []


def glmnet(X, y, Cs, folds=()):
    """Its seconds, and how many points it fitted or, given folds, which it chose, from 1."""
    columns = sp.csc_matrix(X)
    columns.sort_indices()
    whole = {"i": columns.indices, "p": columns.indptr, "folds": folds}
    real = {"x": columns.data, "y": y, "lambda": 1 / (Cs * len(y))}
    with tempfile.TemporaryDirectory() as folder:
        for arrays, dtype in [(whole, np.int32), (real, np.float64)]:
            for name, values in arrays.items():
                np.asarray(values, dtype).tofile(Path(folder, name))
        Path(folder, "path.R").write_text(GLMNET % str(not sp.issparse(X)).upper())
        seconds, point = command(
            os.environ.get("RSCRIPT", "Rscript"), "path.R", cwd=folder
        )().split()
    return float(seconds), int(point)


def grid(X, y, share):
    return 1 / (np.abs(X.T @ (y - y.mean())).max() * np.geomspace(1, share, POINTS))


def best_of_two(job):
    """The shorter time, and the job's result."""
    results = []
    return min(timeit.repeat(lambda: results.append(job()), number=1, repeat=2)), results[-1]


def report(name, ours, gap, theirs, target, note):
    print(
        f"{name:24} fastlogit {ours:6.2f} s  gap {gap:.0e} | glmnet {theirs:6.2f} s"
        f" | {theirs / ours:.1f}x (target {target}x) | {note}",
        flush=True,
    )
    if theirs / ours < target or not gap <= GAP:
        missed.append(name)


def race_path(name, share):
    X, y = WORKLOADS[name].load()
    Cs = grid(X, y, share)
    theirs, points = glmnet(X, y, Cs)
    ours, path = best_of_two(partial(logistic_path, X, y, Cs=Cs, l1_ratio=1))
    note = f"glmnet fitted {points} points"
    report(f"{name} to {share:g}", ours, path.gaps.max(), theirs, PATH_TARGET, note)


def paths():
    for name, share in PATHS.items():
        race_path(name, share)


def deep():
    """Alone, since glmnet takes many minutes."""
    X, y = WORKLOADS["l1-imdb"].load()
    ours, path = best_of_two(partial(logistic_path, X, y, Cs=grid(X, y, 0.001), l1_ratio=1))
    print(f"{'l1-imdb to 0.001':24} fastlogit {ours:6.2f} s  gap {path.gaps.max():.0e}", flush=True)


def search():
    """On the same folds. glmnet's penalty is per row, so in a fold it is a tenth weaker."""
    X, y = WORKLOADS["l1-imdb"].load()
    Cs, folds = grid(X, y, PATHS["l1-imdb"]), np.random.default_rng(0).permutation(len(y)) % FOLDS
    pairs = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(FOLDS)]
    theirs, point = glmnet(X, y, Cs, folds)
    ours, model = best_of_two(
        partial(LogisticRegressionCV(Cs=Cs, l1_ratios=[1], cv=pairs).fit, X, y)
    )
    gap, note = max(model.gaps_.max(), model.gap_), f"C={model.C_:.3g} and {Cs[point - 1]:.3g}"
    report(f"l1-imdb, {FOLDS} folds", ours, gap, theirs, SEARCH_TARGET, note)


if __name__ == "__main__":
    run_named(paths, deep, search)
    raise SystemExit(f"Short of the target: {'; '.join(missed)}" if missed else 0)
