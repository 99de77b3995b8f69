import json
import lzma
import os
import tempfile
import unicodedata
from pathlib import Path

import pyarrow as pa

from fastlogit import LogisticRegression, TextClassifier, TextVectorizer, load

from .data import sentences

ANALYSES = {
    "words": {},
    "bigrams": {"ngram_range": (1, 2)},
    "characters": {"analyzer": "char_wb", "ngram_range": (2, 4)},
    "words and characters": {"analyzer": "word+char"},
}
# What the letters a to z become, and what stands between words.
SCRIPTS = {
    "English": ("abcdefghijklmnopqrstuvwxyz", " "),
    "Chinese": ("的一是不了在人有我他这个们中来上大为和国地到以说时要", ""),
    "Thai": ("กขคงจชดตทนบปมยรลวสอาเำ\u0e31\u0e35\u0e48\u0e49", ""),
    "Hindi": ("कखगचजटडतदनपबमयरलसह\u093e\u093f\u0940\u0941\u0947\u094b\u0902\u094d", " "),
    "decomposed": ([unicodedata.normalize("NFD", c) for c in "aâcdeệghiklmnoơpqrstuưvxyá"], " "),
}


class Scripts:
    params = (list(SCRIPTS),)
    param_names = ("script",)

    def setup(self, script):
        letters, gap = SCRIPTS[script]
        spelling = dict(enumerate(letters, ord("a"))) | {ord(" "): gap}
        self.texts = [text.translate(spelling) for text in sentences(2000)[0]]
        self.vectorizer = TextVectorizer(token_rules="unicode", ngram_range=(1, 2))
        self.vectorizer.fit(self.texts).transform([""])

    def time_fit_transform(self, _):
        self.vectorizer.fit_transform(self.texts)

    def time_transform(self, _):
        self.vectorizer.transform(self.texts)


class Vectorise:
    params = (list(ANALYSES), [None, 2**20])
    param_names = ("terms", "n_features")

    def setup(self, terms, n_features):
        self.texts = sentences(10_000)[0]
        self.vectorizer = TextVectorizer(n_features=n_features, **ANALYSES[terms])
        self.vectorizer.fit(self.texts[:2000]).transform([""])

    def time_fit_transform(self, *_):
        self.vectorizer.fit_transform(self.texts)

    peakmem_fit_transform = time_fit_transform

    def time_transform(self, *_):
        self.vectorizer.transform(self.texts)


class Classify:
    params = ([2, 10],)
    param_names = ("classes",)

    def setup(self, classes):
        self.texts, self.labels = sentences(10_000, classes)
        self.model = TextClassifier().fit(self.texts, self.labels)
        self.column = pa.array(self.texts)
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model"
        self.model.save(self.path)

    def teardown(self, _):
        self.folder.cleanup()

    def time_fit(self, _):
        self.model.fit(self.texts, self.labels)

    peakmem_fit = time_fit

    def track_iterations(self, _):
        return int(self.model.n_iter_.max())

    def time_fit_beyond_memory(self, _):
        self.model.fit(self.texts, self.labels, memory=0)

    def time_online(self, _):
        TextClassifier(online=True, n_features=2**20).partial_fit(self.texts, self.labels)

    def time_predict_all(self, _):
        self.model.predict(self.texts)

    peakmem_predict_all = time_predict_all

    def time_predict_arrow(self, _):
        self.model.predict(self.column)

    def time_predict_one(self, _):
        self.model.predict_proba(self.texts[:1])

    def time_explain(self, _):
        self.model.explain(self.texts[0])

    def time_top_features(self, _):
        self.model.top_features()

    def time_load_and_predict(self, _):
        load(self.path).predict(self.texts[:1])


class Corpora:
    """Real texts, when FASTLOGIT_DATA names their folder."""

    params = (["imdb", "20news", "wordnet", "sms_spam"],)
    param_names = ("corpus",)

    def setup(self, name):
        if "FASTLOGIT_DATA" not in os.environ:
            raise NotImplementedError  # which is how asv skips
        with lzma.open(Path(os.environ["FASTLOGIT_DATA"]) / f"{name}.jsonl.xz") as lines:
            rows = [row for row in map(json.loads, lines) if row["split"] == "train"]
        self.texts, self.labels = [row["text"] for row in rows], [row["label"] for row in rows]
        self.X = TextVectorizer().fit_transform(self.texts)

    def time_vectorise(self, _):
        TextVectorizer().fit_transform(self.texts)

    def time_fit(self, _):
        LogisticRegression().fit(self.X, self.labels)

    def track_iterations(self, _):
        return int(LogisticRegression().fit(self.X, self.labels).n_iter_.max())

    def time_classifier(self, _):
        TextClassifier().fit(self.texts, self.labels)

    peakmem_classifier = time_classifier
