"""Devices, charts and history in Chromium, with a real broker and the real daemon."""

import csv
import re
import signal
import subprocess
import time
from datetime import datetime

import numpy as np
import pytest
from playwright.sync_api import expect

from sensegate import Samples
from sensegate.core.playback import chunks
from sensegate_export.datasets.runs import read_stryder
from tests.broker import until
from tests.excerpts import dated, falls
from tests.web.tab import PHONE, at, button, drawn, fits, tokyo
from tests.wrist import falling, joined, send

MARKUP = "<img src=x onerror=boom()> &amp; 100%?"


def test_a_real_fall_is_seen_explained_and_marked_false(data, home, page):
    client = home.client
    page.goto(home.url)
    send(client, "grandma", chunks(dated(falls(data)[0], time.time() - 20), 1.0))
    expect(page.get_by_role("heading", name="Fall: grandma")).to_be_visible()
    expect(page).to_have_title(re.compile("ALARM"))

    page.get_by_role("link", name="See what happened").first.click()
    traces = drawn(page, "Acceleration")
    assert list(traces) == ["attention", "x", "y", "z"]
    assert sum(traces["attention"]["y"]) == pytest.approx(1, abs=0.01)
    felt = np.linalg.norm([traces[axis]["y"] for axis in "xyz"], axis=0)
    assert abs(traces["x"]["x"][felt.argmax()]) < 0.5  # seconds from the impact

    page.get_by_role("button", name="False alarm").click()
    expect(page.locator("article")).to_contain_text("Marked as a false alarm")
    expect(page).not_to_have_title(re.compile("ALARM"))
    newcomer = home.broker.client("sensegate/state/fall/grandma")
    [retained] = until(lambda: newcomer.json("sensegate/state/fall/grandma"))
    assert (retained["alarm"], retained["learned"]["false_alarms"]) == (None, 1)


def test_a_phone_and_a_keyboard_will_do_and_names_stay_text(home, page):
    client = home.client
    messages = falling(time.time() - 15)
    send(client, MARKUP, messages[:4])
    client.publish("sensegate/in/fall/<b>bold", "not JSON")
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.goto(home.url)

    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    expect(page.get_by_text("50 Hz", exact=True)).to_be_visible()
    expect(page.get_by_text("alarm above 0.")).to_be_visible()
    assert list(drawn(page, "Acceleration")) == ["x", "y", "z"]
    send(client, MARKUP, messages[4:])
    until(lambda: max(drawn(page, "Model's score")["fall"]["y"]) > 0.5, "the fall's scores")
    expect(page.get_by_role("link", name=f"Fall: {MARKUP}")).to_be_visible()
    assert fits(page)

    page.get_by_role("link", name="Gateway", exact=True).click()
    expect(page.locator("#refused")).to_contain_text("sensegate/in/fall/<b>bold")
    page.locator("#model-fall summary").press("Enter")
    expect(page.get_by_role("heading", name="Credit")).to_be_visible()
    assert fits(page)
    assert page.locator("main img, #refused b").count() == 0

    page.get_by_role("link", name="Overview").click()
    acknowledge = button(page, "Acknowledge")
    expect(acknowledge).to_be_visible()
    for _ in range(12):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent") == "Acknowledge":
            break
    # A worse alarm takes the first place, and must not take the focus with it.
    home.command("fall/other", "sos")
    expect(acknowledge).to_have_count(2)
    expect(acknowledge.last).to_be_enabled()
    assert fits(page)
    page.keyboard.press("Enter")
    expect(page.locator(".incident:not(.answered) h2")).to_have_text(["other needs help"])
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


def test_the_empty_overviews_command_gives_a_live_signal(own_home, serve, page):
    page.goto(serve(own_home.gateway.config))
    expect(page.get_by_role("heading", name="No devices yet")).to_be_visible()
    command = page.locator("details", has_text="sensegate/in/fall/+").locator("pre").inner_text()
    with subprocess.Popen(["sh", "-c", f"exec {command}"], stdout=subprocess.DEVNULL) as pasted:
        try:
            expect(page.get_by_role("link", name="simulated")).to_be_visible()
            page.reload()
            expect(page.locator("pre:visible")).to_have_text([re.compile("simulate .* rooms")])
            page.get_by_role("link", name="simulated").click()
            first = drawn(page, "Acceleration")["x"]["x"][-1]
            until(lambda: drawn(page, "Acceleration")["x"]["x"][-1] > first, "newer samples")
            until(lambda: len(drawn(page, "Model's score")["fall"]["y"]) > 50, "scores")
            expect(page.get_by_text("Sensor OK")).to_be_visible()
            expect(page.locator("#coverage dd")).to_have_text(re.compile(r"^(9\d|100)%$"))
        finally:
            pasted.send_signal(signal.SIGINT)
    assert pasted.returncode == 0


def unix(wall_clock):
    """A chart's time, which is the browser's, in Tokyo."""
    return datetime.fromisoformat(f"{wall_clock}+09:00").timestamp()


def test_a_rooms_fault_runs_to_now_whatever_is_decided_meanwhile(home, page):
    minutes = np.arange(180)
    room = {
        "temperature": np.where(minutes < 60, 21 + minutes / 100, 700),
        "light": np.where(minutes < 100, 0, 500),
        "co2": np.where(minutes < 100, 420 + minutes % 3, 8 * minutes),
    }
    home.send("rooms/hall", Samples(room, t=time.time() - 3 * 3600 - 600 + 60 * minutes))
    until(lambda: home.client.events("occupied") and home.state("rooms/hall")["health"] == "fault")
    [fault] = [each for each in home.client.events("fault") if each["device"] == "hall"]
    assert fault["t"] < home.client.events("occupied")[-1]["t"]
    opened = time.time()
    page.goto(at(home.url, "/device/rooms/hall"))
    start, end, _ = map(unix, drawn(page, "A timeline")["fault"]["x"])
    assert (start, end > opened) == (pytest.approx(fault["t"], abs=1), True)


def test_a_long_run_is_shown_whole_and_a_real_one_has_a_readable_axis(data, home, page):
    t = np.arange(4 * 3600.0)
    run = Samples(
        {"speed": 3 + 0.1 * np.sin(t / 50), "cadence": 170 + t % 3}, t=time.time() - t[-1] + t
    )
    real = max(
        (each.samples for each in read_stryder(data)),
        key=lambda samples: np.mean(samples.column("speed") < 0.5),
    )
    real = dated(real, time.time() - np.ptp(real.t))
    for name, samples in {"long": run, "real": real}.items():
        for message in chunks(samples, 1800.0):
            home.send(f"pace/{name}", message)

    page.goto(at(home.url, "/device/pace/long"))
    expect(page.locator("#totals")).to_contain_text(re.compile(r"43\.[12]\d km.*5:33 min", re.S))
    expect(page.locator("#splits li")).to_have_count(43)
    pace = drawn(page, "Pace")["pace"]["x"]
    assert unix(pace[-1]) - unix(pace[0]) == pytest.approx(4 * 3600, abs=30)

    page.goto(at(home.url, "/device/pace/real"))
    expect(page.locator("#splits li")).to_have_count(int(np.nansum(real.column("speed")) / 1000))
    assert "stopped" in drawn(page, "A timeline")
    labels = page.get_by_role("img", name="Pace").locator(".ytick").all_text_contents()
    seconds = [60 * int(label[:-3]) + int(label[-2:]) for label in labels]
    assert len(labels) >= 4
    assert min(seconds) < 1000 / np.nanmedian(real.column("speed")) < max(seconds) <= 600


def test_filters_and_searches_find_everything_and_the_csv_has_the_answers(home, page):
    _, fall = home.fall("w5")
    in_g = {"t": fall["t"] + 5, "rate": 50, "x": [0.01, 0.02] * 150, "y": [0] * 300, "z": [1] * 300}
    home.send("fall/w5", in_g)
    home.send("hasty/w7", joined(falling(time.time() - 15)))
    page.goto(home.url)
    names = page.locator("tbody th a")
    page.get_by_role("link", name="Silent").click()
    expect(page.locator("tbody .alarm-row th a")).to_have_text(["w7"])
    page.get_by_role("link", name="Fault").click()
    expect(page.locator("tbody .alarm-row th a")).to_have_text(["Mrs Müller"])
    page.get_by_role("searchbox").fill("muller")
    with page.expect_navigation(url=re.compile("search=muller&show=fault")):
        page.get_by_role("searchbox").press("Enter")
    expect(page.locator(".chips [aria-current]")).to_contain_text("Fault")
    expect(names).to_have_text(["Mrs Müller"])

    home.command("fall/w5", "false_alarm", by="Bob")
    until(lambda: home.stages("fall/w5") == ["cancelled"])
    page.get_by_role("link", name="History").click()
    page.get_by_label("Wearer or device").fill("müller")
    page.get_by_label("Event", exact=False).first.select_option("fall")
    page.get_by_label("Wearer or device").press("Enter")
    expect(page).to_have_url(re.compile("type=fall.*zone=Asia%2FTokyo"))
    expect(page.locator("tbody tr")).to_have_text([re.compile("Mrs Müller.*alarm by Bob", re.S)])
    expect(page.locator("tbody time")).to_contain_text(tokyo(fall["t"]))
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    [row] = csv.DictReader(download.value.path().read_text("utf-8").splitlines())
    assert (row["id"], row["wearer"]) == (fall["id"], "Mrs Müller")
    assert (row["answer"], row["answered_by"]) == ("false_alarm", "Bob")
