"""Packed files, and Sensor Logger's export."""

import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensegate.core.channels import AXES, GRAVITY, GYRO_AXES
from sensegate.errors import SensegateError
from sensegate.formats.recordings import archives, read_recording
from tests.formats.recordings.files import START, sensor_csv, zipped

T = START + np.arange(5) / 50
ZEROS = np.zeros(5)
METADATA = {"Metadata.csv": "version,device name,platform\n3,Pixel,android\n", "Annotation.csv": ""}
MOTION = sensor_csv(T, z=ZEROS, y=ZEROS + 2, x=ZEROS + 1)
PHONE = METADATA | {
    "Accelerometer.csv": MOTION,
    "Gravity.csv": sensor_csv(T, z=ZEROS + 9.8, y=ZEROS, x=ZEROS),
    "Gyroscope.csv": sensor_csv(T, z=ZEROS + 7, y=ZEROS, x=ZEROS),
}


def wrist(scale):
    columns = {part + axis: ZEROS for part in ("gravity", "acceleration") for axis in "XYZ"}
    return sensor_csv(T, **columns | {"gravityZ": ZEROS - scale, "accelerationX": ZEROS + scale})


@given(st.lists(st.floats(-8, 8), min_size=5, max_size=5), st.floats(0, 0.019))
def test_gravity_is_added_at_each_samples_own_time(read, motion, lag_s):
    slow = [T[0] - lag_s, T[-1] + 0.02 - lag_s]
    files = {
        "Accelerometer.csv": sensor_csv(T, z=motion, y=ZEROS, x=ZEROS),
        "Gravity.csv": sensor_csv(slow, z=[0, 1], y=[9, 9], x=[0, 0]),
    }
    samples = read(zipped({f"walk/{name}": text for name, text in files.items()}))
    assert_allclose(samples.t, T, rtol=0, atol=1e-6)
    assert_allclose(samples.column("z"), motion + (T - slow[0]) / 0.1, atol=1e-4)


def test_androids_own_total_is_preferred(read):
    total = sensor_csv(T, z=ZEROS + 9, y=ZEROS, x=ZEROS)
    samples = read(zipped(PHONE | {"TotalAcceleration.csv": total}))
    assert_array_equal(samples.select(AXES), [[0, 0, 9]] * 5)


@pytest.mark.parametrize("scale", [1, GRAVITY])
def test_a_watch_in_either_unit(read, scale):
    for content in (zipped(METADATA | {"WristMotion.csv": wrist(scale)}), wrist(scale)):
        assert_allclose(read(content).select(AXES), [[GRAVITY, 0, -GRAVITY]] * 5)


def test_with_both_it_is_the_phone_and_says_so(read, caplog):
    samples = read(zipped(PHONE | {"WristMotion.csv": wrist(1)}))
    assert_array_equal(samples.select(AXES), [[1, 2, 9.8]] * 5)
    assert "not used: 'WristMotion.csv/acceleration" in caplog.text


def test_slow_sensors_keep_their_own_stamps_and_no_position(read):
    fixes = sensor_csv(T[:2] + 0.01, speed=[-1, 3], altitude=[5, 6], latitude=[50, 50])
    samples = read(zipped(PHONE | {"Location.csv": fixes, "HeartRate.csv": "", "Light.csv": "t\n"}))
    assert samples.channels == (*AXES, *GYRO_AXES, "speed", "altitude") and len(samples) == 7
    assert_array_equal(samples.select(["speed", "altitude"])[[1, 3]], [[np.nan, 5], [3, 6]])


def test_an_export_that_was_unzipped(tmp_path):
    with pytest.raises(SensegateError, match="holds 0 recordings"):
        read_recording(tmp_path)
    for name, text in PHONE.items():
        (tmp_path / name).write_text(text)
    assert_array_equal(read_recording(tmp_path).values, [[1, 2, 9.8, 0, 0, 7]] * 5)


BOMB = b"t,x\n" + (b"# " + b"-" * 1021 + b"\n") * (17 * 1024)
REFUSED = {
    "switch on Gravity": lambda: zipped(METADATA | {"Accelerometer.csv": MOTION}),
    "both 'a/Gyro.csv/x' and 'b/Gyro.csv/x'": lambda: zipped(
        {"a/Gyro.csv": MOTION, "b/Gyro.csv": MOTION.replace("1.0", "3.0")}
    ),
    "holds 2 recordings": lambda: zipped({"a.fit": "", "b.fit": ""}),
    "holds 0 recordings": lambda: zipped({}),
    "can't be unpacked": lambda: zipped(PHONE)[:-30],
    "ended before": lambda: gzip.compress(MOTION.encode())[:-9],
    "200 times": lambda: gzip.compress(BOMB),
    "its packed size": lambda: zipped({"a.csv": BOMB}),
    "over the limit": lambda: zipped({"a.gz": gzip.compress(BOMB)}),
    "unusual way": lambda: zipped({"a.csv": MOTION}, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_the_cause(read, message):
    with pytest.raises(SensegateError, match=message):
        read(REFUSED[message]())


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(archives.MAX_BYTES + 1)
    with pytest.raises(SensegateError, match="64 GiB"):
        read_recording(tmp_path / "huge.csv")
