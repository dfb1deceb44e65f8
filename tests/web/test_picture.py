"""Timelines, and `replay --plot`."""

import json

import numpy as np
import pytest
from matplotlib.image import imread

from sensegate import Engine, Samples
from sensegate.cli.replay import command as replay
from sensegate.core.detectors.pace import PaceSettings
from sensegate.core.detectors.presence import PresenceSettings
from sensegate.core.events import Event
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from sensegate.picture.panels import MAX_POINTS, example_panels
from sensegate.picture.png import Plot
from sensegate.picture.run import add_up
from sensegate.picture.timeline import timeline_panels
from sensegate.web import words
from tests.excerpts import bundle, recording
from tests.toy import T0, toy
from tests.web.home import SEIZURE
from tests.wrist import falling, joined


def event(t, event_type, **details):
    return Event(event_type, "p", "d", t, "m", details)


def spans(panel):
    return {line.name: line.t.reshape(-1, 3)[:, :2].tolist() for line in panel.lines}


def figure(model, samples):
    """The figure's axes, by title."""
    plot = Plot(model.manifest, Engine(model).settings.detector)
    played = play(model, {"d": samples}, on_trace=plot.keep)
    return [(axes.get_title(), axes) for axes in plot.figure(played, model.id).axes]


def test_a_silent_room_is_not_drawn_as_occupied():
    types = ("vacant", "occupied", "silent", "recovered", "vacant")
    events = [event(10.0 * number, name) for number, name in enumerate(types)]
    [lanes] = timeline_panels(events, 50.0, PresenceSettings())
    assert spans(lanes) == {
        "vacant": [[0, 10], [40, 50]],
        "occupied": [[10, 20], [30, 40]],
        "silent": [[20, 30]],
    }


def test_a_fault_ends_only_when_the_device_recovers():
    types = ("vacant", "fault", "occupied", "recovered", "silent", "vacant")
    events = [event(10.0 * number, name) for number, name in enumerate(types)]
    [lanes] = timeline_panels(events, 60.0, PresenceSettings())
    assert spans(lanes) == {
        "vacant": [[0, 10], [50, 60]],
        "fault": [[10, 30]],
        "occupied": [[30, 40]],
        "silent": [[40, 50]],
    }


@pytest.mark.parametrize("stop_s", [30, 900])  # after the longer, splits count from 1 again
def test_a_runs_distance_and_time_leave_out_its_stops(stop_s):
    speed = np.concatenate([np.full(500, 3.0), np.zeros(stop_s), np.full(600, 4.0)])
    samples = Samples({"speed": speed, "cadence": 170.0 * (speed > 0)}, t=T0, rate_hz=1)
    run = add_up(play(bundle("pace"), {"d": samples})["d"].events, PaceSettings().every_s)
    assert (run.distance_m, run.moving_s) == pytest.approx((3900, 1100), rel=0.01)
    assert [split.pace_s_per_km for split in run.splits][::2] == pytest.approx([333.3, 250], abs=1)


def test_a_users_own_alarm_is_marked_and_shown_close_up():
    model = toy(channels=("eeg",), task="binary", detector=SEIZURE)
    t = np.arange(500) / 25
    drawn = figure(model, Samples({"eeg": np.where(t < 10, 0.1, 0.9) + t / 1e3}, t=T0 + t))
    assert [text.get_text() for text in drawn[0][1].texts] == ["seizure"]
    assert drawn[-1][1].get_xlabel().startswith("seconds from the seizure at 10.0 seconds")


def test_a_hole_before_an_alarm_is_a_break_in_its_lines():
    model = toy(
        channels=("x", "y", "z"), optional=True, max_gap_s=4.0, task="binary", detector=SEIZURE
    )
    t = np.delete(np.arange(300) / 25, slice(175, 200))
    channels = {"x": 0 * t, "y": 9.8 + t / 1e3, "z": np.where(t < 10, 0.1, 0.9)}
    [example] = play(model, {"d": Samples(channels, t=T0 + t)})["d"].examples
    [panel] = example_panels(example)
    absent = panel.lines[1].t[np.isnan(panel.lines[1].values)]
    assert (absent.min(), absent.max()) == pytest.approx((-3, -2), abs=0.2)
    assert "was 1.0 g. Where a line breaks" in words.example_caption([panel])


def test_a_run_shows_where_its_pace_was_estimated_and_breaks_at_a_stop():
    events = [
        event(0.0, "pace", pace_s_per_km=300, source="measured"),
        event(4.0, "pace", pace_s_per_km=310, source="estimated"),
        event(5.0, "split", pace_s_per_km=999, source="measured"),
        event(8.0, "stopped"),
    ]
    lanes, pace = timeline_panels(events, 9.0, PaceSettings())
    assert spans(lanes) == {"measured": [[0, 4]], "estimated": [[4, 8]], "stopped": [[8, 9]]}
    np.testing.assert_array_equal(pace.lines[0].values, [300, 310, np.nan])


@pytest.mark.parametrize(
    ("model", "titles"),
    [
        ("fall", ["Model's score", "Acceleration (m/s²)", "Acceleration (m/s²)"]),
        ("occupancy", ["State", "Model's score", "Temperature (°C)"]),
        ("pace", ["State", "Pace (min/km)", "Model's answer (m/s)"]),
    ],
)
def test_each_kind_of_recording_gets_its_panels(data, model, titles):
    drawn = figure(bundle(model), recording(data, model))
    assert [title for title, _ in drawn][:3] == titles
    legend = drawn[-1][1].get_legend()
    assert (model == "fall") == bool(legend and legend.get_texts()[-1].get_text() == "attention")


def test_thinning_a_long_recording_keeps_its_peak_and_its_gap():
    t = T0 + np.delete(np.arange(30_000.0), slice(20_000, 20_100))
    values = np.where(t == T0 + 12_345, 77.0, 1.0)
    model = toy(resampling="hold", rate_hz=1.0, hop=50)
    y = dict(figure(model, Samples({"a": values}, t=t)))["A"].lines[0].get_ydata()
    assert len(y) <= MAX_POINTS
    assert (np.nanmax(y), np.isnan(y).sum()) == (77, 1)


@pytest.mark.parametrize("seconds", [15, 1])
def test_replay_prints_the_same_events_and_writes_a_png(tmp_path, capsys, seconds):
    samples, path = joined(falling(T0, seconds)), tmp_path / "$cost^$.csv"
    write_csv(path, samples)
    options = {"model": "fall", "unit": "m/s2"}
    replay([path], **options)
    plain = capsys.readouterr().out
    replay([path], plot=tmp_path / "out.PNG", **options)
    assert capsys.readouterr().out == plain
    assert all(json.loads(line)["device"] == "$cost^$" for line in plain.splitlines())
    assert imread(tmp_path / "out.PNG", "png").std() > 0.01


@pytest.mark.parametrize(
    ("name", "files", "publish", "said"),
    [
        ("walk.csv", 1, None, "a .png file"),
        ("none/out.png", 1, None, "no folder"),
        ("out.png", 9, None, "up to 8"),
        ("out.png", 1, "mqtt://127.0.0.1", "--publish"),
    ],
)
def test_a_plot_that_cannot_be_made_is_refused_first(tmp_path, name, files, publish, said):
    with pytest.raises(SensegateError, match=said):
        replay([tmp_path / "unread.csv"] * files, "fall", plot=tmp_path / name, publish=publish)
