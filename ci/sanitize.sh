#!/usr/bin/env bash
# Run the tests on a copy built with bounds checks, AddressSanitizer and UBSan. Needs Linux and GCC.
# Usage: ci/sanitize.sh FOLDER_WITH_PYTHON ["INSTRUCTION SETS" [PYTEST ARGUMENTS...]]
set -euo pipefail
python=$(cd "$1" && pwd)/python
sets=${2:-baseline}
shift $(($# < 2 ? $# : 2))
cd "$(dirname "$0")/.."
copy=$PWD/build/sanitize

# A new environment has no Cython, and its setuptools is too old to read pyproject.toml.
"$python" -m pip install --quiet --requirement <("$python" ci/requirements.py build)

# Only the compiled kernels outlive a run, so that the next compiles just what has changed.
mkdir -p "$copy"
find "$copy" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
tar -c --exclude '*.so' --exclude __pycache__ ci docs fastlogit tests LICENSE ./*.md ./*.toml setup.py |
    tar -x -C "$copy"
cd "$copy"

# These flags must follow setup.py's own, which CFLAGS would not.
cat >cc <<'END'
#!/bin/sh
exec gcc "$@" -O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined,float-cast-overflow
END
chmod +x cc
CC=$copy/cc LDSHARED="$copy/cc -shared" FASTLOGIT_BOUNDS_CHECKS=1 FASTLOGIT_BUILD_SETS=$sets \
    "$python" setup.py --quiet build_ext --inplace --parallel "${JOBS:-$(nproc)}" >build.log 2>&1 ||
    { grep -v "^performance hint" build.log; exit 1; }

mkdir reports
status=0
for set in $sets; do
    echo "== $set kernels"
    # Python's own allocator packs small objects together, where an overrun would go unseen.
    # Without libstdc++ loaded first, AddressSanitizer stops at any library's C++ exception.
    FASTLOGIT_ISA=$set FASTLOGIT_REPORTS=$copy/reports PYTHONMALLOC=malloc \
        PYTHONPATH=$copy:$copy/ci/sanitized \
        LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)" \
        ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2:log_path=$copy/reports/address \
        UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:${UBSAN_OPTIONS:-} \
        "$python" -m pytest --quiet --capture=sys -p no:unraisableexception "$@" || status=1
done
# A report from a test's subprocess counts too. A refused allocation is only a MemoryError.
if grep -rhv "failed to allocate" reports; then
    status=1
fi
exit $status
