import json
import signal
import subprocess

import numpy as np
import pytest

from sensegate.formats.recordings import read_recording
from sensegate.formats.sources import Source
from sensegate.mqtt.listening import Heard
from sensegate.tools.recorder import RecordedSource, Recorder
from sensegate_export.labelled.folder import LabelledFolder, read_folder
from tests import excerpts, senders
from tests.broker import until
from tests.command import SENSEGATE, sensegate

NOW = 1_798_200_000.0


def test_a_channel_that_comes_later_gains_a_column(tmp_path):
    recorder = Recorder([RecordedSource(Source(format="esphome"), "#", tmp_path)])
    recorder.write([Heard("den/sensor/co2/state", b"999", NOW, True)])
    recorder.write([Heard("den/sensor/co2/state", b"640", NOW, False)])
    recorder.write([Heard("den/sensor/lux/state", b"30", NOW + 60, False)])
    recorder.write([Heard("den/sensor/lux/state", b"dark", NOW + 61, False)])
    assert (tmp_path / "den.csv").read_text() == (
        "t,co2,light\n1798200000.0,640.0,\n1798200060.0,,30.0\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["den.csv"]
    assert recorder.refusals == {"json": 1}


def test_unstamped_bursts_are_spaced_evenly(tmp_path):
    recorder = Recorder([RecordedSource(Source(), "#", tmp_path)])
    payload = json.dumps({"rate": 10, "x": [1] * 10}).encode()
    recorder.write([Heard("w1", payload, NOW + at, False) for at in (0, 1.3, 2, 2.9)])
    np.testing.assert_allclose(np.diff(read_recording(tmp_path / "w1.csv").t), 0.1, atol=1e-6)


def test_what_is_recorded_replays_and_trains(data, mosquitto, gateway, tmp_path):
    gateway.configure(mosquitto.port, {"fall": {"model": "fall", "format": "sensor-logger"}})
    fall, out, client = excerpts.hard_fall(data), tmp_path / "out", mosquitto.client()
    messages = senders.sensor_logger(fall)
    messages[3:5] = messages[4], messages[3], messages[3]
    file = out / "fall/p7.csv"
    command = [*SENSEGATE, "record", gateway.config, "--out", out]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as record:
        try:
            assert b"Recording" in record.stderr.readline()
            for message in messages:
                client.publish(*message)
            until(lambda: file.exists() and file.read_text().count("\n") > len(fall) + 50)
        finally:
            record.send_signal(signal.SIGINT)
        assert record.stdout.read().decode() == f"{file}: {len(fall) + 50} samples\n"
    assert record.returncode == 0

    lines = sensegate("replay", file, "--model", "fall").stdout.splitlines()
    impact = fall.t[0] + excerpts.IMPACT_S
    falls = [event["t"] for event in map(json.loads, lines) if event["event_type"] == "fall"]
    assert falls == [pytest.approx(impact, abs=1, rel=0)]

    (tmp_path / "falls.csv").write_text(f"file,start,end\np7.csv,{impact - 1},{impact + 1}\n")
    labelled = read_folder(
        LabelledFolder(folder=out / "fall", intervals=tmp_path / "falls.csv"), "binary"
    )
    assert labelled.recordings[0].labels.sum() == pytest.approx(119, abs=2)


def test_nothing_is_overwritten_and_silence_is_an_error(mosquitto, tmp_path):
    url, out = f"mqtt://127.0.0.1:{mosquitto.port}", tmp_path / "out"
    assert "not empty" in sensegate("record", url, "--out", tmp_path, code=2).stderr
    assert "no samples" in sensegate("record", url, "--out", out, "--seconds", 0.1, code=2).stderr
