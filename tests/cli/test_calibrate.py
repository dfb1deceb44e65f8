import json

import numpy as np
import pytest

from sensegate import Samples, load_bundle
from sensegate.cli.calibrate import command
from sensegate.core.calibration import calibrate
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from tests.toy import T0, toy

# It answers with the `score` channel that it is sent.
ECHO = toy(
    channels=("x", "y", "z", "score"),
    hop=250,
    task="binary",
    detector={"kind": "fall"},
    scores={"falls_found_at_0.2": 1.0, "falls_found_at_0.9": 0.3},
)


def hour_with(*peaks):
    score = np.zeros(3600 * 25)
    for index, peak in enumerate(peaks, 1):
        score[index * 5000 :][:3] = peak - 0.1, peak, peak - 0.05
    noise = np.random.default_rng(0).normal(0, 0.01, len(score))
    channels = {"x": noise, "y": noise, "z": noise + 9.8, "score": score}
    return {"wrist": Samples(channels, t=T0, rate_hz=25)}


def test_the_threshold_is_the_lowest_that_keeps_the_budget():
    result = calibrate(ECHO, hour_with(0.95, 0.9, 0.85, 0.8, 0.7, 0.6), per_day=24 * 3.5)
    assert (result.default.false_alarms, result.chosen.false_alarms) == (6, 3)
    assert result.chosen.threshold == pytest.approx(0.801)
    assert result.chosen.falls_found == pytest.approx(0.399)
    assert result.chosen.per_day_at_most == pytest.approx(24 * 7.754, rel=0.01)


def test_only_a_long_enough_quiet_lowers_the_threshold():
    assert calibrate(ECHO, hour_with(), per_day=100).chosen.threshold == 0.25
    short = calibrate(ECHO, hour_with(), per_day=1)
    assert (short.chosen.threshold, short.hours_needed) == (0.5, 72)


def test_a_sensor_on_the_body_is_calibrated_from_the_bodys_thresholds():
    detector = {"kind": "fall", "body_thresholds": {"low": 0.4, "normal": 0.2, "high": 0.1}}
    echo = toy(channels=("x", "y", "z", "score"), hop=250, task="binary", detector=detector)
    result = calibrate(echo, hour_with(0.3), per_day=100, placement="neck")
    assert (result.default.false_alarms, result.chosen.threshold) == (1, 0.1)


def resting(path, seconds=120, gravity=9.8):
    x, y, z = np.random.default_rng(0).normal(0, 0.003 * gravity, (3, seconds * 25))
    write_csv(path, Samples({"x": x, "y": y, "z": z + gravity}, t=T0, rate_hz=25))
    return [path]


def test_the_command_gives_a_setting_its_cost_and_a_warning(tmp_path, capsys):
    normal = load_bundle("fall").manifest.detector["thresholds"]["normal"]
    command(resting(tmp_path / "day.csv"), budget="0.25 per Hour")
    out, err = capsys.readouterr()
    assert f"detector: {{threshold: {normal}}}" in out
    assert "that takes 12 or more" in err
    command([tmp_path / "day.csv"], as_json=True)
    assert 0.7 < json.loads(capsys.readouterr().out)["chosen"]["falls_found"] < 1


@pytest.mark.parametrize(
    ("recording", "options", "cause"),
    [
        ({}, {"budget": "2"}, "such as 2/day"),
        ({}, {"budget": "0/day"}, "above zero"),
        ({}, {"model": "occupancy"}, "not a fall model"),
        ({"seconds": 20}, {}, "too little"),
        ({"gravity": 1}, {}, "probably in g"),
    ],
)
def test_what_cannot_be_calibrated_is_refused(tmp_path, recording, options, cause):
    with pytest.raises(SensegateError, match=cause):
        command(resting(tmp_path / "day.csv", **recording), **options)
