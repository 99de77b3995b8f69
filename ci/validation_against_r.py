"""Compare the AUC's interval, KS and the calibration line with R's, on the public tables.

    FASTLOGIT_DATA=folder python ci/validation_against_r.py

It needs Rscript, with the package pROC.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fastlogit import TableClassifier, evaluate

TOLERANCE = 1e-6
OUTCOMES = {
    "ucla_admissions": "admit",
    "birthwt": "low",
    "saheart": "chd",
    "credit_default": "label",
    "endometrial": "HG",
}
R = """
d = read.csv(file("stdin")); r = pROC::roc(d$y, d$p, direction="<", quiet=TRUE)
ks = suppressWarnings(ks.test(d$p[d$y == 1], d$p[d$y == 0]))$statistic
line = coef(summary(glm(y ~ qlogis(p), binomial, d, control=glm.control(1e-14, 100))))
cat(format(c(pROC::ci.auc(r)[c(1, 3)], ks, line[2:1, 1:2]), digits=15))
"""

worst = 0.0
for name, outcome in OUTCOMES.items():
    X = pd.read_csv(Path(os.environ["FASTLOGIT_DATA"]) / f"{name}.csv.xz")
    X = X.drop(columns="bwt", errors="ignore")  # which defines birthwt's outcome
    y = X.pop(outcome)
    proba = TableClassifier().fit(X[::2], y[::2]).predict_proba(X[1::2])[:, 1]
    y, proba = y[1::2].to_numpy(), proba.round(3).clip(0.001, 0.999)  # with ties
    rows = pd.DataFrame({"y": y, "p": proba}).to_csv()
    theirs = subprocess.check_output(["Rscript", "-e", R], input=rows, text=True).split()
    report = evaluate(y, proba)
    line = report.validation_table().take(slice(1, None))
    ours = [*report.auc_conf_int(method="wald"), report.ks, *line.value, *line.std_err]
    error = np.abs(ours / np.array(theirs, float) - 1).max()
    print(f"{name}: {error:.1e}")
    worst = np.maximum(worst, error)
sys.exit(not worst < TOLERANCE)
