"""A recording is read in pieces, and where they are cut changes nothing."""

import gzip
import resource
from datetime import UTC, datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensegate import load_bundle
from sensegate.core import playback
from sensegate.errors import SensegateError
from sensegate.formats.recordings import Options, Spool, archives, spool, spool_recording, table
from sensegate.formats.recordings.sorting import sorted_by
from tests.formats.recordings.files import START, sensor_csv, zipped
from tests.formats.recordings.test_wav import pcm
from tests.wrist import falling, joined

ROWS = 300


@pytest.fixture
def cut(monkeypatch):
    """Makes every kind of piece small, and of a size that the seed decides."""

    def cut(seed, most=40):
        sizes = iter(np.random.default_rng(seed).integers(2, most, 4).tolist())
        monkeypatch.setattr(spool.LongArray, "piece_rows", next(sizes))
        monkeypatch.setattr(spool, "_TEXT_BLOCK_ROWS", next(sizes))
        monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1000)
        monkeypatch.setattr(table, "_BLOCK_ROWS", next(sizes))
        monkeypatch.setattr(archives, "CHUNK_BYTES", 300 + next(sizes))

    return cut


def lines(header, row, order=range(ROWS), end="\n"):
    return end.join([header, *map(row, order), ""])


def date(form, seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime(form)


def plain(n):
    return f"{START + n},{400 + n}"


def export():
    t, values = START + np.arange(ROWS) / 50, np.arange(ROWS) / ROWS
    files = {
        "Accelerometer.csv": sensor_csv(t, z=values, y=values, x=values),
        "Gravity.csv": sensor_csv(t[::7] + 0.003, z=9 + values[::7], y=t[::7] * 0, x=t[::7] * 0),
        "Gyroscope.csv": sensor_csv(t[::2] + 0.02 * values[::2].round(), x=values[::2]),
    }
    return zipped(files)


SHUFFLED = np.random.default_rng(0).permutation(ROWS).tolist()
EARLY_MAY, WINTER = 1_777_593_600, 1_792_889_100  # the 1st; a quarter to the repeated hour
FILES = {
    "gzip": gzip.compress(lines("t,co2", plain, end="\r\n").encode()),
    "shuffled": lines("t,co2", plain, SHUFFLED),
    "newest first": lines("t,co2", plain, range(ROWS)[::-1]),
    "sent twice": lines("t,co2", plain, [*range(200), *range(100, ROWS)]),
    "notes of two lines": lines("t,co2,note", lambda n: f'{plain(n)},"één\nà {n}"\n# {n}'),
    "day first, which shows late": lines(
        "time,co2", lambda n: f"{date('%d/%m/%Y %H:%M:%S', EARLY_MAY + n * 3601)},{n}"
    ),
    "ISO with uneven fractions": lines(
        "time,co2", lambda n: f"{date('%FT%T', START + n // 4)}{str(n % 4 / 4)[1:]}Z,{n}"
    ),
    "past midnight": lines("time,co2", lambda n: f"{date('%T', n * 1801)},{n}"),
    "into winter": lines(
        "Time (Europe/Oslo),co2",
        lambda n: f"{date('%F %T', WINTER + n * 30 + (7200 if n < 30 else 3600))},{n}",
    ),
    "a mark that shows late": lines("t;co2", lambda n: f"{n};1.{n:03}{',5' * (n == ROWS - 1)}"),
    "a column that starts late": lines("t,co2,light", lambda n: f"{plain(n)},{'5' * (n > 280)}"),
    "a battery that rises late": lines("t,co2,battery", lambda n: f"{plain(n)},{n // 290 * 50}"),
    "states": lines(
        "entity_id,state,last_changed",
        lambda n: (
            f"sensor.{'lux' if n == 290 else 'co2' if n % 3 else 'temperature'},{n},"
            + date("%FT%TZ", START + n // 2)
        ),
    ),
    "a file for each sensor": export(),
    "sound": pcm(3, microphones=2),
}


@pytest.mark.parametrize("name", FILES)
def test_the_samples_do_not_depend_on_the_cuts(read, cut, name):
    whole = read(FILES[name])
    for seed in range(3):
        cut(seed)
        samples = read(FILES[name])
        assert samples.channels == whole.channels
        assert_array_equal(samples.t, whole.t)
        assert_array_equal(samples.values, whole.values)


@pytest.mark.parametrize(
    ("name", "t"),
    [
        ("shuffled", START + np.arange(ROWS)),
        ("newest first", START + np.arange(ROWS)),
        ("day first, which shows late", EARLY_MAY + np.arange(ROWS) * 3601),
        ("ISO with uneven fractions", START + np.arange(ROWS) / 4),
        ("past midnight", np.arange(ROWS) * 1801),
        ("into winter", WINTER + np.arange(ROWS) * 30),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_times_that_need_the_whole_file(read, cut, name, t):
    cut(0)
    samples = read(FILES[name])
    assert_array_equal(samples.t, t)
    assert_array_equal(np.diff(samples.column("co2")), 1)


REFUSED = {
    "line 302: 'co2' is 'ERR', not a number": lines("t,co2", plain) + f"{START + ROWS},ERR\n",
    "line 302 has 3 cells": lines("t,co2", plain) + "1,2,3\n",
    "line 302: .*too far off": lines("t,co2", plain) + f"{START * 1000},5\n",
    "line 302: .*in the other order": FILES["day first, which shows late"] + "05/14/2026,5\n",
    "line 202: .*time goes back": lines("t,co2", lambda n: f"{n % 200},{n}"),
    "line 203: .*several devices": lines(
        "t,co2,device", lambda n: f"{plain(n)},{'ab'[n > 200 and n % 2]}"
    ),
    "not UTF-8": lines("t,co2", plain) + "\0\0",
    "ended before": FILES["gzip"][:-9],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_fault_near_the_end_is_named(read, cut, message):
    cut(1)
    with pytest.raises(SensegateError, match=message):
        read(REFUSED[message])


@pytest.mark.parametrize("seed", range(5))
def test_a_long_array_is_sorted_as_numpy_would(cut, seed):
    cut(seed)
    keys = np.random.default_rng(seed).integers(0, 10**seed + 1, 500)
    key, row = Spool().keep_columns([[keys, [*map(str, range(500))]]])
    [order] = sorted_by(key, [row], Spool())
    assert_array_equal(order.load().astype(int), keys.argsort(kind="stable"))


def test_the_events_do_not_depend_on_the_cuts(save, cut, monkeypatch):
    parts = [joined(falling(seed)).values for seed in range(4)]
    rows = [f"{START + n / 50:.2f},{x},{y},{z}" for n, (x, y, z) in enumerate(np.vstack(parts))]
    path, bundle = save("\n".join(["t,x,y,z", *rows])), load_bundle("fall")

    def played():
        return playback.play(bundle, {"a": spool_recording(path, Options(), Spool())})["a"]

    whole = played()
    assert [event.event_type for event in whole.events].count("fall") > 1
    for seed in range(3):
        cut(seed, most=1000)
        monkeypatch.setattr(playback, "ROUND_HOPS", 7**seed + 2)
        monkeypatch.setattr(playback.chunks, "__defaults__", (spool.LongArray.piece_rows,))
        pieces = played()
        assert [event.id for event in pieces.events] == [event.id for event in whole.events]
        assert_allclose(pieces.y, whole.y, atol=1e-4)


def test_a_full_disk_is_named(read, cut):
    cut(0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(SensegateError, match="set TMPDIR"):
            read(FILES["gzip"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
