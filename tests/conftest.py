import os
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scipy.special import expit

import fastlogit
from fastlogit.runtime import team

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# A module that is first imported during a test would keep the values that this test has patched.
PACKAGE = Path(fastlogit.__file__).parent
for source in PACKAGE.rglob("[!_]*.py"):
    with suppress(ImportError):  # of an extra
        import_module(".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts))


def pytest_report_header():
    return f"fastlogit kernels: {fastlogit.INSTRUCTION_SET}"


@pytest.fixture
def small():
    """300 rows, 3 columns and two overlapping classes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((300, 3))
    return X, rng.random(300) < expit(X @ [2, -1, 0.5])


@pytest.fixture(scope="session")
def public_data():
    """The folder of public corpora and tables."""
    if "FASTLOGIT_DATA" not in os.environ:
        pytest.skip("FASTLOGIT_DATA does not name the folder of public data")
    return Path(os.environ["FASTLOGIT_DATA"])


@pytest.fixture
def many_threads(monkeypatch):
    """Honour n_jobs whatever the machine has, and split even small jobs."""
    monkeypatch.setattr(team, "thread_count", lambda n_jobs: n_jobs or 1)
    monkeypatch.setattr(team, "WORK_PER_THREAD", 500)
    monkeypatch.setattr(team, "WORK_PER_CALL", 20_000)
    monkeypatch.setattr("fastlogit.problem.passes.WORK_PER_THREAD", 500)
