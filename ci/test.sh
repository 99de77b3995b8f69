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
    # Left out: the slowest tests, whose kernels the others also reach.
    FASTLOGIT_ISA=$set "${pytest[@]}" \
        -k "not more_columns_than_a_gram_matrix and not chooses_a_tree and not damaged_tree" \
        tests/{kernels,problem,solvers,io/svmlight,test_functions.py} \
        tests/linear_model/{sgd,test_path.py,test_sparse_weights.py,test_top.py,test_tree.py}
done
