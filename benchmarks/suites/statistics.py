import numpy as np
from matplotlib.figure import Figure

from fastlogit import LogisticRegression, evaluate, infer, plots

from .data import table


class Infer:
    params = ([2, 4], ["model", "robust", "cluster"])
    param_names = ("classes", "cov")

    def setup(self, classes, cov):
        self.X, self.y = table(200_000, 50, classes)
        self.groups = np.arange(len(self.y)) % 1000 if cov == "cluster" else None

    def time_infer(self, _, cov):
        infer(self.X, self.y, cov=cov, groups=self.groups)

    peakmem_infer = time_infer


class Influence:
    number, warmup_time = 1, 0  # a fit keeps its influence, so each sample needs a new one

    def setup(self):
        self.fit = infer(*table(1_000_000, 20))

    def time_influence(self):
        self.fit.influence()

    def time_dfbetas(self):
        self.fit.influence().dfbetas.max()

    peakmem_influence = time_influence


class Extras:
    number, warmup_time = 1, 0

    def setup(self):
        self.X, self.y = table(50_000, 20)
        self.fit = infer(self.X, self.y)

    def time_firth(self):
        infer(self.X, self.y, firth=True)

    def time_profile_intervals(self):
        self.fit.conf_int(method="profile")

    def time_marginal_effects(self):
        self.fit.marginal_effects()

    def time_probability_plot(self):
        plots.probability(self.fit, "x0", ax=Figure().subplots())

    def time_diagnostics(self):
        self.fit.diagnostics()


class Evaluate:
    params = (2, 20)
    param_names = ("classes",)

    def setup(self, classes):
        X, self.y = table(200_000, 20, classes)
        self.proba = LogisticRegression().fit(X[:20_000], self.y[:20_000]).predict_proba(X)

    def time_evaluate(self, _):
        evaluate(self.y, self.proba).to_dict()

    peakmem_evaluate = time_evaluate

    def time_validation(self, _):
        report = evaluate(self.y, self.proba, positive=1)
        report.validation_table(), report.lift_table()

    def time_plots(self, _):
        plots.report_figure(evaluate(self.y, self.proba))


class Formula:
    number, warmup_time = 1, 0
    formula = "y ~ . - x0 + bs(x0, df=4) + x1:kind"

    def setup(self):
        X, y = table(200_000, 20)
        self.data = {f"x{j}": column for j, column in enumerate(X.T)}
        self.data |= {"kind": np.resize(list("abcde"), len(y)), "y": y}
        self.fit = infer(self.formula, self.data)

    def time_infer(self):
        infer(self.formula, self.data)

    def time_margins(self):
        self.fit.margins("kind", "x0")

    def time_marginal_effects(self):
        self.fit.marginal_effects()

    def time_anova(self):
        self.fit.anova()
