"""Networks by name. Each is made as `NETWORKS[name](front, outputs, window=..., **sizes)`."""

from collections.abc import Callable
from functools import partial

from sensegate.plugins import Registry
from sensegate_export.networks.base import Extended, Network
from sensegate_export.networks.front import FrontEnd, Normalise
from sensegate_export.networks.streaming import Streaming
from sensegate_export.networks.windowed import Windowed

_BUILT_IN: dict[str, Callable[..., Network]] = {
    "streaming": Streaming,
    "lstm": partial(Windowed, stateful=False, attention=False),
    "attention": partial(Windowed, stateful=False, attention=True),
    "stateful": partial(Windowed, stateful=True, attention=False),
    "stateful-attention": partial(Windowed, stateful=True, attention=True),
}
NETWORKS = Registry("sensegate.networks", _BUILT_IN)

__all__ = ["NETWORKS", "Extended", "FrontEnd", "Network", "Normalise", "Streaming"]
