"""What `notify` publishes, retained, for each wearer: who was told of which incident."""

from typing import Literal

from msgspec import Struct

Kind = Literal["ask", "note", "ring", "outcome"]


class Delivery(Struct, frozen=True, kw_only=True):
    """The messages of one kind to one person. Delivered means that their service took it."""

    to: str  # a name from the config, never a URL
    role: Literal["wearer", "contact"]
    kind: Kind
    t: float  # of the first delivery or, until there is one, of the first attempt
    last_t: float  # of the latest delivery or attempt
    delivered: int = 0  # how many times
    failing: bool = False  # the latest attempt failed


class Notified(Struct, frozen=True, kw_only=True):
    incidents: dict[str, list[Delivery]] = {}  # by incident id, oldest delivery first
    problems: list[str] = []  # such as "Bob can't be reached: HTTP 429"
