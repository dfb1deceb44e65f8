"""`sensegate export`: a checkpoint, or an ONNX file from elsewhere, to a bundle."""

from pathlib import Path
from typing import Annotated

import typer

from sensegate.errors import SensegateError
from sensegate.formats.model_file import is_yaml, read_manifest


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE",
            help="A checkpoint of `sensegate train`, or a YAML manifest that names an ONNX file.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The bundle.")],
    hop: Annotated[
        int | None, typer.Option(min=1, metavar="STEPS", help="Another hop, for a checkpoint.")
    ] = None,
) -> None:
    """Write a one-file bundle, and check it first."""
    if out.exists() and out.samefile(source):
        raise SensegateError(f"the bundle would overwrite {source}: give it another path")
    if source.suffix.lower() == ".onnx":
        raise SensegateError(
            f"{source} needs a YAML manifest: give that instead. "
            f"`sensegate inspect {source}` prints one to start from"
        )
    if is_yaml(source):
        if hop:
            raise SensegateError("an ONNX file's hop is set in its manifest, not with --hop")
        from sensegate_export.bundling import bundle_foreign

        manifest, graph = read_manifest(source)
        bundle_foreign(graph, manifest, out)
    else:
        from sensegate_export.training.recipe import export_checkpoint

        export_checkpoint(source, out, hop=hop)
    print(out)
