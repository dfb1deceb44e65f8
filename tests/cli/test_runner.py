import gzip

import numpy as np
import pytest
from sklearn.neural_network import MLPRegressor

from sensegate.cli.runner import command
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate.formats.recordings import write_csv
from sensegate_export.datasets.runs import read_rikluost, read_stryder
from sensegate_export.papers.runner import Gait, parse_pace, steady_stretches
from tests.command import sensegate
from tests.formats.recordings.files import steady, tcx

SPEED = np.linspace(2.5, 4.0, 1800)
CADENCE = 140 + 12 * SPEED  # 180 at 5:00 a kilometre


def run(every_s=1, **channels):
    return Samples(channels, t=1.8e9, rate_hz=1.0)[::every_s]


@pytest.fixture
def ask(tmp_path, capsys):
    def answer(*runs, paces=("5:00",), plot="runner.png"):
        files = [tmp_path / f"{index}.csv" for index in range(len(runs))]
        for path, samples in zip(files, runs, strict=True):
            write_csv(path, samples)
        command(files, list(paces), tmp_path / plot)
        return capsys.readouterr()

    return answer


@pytest.mark.parametrize(
    "samples",
    [
        run(speed=SPEED, cadence=CADENCE),
        run(every_s=7, speed=SPEED, cadence=CADENCE),
        run(stride=60 * SPEED / CADENCE, cadence=CADENCE),
        run(
            speed=np.r_[[1.7] * 600, SPEED, [0] * 300],
            cadence=np.r_[[138] * 600, CADENCE, [0] * 300],
        ),
    ],
    ids=["plain", "sparse", "no speed", "a walk and a rest"],
)
def test_the_answer_is_the_runners_own(ask, tmp_path, samples):
    out, err = ask(samples)
    assert "5:00 /km: cadence 180 steps a minute (usually 180 to 180), stride 1.11 m a step" in out
    assert "Warning" not in err
    assert (tmp_path / "runner.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("pace", ["3:30", "8:00"])
def test_a_pace_outside_the_range_seen_is_flagged(ask, pace):
    out, err = ask(run(speed=SPEED, cadence=CADENCE), paces=[pace])
    assert "(extrapolated)" in out
    assert f"Warning: {pace} /km is outside the range seen, 4:12 to 6:36 /km" in err


def test_a_folder_gives_its_runs_and_names_what_it_leaves_out(tmp_path, capsys):
    (runs := tmp_path / "export" / "activities").mkdir(parents=True)
    write_csv(runs / "1.csv", run(speed=SPEED, cadence=CADENCE))
    (runs / "2.tcx.gz").write_bytes(gzip.compress(tcx(steady(300, cadence=88))))
    (runs / "3.tcx").write_bytes(tcx(steady(), sport="Biking"))
    (runs.parent / "profile.csv").write_text("name,city\nAnn,Oslo\n")
    (runs.parent / "photo.jpg").write_bytes(b"\xff\xd8\xff")
    command([runs.parent], ["5:00"], tmp_path / "runner.png")
    out, err = capsys.readouterr()
    assert "in 2 runs" in out and "5:00 /km: cadence 180" in out
    assert "3.tcx has no run or walk" in err and "profile.csv" in err and "photo" not in err
    with pytest.raises(SensegateError, match="holds no FIT, TCX, GPX or CSV file of a run"):
        (empty := tmp_path / "empty").mkdir()
        command([empty], None, tmp_path / "runner.png")


def test_one_speed_gives_no_slope(ask):
    cadence = np.linspace(168, 172, 600)
    treadmill = run(speed=3 + (cadence - 170) / 1e4, cadence=cadence)
    assert "5:33 /km: cadence 170" in ask(treadmill, paces=[]).out
    assert "4:00 /km: cadence 170" in ask(treadmill, paces=["4:00"]).out


def test_a_run_without_cadence_is_left_out_by_name(ask):
    out, err = ask(run(speed=SPEED, cadence=CADENCE), run(speed=SPEED))
    assert "in 1 run," in out
    assert "1.csv: it has no cadence" in err


def test_too_little_running_is_refused(ask):
    with pytest.raises(SensegateError, match=r"needs 3 minutes .* have 2$"):
        ask(run(speed=SPEED[:120], cadence=CADENCE[:120]))


def test_the_plot_never_replaces_a_run(ask):
    with pytest.raises(SensegateError, match="--plot must end in"):
        ask(run(speed=SPEED, cadence=CADENCE), plot="0.csv")


@pytest.mark.parametrize(
    ("text", "pace_s"), [("5:00", 300), ("5", 300), ("04:45 min/KM", 285), ("8:03/mi", 300.1)]
)
def test_paces_are_read(text, pace_s):
    assert parse_pace(text) == pytest.approx(pace_s, abs=0.05)


@pytest.mark.parametrize("text", ["5.30", "5:75", "300", "0:00", "25:00", "fast", ""])
def test_unclear_paces_are_refused(text):
    with pytest.raises(SensegateError, match="pace"):
        parse_pace(text)


def test_real_runs_from_the_command_line(data, tmp_path):
    files = sorted((data / "runs-stryder").rglob("*.csv"))
    done = sensegate("runner", *files, "--pace", "5:00", cwd=tmp_path)
    assert "cadence 186 steps a minute (usually 184 to 188), stride 1.08 m" in done.stdout
    assert (tmp_path / "runner.png").exists()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("read", [read_rikluost, read_stryder])
def test_the_line_is_as_good_as_a_network_on_other_runs(data, read):
    runs = [steady_stretches(run.samples) for run in read(data)]
    errors = []
    for fold in range(4):
        gait = Gait.fitted(np.concatenate([run for i, run in enumerate(runs) if i % 4 != fold]))
        speed, cadence = np.concatenate(runs[fold::4]).T
        known, asked = (
            (v[:, None] - gait.speed.mean()) / gait.speed.std() for v in (gait.speed, speed)
        )
        usual = gait.cadence.mean()
        network = MLPRegressor(hidden_layer_sizes=16, solver="lbfgs", max_iter=100, random_state=0)
        offsets = network.fit(known, gait.cadence - usual).predict(asked)
        answers = np.broadcast_arrays(gait.cadence_at(1000 / speed), usual + offsets, usual)
        errors.append(np.abs(answers - cadence))
    line, mlp, mean = np.hstack(errors).mean(axis=1)
    print(f"\n{read.__name__}: line {line:.2f}, network {mlp:.2f}, mean cadence {mean:.2f}")
    assert line < min(1.03 * mlp, mean)
