import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from sensegate.cli.listening import Target, open_target
from sensegate.errors import SensegateError
from sensegate.formats.sources import Source
from sensegate.mqtt.listening import listen
from sensegate.mqtt.topics import Topics
from sensegate.pipelines.config import Config
from sensegate.tools.recorder import RecordedSource, Recorder


def command(
    target: Target,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("recordings"),
    seconds: Annotated[
        float, typer.Option(min=0.1, help="Stop after this long.", show_default="until Ctrl-C")
    ] = math.inf,
    topic: Annotated[str | None, typer.Option(help="With a URL: the MQTT filter.")] = None,
    preset: Annotated[
        str | None, typer.Option("--format", help="With a URL: a preset's name.")
    ] = None,
) -> None:
    """Save live samples as CSV recordings, one for each device.

    Given a config, it records what each pipeline reads, in a folder named after the pipeline.
    """
    broker, config = open_target(target)
    if out.exists() and any(out.iterdir()):
        raise SensegateError(f"{out} is not empty: give --out a new folder")
    if config and (topic or preset):
        raise SensegateError("a config has its own topics and formats: drop --topic and --format")
    source = Source(topic=topic, format=preset or "native")
    taps = (
        _taps(config, out)
        if config
        else [RecordedSource(source, source.topic_filter(Topics().samples_root()), out)]
    )
    recorder = Recorder(taps)
    for number, batch in enumerate(listen(broker, {tap.topic_filter for tap in taps}, seconds)):
        if number == 0:
            print(f"Recording from {broker!r}; Ctrl-C ends it", file=sys.stderr)
        recorder.write(batch)
    for reason, count in recorder.refusals.most_common():
        print(f"refused {count}, such as {recorder.causes[reason]}", file=sys.stderr)
    if not recorder.recordings:
        raise SensegateError("no samples arrived; `sensegate doctor` shows what the broker carries")
    for recording in recorder.recordings.values():
        print(f"{recording.path}: {recording.count} samples")


def _taps(config: Config, out: Path) -> list[RecordedSource]:
    return [
        RecordedSource(each.source, each.topic_filter, out / each.pipeline)
        for each in config.routes()
    ]
