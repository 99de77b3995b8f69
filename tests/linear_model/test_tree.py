"""The tree of labels, against scikit-learn's fits and a plain statement of its probabilities."""

import logging
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression as Reference
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer

import fastlogit as fl
from fastlogit.cli.main import main
from fastlogit.linear_model.tree import structure
from fastlogit.linear_model.tree.structure import level_sizes
from fastlogit.runtime.team import Team


def topics(n_labels=60, n_rows=900, seed=0):
    """Rows with a word of their family, of which there are 6, one of their label, and noise."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_labels)
    X = (rng.random((n_rows, 6 + n_labels + 200)) < 0.01) * 0.3
    X[np.arange(n_rows), y % 6] = 0.7
    X[np.arange(n_rows), 6 + y] = 0.5
    return X, y


X, Y = topics()
LISTS = [[k, 60 + k % 6] if row % 10 else [] for row, k in enumerate(Y.tolist())]
storages = pytest.mark.parametrize(
    "storage", [np.asarray, np.float32, sp.csr_array, lambda X: sp.csr_array(np.float32(X))]
)
kinds = pytest.mark.parametrize("y", [Y, LISTS], ids=["classes", "labels"])


def plain_probabilities(tree, x, width):
    features, nodes, values = tree.weights.entries(np.arange(len(x)))
    own = expit(tree.intercepts + np.bincount(nodes, x[features] * values, len(tree.priors)))
    level, opened = {0: 1.0}, [0]
    for _ in tree.sizes[1:]:
        reached = [c for node in opened for c in range(*tree.first_child[node : node + 2])]
        level = {
            child: p * (own[child] if node in opened else np.exp(tree.priors[child]))
            for node, p in level.items()
            for child in range(*tree.first_child[node : node + 2])
        }
        opened = sorted(reached, key=lambda node: -level[node])[:width]
        opened = [node for node in opened if level[node] >= level[opened[0]] / 1000]
    chances = np.array(list(level.values()))[np.argsort(tree.labels)]
    return chances / chances.sum() if tree.exclusive else chances


@storages
@kinds
@pytest.mark.parametrize("width", [1, 3, 100])
def test_probabilities_are_the_products_along_the_paths(storage, y, width):
    model = fl.LabelTreeClassifier(max_children=5, beam_width=width, C=3).fit(storage(X), y)
    new = np.float32(topics(seed=1)[0][:30] + topics(seed=2)[0][:30]).astype(float)
    wanted = np.array([plain_probabilities(model._tree, x, width) for x in new])
    found = model.predict_proba(storage(new))
    assert_allclose(found, wanted, rtol=1e-9)
    labels, chances = model.predict_top(storage(new), 7)
    assert_allclose(chances, -np.sort(-wanted)[:, :7], rtol=1e-9)
    assert_allclose(np.take_along_axis(wanted, labels, 1), chances, rtol=1e-9)
    with Team(1) as team:
        design, rows = model._design(storage(new), None, team), np.arange(30)
        named = model._tree.named(design, rows, 2 * rows, width, team)
    assert_allclose(np.exp(named), wanted[rows, 2 * rows], rtol=1e-9)


@storages
def test_one_node_is_each_class_against_the_rest(storage):
    X, y = topics(12, 200)
    model = fl.LabelTreeClassifier(C=100, prune=0, tol=1e-12).fit(storage(X), y)
    fits = [Reference(C=100, tol=1e-12, solver="newton-cg").fit(X, y == k) for k in range(12)]
    wanted = np.transpose([fit.predict_proba(X)[:, 1] for fit in fits])
    wanted /= wanted.sum(axis=1, keepdims=True)
    assert_allclose(model.predict_proba(X), wanted, atol=1e-5)
    assert model.converged_
    assert 0 < model.gap_ <= 1e-12


@storages
def test_like_labels_share_a_node_and_new_rows_get_theirs(storage):
    model = fl.LabelTreeClassifier(max_children=10).fit(storage(X), Y)
    families = (model._tree.labels % 6).reshape(6, 10)
    assert np.mean([np.bincount(row).max() for row in families]) > 7
    assert model.score(*topics(seed=3)) > 0.97


@pytest.mark.parametrize("C", [0.01, 1, 1e4])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_dropping_weights_keeps_the_answers_at_any_scale(C, scale):
    rows, model = sp.csr_array(scale * X), fl.LabelTreeClassifier(C=C / scale**2, max_children=10)
    kept = model.fit(rows, Y).score(rows, Y), len(model._tree.weights.values)
    whole = model.set_params(prune=0).fit(rows, Y).score(rows, Y), len(model._tree.weights.values)
    assert kept[0] >= whole[0] - 0.01
    assert kept[1] < whole[1]


@kinds
def test_threads_do_not_change_the_answers(y):
    X, more = sp.csr_array(np.tile(topics()[0], (8, 1))), [*y] * 8
    one, two = (fl.LabelTreeClassifier(max_children=8, n_jobs=n).fit(X, more) for n in (1, 2))
    assert_allclose(one.predict_proba(X), two.predict_proba(X), atol=0.05)


@storages
@kinds
def test_rows_on_disk_give_the_same_tree(storage, y):
    model = fl.LabelTreeClassifier(max_children=8, tol=1e-10, prune=0)
    wanted = model.fit(storage(X), y).predict_proba(X)
    assert_allclose(
        model.fit_chunks([(storage(X), y)], memory=0).predict_proba(X), wanted, atol=1e-3
    )


def test_labels_of_one_row_or_of_no_weight_and_rows_of_nothing():
    rows = sp.vstack([sp.eye(50), sp.csr_array((30, 50))])
    weights = np.arange(80) % 5 > 0
    model = fl.LabelTreeClassifier(max_children=3).fit(rows, np.arange(80), weights)
    assert_array_equal(model.predict(rows)[:50][weights[:50]], np.flatnonzero(weights[:50]))
    chances = model.predict_proba(rows)
    assert_allclose(chances.sum(axis=1), 1)
    assert chances[:, ~weights].max() < 1e-30


@given(st.integers(2, 10**7), st.integers(2, 200))
@settings(max_examples=200)
def test_no_node_has_too_many_children(n_labels, most):
    sizes = level_sizes(n_labels, most)
    assert (sizes[0], sizes[-1]) == (1, n_labels)
    assert all(2 * a - 1 <= b <= most * a for a, b in pairwise(sizes))
    assert most ** (len(sizes) - 2) < n_labels


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_value_is_named(storage, bad):
    model, wrong = fl.LabelTreeClassifier().fit(storage(X), Y), X.copy()
    wrong[5, -1] = bad
    for method in (model.predict, model.predict_proba, lambda X: model.fit(X, Y)):
        with pytest.raises(ValueError, match="row 5"):
            method(storage(wrong))


def test_what_a_tree_cannot_take_is_refused():
    with pytest.raises(ValueError, match="needs labels"):
        fl.LabelTreeClassifier().fit(X, np.linspace(0, 1, len(X)))
    with pytest.raises(ValueError, match="no offset"):
        fl.LabelTreeClassifier().fit(X, Y).predict(X, offset=0)
    with pytest.warns(fl.ConvergenceWarning, match="of a node"):
        assert not fl.LabelTreeClassifier(max_iter=1).fit(X, Y).converged_


@pytest.mark.parametrize(
    "damage", [{"sizes": [1, 0, 60]}, {"sizes": [1, 2, 61]}, {"labels": [0] * 60}, {"priors": 1}]
)
def test_a_damaged_tree_is_refused(damage, tmp_path, monkeypatch):
    model = fl.LabelTreeClassifier().fit(X, Y)
    state = model._tree.state()
    for name, value in damage.items():
        state[name][:] = value
    monkeypatch.setattr(structure.LabelTree, "state", lambda _: state)
    model.save(tmp_path / "model")
    with pytest.raises(fl.ModelFileError, match=next(iter(damage))):
        fl.load(tmp_path / "model")


def texts_of(n_labels):
    y = np.arange(3 * n_labels) % n_labels
    return [f"family{k % 9} word{k} noise{row % 17}" for row, k in enumerate(y)], y


@pytest.mark.parametrize("form", [list, lambda y: [[k] for k in y], lambda y: [f"c{k}" for k in y]])
def test_texts_get_a_tree_above_256_labels_and_are_told(form, caplog):
    texts, y = texts_of(257)
    with caplog.at_level(logging.WARNING):
        model = fl.TextClassifier().fit(texts, form(y.tolist()))
    assert "257 labels" in caplog.text
    assert isinstance(model.model_, fl.LabelTreeClassifier)
    assert 80 < model.C_ < 150
    assert_array_equal(model.predict_top(texts, 1)[0].ravel(), np.ravel(form(y.tolist())))
    with pytest.raises(AttributeError, match="multi_class='multinomial'"):
        model.coef_  # noqa: B018


def test_the_flat_model_stays_at_256_or_on_request(caplog):
    assert len(fl.TextClassifier().fit(*texts_of(256)).coef_) == 256
    assert len(fl.TextClassifier(multi_class="multinomial").fit(*texts_of(257)).coef_) == 257
    assert fl.TextClassifier(multi_class="tree", C=30).fit(*texts_of(5)).model_.C == 30
    assert not caplog.text


def test_a_tree_names_the_terms_behind_a_label():
    texts, y = texts_of(100)
    model = fl.TextClassifier(multi_class="tree", ngram_range=(1, 1)).fit(texts, y)
    top = model.top_features(2)
    assert all(f"word{k}" in dict(top[k]) for k in range(100))
    why = model.explain("word7 noise3")
    assert (why.label, why.predicted, why.contributions[0][0]) == (7, 7, "word7")
    assert why.probability == pytest.approx(model.predict_top(["word7 noise3"], 1)[1][0, 0])
    assert model.explain("word7").contributions == [("word7", pytest.approx(dict(top[7])["word7"]))]


@kinds
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc", "f1_micro"])
def test_a_search_scores_each_fold_as_scikit_learn_would(y, scoring):
    rows, marks = sp.csr_array(X + topics(seed=1)[0]), y
    if y is LISTS:
        marks = MultiLabelBinarizer().fit_transform(y)
    folds, options = list(KFold(2).split(X)), {"max_children": 9, "tol": 1e-10}
    model = fl.LabelTreeClassifier(cv=folds, Cs=[30], scoring=scoring, **options).fit(rows, y)
    train, test = folds[0]
    weights = np.bincount(train, minlength=len(X))
    fold = fl.LabelTreeClassifier(C=30, **options).fit(rows, marks, weights)
    chances, truth = fold.predict_proba(rows[test]), marks[test]
    wanted = {
        "neg_log_loss": lambda: (
            -(
                metrics.log_loss(truth, chances)
                if y is Y
                else metrics.log_loss(truth.ravel(), chances.ravel())
            )
        ),
        "accuracy": lambda: metrics.accuracy_score(truth, fold.predict(rows[test])),
        "roc_auc": lambda: metrics.roc_auc_score(truth, chances, multi_class="ovr"),
        "f1_micro": lambda: metrics.f1_score(truth, fold.predict(rows[test]), average="micro"),
    }[scoring]()
    assert model.scores_[0, 0, 0] == pytest.approx(wanted, rel=0.01)
    assert model.gaps_.max() <= 1e-10


def test_texts_search_for_a_tree_and_keep_the_results(tmp_path):
    texts, y = texts_of(300)
    model = fl.TextClassifier(cv=3, Cs=[0.01, 100], calibrate=True, max_size=40_000)
    with pytest.warns(UserWarning, match="largest that was tried"):
        model.fit(texts, y).save(tmp_path / "model")
    loaded = fl.load(tmp_path / "model")
    assert loaded.C_ == model.C_ == 100
    assert loaded.cv_accuracy_ > 0.9
    assert_array_equal(loaded.scores_, model.scores_)
    assert_array_equal(loaded.predict(texts), y)


@pytest.mark.parametrize("name", ["rows.txt", "rows.svm", "rows.csv"])
def test_train_chooses_a_tree_for_any_file_and_says_so(name, tmp_path, capsys):
    y, path, model = np.arange(1200) % 300, tmp_path / name, tmp_path / "model"
    line = {"txt": "__label__{0} w{0} x", "svm": "{0} {1}:1", "csv": "c{0},k{0},1.5"}[name[-3:]]
    lines = ["label,code,size"] * name.endswith("csv") + [line.format(k, k + 1) for k in y]
    path.write_text("\n".join(lines))
    for options in ([], ["--cv", "2"], ["--multi-class", "multinomial"]):
        assert main(["train", str(path), "-o", str(model), *options]) == 0
        loaded, tree = fl.load(model), "multinomial" not in options
        assert ("a tree of the labels" in capsys.readouterr().err) == tree
        assert isinstance(getattr(loaded, "model_", loaded), fl.LabelTreeClassifier) == tree
        assert fl.evaluate_files(loaded, path).accuracy == 1


@pytest.mark.parametrize("threshold", [0.5, 0.01, np.linspace(0.001, 0.9, 66)])
@storages
def test_a_row_with_many_labels_gets_them_all(storage, threshold, monkeypatch):
    monkeypatch.setattr(structure, "MOST_RANKED", 20)
    monkeypatch.setattr(structure, "BLOCK_SCORES", 500)
    marks = MultiLabelBinarizer().fit_transform(LISTS)
    marks[Y == 3, :50], marks[Y == 4, :12], marks[Y == 5] = 1, 1, 1
    model = fl.LabelTreeClassifier(max_children=8, threshold=threshold).fit(storage(X), marks)
    proba = model.predict_proba(rows := storage(X[:200]))
    assert (proba > threshold).sum(axis=1).max() > 32
    assert_array_equal(model.predict(rows), proba > threshold)
    labels, chances = model.predict_top(rows, 40)
    assert_allclose(chances, -np.sort(-proba)[:, :40])
    assert_allclose(chances, np.take_along_axis(proba, labels, 1))


def test_a_file_gets_all_the_labels_of_a_row_with_many(tmp_path):
    texts = [f"w{k}" for k in Y.tolist()]
    lists = [[f"t{j}" for j in (range(40) if k == 3 else [k])] for k in Y.tolist()]
    model = fl.TextClassifier(multi_class="tree").fit(texts, lists)
    (path := tmp_path / "new.txt").write_text("w7\nw3\n")
    (batch,) = fl.predict_files(model, path, top=2)
    assert batch.labels == [["t7"], sorted(f"t{j}" for j in range(40))]


def test_long_rows_keep_the_small_weights_that_add_up():
    rng = np.random.default_rng(0)
    y, leanings = np.arange(3000) % 6, rng.lognormal(0, 0.22, (6, 4000))
    rows = rng.random((3000, 4000)) < 0.05 * leanings[y]
    rows = sp.csr_array(rows / np.linalg.norm(rows, axis=1, keepdims=True))
    rows = sp.hstack([rows, sp.csr_array(np.eye(6)[y] * (rng.random((3000, 1)) < 0.05))]).tocsr()
    pruned, whole = (
        fl.LabelTreeClassifier(**given).fit(rows[:2000], y[:2000]).score(rows[2000:], y[2000:])
        for given in ({}, {"prune": 0})
    )
    assert pruned >= whole - 0.015


@pytest.mark.parametrize("change", [lambda X: 1000 * X, lambda X: X / 1000, lambda X: X + 50])
def test_the_default_penalty_follows_the_rows_units(change):
    X = np.random.default_rng(0).standard_normal((300, 8))
    model, y = fl.LabelTreeClassifier(), X.argmax(axis=1)
    wanted = model.fit(X, y).predict_proba(X)
    assert_allclose(model.fit(change(X), y).predict_proba(change(X)), wanted, atol=0.01)


def test_a_column_in_large_units_does_not_silence_the_others():
    rows = np.column_stack([X, 1e4 * np.random.default_rng(0).random(len(X))])
    assert fl.LabelTreeClassifier().fit(rows, Y).score(rows, Y) > 0.99
