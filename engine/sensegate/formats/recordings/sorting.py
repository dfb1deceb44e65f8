"""Sorts columns that are too long for memory."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from sensegate.formats.recordings.spool import LongArray, Piece, Spool

_SAMPLES_A_PIECE = 128


def sorted_by(key: LongArray, columns: Sequence[LongArray], spool: Spool) -> list[LongArray]:
    """The columns in the order of `key`, which has no NaN. Equal keys keep their order."""
    steps = key.diff()
    if not (steps < 0).any():
        return list(columns)
    if not (steps >= 0).any():
        return [column.reversed() for column in columns]
    # The imaginary part is the row, so that no two are equal.
    ranks = key + 1j * LongArray(len(key), np.arange)
    runs = Spool().keep_columns(
        _sorted([each.read(*span) for each in (ranks, *columns)]) for span in key.spans()
    )
    return spool.keep_columns(piece[1:] for piece in _merged(runs))


def _sorted(columns: list[Piece]) -> list[Piece]:
    order = columns[0].argsort(kind="stable")
    return [column[order] for column in columns]


def _merged(runs: Sequence[LongArray]) -> Iterator[list[Piece]]:
    """Columns whose every piece is sorted by the first, as one sorted whole.

    A sample of the ranks gives bounds that have about a piece's rows between them.
    """
    ranks = runs[0]
    stride = max(ranks.piece_rows // _SAMPLES_A_PIECE, 1)
    sample = np.sort(np.concatenate([piece[::stride].copy() for piece in ranks.pieces()]))
    bounds = np.append(sample[:: ranks.piece_rows // stride], np.inf + 1j * len(ranks))
    cuts = np.array([a + ranks.read(a, b).searchsorted(bounds) for a, b in ranks.spans()]).T
    for starts, stops in pairwise(cuts):
        parts = [(starts.item(run), stops.item(run)) for run in np.flatnonzero(starts < stops)]
        yield _sorted([np.concatenate([each.read(*part) for part in parts]) for each in runs])
