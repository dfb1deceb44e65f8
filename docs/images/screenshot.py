"""Remakes dashboard.png. It needs the dev extra, and Chromium on PATH.

A real gateway, notifier and dashboard watch two simulated wrists in real time. One wearer falls and
stays down, and the contacts are a web hook on loopback.
"""

import base64
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import numpy as np
import yaml
from playwright.sync_api import Browser, Page, sync_playwright

from sensegate import Samples
from sensegate.demo.devices import UP_AT_S, WRIST_HZ, wrist_story
from sensegate.formats import native
from sensegate.mqtt.broker import connected
from sensegate.pipelines.config import Config, load_config
from sensegate.web.server import Dashboard

HEIGHT = 1060
DESKTOP, PHONE, MARGIN = 1200, 430, 24
SCALE = 1.25
PATIENCE_MS = 180_000
FRAME = """<body style="display: flex; gap: {margin}px; margin: {margin}px; background: #dfe5ee">
<style>img {{ height: {height}px; border-radius: 14px; box-shadow: 0 3px 14px #0003 }}</style>
<img src="data:image/png;base64,{desktop}"><img src="data:image/png;base64,{phone}">"""


class WebHook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()


def main() -> None:
    hook = ThreadingHTTPServer(("127.0.0.1", 0), WebHook)
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        file = write_config(Path(folder), f"json://127.0.0.1:{hook.server_port}")
        config = load_config(file)
        with subprocess.Popen([sys.executable, "-m", "sensegate", "run", file]) as gateway:
            try:
                with Dashboard(config, file).in_background() as url:
                    shoot(playwright.chromium.launch(executable_path=program), url, config)
            finally:
                gateway.terminate()


def write_config(folder: Path, hook: str) -> Path:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    told = {"ask": f"{hook}/ask", "contacts": [{"name": "Bob", "url": hook}]}
    settings = {
        "mqtt": {"embedded": True, "port": port},
        "pipelines": {"fall": {"model": "fall"}},
        "wearers": {"Ann": {"device": "fall/w1", **told}, "Joe": {"device": "fall/w2", **told}},
    }
    (folder / "gateway.yaml").write_text(yaml.safe_dump(settings))
    return folder / "gateway.yaml"


def wear(config: Config) -> None:
    random, start = np.random.default_rng(0), time.time()
    with connected(config.mqtt) as client:
        for second in count():
            time.sleep(max(start + second + 1 - time.time(), 0))
            t = second + np.arange(WRIST_HZ) / WRIST_HZ
            falling, walking = np.minimum(t, UP_AT_S - 1), t % (10 / 3)
            for device, story_t, battery in (("w1", falling, 64), ("w2", walking, 91)):
                channels = dict(zip("xyz", wrist_story(story_t, random).T, strict=True))
                samples = Samples(channels | {"battery": np.full(len(t), battery)}, t=start + t)
                client.publish(config.topics.samples("fall", device), native.encode(samples), 1)


def shoot(browser: Browser, url: str, config: Config) -> None:
    phone = tab(browser, PHONE, HEIGHT)
    phone.emulate_media(color_scheme="dark")
    phone.goto(url)
    phone.get_by_text("Gateway online").click()  # which also allows sound
    threading.Thread(target=wear, args=[config], daemon=True).start()
    phone.get_by_text("Rang Bob").wait_for()
    phone.wait_for_selector("[aria-disabled]", state="detached")
    shots = {"phone": phone.screenshot()}

    desktop = tab(browser, DESKTOP, HEIGHT)
    desktop.goto(url)
    desktop.get_by_role("link", name="See what happened").click()
    desktop.wait_for_selector("path.js-line", state="attached")
    desktop.get_by_role("heading", name="What happened").click()
    desktop.wait_for_selector("[aria-disabled]", state="detached")
    shots["desktop"] = desktop.screenshot()

    frame = tab(browser, DESKTOP + PHONE + 3 * MARGIN, HEIGHT + 2 * MARGIN)
    encoded = {name: base64.b64encode(shot).decode() for name, shot in shots.items()}
    frame.set_content(FRAME.format(margin=MARGIN, height=HEIGHT, **encoded))
    frame.screenshot(path=Path(__file__).with_name("dashboard.png"))


def tab(browser: Browser, width: int, height: int) -> Page:
    page = browser.new_page(
        viewport={"width": width, "height": height}, device_scale_factor=SCALE, locale="en-GB"
    )
    page.set_default_timeout(PATIENCE_MS)
    return page


if __name__ == "__main__":
    main()
