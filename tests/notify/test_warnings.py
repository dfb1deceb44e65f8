"""A dead gateway, a dead broker, a blind sensor and a low battery, on a simulated clock."""

import pytest

from sensegate.pipelines.wearers import Contact, Wearer
from tests.notify.household import DEVICE, Household


def quiet_home(**state):
    home = Household()
    home.state = {"health": "ok"} | state
    return home.until(20)


def titles(home, to="Bob"):
    return [each.title for each in home.got(to)]


def test_a_dead_gateway_is_reported_once_and_so_is_its_return():
    home = quiet_home()
    home.gateway_up = False
    assert home.until(79).inbox == []
    assert home.notifier.is_healthy(home.now) is None
    home.until(1000).start().until(2000)
    assert [(each.to, each.second) for each in home.inbox] == [("Bob", 81), ("Carol", 81)]
    assert home.inbox[0].body.startswith("The gateway has died.")
    assert home.notifier.is_healthy(home.now) is False
    home.gateway_up = True
    assert titles(home.until(3000)) == ["sensegate is not working", "sensegate is working again"]


def test_a_dead_broker_is_one_warning_and_not_also_a_blind_sensor():
    home = quiet_home(health="silent")
    home.connected = False
    home.notifier.disconnected("lost the broker at hub:1883")
    (warning,) = home.until(3000).got("Bob")
    assert warning.body.startswith("Lost the broker at hub:1883.")


def test_an_online_that_the_broker_kept_through_a_power_cut_is_not_believed():
    home = quiet_home()
    home.connected = False  # nothing more is heard
    assert "stopped publishing" in home.until(150).got("Bob")[0].body


def test_a_restart_of_the_gateway_is_no_news_but_a_crash_loop_is():
    home = quiet_home()
    for period_s in (600, 600, 600, 600, 30, 30, 30, 30):
        assert home.inbox == [] or period_s == 30
        home.gateway_up = False
        home.until(home.second + 20).gateway_up = True
        home.until(home.second + period_s - 20)
    assert titles(home) == ["sensegate is not working"]


def test_a_crash_is_told_at_once_and_only_once():
    home = quiet_home()
    for _ in range(5):
        home.notifier.gateway_crashed(home.now)
        home.until(home.second + 1).start().until(home.second + 10)
        assert home.notifier.is_healthy(home.now) is False
    assert [each.second for each in home.got("Bob")] == [21]
    assert titles(home.until(200))[1:] == ["sensegate is working again"]


def test_a_crash_in_the_middle_of_a_call_tells_those_who_were_not_rung_yet():
    home = quiet_home().say("sos").until(25)
    home.notifier.gateway_crashed(home.now)
    (warning,) = home.until(26).got("Carol")
    assert warning.body.startswith("Ann needs help, and nobody has answered yet.")


def test_after_a_crash_notify_stays_until_all_are_told_and_the_call_is_answered():
    home = quiet_home().say("sos").until(25)
    home.notifier.gateway_crashed(home.now)
    assert home.until(5000, step=25).notifier.has_someone_to_tell(home.now)
    home.failing = {"Carol"}
    home.tap(home.got("Bob", "ring")[-1], "I'm on it").until(5010)
    assert not home.notifier.has_someone_to_tell(home.now)

    home = quiet_home()
    home.failing = {"Carol"}
    home.notifier.gateway_crashed(home.now)
    assert home.until(100).notifier.has_someone_to_tell(home.now)
    home.failing = set()
    assert not home.until(500).notifier.has_someone_to_tell(home.now)


def test_a_sensor_that_comes_and_goes_all_day_gives_a_few_messages():
    home = quiet_home()
    for spell in range(200):
        home.state = {"health": "ok" if spell % 2 else "silent"}
        home.until(home.second + 420, step=30)
    assert titles(home)[:2] == ["Ann is not being watched", "Ann is being watched again"]
    assert len(titles(home)) <= 4


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"health": "fault", "cause": "it is stuck"}, "The device is faulty: it is stuck."),
        (None, "The device fall/w1 has not been heard from."),
        ({"health": 5}, "The state of fall/w1 can't be read"),
    ],
)
def test_a_blind_sensor_is_reported_with_its_cause_and_again_each_day(state, words):
    home = Household()
    home.state = state
    assert home.until(290).inbox == []
    assert {each.to for each in home.until(320).inbox if words in each.body} == {
        "Ann",
        "Bob",
        "Carol",
    }
    assert len(home.until(2.5 * 86400, step=600).got("Bob")) == 3


@pytest.mark.parametrize("why", [{"charging": True}, {"worn": False}, {"paused_until": 2e9}])
def test_a_device_that_was_put_down_on_purpose_is_no_emergency(why):
    assert quiet_home(health="silent", **why).until(10_000, step=60).inbox == []


@pytest.mark.parametrize(("why", "urgency"), [({"charging": 1}, "quiet"), ({"worn": 0}, "normal")])
def test_hours_unwatched_are_reported(why, urgency):
    home = Household().reports(x=0.0, y=0.0, z=9.8, **why).until(4 * 3600, step=60)
    (warning,) = home.got("Bob")
    assert (warning.title, warning.urgency) == ("Ann is not being watched", urgency)
    assert 3 * 3600 <= warning.second < 3.1 * 3600
    home.state = {"health": "ok", "charging": False, "worn": True, "unwatched": False}
    assert [each.urgency for each in home.until(5 * 3600, step=60).got("Bob")] == [urgency] * 2


def test_a_low_battery_is_told_at_each_level_to_the_wearer_and_the_first_contact():
    home = quiet_home()
    for percent in (50, 20, 21, 19, 22, 12, 5, 4, 60, 18):
        home.state["battery"] = percent
        home.until(home.second + 100)
    assert [each.body for each in home.got("Ann")] == [
        f"Its battery is at {percent}%." for percent in (20, 5, 18)
    ]
    assert (len(home.got("Bob")), home.got("Carol")) == (3, [])


def test_a_warning_that_was_never_delivered_gets_no_all_clear():
    home = quiet_home()
    home.gateway_up, home.failing = False, {"Bob"}
    home.until(200).gateway_up = True
    home.until(300).failing.clear()
    assert (titles(home.until(1000)), len(titles(home, "Carol"))) == ([], 2)


def test_a_contact_of_two_wearers_is_told_once_and_others_learn_no_names():
    home = quiet_home()
    home.wearers["Eve"] = Wearer(device="fall/w2", contacts=(Contact(name="Son", url="Bob"),))
    home.start().gateway_up = False
    home.until(200)
    assert [each.body.rpartition(" for ")[2] for each in home.inbox] == ["Ann, Eve.", "Ann."]
    assert home.notifier.notified(DEVICE, 0).problems == []
