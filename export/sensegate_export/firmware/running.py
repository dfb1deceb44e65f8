"""Build a library with the driver in `rig/`, and run it: here, or on an emulated Cortex-M4."""

import os
import shlex
import shutil
import struct
import subprocess
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from sensegate.core.samples import Array
from sensegate.errors import SensegateError
from sensegate_export.firmware.library import HERE, Library

ARM_GCC, ARM_SIZE, QEMU = "arm-none-eabi-gcc", "arm-none-eabi-size", "qemu-system-arm"
CORTEX_M4 = ("-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")

_FLAGS = ("-std=c99", "-O2", "-ffunction-sections", "-fdata-sections")
_RECORD = struct.Struct("<Iq")
_PATIENCE_S = 600


class Record(NamedTuple):
    """A hop, or a sender's message, with the stamp of its last step or of when it was sent."""

    t: float
    data: bytes


class Footprint(NamedTuple):
    flash_bytes: int
    state_bytes: int
    stack_bytes: int  # the sum of all the library's frames, which no call can exceed


def host_compiler() -> list[str] | None:
    named = shlex.split(os.environ.get("CC", ""))
    found = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    return named or ([found] if found else None)


class Build:
    """A library's object files for one processor, in a folder that the caller owns."""

    def __init__(self, library: Library, folder: Path, compiler: Sequence[str]) -> None:
        self.library, self.folder, self._compiler = library, folder, [*compiler, *_FLAGS, "-Isrc"]
        library.write(folder)
        for path in (HERE / "rig").iterdir():
            (folder / path.name).write_text(library.named(path.read_text("utf-8")), "utf-8")
        sources = [name for name in library.files if name.endswith(".c")]
        self._objects = [Path(name).with_suffix(".o").name for name in sources]
        self._programs = 0
        self.call(*self._compiler, "-c", *sources)

    def link(self, *options: str) -> Path:
        self._programs += 1
        program = self.folder / f"program{self._programs}"
        self.call(*self._compiler, *options, *self._objects, "-lm", "-o", program.name)
        return program

    def call(self, *command: str | Path, stdin: bytes = b"") -> bytes:
        done = subprocess.run(
            command, cwd=self.folder, input=stdin, capture_output=True, timeout=_PATIENCE_S
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace")[-2000:]
            raise SensegateError(f"{command[0]} failed on the C ({done.returncode}): {said}")
        return done.stdout


class HostBuild(Build):
    def driver(self, *defines: str) -> Path:
        """`rig/driver.c` says what the defines are, and what the program reads and writes."""
        return self.link(*defines, "driver.c")

    def state_bytes(self) -> int:
        return int(self.call(self.link("state_size.c")))

    def run(self, program: Path, t: Array, values: Array) -> list[Record]:
        return list(read_records(BytesIO(self.call(program, stdin=pack_samples(t, values)))))


class CortexBuild(Build):
    def __init__(self, library: Library, folder: Path) -> None:
        super().__init__(library, folder, [ARM_GCC, *CORTEX_M4, "-fstack-usage"])
        frames = (line for path in folder.glob("*.su") for line in path.read_text().splitlines())
        self._stack_bytes = sum(int(line.split("\t")[1]) for line in frames)

    def footprint(self) -> Footprint:
        """With the sender if there is one, and all that it takes from newlib-nano and libgcc."""
        sender = ["-DSENDER"] if self.library.has_sender else []
        image = self.link(*sender, "footprint.c", "--specs=nano.specs", *self._bare())
        text, data, bss = map(int, self.call(ARM_SIZE, image).splitlines()[1].split()[:3])
        return Footprint(text + data, data + bss, self._stack_bytes)

    def driver(self, *defines: str) -> Path:
        return self.image(*defines, "-DEMULATED", "driver.c")

    def image(self, *options: str) -> Path:
        """A program for the emulated board."""
        return self.link(*options, "mps2.c", "--specs=rdimon.specs", *self._bare())

    def run(self, image: Path, t: Array, values: Array) -> tuple[list[Record], int]:
        """Also gives how many instructions the library took."""
        (self.folder / "input").write_bytes(pack_samples(t, values))
        board = ("-M", "mps2-an386", "-display", "none", "-serial", "none", "-monitor", "none")
        self.call(
            QEMU, *board, "-nic", "none", "-semihosting", "-icount", "shift=0", "-kernel", image
        )
        output = (self.folder / "output").read_bytes()
        return list(read_records(BytesIO(output[:-8]))), int.from_bytes(output[-8:], "little")

    @staticmethod
    def _bare() -> tuple[str, ...]:
        return "-nostartfiles", "-Tmps2.ld", "-Wl,--gc-sections"


def pack_samples(t: Array, values: Array) -> bytes:
    rows = np.empty(len(t), [("t_us", "<i8"), ("sample", "<f4", values.shape[1:])])
    rows["t_us"], rows["sample"] = np.round(t * 1e6), values
    return rows.tobytes()


def pack_state(state: bytes) -> bytes:
    """An empty one only asks the driver to flush."""
    return struct.pack("<qI", -(2**63), len(state)) + state


def read_records(output: IO[bytes]) -> Iterator[Record]:
    """Up to the end, or the next flush."""
    while head := output.read(_RECORD.size):
        size, t_us = _RECORD.unpack(head)
        if not size:
            return
        yield Record(t_us / 1e6, output.read(size))
