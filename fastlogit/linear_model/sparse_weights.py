"""A (features, outputs) matrix of weights, of which few are kept."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastlogit.io.model.state import State
from fastlogit.kernels.rows import sparse_weights
from fastlogit.problem.design import Design
from fastlogit.problem.footprint import require_scores
from fastlogit.problem.label_matrix import spans
from fastlogit.problem.passes import over_rows, pass_work
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats, Indices


@dataclass
class SparseWeights:
    """Feature j has `values[starts[j]:starts[j + 1]]`, for the rising `outputs` beside them."""

    starts: Indices
    outputs: NDArray[np.int32]
    values: NDArray[np.float32]
    n_outputs: int

    @classmethod
    def of_entries(
        cls,
        features: NDArray[Any],
        outputs: NDArray[Any],
        values: NDArray[Any],
        shape: tuple[int, int],
    ) -> Self:
        """From entries in any order in which each feature's outputs rise."""
        features, outputs = (np.ascontiguousarray(each, np.int32) for each in (features, outputs))
        values = np.ascontiguousarray(values, np.float32)
        return cls(*sparse_weights.by_feature(features, outputs, values, shape[0]), shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_outputs

    def entries(self, features: NDArray[Any]) -> tuple[Indices, NDArray[np.int32], NDArray[Any]]:
        """These features' weights: the place of each one's feature, its output and its value."""
        lengths = self.starts[features + 1] - self.starts[features]
        own = spans(self.starts[features], lengths)
        return np.arange(len(features)).repeat(lengths), self.outputs[own], self.values[own]

    def of_output(self, output: int, features: NDArray[Any]) -> Floats:
        """One output's weight for each of these features."""
        places, outputs, values = self.entries(features)
        return np.bincount(places, values * (outputs == output), len(features)).astype(np.float64)

    def by_output(self) -> list[tuple[Indices, Floats]]:
        """Each output's rising features, and its weights for them."""
        order = np.argsort(self.outputs, kind="stable")
        cuts = self.outputs[order].searchsorted(np.arange(1, self.n_outputs))
        features, values = self.features()[order], self.values[order].astype(np.float64)
        return list(zip(np.split(features, cuts), np.split(values, cuts), strict=True))

    def product(self, design: Design, team: Team) -> Floats:
        """X @ weights, which is not finite if X is not."""
        require_scores(design.shape[0], self.n_outputs)
        scores, matrix = np.zeros((design.shape[0], self.n_outputs)), design.matrix(False)
        arrays = self.starts, self.outputs, self.values
        kernel = partial(sparse_weights.add_scores, matrix, *arrays, scores)
        over_rows(kernel, matrix, pass_work(matrix, self.n_outputs), team)
        return scores

    def toarray(self) -> Floats:
        whole = np.zeros(self.shape)
        whole[self.features(), self.outputs] = self.values
        return whole

    def features(self) -> Indices:
        """Each value's feature."""
        return np.arange(self.shape[0]).repeat(np.diff(self.starts))

    def state(self) -> dict[str, Any]:
        """An output is given by how many it skips, since small numbers deflate well."""
        counts, skips = np.diff(self.starts), np.diff(self.outputs, prepend=0) - 1
        firsts = self.starts[:-1][counts > 0]
        skips[firsts] = self.outputs[firsts]
        return {"counts": _narrowed(counts), "skips": _narrowed(skips), "values": self.values}

    @classmethod
    def restored(cls, state: State, n_outputs: int) -> Self:
        """Kernels trust the result, so all of it is checked."""
        counts = _counts(state, "counts", None, n_outputs)
        starts = np.append(0, np.cumsum(counts, dtype=np.int64))
        skips = _counts(state, "skips", int(starts[-1]), n_outputs)
        passed = np.append(0, np.cumsum(skips.astype(np.int64) + 1))
        outputs = passed[1:] - (passed[starts[:-1]] + 1).repeat(np.diff(starts))
        state.require(outputs.max(initial=0) < n_outputs, "skips", f"within {n_outputs} outputs")
        values = state.array("values", np.float32, outputs.shape)
        return cls(starts, outputs.astype(np.int32), values, n_outputs)


def _narrowed(counts: NDArray[Any]) -> NDArray[Any]:
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))


def _counts(state: State, name: str, length: int | None, most: int) -> NDArray[Any]:
    counts = state.array(name, None, (length,))
    sound = counts.dtype.kind == "u" and counts.max(initial=0) <= most
    state.require(sound, name, f"unsigned, and at most {most}")
    return counts
