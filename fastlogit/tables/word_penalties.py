"""How hard to penalise each text column's words, which held-out rows decide.

Under the light penalty that prose needs, names and addresses memorise the rows. No rule about
their spelling tells them from short texts that do bear on the label.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from fastlogit.linear_model.copies import originals
from fastlogit.linear_model.folds import strata_of
from fastlogit.linear_model.logistic import LogisticRegression
from fastlogit.problem.design import Design
from fastlogit.problem.targets import Targets
from fastlogit.runtime.team import Team
from fastlogit.runtime.types import Floats
from fastlogit.tables.columns import spread

# A text's words share a unit of length, where each number has one to itself. The first penalty is
# TextClassifier's, and under the last a word must recur to count.
PENALTIES = (1 / 30, 1 / 3, 3.0)
FEWEST_ROWS, SAMPLED_SHARE = 4000, 0.05  # of a sample, which bound the cost of the trial
FOLDS, HELD_OUT = 4, 1000  # folds are tried until they have held out this many rows
MOST_LABELS = 3  # the commonest, each against the rest
TOL = 1e-2  # the trial only ranks penalties that are tenfold apart


def word_penalties(design: Design, targets: Targets, texts: Sequence[slice]) -> Floats:
    """A penalty for each of these runs of features: the lightest that a heavier does not beat."""
    trial = _Trial(design, targets, texts)
    chosen = np.full(len(texts), PENALTIES[0])
    losses, rising = trial.losses(chosen), list(range(len(texts)))
    for penalty in PENALTIES[1:]:
        for k in rising.copy():
            heavier = np.where(np.arange(len(texts)) == k, penalty, chosen)
            gains = losses - (found := trial.losses(heavier))
            if len(gains) and gains.mean() > gains.std() / len(gains) ** 0.5:  # its standard error
                chosen, losses = heavier, found
            else:
                rising.remove(k)
    return chosen


class _Trial:
    """Small fits to a sample of the rows, with only the features that those have."""

    def __init__(self, design: Design, targets: Targets, texts: Sequence[slice]) -> None:
        n_rows = design.shape[0]
        rows = np.arange(n_rows) if targets.weights is None else np.flatnonzero(targets.weights)
        rows = rows[np.unique(spread(len(rows), max(FEWEST_ROWS, int(SAMPLED_SHARE * len(rows)))))]
        sample = sp.csr_array(design.take(rows))
        used, indices = np.unique(sample.indices, return_inverse=True)
        X = sp.csr_array((sample.data, indices, sample.indptr), (len(rows), max(len(used), 1)))
        self._texts = [slice(*used.searchsorted([text.start, text.stop])) for text in texts]
        self._width = X.shape[1]
        self._weights = targets.weights_at(rows)
        self._weights /= self._weights.mean() if len(rows) else 1
        labels = [1] if targets.n_scores == 1 else np.argsort(-targets.totals())[:MOST_LABELS]
        self._labels = [targets.against_the_rest(k).probabilities(rows)[:, 0] for k in labels]
        with Team(1) as team:  # a copy of a held-out row would reward memorising
            firsts = originals(design, rows, strata_of(targets)[rows], texts[0].start, team)
        folds = np.random.default_rng(0).permutation(len(rows))[firsts] % FOLDS
        tests = [folds == k for k in range(FOLDS) if k * len(rows) < FOLDS * HELD_OUT]
        self._folds = [(test, X[~test], X[test]) for test in tests if test.any()]

    def losses(self, penalties: Floats) -> Floats:
        """The log loss of each row that is held out."""
        factors = np.ones(self._width)
        for text, penalty in zip(self._texts, penalties, strict=True):
            factors[text] = penalty
        model, found = LogisticRegression(penalty_factor=factors, tol=TOL, n_jobs=1), [np.empty(0)]
        for test, training, held_out in self._folds:
            losses = np.zeros(held_out.shape[0])
            for y in self._labels:
                if y[~test].any() and (y[~test] < 1).any():
                    model.fit(training, y[~test], self._weights[~test])
                    scores = model.decision_function(held_out)
                    losses += np.logaddexp(0, scores) - y[test] * scores
            found.append(losses * self._weights[test])
        return np.concatenate(found)
