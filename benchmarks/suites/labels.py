from fastlogit import LabelTreeClassifier

from .data import topics


class LabelTree:
    """Its time should grow with the logarithm of the number of labels."""

    params = ([300, 3000, 30_000],)
    param_names = ("labels",)
    timeout = 300

    def setup(self, n_labels):
        X, y = topics(70_000, n_labels)
        self.train, self.test = (X[:60_000], y[:60_000]), (X[60_000:], y[60_000:])
        self.model = LabelTreeClassifier().fit(*self.train)

    def time_fit(self, _):
        self.model.fit(*self.train)

    peakmem_fit = time_fit

    def time_predict_top(self, _):
        self.model.predict_top(self.test[0])

    def track_error_rate(self, _):
        return 1 - self.model.score(*self.test)
