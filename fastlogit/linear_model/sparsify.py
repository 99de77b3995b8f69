"""scikit-learn's way to hold a model most of whose coefficients are 0."""

from typing import Any, Self

from fastlogit.linear_model.classifier import LinearClassifier
from fastlogit.runtime.extras import is_sparse, scipy_sparse


class Sparsifiable(LinearClassifier):
    def sparsify(self) -> Self:
        """Make `coef_` a CSR matrix, which under L1 takes less room in memory and in a pickle."""
        self._check_fitted()
        self.coef_ = scipy_sparse().csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` an array again, which predicts faster."""
        self._check_fitted()
        self.coef_ = self._coef
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The saved state would hold every 0."""
        return dict(vars(self)) if is_sparse(vars(self).get("coef_")) else super().__getstate__()
