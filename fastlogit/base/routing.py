"""scikit-learn's metadata routing: which arguments a meta-estimator should pass on."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

_UNCHANGED: Any = "$UNCHANGED$"  # the value of sklearn.utils.metadata_routing.UNCHANGED
_NOT_METADATA = {"self", "X", "y", "texts", "raw_documents", "labels"}
_METHODS = (
    "fit",
    "partial_fit",
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score",
)


def _requester(method: str) -> Callable[..., Any]:
    def set_request(self: Routed, **requests: bool | str | None) -> Any:
        """Ask a meta-estimator for metadata, as in `set_fit_request(sample_weight=True)`.

        Parameters
        ----------
        **requests
            For each argument, whether to pass it on, or the name under which it is given.
        """
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "This method is only available when metadata routing is enabled: "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        accepted = self._metadata_of(method)
        if unexpected := sorted(requests.keys() - set(accepted)):
            raise TypeError(f"Unexpected args {unexpected} in {method}; it accepts {accepted}.")
        request = self.get_metadata_routing()
        for name, alias in requests.items():
            if alias != _UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self

    return set_request


class Routed:
    _metadata_request: Any  # the name under which `clone` keeps it

    set_fit_request = _requester("fit")
    set_partial_fit_request = _requester("partial_fit")
    set_score_request = _requester("score")
    set_predict_request = _requester("predict")
    set_predict_proba_request = _requester("predict_proba")
    set_predict_log_proba_request = _requester("predict_log_proba")
    set_decision_function_request = _requester("decision_function")

    def get_metadata_routing(self) -> Any:
        """What this estimator asks scikit-learn's meta-estimators to pass on to it."""
        from sklearn.base import clone
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return clone(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in _METHODS:
            for name in self._metadata_of(method):  # groups are wanted unasked, as by splitters
                getattr(request, method).add_request(param=name, alias=name == "groups" or None)
        return request

    def _metadata_of(self, method: str) -> list[str]:
        if not hasattr(self, method):
            return []
        parameters = inspect.signature(getattr(self, method)).parameters
        return [name for name in parameters if name not in _NOT_METADATA]
