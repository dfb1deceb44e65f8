"""Who is trained on, who chooses designs and thresholds, and who is only ever scored."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from sensegate_export.datasets.bits2 import read_bits2
from sensegate_export.datasets.dsads import read_dsads
from sensegate_export.datasets.erciyes import read_erciyes
from sensegate_export.datasets.exam_stress import read_exam_stress
from sensegate_export.datasets.fallalld import read_fallalld
from sensegate_export.datasets.motionsense import read_motionsense
from sensegate_export.datasets.pebble import read_pebble
from sensegate_export.datasets.recording import Recording
from sensegate_export.datasets.wisdm import read_wisdm

Part = Literal["train", "validation", "test"]


class Source(NamedTuple):
    """One data set's recordings from one place on the body."""

    dataset: str
    placement: str = "wrist"


def _split(train: str, validation: str, test: str) -> dict[Part, list[str]]:
    return {"train": train.split(), "validation": validation.split(), "test": test.split()}


# Everyone is named, so that a full download trains the same model as a trimmed one.
PEOPLE: dict[str, dict[Part, list[str]]] = {
    "fallalld": _split("S01 S02 S04 S06 S07 S08 S12 S13 S14 S15", "S05 S10", "S03 S09 S11"),
    "erciyes": _split("F2 F3 M1", "M2", "F1 M3"),  # F2 and F3 share trials
    "dsads": _split("p1 p2 p3 p4", "p5 p6", "p7 p8"),
    "exam": _split("S1 S3 S5", "S9", "S7"),
    "bits2": {
        "train": [f"user{n}" for n in range(2, 42) if n % 4],
        "validation": [f"user{n}" for n in range(4, 42, 8)],
        "test": [f"user{n}" for n in range(8, 42, 8)],
    },
    "wisdm": {
        "train": [str(n) for n in range(1600, 1651, 2) if n % 10 not in (4, 8) and n != 1640],
        "validation": ["1604", "1624", "1634", "1644"],
        "test": ["1608", "1618", "1628", "1648"],
    },
    "pebble": _split(
        "g064f80ec g0d2a0810 g11729876 g14d6817c g553e5d2a g648cebc6 g7148b07a g7a2d3886 "
        "g89065e84 g89858a6c g939b57e8 g942359aa g99ab23ee gbb303c06 ge0779b4a geeac1378",
        "g22396dbc g40aef466 g7d7062aa g9770abdc gaea0954a gfe016e12",
        "g0e79fa66 g63d1b1ea g797ecaf0 g8e857344 g937e0386 g9f46d156 ge841e1c0 gfe82bafa",
    ),
    "motionsense": {
        "train": [str(n) for n in range(1, 25) if n % 4],
        "validation": ["4", "12", "20"],
        "test": ["8", "16", "24"],
    },
}
FALL_SETS = ("fallalld", "bits2", "erciyes")

_READERS: dict[Source, Callable[[Path, Sequence[str]], list[Recording]]] = {
    **{
        Source(dataset, placement): partial(read, placement=placement)
        for dataset, read, placements in (
            ("fallalld", read_fallalld, ("wrist", "neck", "waist")),
            ("erciyes", read_erciyes, ("wrist", "waist", "chest", "thigh")),
            ("dsads", read_dsads, ("wrist", "chest")),
        )
        for placement in placements
    },
    Source("bits2"): read_bits2,
    Source("wisdm"): read_wisdm,
    Source("exam"): read_exam_stress,
    Source("pebble"): read_pebble,
    Source("motionsense", "thigh"): read_motionsense,
}
SOURCES = tuple(_READERS)


def read_part(data: Path, dataset: str, part: Part, placement: str = "wrist") -> list[Recording]:
    return _READERS[Source(dataset, placement)](data, PEOPLE[dataset][part])


def read_sources(data: Path, part: Part) -> dict[Source, list[Recording]]:
    return {each: read_part(data, each.dataset, part, each.placement) for each in SOURCES}
