"""Raw scores as MQTT messages, for the pipelines that have `publish_scores`."""

from collections.abc import Iterator, Mapping

import msgspec

from sensegate.core.engine import Engine
from sensegate.mqtt.topics import Topics


def take_score_messages(
    engines: Mapping[str, Engine], topics: Topics
) -> Iterator[tuple[str, bytes]]:
    """Topics and payloads, to publish at QoS 0 and not retained."""
    for name, engine in engines.items():
        for scores in engine.take_scores():
            payload = scores.to_dict() | {"model": engine.bundle.id}
            yield topics.scores(name, scores.device), msgspec.json.encode(payload)
