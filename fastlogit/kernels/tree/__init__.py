"""A tree of labels: its clusters, the rows of its nodes, and the search through it."""

from typing import TYPE_CHECKING

from fastlogit.kernels import chosen_builds

if not TYPE_CHECKING:  # which reads each kernel's stub
    __getattr__ = chosen_builds(__name__)
