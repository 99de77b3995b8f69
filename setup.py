"""Builds the Cython kernels, the numerical ones once for each instruction set."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("fastlogit/kernels")
SOURCES = {path: path.read_text(encoding="utf-8") for path in sorted(KERNELS.rglob("*.pyx"))}
# A kernel that owns a shared type, or gains nothing from vectors, opens with this line.
BUILT_ONCE = [path for path, text in SOURCES.items() if text.startswith("# build: once\n")]
BUILT_PER_SET = [path for path in SOURCES if path not in BUILT_ONCE]
SHARED_RUNTIME = "fastlogit.kernels.cython_runtime"

if sys.platform == "win32":
    COMMON_FLAGS = ["/O2"]
    SET_FLAGS = {"baseline": []}
    if sysconfig.get_platform() == "win-amd64":
        SET_FLAGS |= {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]}
else:
    # The two -fno-* math flags let branch-free loops vectorise; neither changes a result.
    COMMON_FLAGS = [
        "-O3",
        "-g0",
        "-Wno-unknown-warning-option",  # clang lacks the next
        "-Wno-maybe-uninitialized",
        "-fno-trapping-math",
        "-fno-math-errno",
        "-fno-wrapv",
    ]
    SET_FLAGS = {"baseline": []}
    if sysconfig.get_platform().endswith("x86_64"):
        SET_FLAGS["avx2"] = ["-mavx2", "-mfma"]
        SET_FLAGS["avx512"] = [
            *SET_FLAGS["avx2"],
            *(f"-mavx512{part}" for part in ("f", "dq", "vl", "bw")),
            "-mprefer-vector-width=512",
        ]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": "FASTLOGIT_BOUNDS_CHECKS" in os.environ,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "auto_pickle": False,
}


def kernel(source: Path, suffix: str, flags: list[str]) -> Extension:
    return Extension(
        ".".join(source.with_suffix("").parts) + suffix,
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[str(KERNELS / "simd.h")],
        extra_compile_args=COMMON_FLAGS + flags,
    )


def translate(extensions: list[Extension], folder: str) -> list[Extension]:
    return cythonize(
        extensions,
        build_dir=f"build/cython/{folder}",
        compiler_directives=DIRECTIVES,
        nthreads=os.cpu_count(),
        shared_utility_qualified_name=SHARED_RUNTIME,
    )


if __name__ == "__main__":  # Cython's worker processes may import this file
    runtime = Extension(SHARED_RUNTIME, [], extra_compile_args=COMMON_FLAGS)
    modules = translate([runtime, *(kernel(source, "", []) for source in BUILT_ONCE)], "once")
    for name in os.environ.get("FASTLOGIT_BUILD_SETS", " ".join(SET_FLAGS)).split():
        modules += translate([kernel(s, f"_{name}", SET_FLAGS[name]) for s in BUILT_PER_SET], name)
    setup(ext_modules=modules, options={"build_ext": {"parallel": os.cpu_count()}})
