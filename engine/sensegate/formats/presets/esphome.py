"""ESPHome: a bare value on `<node>/sensor/<id>/state`. The id says what it measures."""

from sensegate.formats.limits import parse_json
from sensegate.formats.mapping import Field, Mapping
from sensegate.formats.meanings import channel_named
from sensegate.formats.message import Message, Reading


def decode(message: Message) -> list[Reading]:
    match message.topic.split("/"):
        case [*node, "sensor", sensor, "state"] if node and message.payload:
            if meaning := channel_named(sensor):
                field = Field(".", meaning.unit or meaning.usual_unit or None)
                mapping = Mapping(channels={meaning.channel: field})
                samples = mapping.samples(parse_json(message.payload))
                return [] if samples is None else [Reading(samples, "/".join(node))]
    return []
