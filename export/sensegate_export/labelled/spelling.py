"""Normalises the spelling of labels, and encodes them as numbers."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sensegate.core.samples import Array
from sensegate.errors import SensegateError

log = logging.getLogger(__name__)

Words = NDArray[np.object_]  # of str; "" is no label

MAX_CLASSES = 100

_YES, _NO = {"1", "true", "yes", "on"}, {"0", "false", "no", "off"}
_ABSENT = {"nan", "na", "n/a", "#n/a", "null", "-", "?"}


def spell(label: str | float) -> str:
    """` Fall` and `fall` are one label, and so are `1` and `1.0`."""
    word = " ".join(str(label).lower().split())
    if word in _ABSENT:
        return ""
    try:
        return repr(float(word) + 0.0).removesuffix(".0")
    except ValueError:
        return word


def spell_all(labels: NDArray[Any]) -> Words:
    spellings = {label: spell(label) for label in set(labels.tolist())}
    return np.array([spellings.get(label, "") for label in labels.tolist()], dtype=object)


def listed(words: Iterable[str]) -> str:
    ordered = sorted(words)
    return ", ".join(repr(word[:40]) for word in ordered[:12]) + ", ..." * (len(ordered) > 12)


def binary_codes(seen: set[str], positive: Sequence[str | int]) -> dict[str, float]:
    wanted = set(map(spell, positive))
    if not wanted and not seen <= _YES | _NO:
        raise SensegateError(f"the labels are {listed(seen)}: say which are `positive`")
    if wanted - seen:
        log.warning("no sample is labelled %s, only %s", listed(wanted - seen), listed(seen))
    return {word: float(word in (wanted or _YES)) for word in seen}


def class_codes(seen: set[str], classes: Sequence[str | int]) -> dict[str, float]:
    """Without `classes`, every label is one. With them, other labels count as unknown."""
    names = list(dict.fromkeys(map(spell, classes))) or sorted(seen)
    if len(names) > MAX_CLASSES:
        raise SensegateError(f"{len(names)} classes is over the limit of {MAX_CLASSES}")
    if seen.isdisjoint(names):
        raise SensegateError(f"the labels are {listed(seen)}, but the classes {listed(names)}")
    if others := seen.difference(names):
        log.warning("left out, as they name no class: %s", listed(others))
    return {name: float(index) for index, name in enumerate(names)}


def value_codes(seen: set[str]) -> dict[str, float]:
    codes = {}
    for word in seen:
        try:
            codes[word] = float(word)
        except ValueError:
            codes[word] = np.inf
    if unfit := [word for word, value in codes.items() if not abs(value) < 1e12]:
        raise SensegateError(f"regression needs numbers under 1e12 as labels, not {listed(unfit)}")
    return codes


def encode(words: Words, codes: dict[str, float]) -> Array:
    return np.array([codes.get(word, np.nan) for word in words.tolist()], np.float64)
