"""Compare tests and margins with R's, and marginal effects with statsmodels', on the public tables.

    FASTLOGIT_DATA=folder python ci/effects_against_r.py

It needs Rscript, with the packages car and emmeans.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

from fastlogit import infer

TOLERANCE = 1e-6
TABLES = {  # a formula, and the category in it
    "ucla_admissions": ("admit ~ gre + gpa * rank", "rank"),
    "birthwt": ("low ~ bs(age, df=3) + log(lwt) + smoke * race", "race"),
    "saheart": ("chd ~ sbp + sqrt(tobacco) + ldl * famhist + bs(age, df=4)", "famhist"),
    "credit_default": ("label ~ bs(AGE, df=5) + PAY_0 * SEX", "SEX"),
}
R = """
library(splines); given = commandArgs(TRUE); d = read.csv(given[1]); kind = given[3]
d = head(d, 2000)  # emmeans holds a row for each row and level
d[[kind]] = factor(d[[kind]]); say = function(x) cat(format(x, digits=15), "\\n")
m = glm(as.formula(given[2]), binomial, d, control=glm.control(1e-14, 100))
m = update(m, start=coef(m))  # glm's covariance is that of its last step but one
say(car::Anova(m)[[1]]); say(car::Anova(m, test="Wald")$Chisq)
means = emmeans::emmeans(m, kind, counterfactuals=kind, type="response", rg.limit=1e6)
say(unlist(as.data.frame(means)[2:3]))
say(unlist(as.data.frame(emmeans::contrast(means, "trt.vs.ctrl"))[2:3]))
"""


def ours(formula, frame, kind):
    fit = infer(formula, frame.astype({kind: "category"}))
    yield "lr", fit.anova().statistic
    yield "wald", fit.anova("wald").statistic
    margins, effects = fit.margins(kind), fit.marginal_effects_table()
    yield "margins", [*margins.probability, *margins.std_err]
    levels = [term.startswith(f"{kind}=") for term in effects.term]
    yield "levels", [*effects.effect[levels], *effects.std_err[levels]]


def comparisons(path, formula, kind):
    frame = pd.read_csv(path)
    y = frame[formula.split()[0]]
    X = frame[[name for name in frame if name in formula and name != y.name]].astype(float)
    peer = sm.Logit(y, sm.add_constant(X)).fit(disp=0, tol=1e-12).get_margeff(dummy=True)
    effects = infer(X, y).marginal_effects_table()
    yield "effects", [*effects.effect, *effects.std_err], [*peer.margeff, *peer.margeff_se]
    command = ["Rscript", "-", str(path), formula, kind]
    lines = subprocess.run(command, input=R, capture_output=True, text=True, check=True).stdout
    for line, (name, values) in zip(
        lines.splitlines(), ours(formula, frame[:2000], kind), strict=True
    ):
        yield name, values, np.array(line.split(), float)


def main():
    worst = 0
    for table, (formula, kind) in TABLES.items():
        path = Path(os.environ["FASTLOGIT_DATA"], f"{table}.csv.xz")
        for name, values, expected in comparisons(path, formula, kind):
            gap = np.max(np.abs(np.divide(values, expected) - 1))
            print(f"{table:16} {name:8} {gap:.1e}", flush=True)
            worst = np.maximum(worst, gap)
    return int(not worst < TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
