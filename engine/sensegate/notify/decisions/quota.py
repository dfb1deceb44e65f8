"""Keeping within a service's limits, so that it still takes the message that matters."""

from collections.abc import Sequence
from typing import NamedTuple

from sensegate.notify.decisions.messages import Notification

# The share of a limit that may already be used. A person's first ring never waits.
QUIET_SHARE, REPEAT_SHARE, OTHER_SHARE = 0.4, 0.6, 0.9
TRICKLE_SHARE = 0.25  # past their share, repeated rings go on at this part of the allowed rate


class Limit(NamedTuple):
    messages: int
    seconds: float


class Service(NamedTuple):
    """What the decisions need to know of a URL."""

    server: str = ""  # URLs on one server share its limits
    limits: tuple[Limit, ...] = ()
    has_buttons: bool = False


def has_room(
    limits: Sequence[Limit], sent_at: Sequence[float], message: Notification, now: float
) -> bool:
    """`sent_at` holds the times of the server's recent messages, oldest first."""
    return all(_fits(limit, sent_at, message, now) for limit in limits)


def _fits(limit: Limit, sent_at: Sequence[float], message: Notification, now: float) -> bool:
    used = sum(now - t < limit.seconds for t in sent_at) / limit.messages
    if message.urgency == "quiet":
        return used < QUIET_SHARE
    if message.urgency != "ring":
        return used < OTHER_SHARE
    if message.last_rung_at is None or used < REPEAT_SHARE:
        return True
    return now - sent_at[-1] >= limit.seconds / (TRICKLE_SHARE * limit.messages)
