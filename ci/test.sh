#!/usr/bin/env bash
# Run all the tests on the fastest build of the kernels, and the numerical ones on the others.
# Usage: ci/test.sh FOLDER_WITH_PYTHON
set -euo pipefail
unset PYTHONDONTWRITEBYTECODE  # or every worker and subprocess compiles the source again
"$1/python" -m pytest --quiet --numprocesses auto
sets=$("$1/python" -c 'from fastlogit.kernels import AVAILABLE_SETS; print(*AVAILABLE_SETS[:-1])')
for set in $sets; do
    echo "== $set kernels"
    FASTLOGIT_ISA=$set "$1/python" -m pytest --quiet --numprocesses auto \
        --ignore tests/cli --ignore tests/cluster --ignore tests/text --ignore tests/tables \
        --ignore tests/runtime --ignore tests/test_docs.py --ignore tests/plots \
        --ignore tests/files --ignore tests/io/model --ignore tests/test_layers.py
done
