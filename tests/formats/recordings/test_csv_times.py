from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sensegate.errors import SensegateError
from tests.formats.recordings.files import START


def table(stamps, header="time", channel="co2"):
    rows = "".join(f"{stamp}\t{400 + row}\n" for row, stamp in enumerate(stamps))
    return f"{header}\t{channel}\n{rows}"


@pytest.mark.parametrize(
    "stamp",
    [
        "1798200000",
        "1798200000000",
        "1798200000000000",
        "1798200000000000000",
        "1.7982E+12",
        "2026-12-25T12:00:00Z",
        "2026-12-25 13:00:00+01:00",
        "2026-12-25 07:00:00 -0500",
        "2026-12-25 12:00:00 UTC",
        "2026/12/25 12:00",
        "25.12.2026 12:00:00,0",
        "25/12/26 12:00",
        "12/25/2026 12:00:00 PM",
        "12/25/2026, 1:00 p.m. GMT+1",
        "25-Dec-26 12:00",
        "December 25th, 2026 at 12:00",
        "Fri Dec 25 12:00:00 2026",
        "Fri Dec 25 2026 17:30:00 GMT+0530 (India Standard Time)",
        "20261225120000",
        "20261225_120000",
    ],
)
def test_spellings_of_one_moment(read, stamp):
    assert read(table([stamp])).t == START


@given(
    st.lists(st.integers(10**9, 4 * 10**9), min_size=1, max_size=5, unique=True),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%m-%d-%y", "%d.%m.%y", "%d %B %Y"]),
    st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_a_date_is_right_or_refused(read, stamps, day, clock):
    cells = [datetime.fromtimestamp(t, UTC).strftime(day + clock) for t in sorted(stamps)]
    try:
        assert read(table(cells)).t.tolist() == sorted(stamps)
    except SensegateError as error:
        assert "order of day and month" in str(error) and day[1] != "Y"


@pytest.mark.parametrize(
    ("header", "stamps", "seconds"),
    [
        ("t", [0, 60], [0, 60]),
        ("Time (ms)", [0, 20], [0, 0.02]),
        ("time_us", [0, 20], [0, 2e-5]),
        ("timestampMs", [0, 20], [0, 0.02]),
        ("millis", [1000, 1020], [1, 1.02]),
        ("Elapsed [min]", [0, 0.5], [0, 30]),
        ("time (excel)", [46381.5], [START]),
        ("time", ["23:59:59", "0:00:01"], [86399, 86401]),
        ("time", ["59:58.5", "59:59.0"], [3598.5, 3599]),
        ("time", ["00:00:01:250"], [1.25]),
        ("time (mm:ss)", ["12:30"], [750]),
        ("time (hh:mm)", ["12:30"], [45000]),
        ("Date (dd/mm/yyyy)", ["01/02/2024"], [1706745600]),
        ("Date (mdy)", ["01/02/2024"], [1704153600]),
        ("date", ["01/02/2024", "13/02/2024"], [1706745600, 1707782400]),
        ("Time (UTC+01:00)", ["2026-12-25 13:00"], [START]),
        ("Date\tTime", ["25.12.2026\t12:00", "25.12.2026 00:00\t12:01"], [START, START + 60]),
        ("date\ttimestamp", ["2026-12-25\t2026-12-25 12:00"], [START]),
    ],
)
def test_units_and_forms(read, header, stamps, seconds):
    assert_allclose(read(table(stamps, header)).t, seconds, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (table(["01/02/2024 10:00"]), "line 2: 'time' is '01/02/2024 10:00', .*'t=time:dmy'"),
        (table(["13/02/2024", "02/13/2024"]), "line 3: .*in the other order"),
        (table(["2026-12-25 12:00 CET"]), "any zone like"),
        (table(["2026-02-30 12:00"]), "not a date"),
        (table(["2026-12-25 12:00", "12:01:00"]), "line 3: .*lacks the date"),
        (table(["12:30", "12:31"]), "hh:mm or mm:ss"),
        (table([0, 20, 40], channel="x"), "line 2: 'time' is '0', .*'t=time:ms'"),
        (table([5000, 5020, 5040], "t", "x"), "'t=t:ms'"),
        (table([1.7e12, 1.7e12 + 2e7], channel="x"), "'t=time:ns'"),
        (table([46381.5, 46381.5007], "t"), "'t=t:excel'"),
        (table([START, "", START + 2]), "line 3: .*each row needs a time"),
        (table([START, START * 1000, START + 2]), "line 3: .*too far off"),
        (table([START + row // 10 for row in range(40)]), "line 3: .*give --rate"),
        (table([*range(30), *np.arange(30) + 0.5], "t"), "line 32: .*time goes back"),
        ("x,y,z\n1,2,3\n", "give its rate with --rate"),
        (
            "t,device,co2\n" + "".join(f"{n},{'ab'[n % 2]},500\n" for n in range(9)),
            "line 3: .*several devices",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_doubt_about_time_is_refused_with_its_fix(read, content, message):
    with pytest.raises(SensegateError, match=message):
        read(content)


def test_the_suggested_option_works(read):
    assert_array_equal(read(table([0, 20], channel="x"), columns={"t": "time:ms"}).t, [0, 0.02])
    assert read(table(["12:30"]), columns={"t": "time:mm:ss"}).t == 750
    apart = table(["01/02/2024\t00:00:01"], "Date\tTime")
    assert read(apart, columns={"t": "Date:dmy"}).t == 1706745601


def test_a_clear_column_is_used_where_the_first_is_not(read):
    samples = read("timestamp,rel_time,acc_x\n1295405261000,0,1\n1295410262000,0.005,2\n")
    assert (samples.t.tolist(), samples.channels) == ([0, 0.005], ("x",))


def test_a_rate_stands_in_only_for_stamps_that_are_missing_or_useless(read, caplog):
    assert_array_equal(read("x\n1\n2\n", rate_hz=50).t, [0, 0.02])
    assert_array_equal(read(table([0, 20], channel="x"), rate_hz=50).t, [0, 0.02])
    rounded = table([START + row // 10 for row in range(40)])
    assert_array_equal(read(rounded, rate_hz=10).t, START + np.arange(40) / 10)
    assert not caplog.text
    assert_array_equal(read(table([0, 1], "t"), rate_hz=50).t, [0, 1])
    assert "disagree with --rate" in caplog.text
    assert_array_equal(read(table([0, 1], "t"), rate_hz=50, columns={"t": ""}).t, [0, 0.02])


def test_repeated_and_late_rows_are_only_put_in_order(read):
    stamps = [*range(40), *range(80, 120), *range(40, 80), *range(120)]
    samples = read("t,co2\n" + "".join(f"{t},{400 + t}\n" for t in stamps))
    assert_array_equal(samples.t, sorted(stamps))
    assert_array_equal(samples.column("co2"), samples.t + 400)
