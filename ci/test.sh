#!/usr/bin/env bash
# Run the tests once on each build of the kernels that this processor runs.
# Usage: ci/test.sh FOLDER_WITH_PYTHON
set -euo pipefail
sets=$("$1/python" -c 'from fastlogit.kernels import AVAILABLE_SETS; print(*AVAILABLE_SETS)')
for set in $sets; do
    echo "== $set kernels"
    FASTLOGIT_ISA=$set "$1/python" -m pytest --quiet
done
