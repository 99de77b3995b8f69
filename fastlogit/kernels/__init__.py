"""The compiled kernels, in the build for the fastest instruction set that this processor runs.

Kernels check nothing and raise nothing: the layers above hand them sound arguments.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fastlogit.kernels import cpu

__all__ = [
    "AVAILABLE_SETS",
    "INSTRUCTION_SET",
    "columns",
    "dual",
    "elementwise",
    "extract",
    "gram",
    "passes",
    "proximal",
    "quadratic",
]

AVAILABLE_SETS = [name for name in cpu.instruction_sets() if find_spec(f"{__name__}.passes_{name}")]
INSTRUCTION_SET = os.environ.get("FASTLOGIT_ISA") or AVAILABLE_SETS[-1]
if INSTRUCTION_SET not in AVAILABLE_SETS:
    raise ImportError(
        f"FASTLOGIT_ISA is {INSTRUCTION_SET!r}, but this machine runs only {AVAILABLE_SETS}."
    )

if TYPE_CHECKING:
    from fastlogit.kernels import (
        columns,
        dual,
        elementwise,
        extract,
        gram,
        passes,
        proximal,
        quadratic,
    )
else:
    for _name in __all__[2:]:
        globals()[_name] = import_module(f"{__name__}.{_name}_{INSTRUCTION_SET}")
