import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensegate.core.channels import CHANNELS
from sensegate.core.playback import play
from sensegate.errors import SensegateError
from sensegate.formats.recordings import read_recording
from sensegate.model.bundle import load_bundle
from tests.formats.recordings.files import DEGREES_A_METRE, START, fit, gpx, steady, tcx, zipped

# What each watch's own summary says: metres, and mean steps a minute if it counted steps.
# An ellipsis stands where there is no such figure. A GPX file takes its TCX twin's.
SUMMARIES = {
    "3173437224.tcx": (4509, 120),
    "testdata.fit": (159, ...),
    "testdata.tcx": (159, ...),
    "run.tcx": (4825, None),
    "run_garmin.tcx": (2154, 173),
    "stopped_example.tcx": (12008, ...),
    "20120611_run_garmin_fr405cx.tcx": (4028, None),
    "20130720_run_garmin_forerunner_10.fit": (997, None),
    "20170308_intra_run_club.gpx": (..., ...),
    "20180331_run_garmin_fenix_3_hr.tcx": (10196, 188),
    "20180831_beach_run_runkeeper.gpx": (..., None),
    "20181108_run_garmin_fenix_3_hr.fit": (4827, 184),
    "20181108_run_garmin_fenix_3_hr.tcx": (4827, 184),
    "20191117_tri_garmin_fenix_3_hr.fit": (4903, 180),
    "20200813_run_garmin_fenix_6.fit": (6451, 178),
    "20210119_run_garmin_fenix6_sapphire.gpx": (5125, 182),
    "20210119_run_garmin_fenix6_sapphire.tcx": (5125, 182),
    "20210507_run_coros_pace_2.fit": (9513, 184),
    "20210507_run_garmin_fenix_6.fit": (9386, 180),
    "20210604_track_run_coros_pace_2.fit": (7243, 180),
    "20210604_track_run_garmin_fenix_6.fit": (7200, 176),
    "20220320_track_run_apple_watch_se.tcx": (..., None),
    "activity-small-fenix2-run.fit": (9008, 162),
    "compressed-speed-distance.fit": (10249, 176),
    "developer-types-sample.fit": (6754, 148),
    "garmin-fenix-5-run.fit": (158, 166),
    "27-8K.tcx": (8130, ...),
}


def real(data, name):
    return read_recording(next((data / "sport-files").rglob(name)))


def test_every_real_file_has_a_summary(data):
    names = {path.name for path in (data / "sport-files").glob("*/*")}
    assert {name for name in names if "LICENSE" not in name} == SUMMARIES.keys()


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_real_file_agrees_with_its_watch(data, caplog, name):
    metres, mean_cadence = SUMMARIES[name]
    run = real(data, name)
    assert set(run.channels) <= {*CHANNELS, "distance"}  # so no position
    distance, speed, cadence = run.select(["distance", "speed", "cadence"]).T
    seconds = np.diff(run.t, prepend=run.t[0])
    assert (seconds[1:] > 0).all() and 1.5 < np.nanmedian(speed[speed > 0]) < 4.3
    covered = np.nansum((speed * seconds)[seconds < 30])
    assert covered == pytest.approx(np.nanmax(distance), rel=0.05, abs=20)
    if metres is not ...:
        assert np.nanmax(distance) == pytest.approx(metres, rel=0.01)
    if mean_cadence is None:
        assert "cadence" not in run.channels and f"{name} has no cadence" in caplog.text
        return
    assert 0.6 < np.nanmedian(speed[cadence > 0] * 60 / cadence[cadence > 0]) < 1.5
    if mean_cadence is not ...:
        assert cadence[cadence > 0].mean() == pytest.approx(mean_cadence, rel=0.05)


def test_one_run_is_the_same_in_each_format(data):
    one, other = (real(data, f"20181108_run_garmin_fenix_3_hr.{kind}") for kind in ("fit", "tcx"))
    assert_array_equal(one.t, other.t)
    assert_allclose(one.column("cadence"), other.column("cadence"), atol=1)  # TCX has no halves
    names = ["speed", "heart_rate"]
    assert_allclose(one.select(names), other.select(names), atol=1e-3)
    one, other = (real(data, f"20210119_*.{kind}") for kind in ("gpx", "tcx"))
    assert_array_equal(one.column("cadence"), other.column("cadence"))
    metres_a_minute = one.column("speed")[:1200].reshape(20, 60).sum(axis=1)
    assert_allclose(metres_a_minute, np.diff(other.column("distance")[::60]), rtol=0.05)


def test_step_length_is_in_metres(data):
    run = real(data, "20210507_run_coros_pace_2.fit")
    cadence, stride, speed = run.select(["cadence", "stride", "speed"])[60:].T
    assert np.nanmedian(cadence * stride / 60 / speed) == pytest.approx(1, abs=0.02)


PACKINGS = [
    lambda content: content,
    gzip.compress,
    lambda content: zipped({"activities/1.bin": content}),
    lambda content: zipped({"1.gz": gzip.compress(content)}),
]


@given(
    st.sampled_from([fit, tcx, gpx]),
    st.sampled_from(PACKINGS),
    st.integers(2, 30),
    st.floats(2, 6.5),
    st.integers(65, 110),
)
def test_any_steady_run_in_any_format(read, write, pack, seconds, speed, cadence):
    run = read(pack(write(steady(seconds, speed, cadence))))
    assert_array_equal(run.t, START + np.arange(seconds))
    assert_array_equal(run.column("cadence"), 2 * cadence)
    assert_allclose(run.column("speed"), speed, atol=1e-3)
    assert_allclose(run.column("distance"), np.arange(seconds) * speed, atol=0.01)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"\xef\xbb\xbf \n " + tcx(steady()), id="white space first"),
        pytest.param(tcx(steady(cadence=170)), id="both feet counted"),
        pytest.param(tcx([(t, m, 10.8, c) for t, m, _, c in steady()]), id="km/h"),
        pytest.param(tcx([(t, m, 0, c) for t, m, _, c in steady()]), id="zeros for speed"),
        pytest.param(tcx(steady() + steady()), id="each point twice"),
        pytest.param(tcx(steady(), sport="Other"), id="no sport"),
    ],
)
def test_makers_habits(read, content):
    assert_allclose(read(content).select(["cadence", "speed"]), [[170, 3]] * 20)


def test_ground_covered_during_a_pause_does_not_count(read):
    later = [(t + 40, metres + 500, speed, cadence) for t, metres, speed, cadence in steady()]
    run = read(gpx(steady(), later))
    assert_allclose(run.column("speed"), 3, atol=1e-3)
    assert run.column("distance")[-1] == pytest.approx(2 * 19 * 3)


def test_a_treadmill_run_says_that_it_has_no_speed(read, caplog):
    assert read(tcx(steady(speed=0))).channels == ("cadence", "heart_rate")
    assert "has no speed" in caplog.text


REFUSED = {
    "only 'Biking'": tcx(steady(), sport="Biking"),
    "only 'cycling'": fit(steady(), sport=2),
    "too fast": gpx(steady(speed=9), sport=""),
    "no times": re.sub(rb"<time>.*?</time>", b"", gpx(steady())),
    "no recorded points": gpx([]),
    "no cadence, speed, distance or positions": tcx(steady(speed=0, cadence=0)),
    "line 2: can't read the speed 'fast'": tcx([(START, 0, "fast", 85)]),
    "damaged or cut short": tcx(steady())[:900],
    "is cut short": fit(steady())[:100],
    "is damaged": fit(steady()).replace(b"\x55", b"\x56", 1),
    "not TCX or GPX": b"<svg></svg>",
    "is an Apple Health export": b"<!DOCTYPE HealthData [<!ELEMENT a (b*)>]><HealthData/>",
    "Apple Health export; give a run": zipped({"a/export.xml": "", "a/export_cda.xml": ""}),
    "is a web page": b"<!DOCTYPE html><html></html>",
    "no DOCTYPE": b'<!DOCTYPE gpx [<!ENTITY a "aaaa">]><gpx>&a;</gpx>',
    "nested over the limit": b"<gpx>" + b"<a>" * 100,
    "comment is over the limit": b"<gpx><!--" + b"a" * 2**21,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_says_what_is_lacking(read, message):
    with pytest.raises(SensegateError, match=message):
        read(REFUSED[message])


def jog(gaps_s, speed=3.0):
    seconds = np.cumsum([0, *gaps_s]).tolist()
    return [(START + second, second * speed, speed, 85) for second in seconds]


def paced(run):
    """The types of the pace model's events, less `pace` itself, and each split's duration."""
    events = play(load_bundle("pace"), {"r": run})["r"].events
    kinds = [event.event_type for event in events if event.event_type != "pace"]
    return kinds, [event.details["duration_s"] for event in events if event.event_type == "split"]


@pytest.mark.parametrize("write", [gpx, tcx, fit])
@pytest.mark.parametrize(
    ("gaps_s", "metres"),
    [([8, 8, 8, 45] * 10, 2070), ([40] * 40, 4800), ([1] * 100 + [700] + [1] * 100, 2700)],
    ids=["uneven", "every 40 s", "a tunnel"],
)
def test_far_apart_points_are_no_stop_and_lose_no_distance(read, write, gaps_s, metres):
    run = read(write(jog(gaps_s)))
    assert run.column("distance")[-1] == pytest.approx(metres, abs=0.1)
    kinds, durations_s = paced(run)
    assert kinds == ["split"] * (metres // 1000)
    assert_allclose(durations_s, 1000 / 3, atol=1)


def test_a_lost_signal_starts_a_segment_but_is_no_pause(read):
    points = jog([1] * 20 + [60] + [1] * 20)
    run = read(gpx(points[:21], points[21:]))
    assert (run.column("distance")[-1], paced(run)[0]) == (pytest.approx(300), [])


@pytest.mark.parametrize(("away_m", "counted_m"), [(10, 10), (3000, 0)], ids=["stood", "driven"])
def test_a_gap_with_no_running_in_it_is_still_a_stop(read, away_m, counted_m):
    later = [(t + 139, metres + 57 + away_m, *rest) for t, metres, *rest in steady()]
    run = read(gpx(steady() + later))
    assert run.column("distance")[-1] == pytest.approx(114 + counted_m)
    assert paced(run)[0] == ["stopped"]


@pytest.mark.parametrize("more", [{}, {"speed": 3}, {"cadence": 170}])
def test_a_table_of_positions_is_a_track_too(read, more):
    rows = [
        [t, 50 + metres * DEGREES_A_METRE, 8, *more.values()] for t, metres, *_ in jog([40] * 10)
    ]
    lines = [["time", "lat", "lon", *more], *rows]
    run = read("".join(",".join(map(str, line)) + "\n" for line in lines), wanted=["speed", *more])
    assert set(run.channels) == {"speed", *more}
    assert paced(run) == (["split"], [pytest.approx(1000 / 3, abs=1)])
