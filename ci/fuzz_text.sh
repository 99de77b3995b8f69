#!/usr/bin/env bash
# Fuzz the text kernels under the sanitizers: against scikit-learn, against a plain statement of the
# Unicode rules, and scores against the matrix.
# Usage: ci/fuzz_text.sh FOLDER_WITH_PYTHON [ROUNDS [INSTRUCTION SET]]
set -euo pipefail
FASTLOGIT_FUZZ_ROUNDS=${2:-2500} exec bash "$(dirname "$0")/sanitize.sh" "$1" "${3:-baseline}" \
    tests/text/test_{fuzz,scripts,scoring}.py
