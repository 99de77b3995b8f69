"""Compare survey errors, profile tests and diagnostics with R's, on the public tables.

    FASTLOGIT_DATA=folder python ci/errors_against_r.py

It needs Rscript, with the packages survey, car and logistf.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fastlogit import infer

TOLERANCE = 1e-6
TABLES = {  # the outcome, the numbers and the categories
    "ucla_admissions": ("admit", ["gre", "gpa"], ["rank"]),
    "birthwt": ("low", ["age", "lwt", "smoke"], ["race"]),
    "saheart": ("chd", ["sbp", "tobacco", "ldl", "famhist", "age"], []),
    "credit_default": ("label", ["AGE", "PAY_0"], ["MARRIAGE"]),
    "vaso": ("Y", ["Volume", "Rate"], []),
    "endometrial": ("HG", ["PI", "EH"], []),
}
# A line of numbers for each check. The tables have no design, so one is made from the rows' places.
R = """
suppressMessages(library(survey))
given = commandArgs(TRUE); d = read.csv(given[1]); f = as.formula(given[2]); i = 1:nrow(d) - 1
d$w = 10.5 + i %% 7; d$psu = i %% 13; d$s = i %% 2; exact = glm.control(1e-14, 100)
say = function(x) cat(format(x, digits=15), "\\n")
for (design in list(svydesign(~1, weights=~w, data=d),
                    svydesign(~psu, strata=~s, weights=~w, data=d, nest=TRUE))) {
  m = svyglm(f, design, family=quasibinomial, control=exact); b = coef(m)[-1]
  say(c(SE(m), b %*% solve(vcov(m)[-1, -1], b)))
}
v = car::vif(lm(f, d)); say(if (is.matrix(v)) v[, 3]^2 else v)
tight = logistf::logistf.control(maxit=500, xconv=1e-11, gconv=1e-9, lconv=1e-9)
if (nrow(d) < 1000) say(logistf::logistf(f, d, control=tight)$prob)
"""


def ours(X, y):
    i = np.arange(len(y))
    for name, design in {"survey": {}, "strata": {"groups": i % 13, "strata": i % 2}}.items():
        fit = infer(X, y, sample_weight=10.5 + i % 7, weights="survey", **design)
        yield name, [*fit.std_err, fit.wald.statistic], 0
    yield "vif", infer(X, y).diagnostics().vif.vif, 0
    # logistf takes a p-value from 1, so that its smallest have no digits.
    yield "firth", infer(X, y, firth=True).table(method="profile").p_value, 1e-6


def main():
    worst = 0
    for table, (label, numbers, categories) in TABLES.items():
        path = Path(os.environ["FASTLOGIT_DATA"], f"{table}.csv.xz")
        frame = pd.read_csv(path).astype(dict.fromkeys(categories, "category"))
        formula = f"{label} ~ {' + '.join([*numbers, *(f'factor({c})' for c in categories)])}"
        command = ["Rscript", "-", str(path), formula]
        lines = subprocess.run(command, input=R, capture_output=True, text=True, check=True).stdout
        found = ours(frame[numbers + categories], frame[label])
        for line, (name, values, floor) in zip(lines.splitlines(), found, strict=False):
            expected = np.array(line.split(), float)
            gap = np.max(np.abs(values - expected) / np.maximum(expected, floor))
            print(f"{table:16} {name:7} {gap:.1e}")
            worst = np.maximum(worst, gap)
    return int(not worst < TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
