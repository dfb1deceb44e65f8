"""Notices a device that sends one buffer over and over, under new stamps."""

import math
import zlib

from msgspec import Struct

from sensegate.core.samples import Array

LONGEST_LOOP_S = 4.0  # that is found however it is cut; a longer buffer is a message of its own
PIECE_ROWS = 16
DISTINCT_ROWS = 8  # of a piece, since a still sensor with coarse steps repeats itself by chance
RETAKE_S = 15.0
LOOPED_S = 30.0
MESSAGES = 3


class LoopCheck(Struct):
    """It keeps a piece of the signal, and looks for that in each block."""

    piece: bytes = b""
    tail: bytes = b""  # of the latest block, since the piece may lie across two
    taken_t: float = -math.inf
    found_t: float = -math.inf
    checksum: int = 0  # of the latest long message
    repeats: int = 0  # of that message

    def note_message(self, long: Array | None) -> None:
        checksum = zlib.crc32(long.tobytes()) if long is not None and _varies(long) else 0
        self.repeats = self.repeats + 1 if checksum and checksum == self.checksum else 0
        self.checksum = checksum

    def is_looping(self, t: float, block: Array) -> bool:
        if self.piece:
            data = self.tail + block.tobytes()
            self.tail = data[1 - len(self.piece) :]
            if self.piece in data:
                self.found_t = t
            elif t - self.found_t > LONGEST_LOOP_S - 1:
                self.piece, self.tail, self.found_t = b"", b"", self.taken_t
        elif t - self.taken_t > RETAKE_S:
            self.piece = block[:PIECE_ROWS].tobytes() if _varies(block) else b""
            self.taken_t = self.found_t = t
        return self.found_t - self.taken_t >= LOOPED_S or self.repeats >= MESSAGES


def _varies(values: Array) -> bool:
    return len(set(map(tuple, values[:PIECE_ROWS].tolist()))) >= DISTINCT_ROWS
