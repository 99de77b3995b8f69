"""`infer` against statsmodels with and without a formula, and the questions asked of a large fit.

python benchmarks/race/formulas.py [--scale 0.05]
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import fastlogit as fl

REPEATS = 3


def table(n_rows: int, n_numbers: int, n_categories: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((n_rows, n_numbers))).add_prefix("x")
    scores = frame.to_numpy() @ rng.normal(0, n_numbers**-0.5, n_numbers)
    for k in range(n_categories):
        codes = rng.integers(0, 5, n_rows)
        frame[f"kind{k}"] = np.array(list("abcde"))[codes]
        scores += rng.normal(0, 0.3, 5)[codes]
    return frame.assign(y=(scores + rng.logistic(size=n_rows) > 0) * 1)


def seconds(job: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def race(title: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    np.testing.assert_allclose(np.sort(ours()), np.sort(theirs()), rtol=1e-6)
    mine, peer = seconds(ours), seconds(theirs)
    print(f"{title}: {mine:.3f} s, statsmodels {peer:.3f} s, {peer / mine:.1f}x", flush=True)


def race_formula(frame: pd.DataFrame, title: str) -> None:
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    race(
        f"formula, {len(frame):,} rows, {title}",
        lambda: fl.infer(formula, frame).std_err,
        lambda: smf.logit(formula, frame).fit(disp=0).bse,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the rows to use")
    scale = parser.parse_args().scale
    frame = table(int(200_000 * scale), 50, 0)
    X, y = np.ascontiguousarray(frame.drop(columns="y")), frame.y.to_numpy()
    with_ones = sm.add_constant(X)
    race(
        f"matrix, {len(X):,} x 50",
        lambda: fl.infer(X, y).std_err,
        lambda: sm.Logit(y, with_ones).fit(disp=0).bse,
    )
    race_formula(frame, "50 numbers")
    race_formula(table(len(frame), 30, 5), "30 numbers and 5 categories")

    frame = table(int(1_000_000 * scale), 10, 3)
    fit = fl.infer("y ~ . - x0 + bs(x0, df=4) + x1:kind0", frame)
    questions = {
        "margins of a category": lambda: fit.margins("kind0"),
        "margins of a spline at 50 values": lambda: fit.margins(at={"x0": np.linspace(-2, 2, 50)}),
        "marginal effects": fit.marginal_effects,
        "likelihood-ratio test of each term": fit.anova,
    }
    for title, job in questions.items():
        print(
            f"{title}, {len(frame):,} x {len(fit.names) - 1}: {seconds(job, 1):.2f} s", flush=True
        )


if __name__ == "__main__":
    main()
