"""Training on files: choose the columns and the model, and feed it the rows once."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from fastlogit.base.parameters import NONE, Rule, is_number
from fastlogit.exceptions import warn
from fastlogit.files.dataset import Batch, Dataset
from fastlogit.files.description import (
    Files,
    FilesOrPaths,
    Selection,
    as_files,
    choose_columns,
    class_name,
    fields_of,
    given,
    refuse,
    selection_for,
    without_ignored,
)
from fastlogit.files.feeding import batches_for, dataset_for
from fastlogit.files.labels import (
    ONE_THRESHOLD,
    Labels,
    are_integers,
    class_called,
    thresholds_by_label,
)
from fastlogit.files.mixing import Mixer
from fastlogit.files.models import for_labels, new_model
from fastlogit.files.numbering import Numbering
from fastlogit.io.dialect import Dialect, name_key
from fastlogit.io.inputs import LateKeys
from fastlogit.io.source import Source
from fastlogit.runtime.progress import Progress
from fastlogit.runtime.spool import Folder

OPEN_SHARE = Rule(lambda v: is_number(v) and 0 < v < 1, "a share above 0 and below 1")


def fit_files(
    files: FilesOrPaths,
    *,
    kinds: Mapping[str, str] | None = None,
    multi_label: bool = False,
    holdout: float | None = None,
    online: bool = False,
    resume: Any = None,
    keep_order: bool = False,
    memory: float | None = None,
    folder: Folder = None,
    **parameters: Any,
) -> Any:
    """A TextClassifier, a TableClassifier or a linear model, fitted to the rows of files.

    Parameters
    ----------
    files : Files, path or list of paths
    kinds : dict, default=None
        As in TableClassifier. A column to "ignore" is not read at all.
    multi_label : bool, default=False
        Whether rows have lists of labels, even if none shows more than one.
    holdout : float, default=None
        A share of the rows on which to test a second model, which is trained on the others. The
        result is `trained_on_.report`. The model that is returned has learnt from every row.
    online : bool, default=False
        Whether to make one pass of SGD, over the rows in a mixed order.
    resume : fitted online classifier, default=None
        The model to continue, in place. It keeps its parameters.
    keep_order : bool, default=False
        Whether that pass takes the rows as they come, even if their classes never mix.
    memory, folder : default=None
        As in `fit_chunks`. Rows that wait to be mixed have 64 MB by default.
    **parameters
        The model's. For a table, TextVectorizer's become its `text_options`. With `max_size`, its
        cost is measured, unless `verbose` is False. `threshold` may be a dict for some of several
        labels. For svmlight, `positive` applies only to the report.
    """
    files = as_files(files)
    refuse(given(id=files.id), "applies only to predicting")
    if online or resume is not None:
        refuse(given(multi_label=multi_label or None), "does not apply to `online`")
    else:
        refuse(given(keep_order=keep_order or None), "applies only to `online`")
    (NONE | OPEN_SHARE).check("fit_files", "holdout", holdout)
    mixer = Mixer(keep_order, memory, folder)
    if resume is not None:
        refuse(
            given(holdout=holdout), "cannot be given with `resume`, which may have seen the rows"
        )
        return _resume(resume, files, dict(kinds or {}), mixer, parameters)
    train = partial(_train, dict(kinds or {}), multi_label, holdout, online, mixer, parameters)
    expected, n_jobs = (
        [files.label or "label", *filter(None, [files.text])],
        parameters.get("n_jobs"),
    )
    data = Dataset(files, expected, n_jobs)
    data.may_start_again = not data.piped
    with suppress(LateKeys):  # so only files that have such keys are read more than once
        return train(data)
    data = Dataset(files, expected, n_jobs)
    data.examples = Dataset(files, expected, n_jobs).json_examples()
    return train(data)


def _train(
    kinds: dict[str, str],
    multi_label: bool,
    holdout: float | None,
    online: bool,
    mixer: Mixer,
    parameters: dict[str, Any],
    data: Dataset,
) -> Any:
    labels = Labels(several=False if online else multi_label or None)
    parameters = dict(parameters)
    by_label = isinstance(parameters.get("threshold"), Mapping)
    refuse(["threshold"] * (by_label and online), ONE_THRESHOLD)
    named = parameters.pop("threshold") if by_label else {}
    with data, ExitStack() as stack:
        wanted = _select(data, kinds, parameters.get("decimal"))
        dialect, batches = data.dialect, data.batches(wanted, labels)
        if wanted.shape == "table":
            wanted, batches = _text_if_alone(wanted, batches, parameters.get("decimal"))
        positive = parameters.get("positive")
        model = new_model(wanted, online, parameters)
        batches = _watched(batches, data, labels, model.verbose)
        if online:
            batches = mixer.arranged(batches, data, model)
        if holdout:
            from fastlogit.files.holdout import Holdout

            trial = stack.enter_context(closing(Holdout(holdout, mixer.memory, mixer.folder)))
            batches = trial.watch(batches)
        if online:
            if hasattr(model, "positive"):
                model.positive = None  # until the classes are known
            _name_weights(model, labels, numeric=wanted.shape == "matrix")
            with _placing_faults(data, wanted, labels):
                _learn_online(model, batches, labels, data)
            _settle_classes(model, labels)
        else:
            widen = wanted.shape == "matrix"
            _remember(model, data, wanted, dialect, labels)  # already, since max_size counts it
            gathering = {"memory": mixer.memory, "folder": mixer.folder, "widen": widen}
            model = _fit(model, batches, labels, named, parameters, gathering)
        positive = class_called(positive, model.classes_, "positive")
        if hasattr(model, "positive"):
            model.positive = positive
        report = trial.report(model, labels, online, positive) if holdout else None
    return _remember(model, data, wanted, dialect, labels, report)


def _resume(
    model: Any, files: Files, kinds: dict[str, str], mixer: Mixer, parameters: dict[str, Any]
) -> Any:
    if not hasattr(model, "partial_fit_chunks"):
        raise ValueError("The model was not trained with `online`, so it cannot be resumed.")
    wanted = selection_for(model, files)
    fixed = parameters.keys() - {"n_jobs", "verbose"}
    ignored = tuple(f"{name_key(name)}." for name in kinds)
    if without_ignored(kinds) or any(
        f"{name_key(n)}.".startswith(ignored) for n in wanted.features
    ):
        fixed.add("kinds")
    refuse(fixed, "cannot be given with `resume`, as the model keeps its options")
    with (
        _open_to_words(model, wanted) as labels,
        dataset_for(model.set_params(**parameters), files, wanted) as data,
    ):

        def arrange(batches: Iterator[Batch]) -> Iterator[Batch]:
            return mixer.arranged(_watched(batches, data, labels, model.verbose), data, model)

        dialect = data.dialect
        with _placing_faults(data, wanted, labels):
            _learn_online(model, batches_for(model, data, wanted, labels, arrange), labels, data)
    return _remember(model, data, wanted, dialect, labels)


@contextmanager
def _open_to_words(model: Any, wanted: Selection) -> Iterator[Labels]:
    """A model's labels. Integers that were read from files are words again while more are read."""
    from_files = wanted.shape in ("texts", "table") and hasattr(model, "trained_on_")
    if spelt := from_files and model.classes_.dtype.kind == "i":
        _relabel(model, str, object)
    labels = Labels(model.classes_.tolist(), several=False)
    try:
        yield labels
    finally:
        if spelt:
            _settle_classes(model, labels)


def _settle_classes(model: Any, labels: Labels) -> None:
    """Online, a word may come until the last row. If none did, 2 now sorts before 10."""
    if are_integers(model.classes_.tolist()):
        labels.settle_type()
        _relabel(model, lambda name: int(name) if are_integers([name]) else name, np.int64)


def _relabel(model: Any, rename: Callable[[Any], Any], dtype: type) -> None:
    linear = getattr(model, "model_", model)
    linear.rename_classes(np.array(list(map(rename, model.classes_.tolist())), dtype))
    if getattr(model, "positive", None) is not None:
        model.positive = rename(model.positive)
    if isinstance(model.class_weight, Mapping):
        weights = {rename(label): weight for label, weight in model.class_weight.items()}
        model.class_weight = linear.class_weight = weights


def _fit(
    model: Any,
    batches: Iterator[Batch],
    labels: Labels,
    named: Mapping[Any, float],
    parameters: dict[str, Any],
    gathering: dict[str, Any],
) -> Any:
    """Only the last row settles what the labels are, so they wait as codes while X is gathered."""
    codes = []

    def parts() -> Iterator[Any]:
        for batch in batches:
            codes.append(batch.codes)
            yield batch.X

    with _without_chunk_numbers():
        X = model.gather(parts(), **gathering)
    labels.settle_type()
    model = for_labels(model, len(labels.counts), parameters)
    _name_weights(model, labels, numeric=bool(labels.several))
    classes = np.array(sorted(labels.counts), object)
    if getattr(model, "positive", None) is not None:
        model.positive = class_called(model.positive, classes, "positive")
    if named:
        model.threshold = thresholds_by_label(named, classes, bool(labels.several), 0.5)
    reported = getattr(model, "max_size", None) and model.verbose is not False
    options = {"measure_cost": True} if reported else {}
    return model.fit(X, labels.decode(np.concatenate(codes)), **options)


def _learn_online(model: Any, batches: Iterator[Batch], labels: Labels, data: Dataset) -> None:
    chunks = ((batch.X, labels.decode(batch.codes)) for batch in batches)
    with _without_chunk_numbers():
        model.partial_fit_chunks(chunks, **({"widen": True} if data.format == "svmlight" else {}))
    if isinstance(model.class_weight, Mapping):
        for label in model.class_weight.keys() - set(model.classes_.tolist()):
            warn(f"`class_weight` names {label!r}, which no row has had.")


@contextmanager
def _placing_faults(data: Dataset, wanted: Selection, labels: Labels) -> Iterator[None]:
    """Lines that are read from all over a file have no numbers, so a fault is sought in order."""
    try:
        yield
    except ValueError:
        if data.scattered:
            labels = Labels(labels.known, several=False)
            with Dataset(data.files, [], None) as again:
                for batch in again.batches(wanted, labels):
                    labels.decode(batch.codes)
        raise


@contextmanager
def _without_chunk_numbers() -> Iterator[None]:
    """The caller gave files, and knows nothing of the chunks that a model's errors count."""
    try:
        yield
    except ValueError as error:
        if type(error) is ValueError:
            error.args = (re.sub(r"^In chunk \d+: ", "", str(error)),)
        raise


def _name_weights(model: Any, labels: Labels, numeric: bool) -> None:
    """Give class_weight keys of the classes' type. With several labels they are 0 and 1."""
    if isinstance(model.class_weight, Mapping):
        name = Labels([0, 1]).class_of if numeric else labels.class_of
        weights = {name(class_name(key)): w for key, w in model.class_weight.items()}
        model.set_params(class_weight=weights)


def _remember(
    model: Any,
    data: Dataset,
    wanted: Selection,
    dialect: Dialect,
    labels: Labels,
    report: Any = None,
) -> Any:
    text = wanted.features[0] if wanted.shape == "texts" else "text"
    usage = wanted.numbering.usage if wanted.numbering else None
    model.trained_on_ = Source(
        wanted.label, text, wanted.first_index, dialect, data.n_rows, labels.counts, usage, report
    )
    return model


def _select(data: Dataset, kinds: dict[str, str], decimal: str | None) -> Selection:
    files, label = data.files, data.files.label or "label"
    if data.format != "table" and not kinds:
        if data.format == "svmlight":
            numbering = Numbering(files.first_index or 0, files.first_index is not None)
            return Selection(
                "matrix", label, first_index=numbering.first_index, numbering=numbering
            )
        return Selection("texts", label, [files.text or "text"])
    if not files.text:
        return choose_columns(data.table, label, kinds, decimal)
    label, text = data.table.find(label), data.table.find(files.text)
    if label == text:
        raise ValueError(f"The column {label!r} cannot be both the label and the text.")
    named = (data.table.find(name) for name in kinds if not fields_of(data.table, name))
    if without_ignored(kinds) or text in named:
        raise ValueError("With `text`, that column is the only feature, so none takes a kind.")
    return Selection("texts", label, [text])


def _text_if_alone(
    wanted: Selection, batches: Iterator[Batch], decimal: str | None
) -> tuple[Selection, Iterator[Batch]]:
    """A table whose only feature is text, apart from identifiers, is a corpus."""
    from fastlogit.tables.kinds import SAMPLE, marks_split, sole_text_column

    first = next(batches)
    k, batches = sole_text_column(first.X, wanted.kinds, decimal), chain([first], batches)
    if k is None:
        return wanted, batches
    for column in first.X.columns:
        if marks_split(column.name, column.head(SAMPLE)):
            warn(f"All the rows are trained on, whatever the column {column.name!r} says.")
    texts = (batch._replace(X=batch.X.columns[k].texts()) for batch in batches)
    return replace(wanted, shape="texts", features=[wanted.features[k]]), texts


def _watched(
    batches: Iterator[Batch], data: Dataset, labels: Labels, verbose: Any
) -> Iterator[Batch]:
    """The batches, with an eye on labels that are likely mistakes, and a count for a terminal."""
    progress, shown = Progress(verbose, "Reading"), ""
    try:
        for batch in batches:
            labels.check_are_classes(data.n_rows)
            yield batch
            if progress.visible:
                shown = f"Reading: {data.n_rows:,} rows"
                print(shown, end="\r", file=sys.stderr, flush=True)
    finally:
        if shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
    labels.warn_of_slips()
