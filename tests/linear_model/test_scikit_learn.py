"""The estimators inside scikit-learn's own checks and meta-estimators."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression as Theirs
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from fastlogit import LabelTreeClassifier, LogisticRegression, LogisticRegressionCV
from tests.samples import table


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore:Skipping check")
@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        LogisticRegression(multi_class="ovr"),
        LogisticRegressionCV(),
        LabelTreeClassifier(),
    ],
    ids=repr,
)
def test_check_estimator(estimator, recwarn):
    results = estimator_checks.check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 50
    estimator_checks.check_dataframe_column_names_consistency("fastlogit", estimator)


def pair(**parameters):
    return LogisticRegression(tol=1e-12, **parameters), Theirs(
        tol=1e-12, solver="newton-cholesky", **parameters
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_grid_search_over_a_pipeline(classes):
    X, y = table(classes=classes)
    grid = {"logisticregression__C": [0.01, 1]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, scoring="neg_log_loss").fit(X, y)
        for model in pair()
    )
    assert_allclose(
        ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-5
    )


def test_calibration():
    X, y = table()
    ours, theirs = (CalibratedClassifierCV(model).fit(X, y).predict_proba(X) for model in pair())
    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The best C")
def test_metadata_routing():
    X, y = table()
    weights = np.arange(200) % 3 + 0.5
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        LogisticRegression().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            GridSearchCV(LogisticRegression(), {"C": [1]}).fit(X, y, sample_weight=weights)
        ours, theirs = (
            GridSearchCV(
                model.set_fit_request(sample_weight="w").set_score_request(sample_weight="w"),
                {"C": [0.1, 1]},
            ).fit(X, y, w=weights)
            for model in pair()
        )
        assert_allclose(ours.best_estimator_.coef_, theirs.best_estimator_.coef_, atol=1e-5)
        assert_allclose(ours.best_score_, theirs.best_score_)

        inner = LogisticRegressionCV(Cs=2, cv=GroupKFold(3)).set_fit_request(offset=True)
        pipeline = make_pipeline(StandardScaler(), inner.set_predict_proba_request(offset=True))
        pipeline.fit(X, y, groups=np.arange(200) // 10, offset=weights)
        assert_allclose(pipeline.predict_proba(X, offset=weights)[:, 1].mean(), y.mean(), atol=1e-3)


def test_a_filter_for_their_warning_catches_ours():
    with pytest.warns(ConvergenceWarning):
        LogisticRegression(max_iter=1).fit(*table())
