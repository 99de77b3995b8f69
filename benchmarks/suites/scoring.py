"""The best few of many labels, and a model applied to a corpus."""

import json
from importlib.util import find_spec

import numpy as np

from fastlogit import LogisticRegression, TextClassifier, evaluate, write_predictions


class Top:
    params = ([100, 10_000],)
    param_names = ("labels",)

    def setup(self, labels):
        rng = np.random.default_rng(0)
        self.model, self.X = LogisticRegression(), rng.standard_normal((5000, 20))
        self.model.coef_ = rng.standard_normal((20, labels)).T
        self.model.intercept_, self.model.classes_ = np.zeros(labels), np.arange(labels)
        self.y, self.top = rng.integers(labels, size=5000), self.model.predict_top(self.X, 10)

    def time_predict_top(self, _):
        self.model.predict_top(self.X)

    def time_report(self, _):
        repr(evaluate(self.y, self.top, classes=self.model.classes_))

    peakmem_predict_top = time_predict_top


class Corpus:
    params = (["csv", "jsonl", "parquet"], [False, True])
    param_names = ("output", "keep")

    def setup(self, *_):
        if not find_spec("pyarrow"):
            raise NotImplementedError("the tables extra is not installed")  # asv skips it
        words = np.random.default_rng(0).zipf(1.3, (30_000, 100)).tolist()
        texts = [" ".join(f"w{word}" for word in own) for own in words]
        self.model = TextClassifier().fit(texts[:2000], [own[0] > 3 for own in words[:2000]])
        with open("corpus.jsonl", "w") as file:
            file.writelines(json.dumps({"id": k, "text": t}) + "\n" for k, t in enumerate(texts))

    def time_write_predictions(self, output, keep):
        write_predictions(self.model, "corpus.jsonl", f"scored.{output}", keep=keep)

    peakmem_write_predictions = time_write_predictions
