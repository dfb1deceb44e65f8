"""A bounded sample of a broker's traffic."""

import re
from collections import Counter

from sensegate.mqtt.listening import Heard

MAX_TOPICS = 2_000
MAX_MESSAGES = 1_000  # of each topic
MAX_BYTES = 64_000_000

_HOME_ASSISTANT = re.compile(r"homeassistant/(status|.*/config)")  # discovery, never a reading


class Traffic:
    """Each topic's first messages, and a count of them all."""

    def __init__(self, ignored: tuple[str, ...]) -> None:
        self.topics: dict[str, list[Heard]] = {}
        self.counts: Counter[str] = Counter()
        self.overflowed = False
        self._ignored = tuple(f"{root.rstrip('/')}/" for root in ignored)
        self._bytes = 0

    def add(self, message: Heard) -> None:
        topic, size = message.topic, len(message.topic) + len(message.payload)
        if f"{topic}/".startswith(self._ignored):  # whole levels: `watch/` keeps `watch1`
            return
        if _HOME_ASSISTANT.fullmatch(topic):
            return
        fits = self._bytes + size <= MAX_BYTES
        if topic not in self.topics and (len(self.topics) >= MAX_TOPICS or not fits):
            self.overflowed = True
            return
        self.counts[topic] += 1
        kept = self.topics.setdefault(topic, [])
        if fits and len(kept) < MAX_MESSAGES:
            kept.append(message)
            self._bytes += size
