import gzip
import json

import pytest

from sensegate.formats.recordings import write_csv
from tests.broker import free_port
from tests.command import sensegate
from tests.wrist import falling, joined


@pytest.fixture
def watch(tmp_path):
    rows = (",".join(map(str, row)) for row in joined(falling(0)).values / 9.80665)
    (tmp_path / "watch.csv").write_text("x,y,z\n" + "\n".join(rows))
    return tmp_path / "watch.csv"


def events(*arguments):
    return [json.loads(line) for line in sensegate("replay", *arguments).stdout.splitlines()]


def test_a_file_is_a_device_and_the_model_names_the_pipeline(watch):
    [fall] = events(watch, "--model", "fall", "--rate", 50, "--unit", "g")
    assert (fall["event_type"], fall["pipeline"], fall["device"]) == ("fall", "fall", "watch")
    assert fall["t"] == pytest.approx(8, abs=0.1)
    assert fall["time"].startswith("1970-01-01T00:00:0")


def test_packing_a_file_changes_no_event(watch):
    (packed := watch.with_suffix(".CSV.gz")).write_bytes(gzip.compress(watch.read_bytes()))
    options = "--model", "fall", "--rate", 50, "--unit", "g"
    assert events(packed, *options) == events(watch, *options) != []


def test_a_forgotten_unit_is_an_error_that_names_it(watch):
    done = sensegate("replay", watch, "--model", "fall", "--rate", 50, code=2)
    assert json.loads(done.stdout)["reason"] == "units"
    assert "no sample reached the model" in done.stderr and "--unit g" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "fall"], "--rate"),
        (["--model", "occupancy", "--rate", 50], "no column for"),
        (["--model", "nothing"], "one of activity, fall"),
        (["--model", "fall", "--detector", "sensitivity=great"], "sensitivity"),
        (["missing.csv", "--model", "fall", "--rate", 50], "missing.csv"),
    ],
)
def test_bad_input_exits_2_with_one_line(watch, arguments, words):
    done = sensegate("replay", watch, *arguments, code=2)
    assert words in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


def test_two_files_of_one_name_are_refused(watch):
    (other := watch.parent / "b").mkdir()
    write_csv(other / "watch.csv", falling(0)[0])
    done = sensegate("replay", other / "watch.csv", watch, "--model", "fall", "--rate", 50, code=2)
    assert "both be the device 'watch'" in done.stderr


def test_publishing_with_no_broker_says_so(watch):
    url = f"mqtt://127.0.0.1:{free_port()}"
    done = sensegate("replay", watch, "--model", "fall", "--rate", 50, "--publish", url, code=2)
    assert "is a broker running" in done.stderr


def rows(header, cells, count=100, step_s=0.04):
    return f"{header}\n" + "".join(f"{row * step_s:.2f},{cells}\n" for row in range(count))


@pytest.mark.parametrize(
    ("content", "model", "why"),
    [
        (rows("t,x,y,z", ",,"), "fall", "x has no values"),
        (rows("t,x,y,z", "0,0,9.8", count=9), "pace", "9 samples over 0.32 s are too few"),
        (rows("t,temperature", "70", step_s=60), "occupancy", "always outside -40 to 60, as in 70"),
    ],
    ids=["absent", "short", "impossible"],
)
def test_a_recording_that_gives_the_model_nothing_is_an_error(tmp_path, content, model, why):
    (path := tmp_path / "a.csv").write_text(content)
    assert why in sensegate("replay", path, "--model", model, code=2).stderr


def test_a_recording_with_no_event_says_what_was_judged(tmp_path):
    (folder := tmp_path / "walk.2").mkdir()
    (folder / "Accelerometer.csv").write_text(rows("t,x,y,z", "0,0,9.8"))
    (folder / "Gyroscope.csv").write_text(rows("t,x,y,z", "0,0,1"))
    done = sensegate("replay", folder, "--model", "fall")
    assert done.stdout == ""
    assert done.stderr.startswith("walk.2: no events in 100 samples of x, y, z, over 4.0 s from")
