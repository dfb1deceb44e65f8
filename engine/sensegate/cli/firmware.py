"""`sensegate firmware`: a bundle as a C library, checked against ONNX Runtime and measured."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import emx_onnx_cgen  # noqa: F401 - first, so that a missing extra is named as `firmware`
import typer

from sensegate.cli.options import Model
from sensegate.errors import SensegateError
from sensegate.formats.model_file import load_model
from sensegate.model.bundle import Bundle
from sensegate_export.firmware.checking import compare, made_up_signal
from sensegate_export.firmware.library import Library, Weights, make_library
from sensegate_export.firmware.running import ARM_GCC, QEMU, CortexBuild, HostBuild, host_compiler


def command(
    model: Model,
    out: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The library's folder.")
    ],
    weights: Annotated[
        Weights, typer.Option(help="int16 halves the flash. `auto` takes it past 128 KB.")
    ] = "auto",
) -> None:
    """Write a model as plain C99 for a microcontroller, with no heap and no dependency."""
    bundle = load_model(model)
    library = make_library(bundle, weights)
    with TemporaryDirectory() as folder:
        try:
            checked = _check_here(bundle, library, Path(folder) / "host")
        except SensegateError as error:
            hint = "; try --weights float32" if library.int16 else ""
            raise SensegateError(f"nothing was written: {error}{hint}") from error
        library.write(out)
        header = f"{library.name}_sender.h" if library.has_sender else f"{library.name}.h"
        print(f"Wrote {bundle.id} to {out}. Start from {out / 'src' / header}")
        size = f"{library.weight_bytes / 1024:.1f} KB"
        print(f"Weights: {size}, {'mostly int16' if library.int16 else 'float32'}")
        print(checked)
        try:
            _measure_cortex(bundle, library, Path(folder) / "cortex")
        except SensegateError as error:  # such as a model that is larger than the emulated board
            print(f"Not measured for a Cortex-M4: {error}")


def _check_here(bundle: Bundle, library: Library, folder: Path) -> str:
    compiler = host_compiler()
    if compiler is None:
        return "Not checked against ONNX Runtime: no C compiler was found. Install one, or set CC"
    build, signal = HostBuild(library, folder, compiler), made_up_signal(bundle.manifest)
    hops, error = compare(bundle, *signal, build.run(build.driver(), *signal))
    return (
        f"On this machine: within {error:.1e} of ONNX Runtime over {hops} chained hops; "
        f"{build.state_bytes() / 1024:.1f} KB of RAM for a stream"
    )


def _measure_cortex(bundle: Bundle, library: Library, folder: Path) -> None:
    if not shutil.which(ARM_GCC):
        print(f"For its sizes on a Cortex-M4, install {ARM_GCC} and newlib")
        return
    build = CortexBuild(library, folder)
    flash, state, stack = (size / 1024 for size in build.footprint())
    print(
        f"Cortex-M4{', with the sender' if library.has_sender else ''}: {flash:.1f} KB of flash, "
        f"{state + stack:.1f} KB of RAM, of which {stack:.1f} KB is stack"
    )
    if not shutil.which(QEMU):
        print(f"To count its instructions, install {QEMU}")
        return
    t, values = made_up_signal(bundle.manifest)
    hops, instructions = build.run(build.driver(), t, values)
    error = compare(bundle, t, values, hops).error
    print(
        f"Emulated: within {error:.1e} of ONNX Runtime; "
        f"{instructions / (t[-1] - t[0]):,.0f} instructions for a second of signal"
    )
