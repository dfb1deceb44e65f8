"""From an incident to an answer, on a simulated clock."""

import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensegate.notify.decisions import buttons
from sensegate.notify.decisions.messages import Button
from sensegate.notify.decisions.quota import Service
from sensegate.notify.services import NTFY_RATE, NTFY_SH_DAY
from sensegate.pipelines.wearers import Contact
from tests.core.stories import Story
from tests.notify.household import DEVICE, Household, gets_up, stays_down


def ringing(**settings):
    """Ann pressed for help, and Bob was rung at second 1."""
    home = Household(**settings)
    home.state = {"health": "ok"}
    return home.say("sos").until(1)


def test_the_wearer_is_asked_and_then_contacts_are_rung_in_turn_until_one_answers():
    home = Household(stays_down()).until(30)
    assert [(each.to, each.title) for each in home.inbox] == [("Ann", "Ann, are you OK?")]
    home.until(420)
    first = home.rings()[0][1]
    assert first <= 5 + 45
    assert home.rings() == [(to, first + 120 * n) for n, to in enumerate(["Bob", "Carol"] * 2)]

    home.tap(home.got("Carol")[0], "I'm on it").until(2000)
    assert len(home.rings()) == 4
    assert {each.to for each in home.got(title="Carol is dealing with it")} == {"Ann", "Bob"}
    (incident,) = home.incidents()
    assert (incident["stage"], [each["by"] for each in incident["answers"]]) == (
        "closed",
        ["Carol"],
    )
    told = home.notifier.notified(DEVICE, 0).incidents[incident["id"]]
    assert [(d.to, d.delivered) for d in told if d.kind == "ring"] == [("Bob", 2), ("Carol", 2)]


def test_a_message_says_who_when_and_what_has_happened_since(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        home = Household(stays_down()).until(200)
        impact = time.localtime(home.incidents()[0]["events"][0]["t"])
    time.tzset()
    (message,) = home.got("Carol")
    opening, called, still, rung = message.body.splitlines()
    assert message.title == "Ann needs help"
    when = time.strftime("at %H:%M CET on %a", impact)
    assert opening.startswith(f"Ann's device detected a possible fall {when}")
    assert (called[9:], still[9:]) == ("Help was called", "No movement")
    assert rung == "No answer yet from Bob."


def test_a_wearer_who_says_ok_in_time_troubles_nobody():
    home = Household(stays_down()).until(20)
    home.tap(home.inbox[0], "I'm OK").until(400)
    assert len(home.inbox) == 1
    assert home.incidents()[0]["stage"] == "cancelled"


def test_an_ok_on_the_old_question_stops_nothing_but_brings_a_button_that_does():
    home = Household(stays_down()).until(60)
    home.tap(home.inbox[0], "I'm OK").until(200)
    assert [to for to, _ in home.rings()] == ["Bob", "Carol"]
    assert "answer again" in home.got("Ann")[-1].body
    home.tap(home.got("Ann")[-1], "I'm OK").until(600)
    assert len(home.rings()) == 2
    assert {each.to for each in home.got(title="Ann says all is well")} == {"Bob", "Carol"}


def test_someone_who_is_up_and_about_gets_a_quiet_note_for_those_who_want_one():
    by_sms = Contact(name="Carol", url="Carol", quiet_notes=False)
    home = Household(gets_up(), contacts=["Bob", by_sms, "Dan"]).until(1000)
    assert [(each.to, each.urgency) for each in home.inbox[1:]] == [
        ("Bob", "quiet"),
        ("Dan", "quiet"),
    ]
    home.tap(home.inbox[1], "Seen").until(1010)
    assert [(each.to, each.urgency) for each in home.inbox[3:]] == [("Dan", "quiet")]
    assert home.incidents()[0]["stage"] == "closed"


def test_a_backlog_of_harmless_alarms_makes_one_note():
    story = Story(200)
    for at in (5, 55, 105):
        story.fall(at).move(at + 2, at + 49, (0, -9.81, 0), hz=1.8)
    home = Household(story, contacts=["Bob"])
    home.notify_up = False
    home.until(200).start().until(300)
    (note,) = home.got("Bob")
    assert "also unanswered: 2" in note.body


def test_a_contact_who_was_not_rung_yet_hears_quietly_who_answered():
    home = ringing().say("acknowledge", by="the nurse").until(500)
    assert home.rings() == [("Bob", 1)]
    told = home.got(title="the nurse is dealing with it")
    assert {e.to: e.urgency for e in told} == {"Ann": "normal", "Bob": "normal", "Carol": "quiet"}


@pytest.mark.parametrize("fault", ["failing", "hanging"])
def test_a_dead_service_holds_up_the_next_contact_for_ten_seconds_and_is_tried_again(fault):
    home = Household()
    getattr(home, fault).add("Bob")
    home.say("sos").until(70)
    assert home.rings() == [("Carol", 11)]
    assert "Bob can't be reached" in home.notifier.notified(DEVICE, 0).problems[0]
    getattr(home, fault).clear()
    home.until(130)
    assert [to for to, _ in home.rings()] == ["Carol", "Bob"]
    assert home.notifier.notified(DEVICE, 0).problems == []


def test_a_ring_that_could_not_be_delivered_is_dropped_once_answered():
    home = Household()
    home.failing = {"Bob", "Carol"}
    home.say("sos").until(100)
    assert home.notifier.is_healthy(home.now) is False
    assert len(home.attempts) < 25
    home.say("acknowledge").failing.clear()
    assert home.until(250).rings() == []
    assert home.notifier.is_healthy(home.now)


def test_a_restart_keeps_the_turn():
    home = ringing().until(50).start().until(130).start().until(250)
    assert home.rings() == [("Bob", 1), ("Carol", 121), ("Bob", 241)]
    assert len(home.got("Ann")) == 1


@pytest.mark.parametrize("where", ["phone", "dashboard"])
def test_what_was_answered_while_notify_was_down_is_not_rung_for(where):
    home = ringing()
    home.notify_up = False
    home.tap(home.got("Bob")[0], "I'm on it") if where == "phone" else home.say("ok", "Ann")
    home.until(500).start(connect=False).until(505).start().until(900).start().until(910)
    assert home.rings() == [("Bob", 1)]
    assert len(home.got("Carol")) == len(home.incidents()[0]["answers"]) == 1


def test_ringing_goes_on_without_broker_or_gateway_and_a_tap_still_stops_it():
    home = ringing().until(100)
    home.gateway_up = False
    home.start(connect=False).until(130)
    assert home.rings() == [("Bob", 1), ("Carol", 121)]
    home.tap(home.got("Carol")[0], "I'm on it").until(600)
    assert len(home.rings()) == 2
    assert home.got("Bob", title="Carol is dealing with it")
    home.gateway_up = True
    home.start().until(700)
    assert [each["by"] for each in home.incidents()[0]["answers"]] == ["Carol"]


def test_an_answer_that_the_gateway_never_takes_is_sent_again_and_reported():
    home = ringing()
    home.takes_commands = False
    home.tap(home.got("Bob")[0], "I'm on it").until(200)
    assert home.rings() == [("Bob", 1)]
    assert "has not taken Bob's answer" in home.notifier.notified(DEVICE, 0).problems[0]
    home.takes_commands = True
    assert home.until(400).incidents()[0]["stage"] == "closed"


def test_a_gateway_that_dies_while_the_wearer_is_asked_does_not_lose_the_fall():
    home = Household(stays_down()).until(15)
    home.gateway_up = False
    assert home.until(60).rings() == [("Bob", 45)]
    assert "The gateway stopped before" in home.got("Bob")[0].body


def test_whoever_was_rung_for_want_of_a_verdict_hears_that_the_wearer_is_up():
    home = Household(gets_up()).until(15)
    home.connected = False
    home.notifier.disconnected("lost the broker")
    home.until(60).start().until(400)
    assert [each.urgency for each in home.got("Bob")] == ["ring", "normal"]
    assert [each.urgency for each in home.got("Carol")] == ["quiet"]


def test_an_older_retained_state_neither_undoes_an_answer_nor_ends_a_call():
    home = ringing()
    unanswered = home.engine.status("w1")
    home.state = {"health": "ok", "incidents": []}
    assert len(home.until(130).rings()) == 2
    home.state = {"health": "ok"}
    home.say("acknowledge").until(140)
    home.state = unanswered | {"health": "ok"}
    assert len(home.until(900).rings()) == 2


def test_each_of_two_incidents_wants_its_own_answer():
    home = Household(stays_down()).until(50).say("sos").until(51)
    fall, sos = home.got("Bob")
    home.tap(sos, "I'm on it").until(200)
    assert [each["stage"] for each in home.incidents()] == ["needs_help", "closed"]
    assert "a possible fall" in home.got("Carol", "ring")[0].body
    home.tap(fall, "False alarm").until(600)
    assert len(home.rings()) == 3


def test_a_false_alarm_that_is_taken_back_rings_again():
    home = Household(stays_down()).until(50)
    home.tap(home.got("Bob")[0], "False alarm").until(55).say("confirmed", "Carol").until(60)
    assert [to for to, _ in home.rings()] == ["Bob", "Bob"]
    assert len(home.start().until(200).rings()) == 3  # the server gives the old tap again


@pytest.mark.parametrize("gateway_up", [True, False])
def test_i_need_help_rings_even_hours_later_and_without_a_gateway(gateway_up):
    home = Household(gets_up()).until(20)
    home.tap(home.inbox[0], "I'm OK").until(20_000, step=20)
    home.gateway_up = gateway_up
    home.tap(home.inbox[0], "I need help").until(20_040)
    (ring,) = home.got(urgency="ring")
    assert ring.body.startswith("Ann asked for help")
    home.tap(ring, "I'm on it").until(20_050)
    home.gateway_up = True
    assert len(home.start().until(20_500).rings()) == 1


def test_a_test_is_marked_and_gives_up_after_an_hour():
    home = Household()
    home.state = {"health": "ok"}
    home.say("test").until(5)
    home.tap(home.inbox[0], "I need help").until(8000, step=5)
    assert all(each.title.startswith("TEST: ") for each in home.inbox)
    assert len(home.incidents()) == 1
    assert home.rings()[0][1] < 20 and 3400 < home.rings()[-1][1] < 3700


def test_a_service_with_no_buttons_says_where_to_answer():
    (ring,) = ringing(service=Service()).got("Bob")
    assert not ring.buttons
    assert "Answer on the dashboard" in ring.body


def test_a_reply_counts_only_as_it_was_signed():
    home = ringing()
    token = home.got("Bob")[0].buttons["I'm on it"]
    command, event_id, _ = token.split(".")
    real = Button("", command, event_id)
    forgeries = [
        "",
        "acknowledge",
        "é.\N{SNOWMAN}.",
        f"{command}.{event_id}.",
        token.replace("acknowledge", "false_alarm"),
        token.replace(event_id, "0" * 20),
        buttons.sign("another secret", DEVICE, "Bob", real).token,
        buttons.sign("secret", "fall/w2", "Bob", real).token,
    ]
    assert not any(home.notifier.hear_reply(each, each, home.now) for each in forgeries)
    assert len(home.until(130).rings()) == 2
    assert home.notifier.hear_reply("id", token, home.now) == "Bob"


def test_two_days_unanswered_stay_within_ntfy_sh_and_a_new_alarm_still_rings_at_once():
    home = ringing(service=Service("ntfy.sh", (NTFY_RATE, NTFY_SH_DAY), True), next_contact_s=1)
    home.until(400).until(2 * 86400, step=60)
    times = [each.second for each in home.inbox]
    for count, seconds in (NTFY_RATE, NTFY_SH_DAY):
        assert max(sum(t <= u < t + seconds for u in times) for t in times) < 0.9 * count
    assert max(b - a for a, b in pairwise(times)) < 1500
    assert abs(len(home.got("Bob")) - len(home.got("Carol"))) <= 2
    home.say("test").until(home.second + 35)
    assert home.got("Bob", "ring", "TEST")


ACTS = ("wait", "kill", "tap", "answer", "sos", "gateway", "service")


@settings(max_examples=30)
@given(st.lists(st.sampled_from(ACTS), max_size=14))
def test_whatever_happens_an_open_call_is_rung_and_an_answered_one_is_not(acts):
    home = ringing(next_contact_s=5)
    for act in acts:
        match act:
            case "kill":
                home.start()
            case "tap":
                home.tap(home.got(urgency="ring")[-1], "I'm on it")
            case "answer" | "sos":
                home.say("acknowledge" if act == "answer" else "sos")
            case "gateway":
                home.gateway_up = not home.gateway_up
            case "service":
                home.failing ^= {"Bob"}
        home.until(home.second + 3)
    home.gateway_up, home.failing = True, set()
    before = len(home.until(home.second + 15).rings())
    rung = len(home.until(home.second + 30).rings()) > before
    assert rung == any(each["stage"] == "needs_help" for each in home.incidents())
