"""`sensegate quantise`: a bundle to int8, unless its scores then change."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import onnx
import typer

from sensegate.cli.labelled import log, read_recordings, start_log
from sensegate.cli.options import Columns, Label, Model, Rate, Unit, column_map
from sensegate.cli.progress import progress_bar
from sensegate.core.table import MAX_BATCH
from sensegate.errors import SensegateError
from sensegate.formats.model_file import is_yaml, load_model
from sensegate.model.bundle import Bundle
from sensegate_export.bundling import with_manifest, write_bundle
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation.metrics import format_score
from sensegate_export.evaluation.quantised import check_independence, check_scores, hops_a_second
from sensegate_export.evaluation.run import run_engine
from sensegate_export.evaluation.scoring import scores
from sensegate_export.labelled.folder import LabelledFolder
from sensegate_export.quantising import quantise


def command(
    model: Model,
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA...",
            help="Labelled CSV files, folders of them, or a training config's validation part.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The int8 bundle.")],
    label: Label = "label",
    rate: Rate = None,
    unit: Unit = None,
    column: Columns = None,
) -> None:
    """Score a bundle in float32 and int8, and write the latter if F1 moves by under 0.005."""
    if out.suffix != ".onnx":
        raise SensegateError(f"--out must end in .onnx, unlike {out}")
    original = load_model(model)
    if out.exists() and out.read_bytes() == original.onnx:
        raise SensegateError(f"the bundle would overwrite the float32 model in {out}")
    int8, manifest = quantise(original), original.manifest
    start_log()
    recordings: list[Recording] = []
    for path in dict.fromkeys(data):
        source = LabelledFolder(
            folder=path, label=label, rate_hz=rate, unit=unit, columns=column_map(column)
        )
        found, _ = read_recordings(source, "validation" if is_yaml(path) else None, manifest)
        recordings += [replace(each, name=f"{path}: {each.name}") for each in found]

    with progress_bar("Playing", 2 * sum(len(each.samples) for each in recordings)) as advance:
        runs = [run_engine(each, recordings, progress=advance) for each in (original, int8)]
    before, after = (scores(run) | _speeds(run.bundle) for run in runs)
    print(f"{'':<22} {'float32':>9} {'int8':>9}")
    for name, value in before.items():
        print(f"{name:<22} {format_score(value):>9} {format_score(after[name]):>9}")
    moved = check_scores(manifest.task, before, after)
    check_independence(runs[1])
    if after.get("found", 0) < before.get("found", 0):
        log.warning("int8 finds fewer of the episodes")

    note = (
        f"Quantised from {original.id}, whose scores these are. "
        f"On {len(runs[1].known()[0]):,} labelled steps, {moved}."
    )
    manifest = msgspec.structs.replace(manifest, card=manifest.card | {"int8": note})
    write_bundle(out, with_manifest(onnx.load_model_from_string(int8.onnx), manifest))
    log.info("wrote %s", out)


def _speeds(bundle: Bundle) -> dict[str, float]:
    return {f"hops_per_s_batch_{size}": hops_a_second(bundle, size) for size in (1, MAX_BATCH)}
