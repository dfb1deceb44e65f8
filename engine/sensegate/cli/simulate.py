import math
import time
from contextlib import suppress
from typing import Annotated

import typer

from sensegate.cli.mqtt_user import MqttUser, as_user
from sensegate.cli.options import GatewayFile
from sensegate.demo.ordinary import ordinary_messages
from sensegate.errors import SensegateError
from sensegate.formats import native
from sensegate.formats.device_ids import check_device
from sensegate.formats.model_file import load_model
from sensegate.mqtt.broker import connected
from sensegate.pipelines.config import Config, load_config


def command(
    config: GatewayFile,
    pipeline: Annotated[str, typer.Argument(help="One of the config's pipelines.")],
    device: Annotated[str, typer.Option(help="The simulated device's name.")] = "simulated",
    seconds: Annotated[
        float, typer.Option(min=0, help="Stop after this long.", show_default="until Ctrl-C")
    ] = math.inf,
    mqtt_user: MqttUser = None,
) -> None:
    """Send a live, uneventful signal to a pipeline, to try a gateway before a device arrives."""
    settings = as_user(load_config(config), mqtt_user)
    topic = _topic(settings, pipeline, check_device(device))
    manifest = load_model(settings.pipelines[pipeline].model).manifest
    with suppress(KeyboardInterrupt), connected(settings.mqtt) as client:
        print(f"Sending simulated samples to {topic}. Ctrl-C ends it.", flush=True)
        start = time.time()
        for due, samples in ordinary_messages(manifest, start):
            if due > start + seconds:
                return
            time.sleep(max(due - time.time(), 0.0))
            client.publish(topic, native.encode(samples), qos=1)


def _topic(config: Config, pipeline: str, device: str) -> str:
    if pipeline not in config.pipelines:
        known = ", ".join(config.pipelines)
        raise SensegateError(f"the config has no pipeline {pipeline!r}; it has {known}")
    if (allowed := config.pipelines[pipeline].allow) is not None and device not in allowed:
        raise SensegateError(f"add {device!r} to the pipeline's `allow`, or it will be refused")
    for route in config.routes():
        if route.pipeline == pipeline and route.takes_any_native_device:
            return route.topic_filter.replace("+", device)
    raise SensegateError(
        f"pipeline {pipeline} has no source of the native format with one + in its topic, "
        "so a simulated device can't join it"
    )
