from fastlogit import LogisticRegression

from .data import INPUTS


class Predict:
    params = (["text", "table"], [2, 10], [1, 40_000])
    param_names = ("input", "classes", "rows")

    def setup(self, name, classes, rows):
        X, y = INPUTS[name](n=40_000, classes=classes)
        self.model = LogisticRegression().fit(X[:2000], y[:2000])
        self.X = X if rows == len(y) else X[:rows]

    def time_predict(self, *_):
        self.model.predict(self.X)

    def time_predict_proba(self, *_):
        self.model.predict_proba(self.X)

    peakmem_predict_proba = time_predict_proba


def timeraw_import():
    return "import fastlogit", "import numpy, scipy.sparse"
