"""Delivering a message through Apprise. Nothing that leaves this module holds a part of a URL."""

import logging
import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins import url_to_dict
from apprise.plugins.ntfy import NotifyNtfy

from sensegate.errors import SensegateError
from sensegate.notify.decisions.messages import Circle, Notification, Urgency
from sensegate.notify.decisions.quota import Limit, Service
from sensegate.pipelines.wearers import Wearer

# An ntfy server by default takes a burst of 60 requests from an address, then one every 5 s.
NTFY_RATE = Limit(40, 200.0)
NTFY_SH_DAY = Limit(250, 86400.0)
NTFY_SH = "https://ntfy.sh"

_TYPES: dict[Urgency, NotifyType] = {
    "ring": NotifyType.FAILURE,
    "urgent": NotifyType.WARNING,
    "normal": NotifyType.INFO,
    "quiet": NotifyType.INFO,
}
# In each Apprise plugin's words. Pushover's `emergency` would ring on after an answer.
_PRIORITIES: dict[str, dict[Urgency, str]] = {
    "ntfy": {"ring": "max", "urgent": "high", "normal": "default", "quiet": "low"},
    "Pushover": {"ring": "high", "urgent": "normal", "normal": "normal", "quiet": "moderate"},
    "Gotify": {"ring": "emergency", "urgent": "high", "normal": "normal", "quiet": "low"},
}
# With no timeout, Apprise sends on the caller's thread, and not in a pool that slow services fill.
_ASSET = AppriseAsset(app_id="sensegate", app_desc="sensegate", service_timeout=0)
_DISCARD = logging.NullHandler()


class NtfyServer(NamedTuple):
    address: str  # with no login in it
    authorization: str | None
    verify: bool

    def __repr__(self) -> str:
        return "an ntfy server"


class Destination:
    """One Apprise URL."""

    def __init__(self, url: str, owner: str) -> None:
        self._arguments: dict[str, Any] = url_to_dict(url) or {}  # type: ignore[no-untyped-call]
        plugin = self._plugin() if self._arguments else None
        if plugin is None or (isinstance(plugin, NotifyNtfy) and _is_mistyped(plugin, url)):
            raise SensegateError(
                f"Apprise can't use the URL of {owner}. For ntfy it is ntfys://HOST/TOPIC. "
                "For other services, see https://appriseit.com/services/"
            )
        self._priorities = _PRIORITIES.get(str(plugin.service_name), {})
        self.ntfy = _server_of(plugin) if isinstance(plugin, NotifyNtfy) else None
        self.service = Service()
        if self.ntfy:
            daily = (NTFY_SH_DAY,) if self.ntfy.address.endswith("//ntfy.sh") else ()
            self.service = Service(self.ntfy.address, (NTFY_RATE, *daily), has_buttons=True)

    def send(self, message: Notification, reply_topic: str) -> str | None:
        """Blocks until the service has answered. Gives None, or why it failed."""
        services = Apprise(self.plugin_for(message, reply_topic), asset=_ASSET)
        words, kind = message.words, _TYPES[message.urgency]
        result = services.notify(words.body, words.title, kind, body_format=NotifyFormat.TEXT)
        return None if result else _cause(" ".join(entry.message for entry in result.logs()))

    def plugin_for(self, message: Notification, reply_topic: str) -> NotifyBase | None:
        changes: dict[str, object] = {}
        # A URL's own priority is for ringing: it must not make every note as loud.
        if self._priorities and not (message.urgency == "ring" and self._arguments.get("priority")):
            changes["priority"] = self._priorities[message.urgency]
        if self.ntfy:
            url = f"{self.ntfy.address}/{reply_topic}"
            actions = [
                {"action": "http", "label": b.label, "url": url, "body": b.token, "clear": True}
                for b in message.words.buttons
            ]
            changes["actions"] = msgspec.json.encode(actions).decode() if actions else None
            changes["include_image"] = False  # or each phone would fetch Apprise's logo
        return self._plugin(**changes)

    def _plugin(self, **changes: object) -> NotifyBase | None:
        return Apprise.instantiate(self._arguments | changes, asset=_ASSET)


def destinations(wearers: Mapping[str, Wearer]) -> dict[str, Destination]:
    """By URL. Raises for one that Apprise can't use."""
    for library in ("apprise", "urllib3"):  # they log topics and tokens, even in warnings
        logging.getLogger(library).propagate = False
        logging.getLogger(library).addHandler(_DISCARD)
    return {
        person.url: Destination(
            person.url, name if person.role == "wearer" else f"{name}'s contact {person.name}"
        )
        for name, wearer in wearers.items()
        for person in Circle.of(name, wearer).everyone
    }


def _is_mistyped(plugin: NotifyNtfy, url: str) -> bool:
    """Apprise reads `ntfy://hub:8080` as ntfy.sh's public topic `hub`, and `a b` as two topics."""
    return not plugin.topics or " " in url or (plugin.mode == "cloud" and bool(plugin.port))


def _server_of(plugin: NotifyNtfy) -> NtfyServer:
    address = NTFY_SH
    if plugin.mode != "cloud":
        port = "" if plugin.port in (None, 443 if plugin.secure else 80) else f":{plugin.port}"
        address = f"{'https' if plugin.secure else 'http'}://{plugin.host}{port}"
    authorization = None
    if plugin.auth == "token":
        authorization = f"Bearer {plugin.token}"
    elif plugin.user:
        login = f"{plugin.user}:{plugin.password or ''}"
        authorization = f"Basic {b64encode(login.encode()).decode()}"
    return NtfyServer(address, authorization, plugin.verify_certificate)


def _cause(logged: str) -> str:
    """Only words of our own and a status code, since Apprise's text may quote the URL."""
    if status := re.search(r"error=([1-5]\d\d)", logged):  # ntfy adds two digits of its own
        return f"the service answered HTTP {status[1]}"
    if "connection error" in logged.lower():
        return "no connection to the service, or no answer from it"
    return "the service did not take the message"
