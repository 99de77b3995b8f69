"""A vocabulary that the user gives, so that a fit learns only each term's rarity."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastlogit.exceptions import warn
from fastlogit.runtime.team import Team
from fastlogit.text.counts import Counts
from fastlogit.text.documents import Documents
from fastlogit.text.space import TextSpace
from fastlogit.text.terms import TermList
from fastlogit.text.vocabulary import Vocabulary

UNWEIGHTED = {"use_idf": False, "norm": None, "binary": False, "sublinear_tf": False}


def listed_terms(vocabulary: Any) -> list[str]:
    """In the order of their columns. A set's are sorted."""
    terms = list(vocabulary)
    if not terms or not all(isinstance(term, str) for term in terms):
        raise ValueError("vocabulary must hold one term or more, and only strings.")
    if isinstance(vocabulary, Mapping):
        if set(vocabulary.values()) != set(range(len(terms))):
            raise ValueError(f"vocabulary must give each column from 0 to {len(terms) - 1} once.")
        return sorted(terms, key=vocabulary.__getitem__)
    if len(set(terms)) < len(terms):
        raise ValueError(f"vocabulary has {Counter(terms).most_common(1)[0][0]!r} more than once.")
    return sorted(terms) if isinstance(vocabulary, set | frozenset) else terms


def with_terms(options: dict[str, Any], vocabulary: Any) -> TextSpace:
    """A space that lacks only its idf."""
    if options["n_features"]:
        raise ValueError("n_features hashes the terms, so it takes no vocabulary. Leave one out.")
    space, terms = TextSpace(options), listed_terms(vocabulary)
    space.terms = TermList.from_strings(terms)
    space.boundary = space.analyzer.boundary(space.terms)
    if not all(term.startswith('"') for term in terms[: space.boundary]):
        raise ValueError("With 'word+char', vocabulary must list the quoted characters first.")
    lowers = options["lowercase"] and options["preprocessor"] is None
    if lowers and options["tokenizer"] is None and not callable(options["analyzer"]):
        for term in (term for term in terms if term != term.lower()):
            warn(f"No text can have the vocabulary's {term!r}, since lowercase is True.")
            break
    return space


def learn_rarity(space: TextSpace, batches: Iterable[Documents], team: Team) -> Counts:
    """Give a space its idf. Returns the last batch's counts, for `finish`."""
    plain = TextSpace(space.options | UNWEIGHTED)
    plain.terms, texts_with, n_texts = space.terms, np.zeros(space.width, np.uint32), 0
    for documents in batches:
        counts = plain.transform(documents, team)
        np.add.at(texts_with, counts.columns[: counts.indptr[-1]], np.uint32(1))
        n_texts += len(documents.texts)
    if not n_texts:
        raise ValueError("There are no texts to learn from.")
    space.learn(Vocabulary(space.terms, texts_with, None), n_texts)
    return counts
