"""The dashboard in Chromium, with a real broker and the real daemon."""

import csv
import re
import signal
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from sensegate.core.playback import chunks
from tests.broker import until
from tests.excerpts import dated, falls
from tests.wrist import falling, send

PHONE = {"width": 360, "height": 740}
MARKUP = "<img src=x onerror=boom()> &amp; 100%?"


def drawn(page, name):
    """The traces that Plotly drew in a chart, by name."""
    chart = page.get_by_role("img", name=name).first
    expect(chart.locator("path.js-line").first).to_be_attached()
    return {trace["name"]: trace for trace in chart.evaluate("element => element.data")}


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_real_fall_is_seen_explained_and_marked_false(data, mosquitto, gateway, serve, page):
    gateway.configure(mosquitto.port).start()
    client = mosquitto.client("sensegate/state/#", "sensegate/event/#")
    page.goto(serve(gateway.config))
    expect(page.get_by_role("heading", name="No devices yet")).to_be_visible()
    expect(page.locator("pre")).to_contain_text("sensegate simulate")

    send(client, "grandma", chunks(dated(falls(data)[0], time.time() - 20), 1.0))
    expect(page.get_by_role("heading", name="Fall: grandma")).to_be_visible()
    expect(page).to_have_title(re.compile("ALARM"))
    [fall] = until(lambda: client.events("fall"))
    until(lambda: client.json("sensegate/state/fall/grandma")[-1]["alarm"] == fall)

    page.get_by_role("link", name="See what happened").click()
    traces = drawn(page, "Acceleration")
    assert list(traces) == ["attention", "x", "y", "z"]
    assert sum(traces["attention"]["y"]) == pytest.approx(1, abs=0.01)
    felt = np.linalg.norm([traces[axis]["y"] for axis in "xyz"], axis=0)
    assert abs(traces["x"]["x"][felt.argmax()]) < 0.5  # seconds from the impact

    page.get_by_role("button", name="False alarm").click()
    expect(page.get_by_text("Marked as a false alarm.")).to_be_visible()
    expect(page).not_to_have_title(re.compile("ALARM"))
    newcomer = mosquitto.client("sensegate/state/#")
    [retained] = until(lambda: newcomer.json("sensegate/state/fall/grandma"))
    assert (retained["alarm"], retained["learned"]["false_alarms"]) == (None, 1)

    page.get_by_role("button", name="Confirm fall").click()  # a second thought
    expect(page.get_by_role("status")).to_have_text("Recorded as a real fall.")

    page.get_by_role("link", name="History").click()
    page.get_by_label("Event", exact=False).first.select_option("fall")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(re.compile("type=fall.*zone=Asia%2FTokyo"))
    expect(page.locator("tbody tr")).to_have_text([re.compile("Fall.*grandma.*confirmed", re.S)])
    tokyo = time.strftime("%H:%M:%S", time.gmtime(fall["t"] + 9 * 3600))
    expect(page.locator("tbody time")).to_contain_text(tokyo)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [row["id"] for row in rows] == [fall["id"]]


def test_a_phone_and_a_keyboard_will_do_and_names_stay_text(mosquitto, gateway, serve, page):
    pipelines = {"fall": {"model": "fall", "detector": {"threshold": 0.3}, "silent_after_s": 900}}
    gateway.configure(mosquitto.port, pipelines).start()
    client = mosquitto.client("sensegate/state/#")
    messages = falling(time.time() - 15)
    send(client, MARKUP, messages[:4])
    client.publish("sensegate/in/fall/<b>bold", "not JSON")
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.goto(serve(gateway.config))

    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    expect(page.get_by_text("50 Hz", exact=True)).to_be_visible()
    expect(page.get_by_text("alarm above 0.3")).to_be_visible()
    assert list(drawn(page, "Acceleration")) == ["x", "y", "z"]
    send(client, MARKUP, messages[4:])
    until(lambda: max(drawn(page, "Model's score")["fall"]["y"]) > 0.3, "the fall's scores")
    expect(page.get_by_role("link", name=f"Fall: {MARKUP}")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="Gateway", exact=True).click()
    expect(page.locator("#refused")).to_contain_text("sensegate/in/fall/<b>bold")
    page.locator("#models summary").press("Enter")
    expect(page.get_by_role("heading", name="Credit")).to_be_visible()
    assert fits(page)
    assert page.locator("main img, #refused b").count() == 0

    page.get_by_role("link", name="Overview").click()
    acknowledge = page.get_by_role("button", name="Acknowledge")
    expect(acknowledge).to_be_visible()
    for _ in range(10):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Acknowledge":
            break
    # A newer alarm takes the first place, and must not take the focus with it.
    send(client, "other", falling(time.time() - 15))
    expect(acknowledge).to_have_count(2)
    assert fits(page)
    page.keyboard.press("Enter")
    expect(page.locator("article h2")).to_have_text(["Fall: other"])
    until(lambda: client.json(f"sensegate/state/fall/{MARKUP}")[-1]["alarm"] is None)


def test_a_thousand_devices_and_every_way_to_lose_them(mosquitto, gateway, serve, servers, page):
    gateway.configure(mosquitto.port, {"rooms": {"model": "occupancy"}}).start()
    client = mosquitto.client()
    sample = {"t": time.time() - 180, "rate": 1 / 60, "light": [0] * 4, "co2": [420] * 4}
    for number in range(1000):
        client.publish(f"sensegate/in/rooms/room-{number}", sample, qos=0)
    page.goto(serve(gateway.config))
    healthy, banner = page.locator(".ok:visible, .ok-chip:visible"), page.locator("#troubles")
    expect(page.get_by_role("link", name="OK 1,000")).to_be_visible()
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("searchbox").fill("ROOM-99")
    names = ["room-99", *(f"room-{number}" for number in range(990, 1000))]
    expect(page.locator("tbody th a")).to_have_text(names)

    gateway.signal(signal.SIGSTOP)  # its retained status still says online
    expect(banner).to_contain_text("The gateway is not answering")
    expect(healthy).to_have_count(0)
    gateway.signal(signal.SIGCONT)
    expect(page.get_by_role("link", name="OK 11")).to_be_visible()

    mosquitto.stop()
    expect(banner).to_contain_text("The broker can't be reached")
    expect(healthy).to_have_count(0)
    expect(page).to_have_title(re.compile("Gateway lost"))
    mosquitto.start()
    expect(page.get_by_role("link", name="OK 11")).to_be_visible()

    page.get_by_role("link", name="room-990").click()
    assert list(drawn(page, "A timeline")) == ["vacant"]
    expect(page.get_by_text("Sensor OK")).to_be_visible()
    servers.close()
    expect(page.get_by_text("This page has lost the dashboard")).to_be_visible()
    expect(healthy).to_have_count(0)
