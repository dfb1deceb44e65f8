import base64
import json
import re

import numpy as np
import pytest
from msgspec.structs import replace

from sensegate.core.detectors import configure
from sensegate.core.samples import Samples
from sensegate.errors import SensegateError
from sensegate_export.datasets.recording import Recording
from sensegate_export.evaluation import metrics
from sensegate_export.evaluation.events import episodes, event_scores, match_events
from sensegate_export.evaluation.mistakes import worst_mistakes
from sensegate_export.evaluation.report import write_report
from sensegate_export.evaluation.run import run_engine
from sensegate_export.evaluation.scoring import scores
from sensegate_export.evaluation.thresholds import at_threshold, redetect, tune
from tests.toy import toy

NAN = np.nan


def level(*spans, steps=360):
    """Zero, but for each `(start, end, value)`."""
    values = np.zeros(steps)
    for start, end, value in spans:
        values[start:end] = value
    return values


def echoed(labels, task="binary", name="r", **channels):
    """A run at 1 Hz of a model whose answers are its input."""
    bundle = toy(channels=tuple(channels), task=task, rate_hz=1.0, hop=1, resampling="hold")
    samples = Samples(channels, t=0, rate_hz=1)
    return run_engine(bundle, [Recording(name, "s", samples, labels)])


@pytest.fixture(scope="module")
def run():
    """One episode found 3 s late, one missed, a false alarm, and an alarm with no label."""
    labels = level((20, 40, 1), (100, 110, 1), (300, 360, NAN))
    a = level((23, 40, 0.9), (100, 110, 0.3), (200, 204, 0.7), (320, 330, 1))
    return echoed(labels, name="<script>$x^$.csv", a=a)


def test_binary_scores_match_a_count_by_hand():
    labels, y = np.array([1, 1, 1, 0, 0, NAN]), np.array([0.9, 0.6, 0.2, 0.7, 0.1, 1])
    wanted = dict.fromkeys(["precision", "recall", "f1", "roc_auc"], 2 / 3)
    wanted |= {"accuracy": 3 / 5, "pr_auc": (1 + 2 / 3 + 3 / 4) / 3}
    assert metrics.binary_scores(labels, y) == pytest.approx(wanted)
    assert metrics.best_threshold(labels, y) == 0.2


def test_a_score_that_the_labels_cannot_give_is_not_made_up():
    found = metrics.binary_scores(np.zeros(3), np.zeros(3))
    assert [name for name, value in found.items() if not np.isnan(value)] == ["accuracy"]


def test_multiclass_and_regression_scores_match_a_count_by_hand():
    found = metrics.multiclass_scores(np.array([0, 0, 0, 1]), np.eye(3)[[0, 0, 1, 1]])
    wanted = {"accuracy": 3 / 4, "balanced_accuracy": 5 / 6, "macro_f1": (4 / 5 + 2 / 3) / 2}
    assert found == pytest.approx(wanted)
    found = metrics.regression_scores(np.array([0, 10, NAN]), np.array([1, 7, 99]))
    assert found == pytest.approx({"mae": 2, "rmse": 5**0.5, "bias": -1, "r2": 0.8})


def test_episodes_are_runs_and_near_ones_join():
    t, active = np.arange(9.0), np.array([1, 1, 0, 1, 0, 0, 0, NAN, 1])
    assert episodes(t, active).tolist() == [[0, 1], [3, 3], [8, 8]]
    assert episodes(t, active, join_s=2.5).tolist() == [[0, 3], [8, 8]]


def test_an_alarm_answers_one_episode_and_a_repeat_is_not_false():
    truth = [[10, 12], [13, 14], [50, 51]]
    found = match_events(truth, [5, 12.5, 49, 52], tolerance_s=1, decided=[6, 14, 52, 53])
    np.testing.assert_array_equal(found.delays_s, [4, NAN, 2])
    totals = event_scores([found], hours=0.5)
    assert (totals["found"], totals["repeats"], totals["false_alarms_per_hour"]) == (2, 1, 2)


def test_a_run_is_scored_on_the_engines_events_and_only_where_labelled(run):
    found = scores(run)
    wanted = {"episodes": 2, "found": 1, "false_alarms": 1, "false_alarms_per_hour": 12}
    wanted |= {"delay_median_s": 3, "recall": 17 / 30, "precision": 17 / 21}
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)


def test_an_episode_that_an_unbroken_state_covers_is_told_from_one_that_is_lost():
    labels = level((20, 40, 1), (60, 80, 1), (200, 220, 1))
    found = scores(echoed(labels, a=level((20, 80, 1))))
    assert (found["episodes"], found["found"], found["still_on"]) == (3, 1, 1)


def test_other_thresholds_are_tried_without_running_the_model(run):
    assert redetect(run, {}).items() <= scores(run).items()
    low, high = (redetect(run, at_threshold(run.manifest, each)) for each in (0.2, 0.8))
    assert (low["found"], low["false_alarms"], high["found"], high["false_alarms"]) == (2, 1, 1, 0)


def test_tuning_finds_the_weak_episode_and_outwaits_the_blip(run):
    settings = tune(run)
    assert settings["on_dwell_s"] == 5
    found = redetect(run, settings)
    assert (found["found"], found["false_alarms"]) == (2, 0)


def test_a_tuned_fall_detector_still_obeys_its_sensitivity():
    bundle = toy(channels=("x", "y", "z"), task="regression")
    z = level((100, 110, 0.3))
    samples = Samples({"x": z, "y": z, "z": z}, t=0, rate_hz=25)
    run = run_engine(bundle, [Recording("r", "s", samples, np.sign(z))])
    bundle.manifest = replace(bundle.manifest, task="binary", detector={"kind": "fall"})
    tuned = replace(bundle.manifest, detector=tune(run))
    high, normal, low = (
        configure(tuned, {"sensitivity": each})[2].alarm_above for each in ("high", "normal", "low")
    )
    assert high < normal <= 0.3 < low


def test_the_worst_mistakes_come_first(run):
    assert [(each.t, each.steps) for each in worst_mistakes(run)] == [(100, 10), (20, 3), (200, 4)]


def test_the_report_stands_alone_and_a_name_stays_text(run, tmp_path):
    measured = write_report(run, "<b>mine</b>", tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "scores.json").read_text()) == measured
    assert not re.search("<script|<b>|http:|https:", re.sub(r'base64,[^"]*', "", page))
    assert "&lt;script&gt;$x^$.csv</td><td>100.00 s</td><td>missed alarm" in page
    pictures = re.findall(r'src="data:image/png;base64,([^"]*)"', page)
    assert len(pictures) == page.count("src=") == 4
    assert base64.b64decode(pictures[0]) == (tmp_path / "threshold.png").read_bytes()


@pytest.mark.parametrize(
    ("task", "figure", "caption"),
    [
        ("multiclass", "confusion.png", "b taken for $a^$"),
        ("regression", "errors.png", "0.75 for 1"),
    ],
)
def test_each_task_has_its_own_figure(tmp_path, task, figure, caption):
    labels = level((100, 200, 1))
    wrong = level((150, 151, 0.75))
    a = 1 - labels + wrong if task == "multiclass" else labels - wrong / 3
    write_report(echoed(labels, task, **{"$a^$": a, "b": labels - wrong}), "mine", tmp_path)
    assert {path.name for path in tmp_path.glob("*.png")} == {figure, "mistake-1.png"}
    assert f"r at 150.00 s: {caption}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_recording_that_the_engine_cannot_use_is_not_scored_as_quiet():
    bundle, zeros = toy(channels=("co2",), task="regression"), np.zeros(200)
    with pytest.raises(SensegateError, match="no numbers for 'co2', only for 'a'"):
        run_engine(bundle, [Recording("r", "s", Samples({"a": zeros}, t=0, rate_hz=25), zeros)])
    with pytest.raises(SensegateError, match=r"no labelled sample.*and its unit"):
        run_engine(bundle, [Recording("r", "s", Samples({"co2": zeros}, t=0, rate_hz=25), zeros)])
