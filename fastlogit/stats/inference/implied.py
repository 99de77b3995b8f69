"""Fitting without the columns and levels that others imply."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fastlogit.exceptions import CollinearityError
from fastlogit.stats.inference.collinearity import Relation
from fastlogit.stats.inference.likelihood import Maximum
from fastlogit.stats.inference.terms import ModelTerms


def without_implied(
    fitted: Callable[[ModelTerms], Maximum], terms: ModelTerms, read: Callable[[Any], ModelTerms]
) -> tuple[Maximum, ModelTerms, list[str]]:
    """The fit, its terms, and a note of what went. `read` gives the terms for another encoder."""
    reasons: list[str] = []
    while True:
        try:
            maximum = fitted(terms)
            break
        except CollinearityError as error:
            if len(error.relations) in (0, len(terms.names)):
                raise
            if encoder := _with_other_references(terms, error.relations):
                terms, reasons = read(encoder), []
            else:
                terms.leave_out_implied(error.relations)
                reasons += [relation.sentence for relation in error.relations]
    count = "1 term is" if len(reasons) == 1 else f"{len(reasons):,} terms are"
    note = f"{count} left out, as implied by the rest of the model: {'; '.join(reasons)}."
    note += " Effects that would break such a tie cannot be estimated." * bool(terms.relations)
    return maximum, terms, [note] * bool(reasons)


def _with_other_references(terms: ModelTerms, relations: Sequence[Relation]) -> Any:
    """An encoder that moves on from each reference level that other columns imply, if any is.
    Otherwise the last level would go in its place, and silently become the reference."""
    if terms.encoder is None:
        return None
    options = terms.encoder.get_params(deep=False)
    chosen = dict(options["reference"]) if isinstance(options["reference"], Mapping) else {}
    tied = [set(relation.columns) for relation in relations]
    moved = {}
    for term in terms.terms:
        reading = terms.encoder.columns_.get(term.name)
        if not (reading and reading.reference) or len(term.columns) < 2 or term.name in chosen:
            continue
        if any(own >= set(term.columns) and max(own) == term.columns[-1] for own in tied):
            moved[term.name] = reading.levels[0]
    options["reference"] = chosen | moved
    return type(terms.encoder)(**options) if moved else None
