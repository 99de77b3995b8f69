#!/usr/bin/env bash
# Usage: ci/lint.sh FOLDER_WITH_THE_TOOLS
set -euo pipefail
"$1/ruff" check .
"$1/ruff" format --check .
"$1/cython-lint" fastlogit/kernels/*.pyx fastlogit/kernels/*.pxd
"$1/mypy"
