"""From an alarm to a call for help, and what answers do on the way."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensegate import Command, Engine, RefusedError, Samples
from sensegate.core.incidents import MAX_OPEN, OPEN, TRANSITIONS
from tests.core.stories import BUNDLE, RATE_HZ, G, Story
from tests.toy import T0, Rig, toy

UPRIGHT, LYING = (0, -G, 0), (G, 0, 0)


class Wearer(Rig):
    """Lives a story in real time, a message a second."""

    def __init__(self, story, bundle=BUNDLE, **detector):
        super().__init__(bundle, detector=detector)
        self.samples, self.second = story.samples(), 0

    def until(self, second):
        while self.second < second:
            rows = slice(self.second * RATE_HZ, (self.second + 1) * RATE_HZ)
            self.second += 1
            if len(message := self.samples[rows]):
                self.engine.push("d", message, self.now)
            self.poll(self.now)
        return self

    @property
    def now(self):
        return T0 + self.second

    @property
    def state(self):
        return self.engine.status("d")

    def say(self, word, event=None, **fields):
        self.engine.command("d", Command(word, event and event.id, **fields), self.now)
        self.poll(self.now)
        return self

    def reports(self, **channels):
        self.push(Samples(channels), self.now)
        return self

    def of(self, event_type):
        return [event for event in self.events if event.event_type == event_type]

    def calls(self):
        return [(e.details["reason"], round(e.t - T0)) for e in self.of("needs_help")]

    def stages(self):
        return [incident["stage"] for incident in self.state["incidents"]]


def still():
    return Story(100).fall(5)


def struggling():
    return Story(100).fall(5).move(7, 100, LYING)


def walking_on():
    return Story(100).fall(5).move(7, 100, UPRIGHT, hz=1.8)


def test_every_stage_can_be_reached_and_each_open_one_can_be_answered():
    assert {stage for row in TRANSITIONS.values() for stage in row.values()} | {
        "muted",
        "asking",
    } == set(TRANSITIONS)
    for stage in OPEN:
        assert TRANSITIONS[stage]["acknowledge"] not in OPEN
        assert TRANSITIONS[stage]["cancel"] == "cancelled"


@pytest.mark.parametrize("story", [still, struggling])
def test_someone_who_stays_down_gets_help_within_45_s(story):
    wearer = Wearer(story()).until(20)
    assert wearer.stages() == ["asking"]
    assert wearer.until(5 + 45).calls() == [("down", 35)]
    assert wearer.of("needs_help")[0].details["incident"] == wearer.of("fall")[0].id
    assert wearer.until(100).stages() == ["needs_help"]
    assert len(wearer.calls()) == 1


@pytest.mark.parametrize("lasts_s", [0.4, 3, 12, 20])
def test_a_device_that_dies_after_the_blow_gets_help_within_45_s(lasts_s):
    story = Story(5 + lasts_s).fall(5)
    story.score[-10:] = 0.9 if lasts_s < 3 else 0  # the toy answers for padding with its last score
    wearer = Wearer(story).until(5 + 45)
    assert wearer.calls() == [("silent", round(wearer.of("fall")[0].t - T0) + 30)]


def test_someone_who_is_up_and_about_is_only_asked():
    wearer = Wearer(walking_on()).until(100)
    assert (wearer.calls(), wearer.stages()) == ([], ["waiting"])
    assert wearer.state["alarm"]["event_type"] == "fall"


@pytest.mark.parametrize(("word", "teaches"), [("ok", 0), ("false_alarm", 1)])
def test_a_cancelled_alarm_calls_nobody(word, teaches):
    wearer = Wearer(still()).until(15).say(word, by="Ann").until(100)
    assert [event.event_type for event in wearer.events] == ["fall", "answered"]
    state = wearer.state
    assert (state["alarm"], state["down"], state["learned"]["false_alarms"]) == (
        None,
        False,
        teaches,
    )
    assert state["incidents"][0]["answers"] == [
        {"command": word, "by": "Ann", "t": T0 + 15, "stale": False}
    ]


def test_seeing_an_alarm_does_not_end_the_watch_but_only_new_evidence_calls():
    assert Wearer(struggling()).until(15).say("acknowledge").until(50).calls() == [("down", 35)]
    for story in (walking_on(), Story(12).fall(5)):
        wearer = Wearer(story).until(15).say("acknowledge").until(100)
        assert (wearer.calls(), wearer.stages(), wearer.state["alarm"]) == ([], ["closed"], None)


@pytest.mark.parametrize("word", ["acknowledge", "false_alarm", "ok"])
def test_an_answer_cannot_clear_a_call_that_its_sender_never_saw(word):
    wearer = Wearer(still()).until(60)
    wearer.say(word, wearer.of("fall")[0])
    assert wearer.stages() == ["needs_help"]
    assert wearer.of("answered")[0].details["stale"]
    assert wearer.state["learned"]["false_alarms"] == 0
    # `unresponsive` came after the call, but it rang nobody new, so one tap covers both.
    assert wearer.state["incidents"][0]["answer_to"] == wearer.of("needs_help")[0].id
    assert wearer.say(word, wearer.of("needs_help")[0]).state["alarm"] is None


def test_answering_the_second_of_two_falls_leaves_the_first_open():
    wearer = Wearer(Story(100).fall(5).move(8, 20, UPRIGHT, hz=1.8).fall(22)).until(28)
    first, second = wearer.of("fall")
    assert wearer.say("acknowledge", second).state["alarm"]["id"] == first.id
    assert wearer.say("acknowledge").state["alarm"] is None


def test_a_wearer_who_is_ok_after_a_second_fall_is_not_called_for_the_first():
    wearer = Wearer(Story(100).fall(5).fall(12)).until(20).say("ok").until(100)
    assert (wearer.calls(), wearer.stages()) == ([], ["waiting", "cancelled"])


def test_confirming_after_a_false_alarm_resumes_the_watch():
    wearer = Wearer(still()).until(12).say("false_alarm").until(15).say("confirmed")
    assert wearer.calls() == [("confirmed", 15)]
    assert wearer.state["down"]
    assert wearer.state["alarm"]["event_type"] == "needs_help"
    assert wearer.until(60).of("unresponsive")


def test_confirming_calls_for_help_and_never_stops_the_call():
    wearer = Wearer(walking_on()).until(12).say("confirmed").until(20).say("confirmed")
    assert (wearer.calls(), wearer.stages()) == ([("confirmed", 12)], ["needs_help"])
    assert wearer.say("acknowledge").stages() == ["closed"]


def test_confirming_an_old_fall_only_labels_it():
    wearer = Wearer(walking_on()).until(1000).say("confirmed")
    assert (wearer.calls(), wearer.stages()) == ([], ["closed"])
    assert wearer.state["learned"]["confirmed"] == 1


@pytest.mark.parametrize("stays_down", [True, False])
def test_a_lesson_spares_the_question_but_never_ends_the_watch(stays_down):
    story = Story(140).fall(5).move(8, 40, UPRIGHT, hz=1.8)
    story.xyz[40 * RATE_HZ :] = UPRIGHT
    story.fall(50)
    if not stays_down:
        story.move(53, 140, UPRIGHT, hz=1.8)
    wearer = Wearer(story).until(20).say("false_alarm").until(75)
    assert (len(wearer.of("fall")), wearer.stages(), wearer.state["down"]) == (
        1,
        ["cancelled"],
        False,
    )
    # Or a wearable that sends only bursts would fall silent, and that would call for help.
    assert wearer.state["wants_samples"]
    assert not wearer.until(140).state["wants_samples"]
    assert wearer.calls() == [("down", 80)] * stays_down
    assert (len(wearer.of("fall")), wearer.state["down"]) == (1 + stays_down, stays_down)
    assert len(wearer.of("got_up")) == 1


def test_sos_calls_at_once_and_once_even_from_a_device_that_sent_nothing():
    wearer = Wearer(Story(1)).say("sos", by="Ann").say("sos")
    assert [event.event_type for event in wearer.events] == ["sos", "needs_help"]
    assert wearer.calls() == [("sos", 0)]
    assert (wearer.state["health"], wearer.state["coverage"]) == ("silent", 0)
    assert wearer.say("acknowledge").say("sos").stages() == ["closed", "needs_help"]


def test_sos_escalates_the_fall_that_the_wearer_is_asked_about():
    wearer = Wearer(still()).until(12).say("sos")
    assert (wearer.calls(), wearer.stages()) == ([("sos", 12)], ["needs_help"])


def test_a_test_runs_the_whole_chain_marked_and_teaches_nothing():
    wearer = Wearer(Story(100).move(0, 100, UPRIGHT, hz=1.8)).until(10).say("test")
    assert wearer.stages() == ["asking"]
    assert wearer.until(45).calls() == [("unanswered", 40)]
    wearer.say("false_alarm")
    assert [event.details["test"] for event in wearer.events] == [True] * 3
    assert (wearer.stages(), wearer.state["learned"]["false_alarms"]) == (["cancelled"], 0)


def test_a_test_never_hides_a_real_alarm():
    assert Wearer(still()).until(12).say("test").state["alarm"]["event_type"] == "fall"


def test_a_pause_shows_and_ends_by_itself():
    story = Story(100).fall(5).move(8, 50, UPRIGHT, hz=1.8).fall(60)
    wearer = Wearer(story).until(1).say("pause", seconds=40).until(30)
    assert wearer.state["paused_until"] == T0 + 41
    told = [(event.event_type, round(event.t - T0)) for event in wearer.until(70).events]
    assert told == [("paused", 1), ("resumed", 41), ("fall", 60)]
    assert wearer.state["paused_until"] is None


def test_a_pause_stops_neither_an_open_incident_nor_sos():
    assert Wearer(still()).until(12).say("pause").until(50).calls() == [("down", 35)]
    assert Wearer(Story(9)).until(2).say("pause").say("sos").calls() == [("sos", 2)]


def test_resume_ends_a_pause():
    assert Wearer(still()).until(1).say("pause").until(2).say("resume").until(12).of("fall")


@pytest.mark.parametrize("plugged_in_at", [3, 6, 12])
def test_a_watch_put_on_its_charger_is_no_emergency(plugged_in_at):
    wearer = Wearer(still()).until(plugged_in_at).reports(charging=1, battery=40).until(100)
    assert (wearer.calls(), wearer.of("unresponsive")) == ([], [])
    assert (wearer.state["charging"], wearer.state["down"]) == (True, False)


def test_a_watch_that_comes_off_in_the_fall_or_is_worn_while_charging_still_calls():
    assert Wearer(still()).until(12).reports(worn=0).until(50).calls()
    assert Wearer(still()).until(2).reports(charging=1, worn=1).until(50).calls()


def test_a_lost_word_that_the_charging_ended_costs_no_call():
    assert Wearer(Story(700).fall(650)).until(1).reports(charging=1).until(700).calls()


def test_a_battery_is_warned_of_twice_on_the_way_down_and_again_after_a_charge():
    wearer = Wearer(Story(30))
    for second, battery in enumerate([50, 21, 20, 19, 21, 20, 6, 5, 4, 100, 15], 1):
        wearer.until(second).reports(battery=battery)
    assert [event.details["battery"] for event in wearer.of("battery_low")] == [20, 5, 15]


@pytest.mark.parametrize(
    ("said", "cause"), [({"charging": 1}, "charging"), ({"worn": 0}, "not_worn"), ({}, "silent")]
)
def test_a_wearer_who_goes_unwatched_for_hours_is_reported_once(said, cause):
    wearer = Wearer(Story(5)).until(5)
    wearer.reports(battery=90, **said)
    assert not [e for e in wearer.poll(T0 + 3 * 3600) if e.event_type == "unwatched"]
    [event] = wearer.poll(T0 + 3 * 3600 + 10) + wearer.poll(T0 + 20 * 3600)
    assert (event.event_type, event.details["cause"]) == ("unwatched", cause)
    assert wearer.state["unwatched"]


def test_the_gateways_own_outage_is_no_silence_and_a_restart_loses_no_deadline():
    wearer = Wearer(struggling()).until(15)
    snapshot = wearer.engine.snapshot("d")
    wearer.restart(Engine(BUNDLE))
    wearer.engine.restore("d", snapshot)
    wearer.engine.excuse(T0 + 600)
    assert not wearer.poll(T0 + 605)
    wearer.push(wearer.samples[15 * RATE_HZ :], T0 + 606)
    assert wearer.calls() == [("down", 35)]


@settings(max_examples=25)
@given(st.sets(st.integers(1, 90), max_size=30), st.integers(9, 30), st.integers(0, 50))
def test_the_rate_of_polling_changes_nothing(polls, stalls_at, stall_s):
    """A fleet and a recovery poll when they like. The backlog shows the wearer up in time."""
    samples = Story(60).fall(5).move(22, 60, UPRIGHT, hz=1.8).samples()

    def live(polls):
        rig = Rig(BUNDLE)
        for second in range(60):
            now = T0 + max(second + 1, stalls_at + stall_s if second >= stalls_at else 0)
            rig.engine.push("d", samples[second * RATE_HZ : (second + 1) * RATE_HZ], now)
            if second in polls:
                rig.poll(now)
        rig.poll(T0 + 200)
        return rig.events, rig.engine.status("d")

    assert live(polls) == live(range(60))


def test_open_incidents_are_bounded_and_a_call_for_help_is_the_last_to_lapse():
    wearer = Wearer(still()).until(50)
    for _ in range(MAX_OPEN + 2):
        wearer.say("test")
    assert len(wearer.stages()) == MAX_OPEN
    assert wearer.stages()[0] == "needs_help"
    assert [event.details["test"] for event in wearer.of("lapsed")] == [True] * 3


SEIZURE = {"kind": "presence", "on_event": "seizure", "off_event": "calm", "alarm": True}


def seizure(lasts_s, **detector):
    t = np.arange(60 * RATE_HZ) / RATE_HZ
    samples = Samples({"a": 1.0 * ((t >= 10) & (t < 10 + lasts_s))}, t=T0 + t)
    rig = Rig(toy(task="binary"), detector=SEIZURE | detector)
    for start, stop in pairwise(range(0, len(t) + 1, RATE_HZ)):
        rig.push(samples[start:stop], T0 + stop / RATE_HZ)
    return rig


@pytest.mark.parametrize(("lasts_s", "stage"), [(5, "waiting"), (40, "needs_help")])
def test_any_presence_event_can_be_an_alarm(lasts_s, stage):
    rig = seizure(lasts_s)
    [incident] = rig.engine.status("d")["incidents"]
    assert (incident["stage"], incident["events"][0]["event_type"]) == (stage, "seizure")
    assert [event.alarm for event in rig.events if event.event_type == "seizure"] == [True]
    example = rig.engine.command("d", Command("false_alarm"))
    assert (example.event.event_type, example.confirmed) == ("seizure", False)
    assert example.t[0] < T0 + 10 <= example.t[-1]
    assert rig.engine.status("d")["alarm"] is None


def test_without_the_setting_it_is_no_alarm_and_takes_no_sos():
    rig = seizure(40, alarm=False)
    assert [event.event_type for event in rig.events] == ["calm", "seizure", "calm"]
    assert rig.engine.status("d")["alarm"] is None
    with pytest.raises(RefusedError, match="needs a pipeline that has alarms"):
        rig.engine.command("d", Command("sos"))
