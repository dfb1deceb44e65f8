"""MQTT topic filters (MQTT 5, section 4.7)."""

from sensegate.errors import SensegateError

_MAX_BYTES = 65_535


def check_filter(topic_filter: str) -> None:
    levels = topic_filter.split("/")
    if levels[0] in ("$share", "$queue"):
        raise SensegateError(
            f"{levels[0]} subscriptions are refused: the broker would split one device's messages "
            "among several subscribers, and a model's state needs them all, in order"
        )
    if not topic_filter.isprintable() or not 0 < len(topic_filter.encode()) <= _MAX_BYTES:
        raise SensegateError(f"the topic {topic_filter[:80]!r} is empty, too long or unprintable")
    mixed = any(len(level) > 1 and ("+" in level or "#" in level) for level in levels)
    if mixed or "#" in levels[:-1]:
        raise SensegateError(
            f"the topic {topic_filter!r} is not a valid MQTT filter: + and # each stand for a "
            "whole level, and # comes last"
        )


def wildcards(topic_filter: str, topic: str) -> list[str] | None:
    """The levels of `topic` that the filter's wildcards stand for, or None if it doesn't match."""
    patterns, levels = topic_filter.split("/"), topic.split("/")
    if patterns[-1] == "#":
        patterns.pop()
        patterns += "+" * (len(levels) - len(patterns))
    if len(patterns) != len(levels):
        return None
    pairs = list(zip(patterns, levels, strict=True))
    if any(pattern not in ("+", level) for pattern, level in pairs):
        return None
    return [level for pattern, level in pairs if pattern == "+"]


def covers(wide: str, narrow: str) -> bool:
    """Whether the filter `wide` matches every topic that the filter `narrow` does."""
    if narrow.endswith("#") and not (wide.endswith("#") and wide.count("/") <= narrow.count("/")):
        return False
    return wildcards(wide, narrow) is not None


def widest(filters: set[str]) -> list[str]:
    """The filters that no other covers. A broker may send a message once for each match."""
    return [f for f in sorted(filters) if not any(covers(g, f) for g in filters - {f})]
