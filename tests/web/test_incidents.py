"""What the dashboard makes of a real engine's states, whenever and in whatever order they come."""

from itertools import permutations

import numpy as np
import pytest

from sensegate import Command
from sensegate.core.playback import chunks
from sensegate.web import device_words, incident_words
from sensegate.web.device_list import device_rows
from sensegate.web.incidents import LINGER_S
from sensegate.web.mirror import ROSTER_TIMEOUT_S, Mirror
from sensegate.web.receipts import CONFIRM_TIMEOUT_S, SHOWN_S, Receipt
from tests.core.stories import BUNDLE, G, Story
from tests.toy import T0, Rig, toy
from tests.web.home import SEIZURE
from tests.web.test_mirror import roster, tell

KEY = ("fall", "w1")


class Scene:
    """An engine, and a mirror that hears its state when a test says so."""

    def __init__(self, story):
        self.rig, self.mirror = Rig(BUNDLE, pipeline="fall"), Mirror("home/gate")
        self._messages, self.second = iter(chunks(story.samples(), 1.0)), 0
        self.mirror.wearers = {KEY: "Ann"}
        self.reconnect(0.0)

    def reconnect(self, now):
        self.mirror.note_viewer(now)
        self.mirror.connected(now)
        tell(self.mirror, "status", b"online", now)

    def run_until(self, second):
        while self.second < second:
            self.second += 1
            self.rig.push(next(self._messages), T0 + self.second, "w1")
        return self.rig.engine.status("w1")

    def command(self, command):
        self.rig.engine.command("w1", command, T0 + self.second)
        return self.rig.engine.status("w1")

    def hear(self, state, now=0.0):
        tell(self.mirror, "state/fall/w1", state, now)
        roster(self.mirror, "w1", now=now)

    def stages(self):
        return [incident.stage for incident in self.mirror.incidents.all()]

    def row(self):
        return device_rows(self.mirror, [KEY], 0.0)[0]


@pytest.fixture
def scene():
    return Scene(Story(60).fall(5))


@pytest.mark.parametrize("steps", [2, 3, 4])
def test_an_older_state_never_turns_an_incident_back(scene, steps):
    states = [scene.run_until(second) for second in (3, 10, 45)]
    states = [*states, scene.command(Command("acknowledge"))][:steps]
    for order in permutations(states):
        mirror = Mirror("home/gate")
        for state in order:
            mirror.connected(0.0)
            tell(mirror, "state/fall/w1", state)
        known = {incident.stage for incident in mirror.incidents.all()}
        newest = states[-1]["incidents"][0]["stage"]
        # An answered one may be forgotten, and then seem open again, but never the reverse.
        assert known == {newest} or (newest == "closed" and states[0] in order[1:])


def test_an_alarm_that_the_running_gateway_no_longer_has_goes(scene):
    calm = scene.run_until(3)
    scene.hear(scene.run_until(10))
    scene.reconnect(1.0)
    scene.hear(calm, 2.0)
    assert scene.stages() == ["asking"]
    scene.hear(calm, 2.0 + ROSTER_TIMEOUT_S)
    assert scene.stages() == []


def test_an_answered_card_keeps_its_place_for_a_while(scene):
    [fall] = scene.run_until(45)["incidents"]
    scene.hear(scene.command(Command("test")))
    scene.hear(scene.command(Command("acknowledge", fall["answer_to"])))
    assert [each.stage for each in scene.mirror.incidents.cards(1.0)] == ["closed", "asking"]
    assert [each.test for each in scene.mirror.incidents.cards(LINGER_S + 1)] == [True]


def test_the_card_says_how_the_wearer_is_now():
    scene = Scene(Story(50).fall(5).move(12, 30, (0, -G, 0), hz=1.8).fall(30))

    def said(state):
        scene.hear(state)
        first = scene.mirror.incidents.open()[0]
        return incident_words.condition(first, scene.row())

    assert said(scene.run_until(10)) == "They have not got up."
    assert said(scene.run_until(28)) == "They seem to be up and about."
    assert said(state := scene.run_until(35)) == "They got up, but are down again."
    assert said(state | {"health": "silent"}) == "The sensor can't tell what is happening now."


@pytest.mark.parametrize(
    ("changes", "title"),
    [
        ({}, "Being watched"),
        ({"health": "fault"}, "Not watched reliably"),
        ({"coverage": 0}, "Not watched"),
        ({"health": "silent"}, "Not watched"),
        ({"paused_until": T0}, "Paused"),
        ({"charging": True}, "On its charger"),
        ({"charging": True, "worn": True}, "Being watched"),
        ({"worn": False}, "Not being worn"),
        ({"down": True, "paused_until": T0}, "Down after a fall"),
    ],
)
def test_a_wearer_is_called_watched_only_if_they_are(scene, changes, title):
    scene.hear({"health": "ok", "down": False} | changes)
    assert device_words.status(scene.row(), None, True).title == title
    assert (scene.row().groups == ["ok"]) == (title == "Being watched")
    assert device_words.status(scene.row(), None, False).title == "Can't tell"


@pytest.mark.parametrize(("coverage", "said"), [(1, "100%"), (0.999, "99%"), (0.29, "29%")])
def test_coverage_is_rounded_down(scene, coverage, said):
    scene.hear({"health": "ok", "coverage": coverage})
    assert device_words.coverage(scene.row()) == said


def test_a_users_own_alarm_that_is_answered_but_not_over_is_not_called_ok():
    rig, mirror = Rig(toy(task="binary", detector=SEIZURE), pipeline="fall"), Mirror("home/gate")
    tell(mirror, "status", b"online")

    def groups_after(second, level):
        rig.send(T0 + second, T0 + second + 5, 25, "w1", a=level + np.arange(125) / 1e4)
        rig.engine.command("w1", Command("acknowledge"), T0 + second + 5)
        tell(mirror, "state/fall/w1", rig.engine.status("w1"))
        roster(mirror, "w1")
        return device_rows(mirror, [KEY], 0.0)[0].groups

    groups_after(-5, 0.1)
    levels = (0.1, 0.9, 0.1)
    assert [*map(groups_after, (0, 5, 10), levels)] == [["ok"], ["going_on"], ["ok"]]


def test_a_lost_answer_is_reported_until_the_alarm_is_answered(scene):
    state = scene.run_until(10)
    scene.hear(state)
    receipt = Receipt(scene.mirror, KEY, Command("acknowledge", state["alarm"]["id"], "Bob"), 0.0)
    assert receipt.message(1.0).kind == "sending"
    for now in (CONFIRM_TIMEOUT_S + 1, 1000.0):
        scene.hear(state, now)
        assert receipt.message(now).text.startswith("Not done for Ann")
    scene.hear(scene.command(Command("acknowledge", by="Carol")), 1001.0)
    assert receipt.message(1001.0) is None


def test_a_success_is_shown_for_a_few_seconds(scene):
    scene.hear(scene.run_until(3))
    receipt = Receipt(scene.mirror, KEY, Command("pause"), 0.0)
    assert receipt.message(0.0).kind == "sending"
    scene.hear(scene.command(Command("pause")))
    assert receipt.message(1.0).text == "Alarms are paused for Ann."
    scene.hear(scene.command(Command("resume")))
    assert receipt.message(1.0 + SHOWN_S) is None
