"""The pages as plain HTTP, for what needs no browser."""

import csv
import re
import shutil
import socket
import time
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from sensegate.core.events import Event
from sensegate.storage.store import FILE_NAME, Change, Store
from tests.broker import free_port, until
from tests.gateway_process import Gateway
from tests.web.visitor import visit
from tests.wrist import falling, send

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()


def shown(url, path, words):
    return until(lambda: words in (text := visit(url, path).text) and text, words)


@pytest.fixture
def archive(gateway, serve):
    """A dashboard over a store of an event an hour, with no broker."""
    gateway.configure(free_port()).state.mkdir()
    events = [
        Event(("occupied", "vacant")[hour % 2], "rooms", "=hall", NOON + 3600 * hour, "m")
        for hour in range(120)
    ]
    store = Store(gateway.state)
    store.write(Change(events=[(event, event.t) for event in events]))
    store.close()
    return serve(gateway.config), events


def test_history_is_paged_without_loss(archive):
    (url, events), path, seen = archive, "/history", []
    while path:
        text = visit(url, path).text
        seen += re.findall(r'href="/event/(\w+)"', text)
        path = "".join(re.findall(r'href="([^"]+)">Older', text))
    assert seen == [event.id for event in reversed(events)]
    assert "Vacant: " in visit(url, f"/event/{events[1].id}").text
    assert visit(url, "/event/none").status == 404


def test_a_day_is_the_browsers_and_the_download_matches(archive):
    url, events = archive
    query = "?since=2026-03-02&until=2026-03-02&zone=Asia/Tokyo&type=vacant&device=%3Dhall+"
    wanted = [event.id for event in events[3:27:2]]  # 15:00 UTC is midnight in Tokyo
    assert re.findall(r'href="/event/(\w+)"', visit(url, f"/history{query}").text) == wanted[::-1]
    rows = list(csv.DictReader(visit(url, f"/history.csv{query}").text.splitlines()))
    assert [(row["id"], row["device"]) for row in rows] == [(each, "'=hall") for each in wanted]


def test_a_released_store_shows_its_alarms_with_their_samples_and_labels(gateway, serve):
    gateway.configure(free_port()).state.mkdir()
    shutil.copy(Path(__file__).parents[1] / "released/9c83136/store.db", gateway.state / FILE_NAME)
    url = serve(gateway.config)
    listed = visit(url, "/history?type=fall").text
    pages = [visit(url, path).text for path in re.findall(r'href="(/event/\w+)"', listed)]
    assert all("What the model saw" in page for page in pages)
    assert {"Marked as a false alarm" in page for page in pages} == {False, True}


def test_a_bad_filter_is_named(archive):
    zones = [f"since=2026-03-02&zone={zone}" for zone in ("Mars", "../x", "Asia")]
    for query in ("since=3/2/26", "until=9999-12-31", "before=x", f"before={10**30}", *zones):
        response = visit(archive[0], f"/history?{query}")
        assert response.status == 400, query
        assert "This filter can" in response.text
    assert visit(archive[0], "/?page=-1e9&show=<b>").status == 200


def test_alarms_are_answered_without_the_store(mosquitto, gateway, serve, tmp_path):
    gateway.configure(mosquitto.port).start()
    url = serve(Gateway(tmp_path / "elsewhere").configure(mosquitto.port).config)
    client = mosquitto.client("sensegate/event/#", "sensegate/command/#")
    # A browser that asks for much and never reads.
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stuck:
        request = f"GET /plotly.js?{urlsplit(url).query} HTTP/1.1\r\nHost: localhost\r\n\r\n"
        stuck.sendall(request.encode() * 5)
        send(client, "w1", falling(time.time() - 15))
        [fall] = until(lambda: client.events("fall"))
        text = shown(url, f"/event/{fall['id']}", "Nobody has answered yet")
    assert "holds no store" in text
    assert "holds no store" in visit(url, "/history").text
    assert visit(url, "/history.csv").status == 404
    shown(url, "/device/fall/w1", "Acceleration")

    answer = {"pipeline": "fall", "device": "w1", "command": "false_alarm", "id": fall["id"]}
    assert visit(url, "/answer", answer).status in (200, 202)
    shown(url, f"/event/{fall['id']}", "Marked as a false alarm")
    sent = until(lambda: client.json("sensegate/command/fall/w1"))
    assert sent == [{"command": "false_alarm", "id": fall["id"], "by": "the dashboard"}]
    gateway.stop()
    shown(url, "/", "The gateway is stopped")
    late = visit(url, "/control", {"pipeline": "fall", "device": "w1", "command": "pause"})
    assert (late.status, late.text) == (503, "Not sent: the gateway is stopped.")


def test_it_says_when_nobody_would_be_rung(mosquitto, gateway, serve):
    wearers = {"Ann": {"device": "fall/w1", "contacts": ["json://127.0.0.1:1"]}}
    gateway.configure(mosquitto.port, wearers=wearers, notify={"standalone": True}).start()
    assert "Gateway in trouble" in shown(serve(gateway.config), "/", "Nobody will be rung")


def test_a_name_follows_the_config_and_its_secrets_never_show(gateway, serve):
    def name(wearer):
        wearers = {wearer: {"device": "fall/w1", "contacts": ["json://127.0.0.1:1/s3cret"]}}
        return gateway.configure(free_port(), wearers=wearers).config

    url = serve(name("Ann"))
    assert "Ann" in visit(url).text
    name("<Bea>")
    shown(url, "/", "&lt;Bea&gt;")
    for path in ("/", "/device/fall/w1", "/gateway", "/history"):
        assert "s3cret" not in visit(url, path).text
