"""Train and score a model on real text: which standard-library package is a line of code from?

Run it with `python -m fastlogit.demo`.
"""

import re
import sysconfig
import time
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from fastlogit.estimators.logistic import LogisticRegression

PACKAGES = ["asyncio", "email", "http", "importlib", "logging", "multiprocessing", "xml"]
WORD = re.compile(r"[a-z]{2,}")


def labelled_lines() -> tuple[list[str], list[str]]:
    """Each distinct line with at least three words, and the package that it is from."""
    library, package_of = Path(sysconfig.get_path("stdlib")), {}
    for package in PACKAGES:
        for path in sorted((library / package).rglob("*.py")):
            for line in path.read_text(encoding="utf-8").lower().splitlines():
                if len(WORD.findall(line)) >= 3:
                    package_of[line.strip()] = package
    return list(package_of), list(package_of.values())


def word_matrix(lines: list[str]) -> tuple[Any, list[str]]:
    """A row of unit length for each line, and the word of each column."""
    columns: dict[str, int] = {}
    rows = [
        sorted({columns.setdefault(word, len(columns)) for word in WORD.findall(line)})
        for line in lines
    ]
    lengths = np.array([len(row) for row in rows])
    arrays = (
        np.repeat(lengths**-0.5, lengths),
        np.concatenate(rows),
        np.append(0, lengths.cumsum()),
    )
    return sp.csr_array(arrays), list(columns)


def main() -> None:
    lines, packages = labelled_lines()
    (X, words), y = word_matrix(lines), np.array(packages)
    held_out = np.random.default_rng(0).random(len(y)) < 0.2
    X_train, y_train = X[~held_out], y[~held_out]
    print(
        f"{len(y):,} lines of the standard library, {len(words):,} words, {len(PACKAGES)} packages"
    )

    started = time.perf_counter()
    model = LogisticRegression(C=10).fit(X_train, y_train)
    seconds = time.perf_counter() - started
    print(f"Trained in {seconds:.3f} s, proven within {model.gap_:.1e} of the optimum")
    print(f"Accuracy on held-out lines: {model.score(X[held_out], y[held_out]):.3f}")
    for package, coefficients in zip(model.classes_, model.coef_, strict=True):
        print(f"  {package:16}", *(words[j] for j in np.argsort(-coefficients)[:6]))


if __name__ == "__main__":
    main()
