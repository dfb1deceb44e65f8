"""Device ids. One must be safe as a topic level, as a file name and in a log."""

import re
from functools import lru_cache
from urllib.parse import quote

from sensegate.errors import RefusedError

MAX_CHARACTERS = 128
MAX_BYTES = 240  # a file name may have 255 bytes, including its suffix

_UNSAFE = re.compile(r"[/\\+#]|\.\.|^\.?$")


@lru_cache(maxsize=1 << 14)
def check_device(device: str) -> str:
    """Return an id that is safe as it stands, and refuse any other."""
    if not device.isprintable() or _UNSAFE.search(device):
        rule = "be printable, not empty, and free of / \\ + # and .."
        raise RefusedError("device", f"a device id must {rule}, unlike {device[:40]!r}")
    if len(device) > MAX_CHARACTERS or len(device.encode()) > MAX_BYTES:
        limit = f"{MAX_CHARACTERS} characters or {MAX_BYTES} bytes"
        raise RefusedError("device", f"the device id {device[:40]!r}... is over {limit}")
    return device


def device_from_name(name: str) -> str:
    """The id for a free-form name: `hall/east` is `hall%2Feast`. No two names share an id."""
    return check_device("".join(map(_escaped, name[: MAX_CHARACTERS + 1])))


def _escaped(character: str) -> str:
    invisible = character >= "\xa0" and not character.isprintable()  # such as a no-break space
    return quote(character, safe="") if invisible or character in "%/\\+#" else character
