"""Recordings to a training, a validation and a test part, by person or by time."""

from collections import defaultdict
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta, Struct

from sensegate.errors import SensegateError
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.intervals import is_dated
from sensegate_export.labelled.spelling import listed

Share = Annotated[float, Meta(ge=0, lt=1)] | tuple[str | int, ...]  # a fraction, or people

_DRAWS = 200


class Split(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    by: Literal["person", "time"] = "person"
    validation: Share = 0.2
    test: Share = 0.2
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0

    def __post_init__(self) -> None:
        fractions = [
            share for share in (self.validation, self.test) if not isinstance(share, tuple)
        ]
        if not self.validation:
            raise ValueError("`validation` can't be empty: it chooses the epoch and the threshold")
        if sum(fractions) >= 1:
            raise ValueError("`validation` and `test` leave nothing to train on")
        if self.by == "time" and len(fractions) < 2:
            raise ValueError("a split by time takes fractions, not names")


class Parts(NamedTuple):
    train: list[Recording]
    validation: list[Recording]
    test: list[Recording]


def split(recordings: list[Recording], plan: Split, task: str) -> Parts:
    if plan.by == "time":
        return _by_time(recordings, plan)
    holds: dict[str, set[float]] = defaultdict(set)
    for recording in recordings:
        holds[recording.subject] |= set() if task == "regression" else classes_in([recording])

    def coverage(groups: list[set[str]]) -> list[int]:
        return [len(set().union(*(holds[person] for person in group))) for group in groups]

    # Of many random splits, take the first in which each part has the most classes.
    rng = np.random.default_rng(plan.seed)
    groups = max((_draw(sorted(holds), plan, rng) for _ in range(_DRAWS)), key=coverage)
    return Parts(*([each for each in recordings if each.subject in group] for group in groups))


def classes_in(recordings: list[Recording]) -> set[float]:
    labels = [each.labels for each in recordings if each.labels is not None]
    return {value for part in labels for value in np.unique(part[~np.isnan(part)]).tolist()}


def _draw(people: list[str], plan: Split, rng: np.random.Generator) -> list[set[str]]:
    shares = (plan.validation, plan.test)
    held = [set(map(str, share)) if isinstance(share, tuple) else set() for share in shares]
    if strangers := (held[0] | held[1]).difference(people):
        raise SensegateError(f"split: {listed(strangers)} is not among {listed(people)}")
    if both := held[0] & held[1]:
        raise SensegateError(f"split: {listed(both)} is in both validation and test")
    free = [people[index] for index in rng.permutation(len(people))]
    free = [person for person in free if person not in held[0] and person not in held[1]]
    for share, group in reversed(list(zip(shares, held, strict=True))):
        if share and not isinstance(share, tuple):
            count = max(round(share * len(people)), 1)
            group.update(free[:count])
            free = free[count:]
    if not free:
        raise SensegateError(
            f"too few people to split by person ({listed(people)}): use `split: {{by: time}}`"
        )
    return [set(free), *held]


def _by_time(recordings: list[Recording], plan: Split) -> Parts:
    """Dated recordings are cut at two dates that they share; others, each in proportion."""
    assert not isinstance(plan.validation, tuple) and not isinstance(plan.test, tuple)
    fractions = [1 - plan.validation - plan.test, 1 - plan.test]
    stamps = [each.samples.stamps() for each in recordings]
    dates = None
    if all(is_dated(t[0]) for t in stamps):
        dates = np.quantile(np.concatenate(stamps), fractions)
    parts = Parts([], [], [])
    for recording, t in zip(recordings, stamps, strict=True):
        assert recording.labels is not None
        cuts = t.searchsorted(np.quantile(t, fractions) if dates is None else dates, side="right")
        for part, rows in zip(parts, np.split(np.arange(len(t)), cuts), strict=True):
            if len(rows):
                samples, labels = recording.samples[rows], recording.labels[rows]
                part.append(replace(recording, samples=samples, labels=labels))
    return parts
