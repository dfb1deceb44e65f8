import sys
from typing import Annotated

import typer

from sensegate.cli.listening import Target, open_target
from sensegate.formats.topic_filters import check_filter
from sensegate.mqtt.listening import listen
from sensegate.mqtt.topics import Topics
from sensegate.tools.doctor.report import report
from sensegate.tools.doctor.traffic import Traffic


def command(
    target: Target = "mqtt://127.0.0.1:1883",
    seconds: Annotated[float, typer.Option(min=0.1, help="How long to listen.")] = 10,
    topic: Annotated[str, typer.Option(help="The MQTT filter to listen to.")] = "#",
) -> None:
    """Listen to a broker, explain its traffic and suggest a config.

    The output is itself a config, with the findings as comments. Given a config, it also says
    what each pipeline makes of each topic.
    """
    check_filter(topic)
    broker, config = open_target(target)
    topics = config.topics if config else Topics()
    own = (*topics.published, topics.command().removesuffix("+/+"), topics.trace_requests)
    traffic = Traffic(ignored=own)
    for number, batch in enumerate(listen(broker, {topic}, seconds)):
        if number == 0:
            print(f"Listening to {broker!r} for {seconds:g} s", file=sys.stderr)
        for message in batch:
            traffic.add(message)
    print(report(traffic, broker, config), end="")
