"""What every classifier promises, whatever its X and however it is fitted."""

import copy
import io
import pickle
import pickletools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastlogit as fl

N = 120
rng = np.random.default_rng(0)
NUMBERS = rng.standard_normal((N, 3))
CODES = (2 * NUMBERS + rng.gumbel(size=(N, 3))).argmax(axis=1)
MARKS = (NUMBERS + rng.logistic(size=(N, 3)) > 0).astype(int)
NAMES = np.array(["blue", "green", "red"])
WEIGHTS = rng.integers(0, 4, N).astype(float)
TEXTS = np.array(
    [" ".join(f"w{j}x{round(value)}" for j, value in enumerate(row)) for row in NUMBERS], object
)


@dataclass
class Case:
    model: object
    X: np.ndarray
    penalty: str  # the parameter that sets its strength

    def new(self, **parameters):
        return clone(self.model).set_params(**parameters)


EXACT = {
    "logistic": Case(fl.LogisticRegression(tol=1e-12), NUMBERS, "C"),
    "cv": Case(fl.LogisticRegressionCV(Cs=[1], cv=2, tol=1e-12), NUMBERS, "Cs"),
    "text": Case(fl.TextClassifier(tol=1e-12), TEXTS, "C"),
    "text-cv": Case(fl.TextClassifier(cv=2, Cs=[1], tol=1e-12), TEXTS, "Cs"),
    "table": Case(fl.TableClassifier(tol=1e-12), NUMBERS, "C"),
    "table-cv": Case(fl.TableClassifier(cv=2, Cs=[1], tol=1e-12), NUMBERS, "Cs"),
}
TREES = {
    "tree": Case(fl.LabelTreeClassifier(tol=1e-12, max_children=2), NUMBERS, "C"),
    "tree-cv": Case(fl.LabelTreeClassifier(cv=2, Cs=[1], tol=1e-12), NUMBERS, "Cs"),
    "text-tree": Case(fl.TextClassifier(multi_class="tree", tol=1e-12), TEXTS, "C"),
}
ONLINE = {
    "sgd": Case(fl.SGDLogisticRegression(), NUMBERS, "alpha"),
    "text-online": Case(fl.TextClassifier(online=True, n_features=256), TEXTS, "alpha"),
    "table-online": Case(fl.TableClassifier(online=True), NUMBERS, "alpha"),
}


def over(cases):
    return pytest.mark.parametrize("case", cases.values(), ids=cases)


every, exact, online = over(EXACT | TREES | ONLINE), over(EXACT | TREES), over(ONLINE)
flat = over(EXACT | ONLINE)


def in_one_buffer(cuts, *arrays):
    """Chunks whose maker overwrites each as soon as it is asked for the next."""
    buffers = [np.empty_like(array) for array in arrays]
    for start, stop in zip([0, *cuts], [*cuts, N], strict=True):
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer[: stop - start] = array[start:stop]
        yield tuple(buffer[: stop - start] for buffer in buffers)
        for buffer in buffers:
            buffer[:] = buffer[0]


def assert_same(first, second, X, tolerance=0.0):
    assert first.classes_.tolist() == second.classes_.tolist()
    assert_allclose(first.predict_proba(X), second.predict_proba(X), rtol=0, atol=tolerance)


def lists_of(marks, names=NAMES):
    return [names[row > 0].tolist() for row in marks]


@every
@pytest.mark.parametrize("memory", [None, 5000, 0])
def test_chunks_give_the_model_of_fit(case, memory):
    chunks = in_one_buffer([1, 50, 50, 90], case.X, NAMES[CODES], WEIGHTS)
    whole = case.new().fit(case.X, NAMES[CODES], WEIGHTS)
    # A table's means differ in their last bit, which gives SGD's rows another order.
    loose = case is ONLINE["table-online"]
    assert_same(
        case.new().fit_chunks(chunks, memory=memory), whole, case.X, 0.05 if loose else 1e-5
    )


@exact
@settings(max_examples=10)
@given(st.lists(st.integers(0, N), max_size=30).map(sorted))
def test_the_form_of_the_labels_does_not_depend_on_the_cuts(case, cuts):
    lists = lists_of(MARKS, np.arange(3))  # of which [[0, 1]] alone would be a matrix
    ends = zip([0, *cuts], [*cuts, N], strict=True)
    chunked = case.new().fit_chunks((case.X[a:b], lists[a:b]) for a, b in ends)
    assert_same(chunked, case.new().fit(case.X, MARKS), case.X, 1e-5)
    assert isinstance(chunked.predict(case.X), list)


@every
def test_gathered_rows_are_the_rows(case):
    model = case.new()
    X = model.gather(part for (part,) in in_one_buffer([], case.X))
    assert_same(model.fit(X, CODES), case.new().fit(case.X, CODES), case.X, 1e-5)


@every
def test_a_bad_chunk_is_named_and_the_model_is_kept(case):
    model = case.new().fit(case.X, CODES)
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match=r"chunk 1: .*has 9"):
        model.fit_chunks([(case.X, CODES), (case.X[:10], CODES[:9])])
    with pytest.raises(ValueError, match="no rows"):
        model.fit_chunks(iter([]))
    with pytest.raises(ValueError, match="only one class"):
        model.fit(case.X[:50], np.zeros(50, int))
    assert_same(model, before, case.X)


@every
def test_a_weight_is_that_many_copies(case):
    # Encoders count each row once, so they are left nothing to count.
    plain = {"use_idf": False, "standardize": False}
    model = case.new(**{k: v for k, v in plain.items() if k in case.model.get_params()})
    rows = np.repeat(np.arange(N), WEIGHTS.astype(int) + 1)
    copies = clone(model).fit(case.X[rows], CODES[rows])
    assert_same(model.fit(case.X, CODES, WEIGHTS + 1), copies, case.X, 1e-5)


@every
def test_a_class_weight_is_a_weight_on_its_rows(case):
    by_row = case.new().fit(case.X, NAMES[CODES], np.where(CODES == 2, 3, 1))
    assert_same(case.new(class_weight={"red": 3}).fit(case.X, NAMES[CODES]), by_row, case.X, 1e-5)


@every
@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        lambda y: np.array(y, object),
        pd.Series,
        pd.Categorical,
        lambda y: pd.Series(y, dtype=pd.ArrowDtype(pa.array(y).type)),
        pl.Series,
        pa.array,
        lambda y: pa.chunked_array([pa.array(part).dictionary_encode() for part in (y[:9], y[9:])]),
    ],
)
@pytest.mark.parametrize("classes", [["10", "2", "é"], [-1, 2, 2**62 + 1], [False, True, True]])
def test_one_label_a_row_in_any_form(case, wrap, classes):
    labels = [classes[code] for code in CODES]
    model, distinct = case.new().fit(case.X, wrap(labels)), sorted(set(classes))
    by_number = case.new().fit(case.X, [distinct.index(label) for label in labels])
    assert model.classes_.tolist() == distinct
    assert model.predict(case.X).tolist() == [distinct[k] for k in by_number.predict(case.X)]
    assert model.score(case.X, wrap(labels)) == np.mean(model.predict(case.X) == np.array(labels))


@every
@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_labels_of_numpys_own_strings(case):
    labels = np.char.multiply(NAMES, 9)[CODES]  # too long to lie within the array
    model = case.new().fit(case.X, labels.astype(np.dtypes.StringDType()))
    assert model.predict(case.X).tolist() == case.new().fit(case.X, labels).predict(case.X).tolist()


@every
@pytest.mark.parametrize("wrap", [list, pd.Series, pl.Series, pa.array, pd.Categorical])
@pytest.mark.parametrize("classes", [NAMES.tolist(), [1, 2, 3]])
def test_a_missing_label_is_named(case, wrap, classes):
    labels = [None if row == 7 else classes[code] for row, code in enumerate(CODES)]
    with pytest.raises(ValueError, match="row 7"):
        case.new().fit(case.X, wrap(labels))


@exact
@pytest.mark.parametrize("wrap", [list, pd.Series, pl.Series, pa.array, lambda y: [*map(set, y)]])
def test_lists_of_labels_are_their_matrix(case, wrap):
    lists = lists_of(MARKS)
    model, by_matrix = case.new().fit(case.X, wrap(lists)), case.new().fit(case.X, MARKS)
    assert model.classes_.tolist() == NAMES.tolist()
    assert_array_equal(model.predict_proba(case.X), by_matrix.predict_proba(case.X))
    assert model.predict(case.X) == lists_of(by_matrix.predict(case.X))
    for y in (wrap(lists), MARKS, MARKS.tolist()):
        assert model.score(case.X, y) == by_matrix.score(case.X, MARKS)


@pytest.mark.parametrize("name", ["logistic", "cv"])
@pytest.mark.parametrize("marks", [MARKS, 1 - np.eye(3)[CODES]], ids=["ragged", "pairs"])
def test_lists_of_labels_beside_rows_on_dask(name, marks):
    X, lists = pytest.importorskip("dask.array").from_array(NUMBERS, 50), lists_of(marks)
    model, local = EXACT[name].new().fit(X, lists), EXACT[name].new().fit(NUMBERS, lists)
    assert_same(model, local, NUMBERS, 1e-5)
    assert model.score(X, lists) == local.score(NUMBERS, lists)


@exact
def test_lists_stay_lists_after_the_fit(case):
    model = case.new().fit(case.X, lists_of(MARKS[:, :2], np.arange(2)))
    for row, predicted in enumerate(model.predict(case.X)):
        assert model.score(case.X[[row]], [predicted]) == 1
        assert model.score(case.X[[row]], [[*predicted, 5]]) == 0


@online
def test_lists_of_labels_are_refused_online(case):
    for method in (case.new().fit, case.new().partial_fit):
        with pytest.raises(ValueError, match="one label for each row"):
            method(case.X, lists_of(MARKS))


@every
def test_the_threshold_applies_after_the_fit_or_is_refused(case):
    model = case.new().fit(case.X, CODES == 1).set_params(threshold=0.2)
    assert_array_equal(model.predict(case.X), model.predict_proba(case.X)[:, 1] > 0.2)
    with pytest.raises(ValueError, match="threshold"):
        model.fit(case.X, CODES)


@over(TREES)
def test_a_trees_parameters_take_effect(case):
    def spread(**parameters):
        return case.new(**parameters).fit(case.X, CODES).predict_proba(case.X).std(axis=0).sum()

    strong = {case.penalty: {"C": 0.01, "Cs": [0.01]}[case.penalty]}
    assert 0 < spread(**strong) < spread() / 2
    assert spread(**strong, l1_ratio=1) < 1e-12
    assert spread(fit_intercept=False) != spread()
    assert case.new(solver="newton-cg").fit(case.X, CODES).solver_ == "newton-cg"
    with pytest.warns(fl.ConvergenceWarning, match="max_iter"):
        case.new(max_iter=1).fit(case.X, CODES)


@flat
def test_the_models_parameters_take_effect(case):
    usual = case.new().fit(case.X, CODES)
    strong = {"C": 0.01, "Cs": [0.01], "alpha": 1.0}[case.penalty]
    ridge = copy.deepcopy(usual).set_params(**{case.penalty: strong}).fit(case.X, CODES)
    assert 0 < np.abs(ridge.coef_).sum() < np.abs(usual.coef_).sum() / 2
    lasso = {"l1_ratio": 1} if "l1_ratio" in usual.get_params() else {"l1_ratios": [1]}
    assert not ridge.set_params(**lasso).fit(case.X, CODES).coef_.any()
    assert usual.intercept_.any()
    assert not case.new(fit_intercept=False).fit(case.X, CODES).intercept_.any()


@over(EXACT)
def test_the_solvers_parameters_take_effect(case):
    model = case.new(multi_class="ovr", solver="newton-cg").fit(case.X, CODES)
    assert (model.kind_, model.solver_) == ("ovr", "newton-cg")
    with pytest.warns(fl.ConvergenceWarning, match="max_iter"):
        case.new(max_iter=1).fit(case.X, CODES)


@online
def test_the_stopping_parameters_take_effect_online(case):
    assert case.new(max_iter=2).fit(case.X, CODES).n_iter_ == 2
    assert case.new(tol=0.9).fit(case.X, CODES).n_iter_ < case.new().fit(case.X, CODES).n_iter_


@pytest.mark.parametrize(("kind", "X"), [(fl.TextClassifier, TEXTS), (fl.TableClassifier, NUMBERS)])
@pytest.mark.parametrize(
    ("mode", "idle"),
    [
        *(({}, idle) for idle in ({"alpha": 1}, {"Cs": [1]}, {"scoring": "accuracy"})),
        *(({"cv": 2}, idle) for idle in ({"alpha": 1}, {"C": 2})),
        *(({"online": True}, idle) for idle in ({"C": 2}, {"cv": 2}, {"solver": "dual"})),
        ({"online": True}, {"multi_class": "ovr"}),
    ],
)
def test_a_parameter_that_cannot_apply_is_refused(kind, X, mode, idle):
    with pytest.raises(ValueError, match=f"{next(iter(idle))} does not apply"):
        kind(**mode, **idle).fit(X, CODES)


@pytest.mark.parametrize(
    ("mode", "idle"),
    [
        ({"analyzer": "char"}, {"stop_words": "english"}),
        ({"analyzer": "char_wb"}, {"tokenizer": str.split}),
        ({"analyzer": str.split}, {"ngram_range": (1, 3)}),
        ({"analyzer": str.split}, {"preprocessor": str.upper}),
        ({"tokenizer": str.split}, {"token_pattern": "w."}),
        ({"preprocessor": str.upper}, {"strip_accents": "ascii"}),
    ],
)
def test_a_rule_for_text_that_another_overrules_is_refused(mode, idle):
    (name,) = idle
    with pytest.raises(ValueError, match=f"{name} does not apply"):
        fl.TextClassifier(**mode, **idle).fit(TEXTS, CODES)
    nothing = (1, 1) if name == "ngram_range" else None
    assert fl.TextClassifier(**mode, **{name: nothing}).fit(TEXTS, CODES).converged_


@pytest.mark.parametrize("name", ["table", "table-cv", "table-online"])
def test_options_for_text_need_a_column_of_it(name):
    model = (EXACT | ONLINE)[name].new(text_options={"min_df": 2})
    with pytest.raises(ValueError, match="`min_df` applies only to text"):
        model.fit(NUMBERS, CODES)


@every
def test_every_parameter_is_checked(case):
    for name in case.model.get_params():
        with pytest.raises(ValueError, match=name):
            case.new(**{name: (1j,)}).fit(case.X, CODES)
    with pytest.raises(ValueError, match="Invalid parameter 'colour'"):
        case.new(colour=1)


@online
def test_a_stream_of_chunks_is_a_batch_at_a_time(case):
    cuts, one_by_one = [40, 41, 80], case.new()
    for X, y, weights in in_one_buffer(cuts, case.X, CODES, WEIGHTS + 1):
        one_by_one.partial_fit(X, y, sample_weight=weights)
    chunks = in_one_buffer([0, *cuts, 80], case.X, CODES, WEIGHTS + 1)
    assert_same(case.new().partial_fit_chunks(chunks), one_by_one, case.X)


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_stream_may_reuse_the_lists_within_its_labels():
    def chunks():
        column = [[0] for _ in range(10)]
        for start in range(0, N, 10):
            for cell, code in zip(column, CODES[start:], strict=False):
                cell[0] = code
            yield NUMBERS[start : start + 10], column

    case = ONLINE["table-online"]
    held = [*case.model._copied_chunks(chunks())]  # as far ahead as any thread could read
    assert np.ravel([y for _, _, y, _ in held]).tolist() == CODES.tolist()


@online
def test_the_penalty_may_change_between_batches(case):
    kept, changed = (case.new().partial_fit(case.X, CODES) for _ in "ab")
    changed.set_params(alpha=10.0).partial_fit(case.X, CODES)
    assert np.abs(changed.coef_).sum() < np.abs(kept.partial_fit(case.X, CODES).coef_).sum() / 2


@pytest.mark.parametrize(
    ("name", "change"), [("text-online", {"lowercase": False}), ("table-online", {"degree": 2})]
)
def test_the_encoder_may_not_change_between_batches(name, change):
    model = ONLINE[name].new().partial_fit(ONLINE[name].X, CODES).set_params(**change)
    with pytest.raises(ValueError, match=f"cannot change {next(iter(change))}"):
        model.partial_fit(ONLINE[name].X, CODES)


@exact
def test_only_an_online_model_has_partial_fit(case):
    assert not hasattr(case.model, "partial_fit")


def through_a_file(model, folder):
    model.save(folder / "model")
    return fl.load(folder / "model")


COPIES = pytest.mark.parametrize(
    "copied",
    [through_a_file, lambda m, _: pickle.loads(pickle.dumps(m)), lambda m, _: copy.deepcopy(m)],
    ids=["saved", "pickled", "copied"],
)


@every
@COPIES
def test_a_copy_is_the_model(case, copied, tmp_path):
    for y in [NAMES[CODES]] + [lists_of(MARKS), MARKS] * (case.penalty != "alpha"):
        model = case.new().fit(case.X, y)
        other = copied(model, tmp_path)
        assert_same(other, model, case.X)
        assert other.get_params() == model.get_params()
        assert repr(other.predict(case.X)) == repr(model.predict(case.X))
        assert other.top_features(2) == model.top_features(2)
        assert_same(other.fit(case.X, y), model, case.X)


@online
@COPIES
def test_a_copy_goes_on_learning_apart(case, copied, tmp_path):
    model = case.new().partial_fit(case.X, CODES)
    other = copied(model, tmp_path).partial_fit(case.X, CODES)
    assert other.n_steps_ == 2 * model.n_steps_
    assert_same(other, model.partial_fit(case.X, CODES), case.X)


@every
def test_a_pickle_names_no_module_that_could_move(case):
    for model in (case.new(), case.new().fit(case.X, CODES)):
        model.remark = "the user's own"
        content = pickle.dumps(model)
        words = {word for _, word, _ in pickletools.genops(io.BytesIO(content))}
        assert {word for word in words if "fastlogit" in str(word)} == {"fastlogit.pickles"}
        assert pickle.loads(content).remark == "the user's own"


@every
@pytest.mark.parametrize("copied", [lambda m: pickle.loads(pickle.dumps(m)), copy.deepcopy])
def test_a_pickle_keeps_what_a_file_would_not(case, copied):
    model = case.new().fit(case.X, CODES)
    model.report_ = fl.evaluate(CODES, model.predict_proba(case.X))
    assert repr(copied(model).report_) == repr(model.report_)
    other = copied(model.set_params(threshold=2))
    assert other.threshold == 2
    assert_same(other, model, case.X)


def test_a_starting_point_set_by_hand_is_pickled():
    model = fl.LogisticRegression(warm_start=True)
    model.coef_, model.intercept_ = np.ones((1, 3)), np.zeros(1)
    assert pickle.loads(pickle.dumps(model)).coef_.tolist() == [[1, 1, 1]]


class WithAHandle(fl.TextClassifier):
    def __init__(self, extra=1, **parameters):
        super().__init__(**parameters)
        self.extra, self.handle = extra, lambda: None

    def __getstate__(self):
        return super().__getstate__() | {"handle": None}


def test_a_subclass_has_its_say_in_parameters_and_pickles():
    model = WithAHandle(extra=2, C=3).fit(TEXTS, CODES)
    other = pickle.loads(pickle.dumps(model))
    assert (repr(other), other.C, other.handle) == ("WithAHandle(extra=2)", 3, None)
    assert_same(other, model, TEXTS)


def test_a_vectorizer_writes_no_file_that_would_not_open(tmp_path):
    vectorizer = fl.TextVectorizer().fit(TEXTS).set_params(min_df=-1)
    with pytest.raises(ValueError, match="min_df"):
        vectorizer.save(tmp_path / "model")


@every
def test_what_was_learnt_can_be_seen(case):
    with pytest.raises(fl.NotFittedError):
        case.model.predict(case.X)
    assert not hasattr(case.model, "coef_")
    model = case.new().fit(case.X, CODES)
    wanted = {"classes_", "n_iter_", "kind_"}
    wanted |= set() if any(case is tree for tree in TREES.values()) else {"coef_", "intercept_"}
    wanted |= {"C": {"gap_"}, "Cs": {"C_", "scores_"}, "alpha": {"loss_curve_"}}[case.penalty]
    assert wanted <= {name for name in dir(model) if hasattr(model, name)}


def as_pandas(case):
    return (pd.Series if case.X.ndim == 1 else pd.DataFrame)(case.X)


@every
def test_an_index_in_another_order_is_refused(case):
    X, y, weights = as_pandas(case), pd.Series(CODES), pd.Series(WEIGHTS)
    model = case.new().fit(X, y, weights)
    methods = [model.fit, model.score, lambda *chunk: model.fit_chunks([chunk])]
    if case.penalty == "alpha":
        methods.append(lambda X, y, weights: model.partial_fit(X, y, sample_weight=weights))
        methods.append(lambda *chunk: model.partial_fit_chunks([chunk]))
    for method in methods:
        for arguments in [(X, y[::-1], None), (X, y, weights[::-1]), (case.X, y, weights[::-1])]:
            with pytest.raises(ValueError, match="same index in different orders"):
                method(*arguments)
    # Labels that have nothing to do with one another say nothing about the order.
    assert_same(case.new().fit(X, y.set_axis(y.index + 1000), weights), model, X)


@every
@pytest.mark.parametrize("y", [CODES == 1, CODES])
def test_no_rows_give_no_predictions(case, y):
    model = case.new().fit(case.X, y)
    for X in (case.X[:0], as_pandas(case)[:0], []):
        for method in (model.predict, model.predict_proba, model.decision_function):
            found, usual = method(X), method(case.X)
            assert (found.shape, found.dtype) == (usual[:0].shape, usual.dtype)
        with pytest.raises(ValueError, match="no rows"):
            model.score(X, [])


def targets_for(case):
    several = [lists_of(MARKS), MARKS] * (case.penalty != "alpha")
    return [CODES == 1, NAMES[CODES], *several]


@every
@pytest.mark.parametrize("k", [1, 2, 7])
def test_the_top_labels_are_the_likeliest(case, k):
    for y in targets_for(case):
        model = case.new().fit(case.X, y)
        proba = model.predict_proba(case.X)
        order = np.argsort(-proba, axis=1, kind="stable")[:, :k]
        labels, chances = model.predict_top(case.X, k)
        assert_array_equal(labels, model.classes_[order])
        assert_allclose(chances, np.take_along_axis(proba, order, 1), rtol=1e-12)
        for found, usual in zip(model.predict_top(case.X[:0], k), (labels, chances), strict=True):
            assert (found.shape, found.dtype) == (usual[:0].shape, usual.dtype)


@every
def test_the_top_labels_on_dask(case):
    X = pytest.importorskip("dask.array").from_array(case.X, 50)
    model = case.new().fit(case.X, NAMES[CODES].astype(object))
    (labels, chances), local = model.predict_top(X, 2), model.predict_top(case.X, 2)
    assert_array_equal(labels.compute(), local[0])
    assert_allclose(chances.compute(), local[1])


@every
def test_k_is_a_count(case):
    with pytest.raises(fl.NotFittedError):
        case.model.predict_top(case.X)
    model = case.new().fit(case.X, CODES)
    for k in (0, -1, 1.5, None, "2"):
        with pytest.raises(ValueError, match="k"):
            model.predict_top(case.X, k)


@every
def test_blocks_of_rows_change_no_prediction(case, monkeypatch):
    for y in targets_for(case):
        model = case.new().fit(case.X, y)
        whole = model.predict(case.X), model.score(case.X, y), model.predict_top(case.X, 2)
        with monkeypatch.context() as patch:
            patch.setattr("fastlogit.linear_model.classifier.BLOCK_SCORES", 3 * 7)
            assert repr(model.predict(case.X)) == repr(whole[0])
            assert model.score(case.X, y) == whole[1]
            assert_array_equal(model.predict_top(case.X, 2)[0], whole[2][0])


@over(EXACT)
def test_a_one_hot_matrix_is_told_how_to_get_a_softmax(case):
    with pytest.warns(UserWarning, match=r"y\.argmax"):
        model = case.new().fit(case.X, np.eye(3)[CODES])
    assert_same(case.new(multi_class="ovr").fit(case.X, np.eye(3)[CODES]), model, case.X)


@pytest.mark.parametrize("name", ["logistic", "cv"])
@COPIES
def test_an_offset_cannot_be_forgotten(name, copied, tmp_path):
    offset = pd.Series(NUMBERS[:, 0] - 3)
    model = copied(EXACT[name].new().fit(NUMBERS, CODES == 1, offset=offset), tmp_path)
    for method in (model.predict, model.predict_proba, lambda X: model.score(X, CODES == 1)):
        with pytest.raises(ValueError, match="had an offset"):
            method(NUMBERS)
    with pytest.raises(ValueError, match="same index"):
        model.predict(pd.DataFrame(NUMBERS), offset[::-1])
    shift = model.decision_function(NUMBERS, offset) - model.decision_function(NUMBERS, 0)
    assert_allclose(shift, offset)
    assert model.fit(NUMBERS, CODES == 1).score(NUMBERS, CODES == 1) > 0.7
