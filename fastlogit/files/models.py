"""The class that suits the shape of the rows, with the caller's parameters and no others."""

from typing import Any

from fastlogit.base.parameters import defaults_of
from fastlogit.files.description import Selection, refuse
from fastlogit.linear_model.tree.choice import MOST_FLAT, as_tree

EXACT_ONLY = {"C", "cv", "tol", "max_size", "multi_class"}


def new_model(wanted: Selection, online: bool, parameters: dict[str, Any]) -> Any:
    if online:
        refuse(parameters.keys() & EXACT_ONLY, "does not apply to `online`")
    else:
        refuse(parameters.keys() & {"alpha"}, "applies only to `online`; use `C`")
    kind, parameters = _class_for(wanted.shape, online, "cv" in parameters), dict(parameters)
    takes = defaults_of(kind).keys()
    if online or wanted.shape == "matrix":
        learnt = ["calibrate"] * bool(parameters.pop("calibrate", False))
        learnt += ["threshold"] * isinstance(parameters.get("threshold"), str)
        refuse(learnt, "is learnt only for texts and tables, and not with `online`")
    if "positive" not in takes and parameters.pop("positive", None) is not None:
        refuse(parameters.keys() & {"threshold"}, "does not go with `positive` for svmlight")
    if parameters.get("multi_class") == "tree":
        del parameters["multi_class"]  # until `for_labels`
    if "online" in takes:
        parameters["online"] = online
    if "l1_ratios" in takes and "l1_ratio" in parameters:
        parameters["l1_ratios"] = (parameters.pop("l1_ratio"),)
    if wanted.shape == "table":
        parameters["kinds"] = wanted.kinds or None
        if others := parameters.keys() - takes:
            from fastlogit.text.vectorizer import TextVectorizer

            text = {n: parameters.pop(n) for n in defaults_of(TextVectorizer) if n in others}
            parameters["text_options"] = {**(parameters.get("text_options") or {}), **text}
    refuse(parameters.keys() - takes, f"does not apply to these files' {kind.__name__}")
    return kind(**parameters)


def for_labels(model: Any, n_labels: int, parameters: dict[str, Any]) -> Any:
    """The model to fit, now that the labels are counted: a tree, if they are many."""
    wanted = parameters.get("multi_class", "auto")
    if not (wanted == "tree" or (wanted == "auto" and n_labels > MOST_FLAT)):
        return model
    if "online" in model.get_params():  # it has a model within
        return model.set_params(multi_class="tree")
    return as_tree(model, parameters)


def _class_for(shape: str, online: bool, cv: bool) -> Any:
    """Only the one that is needed is imported."""
    if shape == "texts":
        from fastlogit.text.classifier import TextClassifier

        return TextClassifier
    if shape == "table":
        from fastlogit.tables.classifier import TableClassifier

        return TableClassifier
    if online:
        from fastlogit.linear_model.sgd.classifier import SGDLogisticRegression

        return SGDLogisticRegression
    if cv:
        from fastlogit.linear_model.cv import LogisticRegressionCV

        return LogisticRegressionCV
    from fastlogit.linear_model.logistic import LogisticRegression

    return LogisticRegression
