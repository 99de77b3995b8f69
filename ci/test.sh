#!/usr/bin/env bash
# Run all the tests on the fastest build of the kernels, and the kernels' own on the other builds.
# test_installed.py runs them all on every build.
# Usage: ci/test.sh FOLDER_WITH_PYTHON
set -euo pipefail
unset PYTHONDONTWRITEBYTECODE  # or every worker and subprocess compiles the source again
pytest=("$1/python" -m pytest --quiet --numprocesses auto --dist worksteal)
"${pytest[@]}"
sets=$("$1/python" -c 'from fastlogit.kernels import AVAILABLE_SETS; print(*AVAILABLE_SETS[:-1])')
for set in $sets; do
    echo "== $set kernels"
    FASTLOGIT_ISA=$set "${pytest[@]}" \
        tests/{kernels,problem,io/svmlight,test_functions.py} \
        tests/solvers/{test_batches.py,test_optimality.py} \
        tests/linear_model/{sgd/test_fit.py,test_path.py,test_sparse_weights.py,test_top.py} \
        tests/linear_model/test_tree.py::test_probabilities_are_the_products_along_the_paths
done
