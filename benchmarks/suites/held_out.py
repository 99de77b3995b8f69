import json
import lzma
import os
import tempfile
from pathlib import Path

from fastlogit import TextClassifier, evaluate, fit_files

from .data import sentences


def corpus(name, split):
    if "FASTLOGIT_DATA" not in os.environ:
        raise NotImplementedError  # which is how asv skips
    with lzma.open(Path(os.environ["FASTLOGIT_DATA"]) / f"{name}.jsonl.xz") as lines:
        rows = [row for row in map(json.loads, lines) if row["split"] == split]
    return [row["text"] for row in rows], [row["label"] for row in rows]


class HeldOutRows:
    def setup(self):
        self.texts, self.labels = sentences(10_000)
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "rows.txt"
        rows = zip(self.labels, self.texts, strict=True)
        self.path.write_text("".join(f"__label__{label} {text}\n" for label, text in rows), "utf-8")

    def teardown(self):
        self.folder.cleanup()

    def time_holdout(self):
        fit_files(self.path, holdout=0.2)

    peakmem_holdout = time_holdout

    def time_threshold_and_temperature(self):
        TextClassifier(threshold="f1", calibrate=True).fit(self.texts, self.labels)


class HeldOutThresholds:
    params = (["reuters", "cooking"], [0.5, "f1"])
    param_names = ("corpus", "threshold")
    timeout = 300

    def setup(self, name, threshold):
        model = TextClassifier(threshold=threshold).fit(*corpus(name, "train"))
        (texts, labels), known = corpus(name, "test"), set(model.classes_)
        truth, proba = list(map(known.intersection, labels)), model.predict_proba(texts)
        self.report = evaluate(truth, proba, classes=model.classes_, threshold=model.threshold_)

    def track_micro_f1(self, *_):
        return self.report.micro_f1

    def track_macro_f1(self, *_):
        return float(self.report.per_class.f1[self.report.per_class.support > 0].mean())


class HeldOutCalibration:
    params = (["20news", "banking77"], [False, True])
    param_names = ("corpus", "calibrate")
    timeout = 300

    def setup(self, name, calibrate):
        self.model = TextClassifier(calibrate=calibrate).fit(*corpus(name, "train"))
        self.test = corpus(name, "test")

    def track_accuracy(self, *_):
        return self.model.score(*self.test)

    def track_mean_probability(self, *_):
        return float(self.model.predict_top(self.test[0], 1)[1].mean())
