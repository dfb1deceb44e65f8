"""However a table was saved, it gives the same samples."""

import csv
import gzip
import io
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings import read_labelled, read_seconds, read_table, write_csv
from tests.formats.recordings.files import START, zipped

CLEAN = "t,temperature,co2\n1798200000,21.5,640\n1798200060,,1040.5\n1798200120,-1.25,1210\n"
VALUES = [[21.5, 640], [np.nan, 1040.5], [-1.25, 1210]]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "decimal commas": EUROPEAN,
    "thousands": EUROPEAN.replace("1040", "1.040").replace("1210", "1.210"),
    "thousands in quotes": CLEAN.replace("1040.5", '"1,040.5"').replace("1210", '"1,210"'),
    "thousands by space": EUROPEAN.replace("1040", "1\u202f040"),
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces": "t  temperature  co2\n1798200000  21.5  640\n1798200060  NA  1040.5\n"
    "1798200120  -1.25  1210\n",
    "padding": CLEAN.replace(",", " , "),
    "BOM and Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "Windows code page": CLEAN.replace("temperature", "Temperature (°C)").encode("cp1252"),
    "titles": "Office, second floor\nExported,2026-12-25\nRate,60,s\n,,\n" + CLEAN,
    "title of known words": "Light and temperature and humidity and CO2\n"
    + CLEAN.replace("1798200000", "2026-12-25 12:00")
    .replace("1798200060", "2026-12-25 12:01")
    .replace("1798200120", "2026-12-25 12:02"),
    "comments": f"# logger 2\n# {HEADER}\n" + BODY.replace("\n", "\n# restart, cold\n", 1),
    "row of units": f"{HEADER}\ns,°C,ppm\n{BODY}",
    "units said twice": f"t,temperature [°C],co2\ns,°C,ppm\n{BODY}",
    "row of dashes": f"{HEADER}\n-,-,-\n{BODY}",
    "wrapped header": CLEAN.replace("temperature", '"Temperature\n(°C)"'),
    "header again": CLEAN.replace("640\n", f"640\n{HEADER}\n"),
    "total": CLEAN + "Total,20.25,2890.5\n",
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "index column": ",t,temperature,co2\n" + "".join(f"7,{row}\n" for row in BODY.split()),
    "newest first": "\n".join([HEADER, *reversed(BODY.split())]),
    "words for absent": CLEAN.replace(",,", ",unavailable,"),
    "units in cells": CLEAN.replace("21.5", "21.5 °C").replace("-1.25", "−1.25 °C"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"room.csv": CLEAN, "__MACOSX/._room.csv": "x", "README.txt": "x"}),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_samples_however_saved(read, how):
    samples = read(SAVED[how])
    assert samples.channels == ("temperature", "co2")
    assert_array_equal(samples.t, [START, START + 60, START + 120])
    assert_array_equal(samples.values, VALUES)


NUMBERS = st.floats(-1e6, 1e6) | st.just(np.nan)


@given(
    rows=st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["My export"]], [["Device", "Watch 2"], []]]),
    empty=st.sampled_from([[], [[]], [["", "", ""]]]),
)
def test_any_mix_of_habits(read, rows, separator, mark, case, quoting, title, empty):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([*title, map(case, ["timestamp", "acc_x", "light"])])
    for number, row in enumerate(rows):
        cells = [repr(value).replace("nan", "") for value in (START + number / 50, *row)]
        writer.writerows([[cell.replace(".", mark) for cell in cells], *empty])
    samples = read(text.getvalue())
    assert_array_equal(samples.select(["x", "light"]), rows)
    assert_array_equal(samples.t, START + np.arange(len(rows)) / 50)


@given(
    st.lists(st.tuples(st.floats(), st.floats(width=32)), min_size=1, max_size=8),
    st.sampled_from([0.0, 12.345, 1_798_200_000.123]),
    st.sampled_from([("x", "y"), ("cadence", "load"), ("co2", "-odd, name")]),
)
def test_what_is_written_comes_back_exactly(read, save, rows, start, names):
    rows = [(1.0, 1.0), *rows]
    written = Samples(dict(zip(names, np.transpose(rows), strict=True)), t=start, rate_hz=31.0)
    write_csv(path := save(""), written)
    samples = read(path.read_bytes())
    assert samples.channels == names
    assert_array_equal(samples.t, written.t)
    assert_array_equal(samples.values, written.values)


def test_a_lone_column_keeps_its_decimal_commas(read):
    assert_array_equal(read("co2\n640,5\n650\n", rate_hz=1).values, [[640.5], [650]])


def test_a_doubtful_column_takes_the_files_decimal_mark(read):
    assert read("t;temperature;co2\n0;21,5;1.210\n").column("co2") == 1210
    assert read("t;temperature;x\n0;21,5;1,210\n").column("x") == 1.21


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("0,1.5,2\n1,1.5,2\n", "no header"),
        ("t,co2\n", "no rows"),
        ("t,co2\n0,640\n1,650\nt,co2,light\n2,660,5\n", "line 4: a second table"),
        ("t,co2\n0,6_40\n", "not a number"),
        ("t,note\n0,hello\n", "no column of readings"),
        ("t;co2\n0;1.210\n60;980\n", "line 2: 'co2' is '1.210', .*decimals or thousands"),
        ('t,co2\n0,"1,210"\n', "line 2: .*decimals or thousands"),
        ("t;x\n0;0,5\n1;0.5\n", "line 3: 'x' is '0.5', not a number like the others"),
        ("t,co2\n1,640,5\n2,650,5\n", "line 2 has 3 cells under 2 names"),
        ("t,co2\n\n0,640\n60,#DIV/0!\n", "line 4: 'co2' is '#DIV/0!', not a number"),
        ('t,co2,note\n0,640,"open\n60,650,\n', "line 2: check the quotes"),
        pytest.param(CLEAN.encode("utf-16"), "save it as CSV UTF-8", id="UTF-16"),
        pytest.param(zipped({"xl/workbook.xml": ""}), "is a spreadsheet", id="xlsx"),
        pytest.param("t,x\n" + "1" * 200_000, "line over the limit", id="long line"),
        pytest.param("t" + ",a" * 1001 + "\n0,1", "1000 columns", id="wide"),
        pytest.param("t" + ",a" * 999 + "\n1" * 9999, "far shorter", id="mostly padding"),
    ],
)
def test_a_refusal_names_the_cause(read, content, message):
    with pytest.raises(SensegateError, match=message):
        read(content)


def test_labels_follow_their_rows(save):
    samples, labels = read_labelled(save("t,x,Label\n1,2,none\n0,1,Café\n2,3,\n"), "label")
    assert (samples.channels, labels.tolist()) == (("x",), ["Café", "none", ""])
    _, labels = read_labelled(save("t;x;y\n1;2;0,5\n0;1;\n"), "y")
    assert_array_equal(labels, [np.nan, 0.5])


def test_a_label_is_no_formula_in_a_spreadsheet(save):
    write_csv(path := save(""), Samples({"x": [1, 2]}, rate_hz=1), ["=1+1", "walk"])
    assert ",'=1+1\n" in path.read_text()
    assert read_labelled(path, "label")[1].tolist() == ["=1+1", "walk"]


def test_a_label_that_is_not_utf8_is_refused(save):
    with pytest.raises(SensegateError, match=r"line 2: .*not UTF-8"):
        read_labelled(save("t,x,label\n0,1,Café\n".encode("cp1252")), "label")


def test_a_table_of_intervals(save):
    table = read_table(save("Falls\nFile;Start (ms);End\na.csv;1500;25.12.2026 12:00\n"))
    assert table.column("recording", "file").texts().tolist() == ["a.csv"]
    assert read_seconds(table.column("start")) == 1.5
    assert read_seconds(table.column("end")) == START
    assert table.find("label") is None


def test_progress_rises_to_the_end_of_a_long_file_and_of_each_column(read):
    heard = defaultdict(list)
    content = "t,x\n" + "".join(f"{n / 50},1\n" for n in range(70_000))
    read(content, progress=lambda what, done: heard[what.rpartition("/")[2]].append(done))
    assert list(heard) == ["recording", "recording: x", "recording: t"]
    for done in (heard["recording"], heard["recording: x"]):
        assert done == sorted(done) and done[0] < 0.5 and done[-1] == 1
