"""The topic layout. `docs/wire-format.md` says what each topic carries."""

from typing import Literal

DEFAULT_PREFIX = "sensegate"
PROBE = "$probe"  # in a device's place: the empty message with which a gateway tests its hearing

Branch = Literal["in", "command", "event", "state", "status/notify"]


class Topics:
    """Every topic under one prefix. A level that is left out is the wildcard `+`."""

    def __init__(self, prefix: str = DEFAULT_PREFIX) -> None:
        self.prefix = prefix
        self.status = f"{prefix}/status"
        self.report = f"{prefix}/status/report"
        self.notify_status = f"{prefix}/status/notify"
        self.trace_requests = f"{prefix}/watch"
        # The starts of all that a gateway publishes, which a wide filter would bring back to it.
        self.published = (
            f"{prefix}/event/",
            f"{prefix}/state/",
            f"{prefix}/scores/",
            self.status,
            self.trace(""),
        )

    def samples_root(self, pipeline: str = "+") -> str:
        """The topic of a pipeline's samples, without the device's level."""
        return f"{self.prefix}/in/{pipeline}"

    def samples(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.samples_root(pipeline)}/{device}"

    def command(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.prefix}/command/{pipeline}/{device}"

    def event(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.prefix}/event/{pipeline}/{device}"

    def state(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.prefix}/state/{pipeline}/{device}"

    def scores(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.prefix}/scores/{pipeline}/{device}"

    def notified(self, pipeline: str = "+", device: str = "+") -> str:
        return f"{self.notify_status}/{pipeline}/{device}"

    def trace(self, subject: str = "#") -> str:
        return f"{self.prefix}/trace/{subject}"

    def address(self, branch: Branch, topic: str) -> tuple[str, str] | None:
        """The pipeline and device that a topic of this branch names, or None for another topic."""
        root = f"{self.prefix}/{branch}/"
        if not topic.startswith(root):
            return None
        pipeline, _, device = topic.removeprefix(root).partition("/")
        return pipeline, device
