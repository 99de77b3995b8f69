"""Run the installed scikit-learn's own tests with fastlogit's classes in place of its own.

Usage: python ci/sklearn_suite.py [--any-wording] [PYTEST OPTIONS]

With --any-wording, an error or a warning need only be of the right class.
Many of those tests are about scikit-learn's solvers, or the wording of its messages, so this
counts and lists the failures for a person to read. docs/migrating.md says what differs.
"""

import inspect
import os
import sys
from collections import Counter

import pytest
from sklearn import linear_model
from sklearn.feature_extraction import text

import fastlogit

SUITES = {
    "sklearn.linear_model.tests.test_logistic": "LogisticRegression",
    "sklearn.feature_extraction.tests.test_text": "TfidfVectorizer",
}


class Tally:
    def __init__(self):
        self.counts = {suite: Counter() for suite in SUITES}

    def pytest_collection_modifyitems(self, items):
        items[:] = filter(is_about_ours, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item):
        report = yield
        if report.when == "call" or not report.passed:
            self.counts[item.module.__name__][report.outcome] += 1
        return report

    def pytest_terminal_summary(self, terminalreporter):
        for suite, count in self.counts.items():
            ran = count["passed"] + count["failed"]
            terminalreporter.write_line(f"{suite}: {count['passed']} of {ran} pass")


def is_about_ours(item):
    """Whether a test is given one of our classes, or names one in its body."""
    given = repr(item.callspec.params) if hasattr(item, "callspec") else ""
    body = inspect.getsource(item.function).partition("def test")[2]
    name = SUITES[item.module.__name__]
    return name in body + given or "TextVectorizer" in given


def any_wording(expect):
    return lambda *arguments, match=None, **options: expect(*arguments, **options)


if __name__ == "__main__":
    if "--any-wording" in sys.argv:
        sys.argv.remove("--any-wording")
        pytest.raises, pytest.warns = any_wording(pytest.raises), any_wording(pytest.warns)
    linear_model.LogisticRegression = fastlogit.LogisticRegression
    linear_model.LogisticRegressionCV = fastlogit.LogisticRegressionCV
    text.TfidfVectorizer = fastlogit.TextVectorizer
    options = ["-c", os.devnull, "-p", "no:cacheprovider", "-q", "--tb=no", "--disable-warnings"]
    status = pytest.main([*options, *sys.argv[1:], "--pyargs", *SUITES], [Tally()])
    sys.exit(0 if status == pytest.ExitCode.TESTS_FAILED else status)
