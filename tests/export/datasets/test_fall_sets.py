"""The readers of the body-worn and full-range sets, on files laid out as published."""

import pytest

from sensegate_export.datasets.dsads import read_dsads
from sensegate_export.datasets.erciyes import read_erciyes
from sensegate_export.datasets.fallalld import read_fallalld
from sensegate_export.datasets.impacts import FALL_WITH_RECOVERY, impact_time
from sensegate_export.datasets.pebble import read_pebble
from sensegate_export.datasets.sphere import read_sphere
from tests.export.datasets.test_wrist import write


def test_fallalld_gives_each_placement_its_own_logger(tmp_path):
    for logger in ("D1", "D2", "D3"):
        write(tmp_path / f"fallalld-body/S01_{logger}_A013_T01_A.dat", ["0,0,4098"] * 10)
    names = [read_fallalld(tmp_path, placement=each)[0].name for each in ("neck", "waist")]
    assert names == ["S01_D1_A013_T01_A", "S01_D3_A013_T01_A"]


def test_erciyes_finds_columns_by_name_and_keeps_time_over_a_lost_packet(tmp_path):
    rows = ["1\t20.5\t0\t0\t9.8"] * 100
    rows[10], rows[50] = "1\t\t\t\t", "1\t20.5\t0\t0\t50"
    lines = ["// Update Rate: 25.0Hz", "Counter\tTemperature\tAcc_X\tAcc_Y\tAcc_Z", *rows]
    for kind in ("905-front-quick-recovery", "801-walking"):
        write(tmp_path / f"erciyes/{kind}/F1/Test_1/340535.txt", lines, end="\r\n")
    (trial,) = read_erciyes(tmp_path, placement="waist")
    assert (trial.subject, trial.activity, len(trial.samples)) == ("F1", FALL_WITH_RECOVERY, 99)
    assert impact_time(trial.samples, trial.labels) == pytest.approx(2, abs=0.05)


def test_dsads_rejoins_pieces_in_order_for_each_sensor(tmp_path):
    for piece in (2, 1):
        row = ",".join(str(piece * 100 + column) for column in range(45))
        write(tmp_path / f"dsads/data/a19/p3/s0{piece}.txt", [row])
    right, left = read_dsads(tmp_path)
    assert (right.subject, right.activity) == ("p3", "basketball")
    assert right.samples.values.tolist() == [[109, 110, 111], [209, 210, 211]]
    assert left.samples.column("x").tolist() == [118, 218]
    assert read_dsads(tmp_path, placement="chest")[0].samples.column("x").tolist() == [100, 200]


def test_pebble_is_in_thousandths_of_g(tmp_path):
    write(tmp_path / "pebble/g1/non_walk-ab.csv", ["x,y,z", "0,0,-1000", "0,0,-1000"])
    (one,) = read_pebble(tmp_path)
    assert (one.subject, one.activity) == ("g1", "non_walk")
    assert one.samples.values[0] == pytest.approx([0, 0, -9.807], abs=1e-3)


def test_sphere_keeps_its_gaps_and_ignores_signal_strengths(tmp_path):
    lines = ["t,x,y,z,Kitchen_AP", "0.05,0,0,1,-76.0", "0.1,0,0,1,", "3.0,0,1,0,"]
    write(tmp_path / "sphere/train/00001/acceleration.csv", lines)
    (one,) = read_sphere(tmp_path)
    assert one.samples.t.tolist() == [0.05, 0.1, 3.0]
    assert one.samples.values[2] == pytest.approx([0, 9.807, 0], abs=1e-3)
