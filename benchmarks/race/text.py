#!/usr/bin/env python3
"""Time text, files and whole commands beside their peers: text.py [NAME ...].

The commands need liblinear-train and fasttext on the path, and the vowpalwabbit package.
`scoring` needs the fasttext package.
"""

import io
import json
import pickle
import re
import statistics
import sys
import tempfile
import timeit
import unicodedata
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from measure import command, compare, fastlogit_command, run_named
from sklearn import datasets, linear_model
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from workloads import cached, corpus, imdb

import fastlogit
from fastlogit import TextClassifier, TextVectorizer

FOLDER = tempfile.TemporaryDirectory()
HERE = Path(FOLDER.name)
VW = (sys.executable, "-m", "vowpalwabbit", "--quiet", "--loss_function=logistic")
PEAK_MEMORY = """
import pickle, re, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from fastlogit import TextVectorizer
texts = pickle.load(open(sys.argv[1], "rb"))
status = lambda name: int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
open("/proc/self/clear_refs", "w").write("5")
before = status("VmRSS")
eval(sys.argv[2])(ngram_range=(1, int(sys.argv[3]))).fit_transform(texts)
print((status("VmHWM") - before) // 1000)
"""


def texts_of(name, split=None):
    return cached(f"texts-{name}-{split}", partial(corpus, name, split))


def pipeline(several=False):
    model = linear_model.LogisticRegression(C=10)
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    return make_pipeline(vectorizer, OneVsRestClassifier(model) if several else model)


def vectorising():
    texts, posts = texts_of("imdb")[0], texts_of("20news", "test")[0]
    cases = [
        ("words", texts, {}),
        ("with bigrams", texts, {"ngram_range": (1, 2)}),
        ("short texts", texts_of("wordnet")[0], {}),
        ("char_wb 2 to 5", posts[:3000], {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    ]
    for name, rows, options in cases:
        jobs = (kind(**options).fit_transform for kind in (TextVectorizer, TfidfVectorizer))
        compare(f"fit_transform, {name}", *(partial(job, rows) for job in jobs), rounds=3)
    for name, rows, options in cases[:2]:
        ours = TextVectorizer(n_features=2**20, use_idf=False, **options)
        jobs = (ours.fit_transform, HashingVectorizer(**options).fit_transform)
        compare(f"hashing, {name}", *(partial(job, rows) for job in jobs), rounds=3)


def _in_devanagari(texts):
    """No Hindi corpus is at hand, so each pair of letters becomes a consonant and its sign."""
    consonants, signs = "कखगघचछजझटठडढतथदधनपफबभमयरलस", "ािीुूेैोौं़्ािीुूेैोौंािीे"

    def syllable(pair):
        return consonants[ord(pair[0][0]) - 97] + "".join(signs[ord(c) - 97] for c in pair[0][1:])

    return [re.sub("[a-z]{1,2}", syllable, text.lower()) for text in texts]


def _normalised(text):
    return unicodedata.normalize("NFKC", text).lower()


def _pattern_for(texts):
    """Our tokens as a regular expression, but for joined emoji. It lists only these texts' marks
    and symbols, which is the quickest that scikit-learn can be."""
    present = sorted(set(_normalised("".join(texts))))
    marks, symbols = (
        "".join(c for c in present if not c.isascii() and unicodedata.category(c) in kinds)
        for kinds in (("Mn", "Mc"), ("So", "Sm"))
    )
    marks, unspaced = marks or "\u0301", "\u0e01-\u0e46\u3041-\u30fa\u4e00-\u9fff"
    letter = f"[^\\W{unspaced}]"
    return f"[{unspaced}{symbols}][{marks}]*|{letter}+(?:[{marks}]+{letter}*)*"


def scripts():
    reviews, y = texts_of("imdb", "train")
    corpora = {
        "Chinese": texts_of("takeaway_zh"),
        "Thai": texts_of("wisesight_th"),
        "made-up Hindi": (_in_devanagari(reviews[::5]), y[::5]),
    }
    for name, (texts, labels) in corpora.items():
        ours = TextVectorizer(token_rules="unicode", token_pattern=r"\w+", ngram_range=(1, 2))
        rules = {"preprocessor": _normalised, "token_pattern": _pattern_for(texts)}
        theirs = TfidfVectorizer(ngram_range=(1, 2), **rules)
        for method in ("fit_transform", "transform"):
            jobs = (partial(getattr(each, method), texts) for each in (ours, theirs))
            compare(f"{method}, {name}", *jobs, rounds=3)
        print(f"  terms: {len(ours.vocabulary_):,} against {len(theirs.vocabulary_):,}")
        models = TextClassifier(), pipeline()
        models[1][0].set_params(**rules)
        compare(f"fit, {name}", *(partial(model.fit, texts, labels) for model in models), rounds=3)
    for name in ("imdb", "wordnet"):
        jobs = (
            partial(TextVectorizer(token_rules=rules).fit_transform, texts_of(name)[0])
            for rules in ("unicode", "sklearn")
        )
        compare(f"Unicode rules / scikit-learn's rules, {name}", *jobs)


def scoring():
    import fasttext
    import pyarrow as pa

    train, (texts, _) = texts_of("imdb", "train"), texts_of("imdb", "test")
    ours = TextClassifier().fit(*train).set_params(n_jobs=1)
    _review_files("train")
    options = {"wordNgrams": 2, "dim": 10, "lr": 1, "verbose": 0}
    theirs = fasttext.train_supervised(str(HERE / "train.fasttext"), **options)
    tokenised = [" ".join(re.findall(r"\w+", text.lower())) for text in texts]
    for name, rows in (("a list", texts), ("Arrow", pa.array(texts))):
        jobs = partial(ours.predict_proba, rows), partial(theirs.predict, tokenised)
        compare(f"25,000 reviews on one core, {name} / fastText", *jobs, rounds=5)


def memory():
    (HERE / "texts").write_bytes(pickle.dumps(texts_of("imdb")[0]))
    for longest in (1, 2):
        ours, theirs = (
            int(command(sys.executable, "-c", PEAK_MEMORY, HERE / "texts", kind, longest)())
            for kind in ("TextVectorizer", "TfidfVectorizer")
        )
        print(f"peak memory added, n-grams to {longest}: {ours} MB against {theirs} MB")


def classifying():
    train, (test, _) = texts_of("imdb", "train"), texts_of("imdb", "test")
    models = TextClassifier(), pipeline()
    compare("TextClassifier.fit", *(partial(model.fit, *train) for model in models), rounds=2)

    def next_review(model, reviews):
        return model.predict_proba([next(reviews)])

    jobs = (partial(next_review, model, cycle(test)) for model in models)
    compare("one review to probabilities", *jobs, calls=500)
    compare("25,000 reviews", *(partial(model.predict_proba, test) for model in models), rounds=1)
    models[0].save(HERE / "model")
    program = (
        "import sys, time, scipy.sparse, fastlogit; start = time.perf_counter();"
        "fastlogit.load(sys.argv[1]).predict(['good']); print(time.perf_counter() - start)"
    )
    laps = [float(command(sys.executable, "-c", program, HERE / "model")()) for _ in range(5)]
    print(f"load and first prediction: {statistics.median(laps):.3f} s")


def accuracy():
    for name in ("imdb", "sms_spam", "20news", "reuters", "wordnet", "takeaway_zh", "wisesight_th"):
        (texts, y), (others, other_y) = texts_of(name, "train"), texts_of(name, "test")
        if several := name == "reuters":
            binarizer = MultiLabelBinarizer().fit(y)
            y, other_y = binarizer.transform(y), binarizer.transform(other_y)
        ours, theirs = (
            model.fit(texts, y).score(others, other_y)
            for model in (TextClassifier(), pipeline(several))
        )
        print(f"test accuracy, {name}: {ours:.4f} against {theirs:.4f}", flush=True)


def svmlight():
    (X, y), path = imdb(), str(HERE / "rows.svm")
    jobs = (
        partial(fastlogit.write_svmlight, path, X, y),
        partial(datasets.dump_svmlight_file, X, y, path),
    )
    compare("write_svmlight", *jobs, rounds=2)
    jobs = fastlogit.read_svmlight, datasets.load_svmlight_file
    compare("read_svmlight", *(partial(job, path) for job in jobs), rounds=5)


def liblinear():
    (X, y), path, rows = imdb(), HERE / "large.svm", io.BytesIO()
    datasets.dump_svmlight_file(X, y, rows, zero_based=False)
    path.write_bytes(rows.getvalue() * round(1e9 / rows.tell()))
    ours = fastlogit_command("train", path, "-o", HERE / "model")
    theirs = command("liblinear-train", "-s", 7, path, HERE / "liblinear")
    compare(f"train on {path.stat().st_size / 1e9:.2f} GB / liblinear-train", ours, theirs, 3)


def _review_files(split, copies=1):
    """The shuffled reviews: raw for fastlogit, and already tokenised for the peers."""
    texts, y = texts_of("imdb", split)
    order = np.random.default_rng(0).permutation(len(y))
    raw = [(y[k], " ".join(texts[k].split())) for k in order]
    tokens = [(label, " ".join(re.findall(r"\w+", text.lower()))) for label, text in raw]
    files = {
        "raw": "".join(f"__label__{label} {text}\n" for label, text in raw),
        "fasttext": "".join(f"__label__{label} {text}\n" for label, text in tokens),
        "vw": "".join(f"{2 * label - 1} | {text}\n" for label, text in tokens),
    }
    for name, lines in files.items():
        (HERE / f"{split}.{name}").write_bytes(lines.encode() * copies)
    return np.take(y, order)


def _our_report():
    return json.loads(fastlogit_command("evaluate", HERE / "model", HERE / "test.raw", "--json")())


def _vw_scores():
    command(*VW, "-t", "-i", HERE / "vw", "-d", HERE / "test.vw", "-p", HERE / "scores")()
    return np.loadtxt(HERE / "scores")


def commands():
    seconds = statistics.median(timeit.repeat(fastlogit_command("--help"), number=1, repeat=9))
    print(f"fastlogit --help: {seconds:.3f} s")
    _, y = _review_files("train"), _review_files("test")
    ours = fastlogit_command("train", HERE / "train.raw", "-o", HERE / "model")
    options = ("-wordNgrams", 2, "-thread", 2, "-lr", 1, "-dim", 10)
    files = ("-input", HERE / "train.fasttext", "-output", HERE / "fasttext")
    compare("train / fastText", ours, command("fasttext", "supervised", *files, *options), 2)
    options = ("--ngram=2", "-b22", "--passes=5", "--holdout_off", "-c", "-k", "-f", HERE / "vw")
    compare("train / five passes of VW", ours, command(*VW, "-d", HERE / "train.vw", *options), 5)
    tested = command("fasttext", "test", HERE / "fasttext.bin", HERE / "test.fasttext")()
    print(
        f"test accuracy: {_our_report()['accuracy']:.4f}; fastText {tested.split()[3]}; "
        f"VW {np.mean((_vw_scores() > 0) == y):.4f}"
    )


def online():
    _, y = _review_files("train", copies=15), _review_files("test")
    ours = fastlogit_command("train", HERE / "train.raw", "--online", "-o", HERE / "model")
    theirs = command(*VW, "-d", HERE / "train.vw", "--ngram=2", "-b22", "-f", HERE / "vw")
    compare(f"one pass, {(HERE / 'train.raw').stat().st_size / 1e6:.0f} MB / VW", ours, theirs, 3)
    loss = fastlogit.log_loss(y, _vw_scores())
    print(f"test log loss: {_our_report()['log_loss']:.4f}; VW {loss:.4f}")


if __name__ == "__main__":
    in_memory = vectorising, scripts, memory, classifying, scoring, accuracy
    run_named(*in_memory, svmlight, liblinear, commands, online)
