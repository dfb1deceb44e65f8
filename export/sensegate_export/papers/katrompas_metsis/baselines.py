"""The baselines that a network has to beat. They are fitted to training and validation data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sensegate.core.samples import Array
from sensegate_export.evaluation.metrics import best_threshold
from sensegate_export.papers.katrompas_metsis.study import Answers, Study, joined
from sensegate_export.training.lanes import Series


def baselines(
    study: Study, tests: Mapping[str, Sequence[Series]]
) -> Iterator[tuple[str, dict[str, Answers]]]:
    """Each baseline's name, and its answers by test part."""
    known = [*study.train, *study.validation]
    x, outputs = _summaries(study, known), joined(known).labels.T
    asked = {part: _summaries(study, series) for part, series in tests.items()}
    for name, rule in {"majority": _majority, "threshold": _threshold, "lda": _lda}.items():
        answers = {}
        for part, test in asked.items():
            scores, thresholds = zip(*(rule(x, labels, test) for labels in outputs), strict=True)
            answers[part] = Answers(np.column_stack(scores), np.array(thresholds))
        yield name, answers


def _summaries(study: Study, series: Sequence[Series]) -> Array:
    return np.concatenate([study.summarise(one.x.astype(np.float64)) for one in series])


def _majority(x: Array, labels: Array, test: Array) -> tuple[Array, float]:
    return np.full(len(test), labels.mean()), 0.5


def _threshold(x: Array, labels: Array, test: Array) -> tuple[Array, float]:
    return test[:, 0], best_threshold(labels, x[:, 0])


def _lda(x: Array, labels: Array, test: Array) -> tuple[Array, float]:
    score = LinearDiscriminantAnalysis().fit(x, labels).decision_function
    return score(test), best_threshold(labels, score(x))
