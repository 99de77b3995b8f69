import tempfile
from pathlib import Path

from fastlogit import TextClassifier, load

from .data import sentences

MODELS = {"two": (2, "auto"), "softmax": (20, "auto"), "tree": (100, "tree")}


class MaxSize:
    params = (list(MODELS), [50_000, 500_000])
    param_names = ("model", "max_size")

    def setup(self, name, size):
        classes, multi_class = MODELS[name]
        texts, labels = sentences(10_000, classes, length=40)
        self.train, self.test = (texts[:8000], labels[:8000]), (texts[8000:], labels[8000:])
        self.model = TextClassifier(max_size=size, multi_class=multi_class).fit(*self.train)
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model"
        self.model.save(self.path)

    def teardown(self, *_):
        self.folder.cleanup()

    def time_fit(self, *_):
        self.model.fit(*self.train)

    peakmem_fit = time_fit

    def time_save(self, *_):
        self.model.save(self.path)

    def time_load_and_predict(self, *_):
        load(self.path).predict(self.test[0][:1])

    def time_predict_all(self, *_):
        self.model.predict(self.test[0])

    def track_error_rate(self, *_):
        return 1 - self.model.score(*self.test)


class WideSoftmax:
    """Its arrays of columns by classes are most of its memory."""

    timeout = 300

    def setup(self):
        self.texts, self.labels = sentences(10_000, 300, length=15)

    def time_fit(self):
        TextClassifier(multi_class="multinomial", min_df=1).fit(self.texts, self.labels)

    peakmem_fit = time_fit
