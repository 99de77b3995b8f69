"""A fitted vectoriser, as scikit-learn's own objects."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from fastlogit.base.estimator import no_equal
from fastlogit.exceptions import warn
from fastlogit.text.analyzer import ANY_WORD_PATTERN, WORD_PATTERN
from fastlogit.text.space import TextSpace
from fastlogit.text.steps import OwnSteps, TextSteps

READING = ("input", "encoding", "decode_error")
WEIGHING = ("use_idf", "smooth_idf", "binary", "sublinear_tf")
REWRITING = ("lowercase", "strip_accents", "preprocessor")
OF_WORDS = ("stop_words", "token_pattern", "tokenizer")
PATTERNS = {None: WORD_PATTERN, ANY_WORD_PATTERN: r"\w+"}  # ONNX Runtime cannot read the second


def exported_vectorizer(vectorizer: Any, new: Callable[..., TextSteps]) -> Any:
    """`new` makes a vectoriser, to find the terms that scikit-learn cannot."""
    from sklearn.pipeline import FeatureUnion

    space = vectorizer._fitted_space()
    if space.terms is None:
        advice = "Fit with a vocabulary: without n_features, and without online=True."
        raise no_equal("hashed terms, since it hashes them into other columns", advice)
    if vectorizer._overrides("decode"):
        raise no_equal("a subclass's decode", "Give that function as the preprocessor.")
    options, terms = space.options, space.terms.strings()
    if options["token_rules"] == "unicode" and not callable(options["analyzer"]):
        warn(
            "scikit-learn has no equal of token_rules='unicode', so this vectoriser calls "
            "fastlogit for its terms. Predictions are the same, but need fastlogit installed. For "
            "scikit-learn's code alone, as ONNX needs, fit with token_rules='sklearn'."
        )
    part = partial(_tfidf, space, new, {name: getattr(vectorizer, name) for name in READING})
    if options["analyzer"] != "word+char":
        return part(terms, slice(None), {})
    if vectorizer.input == "file":
        raise no_equal("'word+char' on open files", "Give it texts, or the files' names.")
    cut, parts = space.boundary, []
    if runs := [term[1:-1] for term in terms[:cut]]:  # without their quotes
        own = {"analyzer": "char_wb", "ngram_range": options["char_ngram_range"]}
        parts.append(("char", part(runs, slice(cut), own | {"stop_words": None})))
    if words := terms[cut:]:
        parts.append(("word", part(words, slice(cut, None), {"analyzer": "word"})))
    return FeatureUnion(parts)


def _tfidf(
    space: TextSpace,
    new: Callable[..., TextSteps],
    reading: dict[str, Any],
    terms: list[str],
    columns: slice,
    changes: dict[str, Any],
) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    options = space.options | changes
    theirs = TfidfVectorizer(
        norm=options["norm"],
        dtype=options["dtype"].type,
        **{name: bool(options[name]) for name in WEIGHING},
    )
    # Only a fit makes its private parts, so it gets one that runs none of the user's functions.
    final = theirs.get_params() | reading | _analysis(options, new)
    theirs.set_params(vocabulary=terms, analyzer=list, lowercase=False, token_pattern=None)
    theirs.fit([terms]).set_params(**final)
    if space.idf is not None:
        theirs.idf_ = space.idf[columns].copy()
    return theirs


def _analysis(options: dict[str, Any], new: Callable[..., TextSteps]) -> dict[str, Any]:
    """The parameters that give the same terms."""
    if callable(options["analyzer"]):
        return {"analyzer": options["analyzer"]}
    if options["token_rules"] == "unicode":
        names = (*REWRITING, *OF_WORDS, "analyzer", "ngram_range", "token_rules")
        steps = OwnSteps(new(**{name: options[name] for name in names}))
        # skl2onnx refuses a function as the tokenizer, but would misread one as the analyzer.
        return {"tokenizer": steps, "lowercase": False, "token_pattern": None}
    found = {name: options[name] for name in (*REWRITING, "analyzer")}
    found |= {"lowercase": bool(found["lowercase"]), "ngram_range": tuple(options["ngram_range"])}
    if options["analyzer"] == "word":
        found |= {name: options[name] for name in OF_WORDS}
        pattern = PATTERNS.get(options["token_pattern"], options["token_pattern"])
        found["token_pattern"] = None if options["tokenizer"] is not None else pattern
    return found
