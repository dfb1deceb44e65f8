import numpy as np
import pytest

from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate_export.datasets.recording import Recording
from sensegate_export.labelled.folder import LabelledFolder, read_folder
from sensegate_export.labelled.split import Split, split

NAN = np.nan
NOON = 1_798_200_000  # 2026-12-25T12:00:00Z


def write(path, labels=None, start=0):
    rows = [f"{start + index},{index}" for index in range(len(labels or range(6)))]
    if labels:
        rows = [f"{row},{label}" for row, label in zip(rows, labels, strict=True)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["t,a,Label" if labels else "t,a", *rows]))


def read(folder, task="binary", **settings):
    return read_folder(LabelledFolder(folder=folder, **settings), task)


def by_intervals(folder, text, task="binary", **settings):
    write(folder / "ann" / "one.csv")
    write(folder / "bob" / "one.csv")
    write(folder / "bob" / "Two.CSV", start=NOON)
    (folder / "marks.csv").write_text(text)
    data = read(folder, task, intervals=folder / "marks.csv", **settings)
    return {each.name: each.labels.tolist() for each in data.recordings}


def person(name, labels=(0, 1), start=0):
    samples = Samples({"a": np.zeros(len(labels))}, t=start + np.arange(len(labels)))
    return Recording(f"{name}{start}", name, samples, np.array(labels, float))


def people(parts):
    return [{each.subject for each in part} for part in parts]


@pytest.mark.parametrize(
    ("labels", "settings", "wanted"),
    [
        (["0", "1.0", ""], {}, [0, 1, NAN]),
        (["No", "TRUE", "n/a"], {}, [0, 1, NAN]),
        ([" Fall", "walk", "none"], {"positive": "fall"}, [1, 0, 0]),
        (["2", "1", "7"], {"positive": (2, "7")}, [1, 0, 1]),
        (["", "fall", ""], {"positive": "fall", "unlabelled": "other"}, [0, 1, 0]),
        (["", "1", ""], {"unlabelled": 0}, [0, 1, 0]),
        (["Sit", "run", "sit "], {"task": "multiclass"}, [1, 0, 1]),
        (["sit", "run", "hop"], {"task": "multiclass", "classes": ("Sit", "run")}, [0, 1, NAN]),
        (["1.5", "", "-2e3"], {"task": "regression"}, [1.5, NAN, -2000]),
    ],
)
def test_labels_are_read_as_people_write_them(tmp_path, labels, settings, wanted):
    write(tmp_path / "one.csv", labels)
    (recording,) = read(tmp_path, **settings).recordings
    np.testing.assert_array_equal(recording.labels, wanted)
    assert recording.samples.channels == ("a",)


@pytest.mark.parametrize(
    ("labels", "settings", "words"),
    [
        (["1", "2"], {}, "the labels are '1', '2': say which are `positive`"),
        (["fast", "2"], {"task": "regression"}, "not 'fast'"),
        (["a", "b"], {"task": "multiclass", "classes": ("c", "d")}, "but the classes 'c', 'd'"),
        (list(range(101)), {"task": "multiclass"}, "over the limit"),
        (["", ""], {}, "has a label"),
        (["0", "1"], {"label": "truth"}, "no column 'truth'"),
        (["0", "1"], {"person": r"s(\d+)"}, "finds nothing in 'one.csv'"),
    ],
)
def test_unclear_labels_are_refused(tmp_path, labels, settings, words):
    write(tmp_path / "one.csv", labels)
    with pytest.raises(SensegateError, match=words):
        read(tmp_path, **settings)


def test_the_person_is_the_top_folder_the_file_or_a_match(tmp_path):
    for name in ("ann/may/s1.csv", "s2.csv", "ann/._s1.csv"):
        write(tmp_path / name, ["0", "1"])
    assert [each.subject for each in read(tmp_path).recordings] == ["ann", "s2"]
    assert [each.subject for each in read(tmp_path, person=r"s(\d)").recordings] == ["1", "2"]


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end\nann/one.csv,1,2\nbob/Two.CSV,3.5,5",
        "Falls\n\nFile;Start;End\nANN\\one;0,5;2\ntwo;3,5;9\n;;\n",
        f"file,start,end,label\ntwo,{NOON + 4},{NOON + 5},yes\nann/one,1,2,1\nann/one,4,5,0",
        "file,start (ms),end (ms)\nann/one,1000,2000\ntwo,4000,5000",
    ],
)
def test_intervals_label_their_recordings_and_the_rest_is_negative(tmp_path, text):
    assert by_intervals(tmp_path, text) == {
        "ann/one.csv": [0, 1, 1, 0, 0, 0],
        "bob/one.csv": [0] * 6,
        "bob/Two.CSV": [0, 0, 0, 0, 1, 1],
    }


def test_intervals_may_be_dates_and_may_touch(tmp_path):
    at = "2026-12-25T12:00:0{}Z".format
    text = f"file,start,end,label\ntwo,{at(2)},{at(3)},b\ntwo,{at(0)},{at(2)},a"
    labels = by_intervals(tmp_path, text, "multiclass")["bob/Two.CSV"]
    np.testing.assert_array_equal(labels, [0, 0, 1, 1, NAN, NAN])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("one,1,2,1", "line 2.*'ann/one.csv', 'bob/one.csv'"),
        ("three,1,2,1", "not one of the recordings"),
        ("two,2,1,1", "before its start"),
        ("two,1,,1", "needs a time"),
        ("two,1,2,", "needs a label"),
        ("two,1000,2000,1", "holds no sample"),
        ("two,0,5,1\ntwo,1,2,1\ntwo,3,4,0", "line 4.*inside an interval labelled '1'"),
    ],
)
def test_an_interval_that_would_mislabel_is_refused(tmp_path, rows, words):
    with pytest.raises(SensegateError, match=words):
        by_intervals(tmp_path, f"file,start,end,label\n{rows}")


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_people_apart_and_gives_each_part_the_rare_class(seed):
    recordings = [person(f"p{i}", (0, i < 3), start) for i in range(10) for start in (0, 9)]
    groups = people(split(recordings, Split(seed=seed), "binary"))
    assert list(map(len, groups)) == [6, 2, 2]
    assert len(set().union(*groups)) == 10
    assert all(group & {"p0", "p1", "p2"} for group in groups)
    assert people(split(recordings[::-1], Split(seed=seed), "binary")) == groups


def test_people_can_be_held_out_by_name():
    parts = split(list(map(person, "1234")), Split(validation=(2,), test=("4",)), "binary")
    assert people(parts) == [{"1", "3"}, {"2"}, {"4"}]


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (Split(), "too few people"),
        (Split(test=("z",)), "'z' is not among 'a', 'b'"),
        (Split(validation=("a",), test=("a",)), "in both"),
    ],
)
def test_an_impossible_split_is_refused(plan, words):
    with pytest.raises(SensegateError, match=words):
        split([person("a"), person("b")], plan, "binary")


@pytest.mark.parametrize(
    ("start", "wanted"), [(NOON, [[10, 2], [4], [4]]), (0, [[6, 6], [2, 2], [2, 2]])]
)
def test_a_split_by_time_tests_on_the_latest_samples(start, wanted):
    recordings = [person("a", range(10), start), person("b", range(10), start + 100)]
    parts = split(recordings, Split(by="time"), "regression")
    assert [[len(each.samples) for each in part] for part in parts] == wanted
    assert parts.test[-1].labels[-1] == 9
