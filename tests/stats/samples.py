import numpy as np
import pandas as pd
import statsmodels.api as sm


def draw(n_classes=2, n=300, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) + np.arange(d)
    scores = (X - np.arange(d)) @ rng.standard_normal((d, n_classes)) * 0.7
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def reference_fit(X, y, **options):
    model = sm.MNLogit if len(np.unique(y)) > 2 else sm.Logit
    return model(y, with_ones(X)).fit(disp=0, tol=1e-12, maxiter=100, **options)


def assert_same_covariance(found, expected, tolerance=1e-8):
    scales = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    np.testing.assert_allclose(found / scales, expected / scales, rtol=0, atol=tolerance)


def patients(n_classes=2, n=400, seed=0):
    """RandomState's stream never changes, so R's results on these rows can be stored."""
    rng = np.random.RandomState(seed)
    dose, age = rng.lognormal(0.5, 0.6, n), rng.randint(20, 80, n)
    arm, smokes = rng.randint(0, 3, n), rng.randint(0, 2, n)
    score = np.log(dose) * (0.4 + 0.4 * arm) + ((age - 50) / 25) ** 2 - 0.6 * smokes - 0.8
    scores = np.outer(score, np.linspace(0, 1, n_classes)) + rng.gumbel(size=(n, n_classes))
    columns = {"dose": dose, "age": age, "arm": np.array(list("abc"))[arm], "smokes": smokes}
    return pd.DataFrame(columns | {"y": scores.argmax(axis=1)})
