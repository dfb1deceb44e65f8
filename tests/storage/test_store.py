"""What the store does when its disk or its file goes wrong."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from sensegate import Command, Engine, SensegateError
from sensegate.storage.durable import RETRY_S, DurablePipelines
from sensegate.storage.history import reading
from sensegate.storage.snapshot_schedule import SNAPSHOT_EVERY_S
from sensegate.storage.store import FILE_NAME
from tests import excerpts
from tests.toy import T0
from tests.wrist import falling


def start(folder, history_s=1e9):
    return DurablePipelines(folder, {"fall": Engine(excerpts.bundle("fall"))}, history_s)


def fall(pipelines, device, t=T0):
    for message in falling(t):
        pipelines.push("fall", device, message, message.t[-1])
        pipelines.poll(message.t[-1])
        pipelines.commit()


def latched(pipelines):
    engine = pipelines.engines["fall"]
    return sorted(device for device in engine.devices() if engine.status(device)["alarm"])


def waiting_falls(pipelines):
    return [e.device for e in pipelines.outbox if e.event_type == "fall"]


def sql(folder, statement):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db, db:
        return db.execute(statement).fetchall()


@contextmanager
def full_disk():
    """The kernel refuses to grow any file of this process."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_still_lets_falls_out_and_is_caught_up_afterwards(tmp_path, caplog):
    pipelines = start(tmp_path)
    fall(pipelines, "before")
    with full_disk():
        fall(pipelines, "during", T0 + 20)
        trouble, falls = pipelines.trouble, waiting_falls(pipelines)
    assert "can't be written" in trouble
    assert "a crash would lose state" in caplog.text
    assert falls == ["before", "during"]
    pipelines.poll(pipelines.polled + RETRY_S)
    pipelines.commit()
    assert pipelines.trouble is None
    restarted = start(tmp_path)
    assert latched(restarted) == waiting_falls(restarted) == ["before", "during"]
    with reading(tmp_path) as store:
        assert len(list(store.history(event_type="fall"))) == 2


def test_a_start_on_a_disk_that_cannot_be_written_keeps_the_stored_state(tmp_path):
    pipelines = start(tmp_path)
    fall(pipelines, "before")
    pipelines.close()
    with full_disk():
        pipelines = start(tmp_path)
        fall(pipelines, "during", T0 + 20)
    assert pipelines.trouble
    assert latched(pipelines) == ["before", "during"]
    assert not pipelines.set_aside


@pytest.mark.parametrize("damage", ["garbage", "truncated"])
def test_a_damaged_file_is_set_aside_whole(tmp_path, caplog, damage):
    pipelines = start(tmp_path)
    fall(pipelines, "before")
    pipelines.close()
    path = tmp_path / FILE_NAME
    damaged = b"not a database" * 500 if damage == "garbage" else path.read_bytes()[:20_000]
    path.write_bytes(damaged)
    pipelines = start(tmp_path)
    fall(pipelines, "after", T0 + 20)
    assert (pipelines.set_aside / FILE_NAME).read_bytes() == damaged
    assert pipelines.set_aside.name in caplog.text
    assert pipelines.trouble is None
    assert latched(start(tmp_path)) == ["after"]


def test_one_bad_row_costs_no_other_device_its_alarm(tmp_path):
    pipelines = start(tmp_path)
    fall(pipelines, "a")
    fall(pipelines, "b")
    pipelines.close()
    sql(tmp_path, "UPDATE streams SET snapshot = zeroblob(99) WHERE device = 'a'")
    pipelines = start(tmp_path)
    pipelines.commit()
    assert pipelines.set_aside
    assert latched(start(tmp_path)) == ["b"]
    assert waiting_falls(start(tmp_path)) == ["a", "b"]


def test_a_newer_store_is_refused_and_left_alone(tmp_path):
    start(tmp_path).close()
    sql(tmp_path, "PRAGMA user_version = 99")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(SensegateError, match="store format 99"):
        start(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_old_history_goes_but_labelled_examples_and_alarms_stay(tmp_path):
    pipelines = start(tmp_path, history_s=3600)
    fall(pipelines, "answered")
    fall(pipelines, "unanswered")
    pipelines.command("fall", "answered", Command("false_alarm"), T0 + 20)
    pipelines.poll(T0 + 100)
    pipelines.commit()
    fall(pipelines, "recent", T0 + 3700 + SNAPSHOT_EVERY_S)
    assert sql(tmp_path, "SELECT DISTINCT device FROM events") == [("recent",)]
    assert sql(tmp_path, "SELECT labelled FROM examples") == [(1,), (0,)]
    assert latched(start(tmp_path)) == ["recent", "unanswered"]


def test_a_pipeline_that_is_left_out_and_put_back_keeps_its_devices(tmp_path):
    pipelines = start(tmp_path)
    fall(pipelines, "d")
    pipelines.replace({})
    pipelines.replace({"fall": Engine(excerpts.bundle("fall"))})
    assert latched(pipelines) == ["d"]


def test_a_redelivered_message_with_no_stamp_is_known_after_a_crash(tmp_path):
    pipelines = start(tmp_path)
    assert not pipelines.is_repeat(7, redelivered=False)
    pipelines.commit()
    assert not pipelines.is_repeat(8, redelivered=False)
    pipelines = start(tmp_path)
    assert pipelines.is_repeat(7, redelivered=True)
    assert not pipelines.is_repeat(7, redelivered=False)
    assert not pipelines.is_repeat(8, redelivered=True)


YEAR_S = 365 * 86400


def run_for(pipelines, seconds, step_s):
    for _ in range(round(seconds / step_s)):
        pipelines.poll(pipelines.polled + step_s)
        pipelines.commit()


def falls_in_history(folder):
    return [
        device for (device,) in sql(folder, "SELECT device FROM events WHERE event_type = 'fall'")
    ]


@pytest.mark.parametrize("corrected", [True, False])
def test_a_clock_that_is_years_ahead_deletes_no_history_and_ageing_goes_on(tmp_path, corrected):
    pipelines = start(tmp_path, history_s=30 * 86400)
    fall(pipelines, "before")
    pipelines.close()
    for _ in range(2):
        pipelines = start(tmp_path, history_s=30 * 86400)
        pipelines.excuse(max(T0 + 10 * YEAR_S, pipelines.polled))
        run_for(pipelines, 86400, 3600)
        fall(pipelines, "during", round(pipelines.polled))
        pipelines.close()
    pipelines = start(tmp_path, history_s=30 * 86400)
    pipelines.excuse(T0 + 2 * 86400 if corrected else pipelines.polled)
    run_for(pipelines, 25 * 86400, 86400)
    assert falls_in_history(tmp_path) == ["before", "during", "during"]
    assert len(sql(tmp_path, "SELECT id FROM examples")) == 3
    run_for(pipelines, 8 * 86400, 86400)
    assert falls_in_history(tmp_path) == []


def test_even_old_history_waits_until_the_clock_has_settled(tmp_path):
    pipelines = start(tmp_path, history_s=3600)
    fall(pipelines, "old")
    run_for(pipelines, 3550, 50)
    pipelines.excuse(T0 + YEAR_S, YEAR_S)
    pipelines.commit(everything=True)
    assert falls_in_history(tmp_path) == ["old"]
    run_for(pipelines, 2 * SNAPSHOT_EVERY_S, 60)
    assert falls_in_history(tmp_path) == []


def test_a_wrong_clock_does_not_make_a_dead_sensor_be_forgotten(tmp_path):
    pipelines = start(tmp_path)
    pipelines.push("fall", "dead", falling(T0)[0], T0 + 1)
    pipelines.poll(T0 + 100)
    pipelines.close()
    pipelines = start(tmp_path)
    pipelines.excuse(T0 + YEAR_S)
    run_for(pipelines, 60, 60)
    pipelines.excuse(T0 + 200, -YEAR_S + 140)  # it is set
    run_for(pipelines, 6 * 86400, 86400)
    assert pipelines.engines["fall"].status("dead")["health"] == "silent"
    run_for(pipelines, 2 * 86400, 86400)
    assert pipelines.streams() == []
