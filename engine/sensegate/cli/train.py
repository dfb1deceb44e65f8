"""`sensegate train`: a folder of labelled recordings to a checked bundle."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from sensegate.cli.labelled import log, print_scores, read_with_progress, start_log
from sensegate.cli.options import check_writable
from sensegate.cli.progress import progress_bar
from sensegate.errors import SensegateError
from sensegate.model.bundle import Bundle
from sensegate_export.evaluation.metrics import format_score
from sensegate_export.labelled.folder import Labelled
from sensegate_export.training.config import Config, read_config


def command(
    config_file: Annotated[Path, typer.Argument(metavar="CONFIG", help="See docs/training.md.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="The bundle. Default: NAME.onnx beside CONFIG."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Train or fine-tune a model, and print its scores on held-out data. Run it again to resume."""
    config, base = read_config(config_file)
    out = out or config_file.with_name(f"{config.name}.onnx")
    if out.suffix != ".onnx":
        raise SensegateError(f"--out must end in .onnx, unlike {out}")
    if base and out.exists() and out.read_bytes() == base.onnx:
        raise SensegateError(f"{out} is the model to start from: give another `name` or --out")
    check_writable(out)

    start_log()
    data = read_with_progress(config.data, config.task, config.channels)

    import torch  # after the checks, since it is slow to load

    from sensegate_export.training.loop import Epoch
    from sensegate_export.training.pipeline import train

    torch.set_num_threads(1)  # sums split over threads would differ from machine to machine
    if base:
        _fine_tune(config, base, data, out, as_json)
        return
    with progress_bar("Training", config.training.epochs) as advance:
        shown = 0

        def report(epoch: Epoch) -> None:
            nonlocal shown
            advance(epoch.number - shown)  # more than one after resuming
            shown = epoch.number
            losses = f"loss {epoch.train_loss:.4f}, validation {epoch.validation_loss:.4f}"
            log.info("epoch %d: %s%s", epoch.number, losses, " (best)" * epoch.best)

        bundle = train(config, data, out, report)
    log.info("wrote %s", out)
    print_scores(bundle.manifest.scores, as_json)


def _fine_tune(config: Config, base: Bundle, data: Labelled, out: Path, as_json: bool) -> None:
    from sensegate_export.bundling import write_bundle
    from sensegate_export.tuning.pipeline import fine_tune

    log.info("fine-tuning %s on %d recordings", base.id, len(data.recordings))
    tuned = fine_tune(config, base, data.recordings)
    if as_json:
        pairs = {name: {"before": old, "after": new} for name, (old, new) in tuned.figures.items()}
        print(msgspec.json.encode(pairs).decode())
    else:
        print(f"{'':<24} {'before':>9} {'after':>9}")
        for name, (old, new) in tuned.figures.items():
            print(f"{name:<24} {format_score(old):>9} {format_score(new):>9}")
    if tuned.objections:
        raise SensegateError(
            f"{out} was not written: {'; '.join(tuned.objections)}. Check that no real episode is "
            f"labelled as a false alarm. `max_lost` is the share that may be lost: "
            f"{config.max_lost:g} now, and 1 to write the model whatever it has lost"
        )
    write_bundle(out, tuned.bundle.onnx)
    log.info("wrote %s", out)
