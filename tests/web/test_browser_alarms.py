"""Alarms in Chromium, with a real broker and the real daemon."""

import re
import shutil
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from sensegate import Samples
from sensegate.pipelines.config import load_config
from sensegate.web.server import Dashboard
from tests.broker import free_port, until
from tests.web.home import Wrist, lying, twice
from tests.web.tab import PHONE, at, button, drawn, fits, tokyo

# Notes what is playing: each looping sound's length and loudest sample.
LISTEN = """
const prototype = AudioBufferSourceNode.prototype, { start, stop } = prototype, live = new Set();
prototype.start = function () { if (this.loop) live.add(this); start.call(this); };
prototype.stop = function () { live.delete(this); stop.call(this); };
window.playing = () => [...live].filter((each) => each.context.state === "running").map(
  ({ buffer }) => [buffer.duration, buffer.getChannelData(0).reduce((a, b) => Math.max(a, b))]);
"""


def headlines(page):
    return page.locator(".incident:not(.answered) :is(h1, h2)")


def test_a_stale_page_cannot_clear_an_escalation(home, page):
    wrist, fall = home.fall("s1")
    page.goto(at(home.url, f"/event/{fall['id']}"))
    expect(headlines(page)).to_have_text("Fall: s1")
    page.route("**/event/*", lambda refresh: refresh.abort())
    expect(page.get_by_text("This page has lost the dashboard")).to_be_visible()
    wrist.send_until(50)
    until(lambda: home.stages("fall/s1") == ["needs_help"])

    button(page, "Acknowledge").click()
    button(page, "False alarm").click()
    until(lambda: len(home.state("fall/s1")["incidents"][0]["answers"]) == 2)
    assert home.stages("fall/s1") == ["needs_help"]
    assert home.state("fall/s1")["learned"].get("false_alarms", 0) == 0
    page.unroute("**/event/*")
    expect(page.get_by_role("status")).to_contain_text("Not cleared")
    expect(headlines(page)).to_have_text("s1 needs help")
    expect(page.locator("article")).to_contain_text("the call for help stands")

    home.command("fall/s1", "acknowledge", by="Bob")
    expect(page.locator("article")).to_contain_text("Acknowledged by Bob")
    expect(page.get_by_role("status")).to_be_empty()


def test_answering_a_second_fall_leaves_the_first_open_and_history_shows_both(home, page):
    _, first = home.fall("w2", twice, 30)
    until(lambda: len(home.stages("fall/w2")) == 2)
    page.goto(home.url)
    page.get_by_label("Your name").fill("Bob")
    expect(headlines(page)).to_have_text(["Fall: Bea", "Fall: Bea"])

    button(page, "Acknowledge").last.click()
    expect(page.get_by_role("status")).to_have_text(
        "Acknowledged: fall, Bea. Another alarm for Bea still needs an answer."
    )
    expect(page.locator(".incident:not(.answered)")).to_contain_text([tokyo(first["t"])])
    expect(page).to_have_title(re.compile("ALARM"))

    page.goto(at(home.url, "/history?type=any+alarm&device=bea"))
    expect(page.locator("tbody td:nth-child(4)")).to_have_text(
        ["Acknowledged by Bob", "Not answered"]
    )


def test_confirming_after_a_false_alarm_calls_for_help(home, page):
    _, fall = home.fall("w3")
    page.goto(at(home.url, f"/event/{fall['id']}"))
    button(page, "False alarm").click()
    expect(page.locator("article")).to_contain_text("Marked as a false alarm")
    expect(page).not_to_have_title(re.compile("ALARM"))

    button(page, "Confirm fall").click()
    expect(headlines(page)).to_have_text("Cy needs help")
    expect(button(page, "Confirm fall")).to_have_attribute("aria-pressed", "true")
    assert (home.stages("fall/w3"), home.state("fall/w3")["down"]) == (["needs_help"], True)


def test_two_taps_answer_one_alarm_by_name(home, page):
    home.fall("w4")
    Wrist(home, "t2", lying, ago_s=30).send_until(13)
    page.set_viewport_size(PHONE)
    page.goto(home.url)
    expect(headlines(page)).to_have_text(["Fall: Di", "Fall: t2"])
    first, posts = button(page, "Acknowledge").first, []
    page.on("request", lambda sent: sent.method == "POST" and posts.append(sent))
    first.click()
    expect(page.get_by_role("status")).to_have_text("Acknowledged: fall, Di.")
    expect(headlines(page)).to_have_text(["Fall: t2"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("article h2")).to_have_text(["Fall: Di", "Fall: t2"])

    # A worse alarm takes the first place. A tap in the instant that it appears meant another.
    page.evaluate("""new MutationObserver(() => {
        const button = document.querySelector(".needs_help button");
        if (button && !window.tapped) window.tapped = (button.click(), true);
    }).observe(document.body, { childList: true, subtree: true })""")
    home.command("fall/t3", "sos")
    expect(headlines(page).first).to_have_text("t3 needs help")
    expect(button(page, "Acknowledge").first).to_be_enabled()
    assert (page.evaluate("window.tapped"), len(posts)) == (True, 1)
    assert home.stages("fall/w4") + home.stages("fall/t2") == ["acknowledged", "asking"]
    assert fits(page)


def test_an_answer_tells_the_truth_until_it_stops_being_true(own_home, serve, page):
    home, status = own_home, page.get_by_role("status")
    _, old = home.fall("old")
    home.command("fall/old", "ok")
    for _ in range(10):  # which pushes the fall out of those that can be answered
        home.command("fall/old", "test")
        home.command("fall/old", "ok")
    until(lambda: len(home.client.events("answered")) == 11)
    url = serve(home.gateway.config)
    page.goto(at(url, f"/event/{old['id']}"))
    expect(page.locator("#summary")).to_contain_text(re.compile("Cancelled.*too old", re.S))
    expect(page.locator("#summary button")).to_have_count(0)

    home.fall("w1")
    page.goto(url)
    expect(headlines(page)).to_have_text("Fall: w1")
    home.gateway.kill()
    expect(page.locator("#troubles")).to_contain_text("The gateway is offline")
    button(page, "Acknowledge").click()
    expect(status).to_contain_text("Not done yet for w1")
    expect(headlines(page)).to_have_text("Fall: w1")
    home.gateway.start()
    expect(status).to_have_text("Acknowledged: fall, w1.")
    expect(headlines(page)).to_have_count(0)
    expect(status).to_be_empty()


def test_known_alarms_outlast_the_broker_and_its_older_memory(own_home, page, tmp_path):
    home, saved = own_home, own_home.broker.folder / "mosquitto.db"
    config, options = home.gateway.config, {"port": free_port(), "token": "t" * 16}

    def dashboard():
        return Dashboard(load_config(config), config, **options).in_background()

    home.fall("w1")
    home.command("fall/w1", "ok")
    until(lambda: home.stages("fall/w1") == ["cancelled"])
    home.broker.stop()
    shutil.copy(saved, tmp_path / "older.db")
    home.broker.start()
    home.gateway.logs("online at", 2)
    with dashboard() as url:
        page.goto(url)
        home.command("fall/w1", "sos")
        expect(headlines(page)).to_have_text("w1 needs help")
        home.gateway.kill()
        home.broker.stop()

    with dashboard():
        page.goto(f"http://{urlsplit(url).netloc}")  # the cookie outlasts the restart
        expect(page.locator("#troubles")).to_contain_text("The broker can't be reached")
        expect(headlines(page)).to_have_text("w1 needs help")
        button(page, "Acknowledge").click()
        expect(page.get_by_role("status")).to_contain_text("Not sent")

        shutil.copy(tmp_path / "older.db", saved)
        home.broker.start()
        newcomer = home.broker.client("sensegate/state/#")
        [older] = until(lambda: newcomer.json("sensegate/state/fall/w1"))
        assert older["alarm"] is None
        expect(page.locator("#troubles")).to_contain_text("The gateway is")
        expect(headlines(page)).to_have_text("w1 needs help")
        expect(page.locator("#devices")).not_to_contain_text("No fall")

        home.gateway.start()
        expect(page.get_by_text("Gateway online")).to_be_visible()
        expect(page.get_by_role("status")).to_be_empty()
        expect(headlines(page)).to_have_text("w1 needs help")


def test_a_falls_page_tells_one_story_as_it_escalates_and_sounds(home, page):
    page.add_init_script(LISTEN)
    page.goto(home.url)
    page.get_by_role("heading", name="Devices").click()  # a browser wants a press before a sound
    expect(button(page, "Sound on")).to_be_visible()
    wrist, fall = home.fall("w1")
    [[gentle_s, loudest]] = until(lambda: page.evaluate("playing()"), "a sound")
    assert loudest > 0.3
    page.get_by_role("link", name="See what happened").first.click()
    expect(headlines(page)).to_have_text("Fall: Ann")
    page.get_by_role("heading", name="What happened").click()
    button(page, "Silence").click()
    assert page.evaluate("playing()") == []

    wrist.send_until(50)
    expect(headlines(page)).to_have_text("Ann needs help")
    [[urgent_s, _]] = until(lambda: page.evaluate("playing()"), "the sound to come back")
    assert urgent_s < gentle_s
    expect(page.locator("article")).to_contain_text(f"Fall at {tokyo(fall['t'])}")
    [call] = [each for each in home.client.events("needs_help") if each["device"] == "w1"]
    story = [
        f"{tokyo(fall['t'])} Fall Score {fall['score']:.2f}, threshold {fall['threshold']:.2f}",
        "Not moving",
        f"{tokyo(call['t'])} Help called They stopped moving",
        "Rang Bob",
    ]
    expect(page.locator(".story li")).to_contain_text(story)

    page.goto(at(home.url, f"/event/{call['id']}"))
    expect(page.locator(".story li")).to_contain_text(story)
    button(page, "Acknowledge").click()
    expect(button(page, "Sound on")).to_be_visible()
    assert page.evaluate("playing()") == []


def test_a_users_own_alarm_goes_from_samples_to_an_answer(home, page):
    t = np.arange(300) / 25
    eeg = np.where(t < 8, 0.1, 0.9) + 0.05 * np.sin(t * 7)
    home.send("brain/kim", Samples({"eeg": eeg}, t=time.time() - 12 + t))
    page.goto(home.url)
    expect(headlines(page)).to_have_text("Seizure: kim")
    expect(page).to_have_title(re.compile("ALARM"))
    expect(page.locator(".alarm-row")).to_contain_text(["Seizure"])

    page.locator("article", has_text="kim").get_by_role("link").click()
    assert max(drawn(page, "Eeg")["eeg"]["y"]) > 0.6
    assert "fall" not in page.locator("main").inner_text().lower()
    expect(button(page, "Confirm seizure")).to_be_visible()
    button(page, "False alarm").click()
    expect(page.get_by_role("status")).to_have_text("Marked as a false alarm: seizure, kim.")
    assert home.state("brain/kim")["alarm"] is None

    page.goto(at(home.url, "/history?type=any+alarm&pipeline=brain"))
    expect(page.locator("tbody tr")).to_have_text([re.compile("Seizure.*kim.*false alarm", re.S)])


def test_a_wearer_can_be_tested_and_paused_and_shows_their_battery(home, page):
    card, status = page.locator(".wearer", has_text="Flo"), page.get_by_role("status")
    page.goto(home.url)
    expect(card).to_contain_text("Not watched")
    card.get_by_role("link", name="Test or pause").click()
    button(page, "Send a test").click()
    expect(status).to_have_text("A test alarm has started for Flo.")
    page.get_by_role("link", name="See the alarm").click()
    expect(page.locator("article")).to_contain_text(re.compile("Test: Flo.*Only a test", re.S))
    expect(page.locator("article button")).to_have_text(["Acknowledge"])
    button(page, "Acknowledge").click()
    expect(status).to_have_text("Acknowledged: test, Flo.")

    page.get_by_role("link", name="Flo now").click()
    page.get_by_label("How long").select_option("for 2 hours")
    button(page, "Pause alarms").click()
    expect(status).to_have_text("Alarms are paused for Flo.")
    until_t = until(lambda: home.state("fall/w6")["paused_until"])
    assert until_t == pytest.approx(time.time() + 7200, abs=120)
    home.send("fall/w6", {"battery": 12})
    page.get_by_role("link", name="Overview").click()
    # Past midnight, the date comes first.
    expect(card).to_contain_text(re.compile(f"Paused until (.+, )?{tokyo(until_t)[:5]}"))
    expect(card).to_contain_text("12%, low")
    button(card, "Resume").click()
    expect(status).to_have_text("Alarms are back on for Flo.")
    expect(card).to_contain_text("Not watched")
