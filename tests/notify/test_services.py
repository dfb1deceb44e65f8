"""What Apprise is asked to send. Nothing is sent here."""

import pytest

from sensegate import SensegateError
from sensegate.notify.decisions.messages import Notification, Person, Words
from sensegate.notify.services import NTFY_RATE, NTFY_SH_DAY, Destination

PUSHOVER = f"pover://{'u' * 30}@{'t' * 30}"


@pytest.mark.parametrize(
    ("url", "priorities"),
    [
        ("ntfys://ntfy.example/family", ["max", "high", "low"]),
        (PUSHOVER, [1, 0, -1]),
        (f"{PUSHOVER}?priority=emergency", [2, 0, -1]),
        ("gotify://gotify.example/token", [10, 8, 0]),
    ],
)
def test_only_a_ring_is_loud(url, priorities):
    destination, bob = Destination(url, "Bob"), Person("Bob", url, "contact")
    messages = [Notification("", bob, each, Words("", "")) for each in ("ring", "urgent", "quiet")]
    assert [destination.plugin_for(each, "replies").priority for each in messages] == priorities


@pytest.mark.parametrize(
    ("url", "server", "limits"),
    [
        ("ntfys://family", "https://ntfy.sh", (NTFY_RATE, NTFY_SH_DAY)),
        ("ntfys://ntfy.sh/family", "https://ntfy.sh", (NTFY_RATE, NTFY_SH_DAY)),
        ("ntfy://ntfy.sh/family", "http://ntfy.sh", (NTFY_RATE, NTFY_SH_DAY)),
        ("https://ntfy.sh/family", "https://ntfy.sh", (NTFY_RATE, NTFY_SH_DAY)),
        ("ntfys://tk_abc@ntfy.example:443/family", "https://ntfy.example", (NTFY_RATE,)),
        ("ntfy://u:p@hub:8080/family", "http://hub:8080", (NTFY_RATE,)),
        ("mailtos://u:p@example.com", "", ()),
    ],
)
def test_a_server_is_known_by_its_address_without_its_login(url, server, limits):
    assert Destination(url, "Bob").service == (server, limits, bool(server))


@pytest.mark.parametrize(
    "url",
    ["ntfys://ntfy.example/my s3cret!", "ntfy://hub.lan", "ntfy://hub:8080", "pover://s3cret"],
)
def test_a_url_that_would_reach_nobody_is_refused(url):
    with pytest.raises(SensegateError, match="can't use the URL of Bob") as refusal:
        Destination(url, "Bob")
    assert "s3cret" not in str(refusal.value)
