import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sensegate.cli.options import Columns, Rate, Unit, column_map, publish_root
from sensegate.cli.progress import progress_bar, reading_bar
from sensegate.cli.recordings import check_scored, model_input, summary
from sensegate.core.detectors.base import Trace
from sensegate.core.engine import Engine
from sensegate.core.playback import Played, play
from sensegate.core.scores import Scores
from sensegate.errors import SensegateError
from sensegate.formats.device_ids import device_from_name
from sensegate.formats.model_file import load_model
from sensegate.formats.recordings import SUFFIXES, Options, Spool, SpooledSamples, spool_recording
from sensegate.formats.scores_csv import ScoresFile, is_scores_file
from sensegate.mqtt.broker import Broker, connected
from sensegate.tools.player import publish_recordings

if TYPE_CHECKING:
    from sensegate.picture.png import Plot


def command(
    files: Annotated[list[Path], typer.Argument(help="Recordings; each is one device.")],
    model: Annotated[str, typer.Option(help="A shipped model's name, or a bundle's path.")],
    rate: Rate = None,
    unit: Unit = None,
    column: Columns = None,
    detector: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="A detector setting, as in sensitivity=high."),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Also draw the signals, scores and attention."),
    ] = None,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Also write the model's raw score for each step."),
    ] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="URL", help="Play into this broker instead.")
    ] = None,
    speed: Annotated[
        float, typer.Option(min=0, help="With --publish: times real time; 0 for no waiting.")
    ] = 1.0,
    pipeline: Annotated[
        str | None, typer.Option(help="With --publish: the pipeline, if not the model's name.")
    ] = None,
    prefix: Annotated[str, typer.Option(help="With --publish: the topic prefix.")] = "sensegate",
) -> None:
    """Print the events in recordings as JSON Lines, or play the recordings into a broker."""
    settings = dict(each.partition("=")[::2] for each in detector or [])
    engine = Engine(load_model(model), pipeline=pipeline, detector=settings, max_devices=1)
    if scores:
        _check_scores_file(scores, publish)
    picture = _picture(plot, engine, len(files), publish) if plot else None
    options = Options(rate, unit, column_map(column), engine.settings.used_channels)
    spool, recordings = Spool(), dict[str, SpooledSamples]()
    with reading_bar() as show:
        for path in files:
            device = device_from_name(_name(path))
            if device in recordings:
                raise SensegateError(f"two files would both be the device {device!r}: rename one")
            samples = spool_recording(path, options, spool, show)
            recordings[device] = model_input(samples, engine.settings, path)

    total = sum(map(len, recordings.values()))
    if publish:
        root = publish_root(prefix, engine.pipeline)
        by_topic = {f"{root}/{device}": samples for device, samples in recordings.items()}
        with connected(Broker.from_url(publish)) as client, progress_bar("Sending", total) as bar:
            publish_recordings(client, by_topic, speed, bar)
        return
    scores_file = ScoresFile(engine.bundle.manifest.outputs, spool)

    def keep(device: str, trace: Trace) -> None:
        if picture:
            picture.keep(device, trace)
        if scores:
            scores_file.add(Scores.of(device, trace, engine.bundle))

    with progress_bar("Replaying", total) as advance:
        played = play(
            engine.bundle,
            recordings,
            detector=settings,
            progress=advance,
            on_trace=keep,
            events_only=not plot,
        )
    _print_events(played, recordings)
    if scores:
        scores_file.save(scores, recordings)
    if plot and picture:
        picture.save(played, engine.bundle.id, plot)


def _print_events(played: dict[str, Played], recordings: dict[str, SpooledSamples]) -> None:
    for result in played.values():
        for event in result.events:
            print(event.to_json())
    for device, result in played.items():
        check_scored(device, recordings[device], result)
        if not result.events:
            print(summary(device, recordings[device]), file=sys.stderr)


def _name(path: Path) -> str:
    """`run.gpx` and `run.gpx.gz` are both `run`."""
    if path.is_dir():
        return path.resolve().name
    inner = Path(path.stem)
    return inner.stem if inner.suffix.lower() in SUFFIXES else path.stem


def _check_scores_file(path: Path, publish: str | None) -> None:
    if publish:
        raise SensegateError("--scores writes what is replayed here, so it can't go with --publish")
    if not is_scores_file(path):  # `--scores *.csv` would lose a recording
        raise SensegateError(f"{path} exists and holds no scores: give --scores another file")
    if not path.parent.is_dir():
        raise SensegateError(f"there is no folder {path.parent} to write {path.name} in")


def _picture(path: Path, engine: Engine, recordings: int, publish: str | None) -> "Plot":
    """Anything that would stop the picture is said before a long replay, and not after it."""
    from sensegate.picture.png import MAX_RECORDINGS, Plot

    if publish:
        raise SensegateError("--plot draws what is replayed here, so it can't go with --publish")
    if path.suffix.lower() != ".png":  # which also keeps a slip from overwriting a recording
        raise SensegateError(f"--plot takes the name of a .png file to write, not {path}")
    if not path.parent.is_dir():
        raise SensegateError(f"there is no folder {path.parent} to write {path.name} in")
    if recordings > MAX_RECORDINGS:
        raise SensegateError(f"--plot draws up to {MAX_RECORDINGS} recordings, not {recordings}")
    return Plot(engine.bundle.manifest, engine.settings.detector)
