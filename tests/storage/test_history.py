"""Incidents and their answers, as they are read back from the store."""

import csv
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from sensegate import Command, Engine
from sensegate.cli.history import command as history
from sensegate.core.incidents import IncidentState
from sensegate.core.playback import chunks
from sensegate.storage.durable import DurablePipelines
from sensegate.storage.history import reading, stored_incident
from sensegate.storage.store import FILE_NAME
from tests.broker import free_port
from tests.core.stories import BUNDLE, G, Story
from tests.toy import T0

ANSWERS = ("acknowledge", "confirmed", "false_alarm", "ok")


def play(folder, story, commands):
    """`commands` gives the command for a second, if any. Returns the engine's incidents."""
    engine = Engine(BUNDLE, pipeline="fall")
    pipelines = DurablePipelines(folder, {"fall": engine}, 1e9)

    def incidents():
        return msgspec.convert(engine.status("w1")["incidents"], list[IncidentState])

    for second, message in enumerate(chunks(story.samples(), 1.0), 1):
        pipelines.push("fall", "w1", message, T0 + second)
        pipelines.poll(T0 + second)
        if command := commands(second, incidents()):
            pipelines.command("fall", "w1", command, T0 + second)
    pipelines.poll(T0 + second)
    pipelines.commit()
    pipelines.close()
    return incidents()


@pytest.mark.parametrize("seed", range(12))
def test_an_incident_rebuilt_from_its_events_is_the_engines(tmp_path, seed):
    random = np.random.default_rng(seed)
    story = Story(110).fall(5).move(12 + 4 * seed, 65, (0, -G, 0), hz=1.8).fall(65)

    def commands(second, incidents):
        if not incidents or random.random() > 0.05:
            return None
        event = random.choice(incidents[random.integers(len(incidents))].events)
        return Command(str(random.choice([*ANSWERS, "test", "sos"])), event["id"], "Bob")

    live = play(tmp_path, story, commands)
    assert len(live) >= 2
    with reading(tmp_path) as store:
        unfinished = store.unfinished_incidents()
        for incident in live:
            stored = stored_incident(store, incident.id)
            assert (stored.open, stored.reason) == (incident.open, incident.reason)
            assert (stored.events, stored.answers) == (incident.events, incident.answers)
            assert not incident.open or (
                stored.answer_to == incident.answer_to and incident.id in unfinished
            )


def test_the_list_and_the_csv_tell_a_handled_fall_from_a_missed_one(gateway, capsys):
    wearers = {"Ann": {"device": "fall/w1", "contacts": ["json://127.0.0.1:1"]}}
    gateway.configure(free_port(), wearers=wearers).state.mkdir()
    story = Story(34).fall(5).move(8, 22, (0, -G, 0), hz=1.8).fall(22)

    def commands(second, incidents):
        return second == 30 and Command("false_alarm", incidents[1].id, "=Bob\x1b")

    play(gateway.state, story, commands)
    history(gateway.config, event_type="fall")
    first, second = capsys.readouterr().out.splitlines()
    assert " answer=unanswered score=" in first
    assert r" answer=false_alarm answered_by='=Bob\x1b' answered_time=2026-" in second

    history(gateway.config, as_csv=True)
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(r["wearer"], r["answer"], r["answered_by"]) for r in rows if r["answer"]] == [
        ("Ann", "unanswered", ""),
        ("Ann", "false_alarm", "'=Bob\x1b"),
    ]


def test_a_released_store_shows_its_labels_and_calls_nothing_unanswered(gateway, capsys):
    gateway.configure(free_port()).state.mkdir()
    shutil.copy(Path(__file__).parents[1] / "released/9c83136/store.db", gateway.state / FILE_NAME)
    history(gateway.config, event_type="fall", as_csv=True)
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    assert {row["answer"] for row in rows} == {"false_alarm", "confirmed", ""}
