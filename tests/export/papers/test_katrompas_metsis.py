import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from sensegate_export.papers.katrompas_metsis import occupancy, smartfall
from sensegate_export.papers.katrompas_metsis.gaits import WearersFrame
from sensegate_export.papers.katrompas_metsis.study import at_paper_size, joined, varied
from sensegate_export.papers.katrompas_metsis.training import cautious_threshold
from sensegate_export.training.lanes import Series


def test_a_threshold_leaves_one_half_only_for_a_clear_gain():
    labels = np.repeat([0.0, 1.0, 0.0, 1.0], [500, 500, 9, 50])

    def threshold(doubtful):
        scores = np.repeat([0.01, 0.99, 0.99, 0.32, 0.99], [500, 500, 9, doubtful, 50 - doubtful])
        return cautious_threshold(labels, scores)

    assert threshold(doubtful=2) == 0.5
    assert threshold(doubtful=50) == 0.3


def test_falls_are_scored_by_event():
    labels, scores = np.zeros((2, 1000))
    for start in (100, 300, 500):
        labels[start : start + 25] = 1
    scores[105:120] = 1  # found
    scores[300:305] = 1  # too brief, so missed
    scores[500:525] = 1  # found
    scores[700:720] = scores[800:820] = 1  # two false alarms, in one of four stretches
    assert smartfall.fall_scores(labels, scores, 0.5) == pytest.approx(
        {
            "event_accuracy": 5 / 7,
            "event_precision": 2 / 4,
            "event_recall": 2 / 3,
            "missed": 1,
            "false_alarms": 2,
        }
    )


def test_varied_pieces_keep_each_step_with_its_label():
    steps = np.arange(100.0)[:, None]
    supply = varied(Series(steps, steps), 30, lambda x, rng: -x)
    pieces = supply(0, np.random.default_rng(0))
    assert max(len(piece.x) for piece in pieces) <= 30
    assert np.array_equal(joined(pieces).x, -joined(pieces).labels)
    assert sorted(joined(pieces).labels) == sorted(steps)


@pytest.mark.parametrize(("module", "rows"), [(smartfall, 34_000), (occupancy, 8_143)])
def test_the_training_file_is_split_and_the_papers_networks_follow_algorithm_1(data, module, rows):
    study = module.load(data)
    (train,) = study.train
    assert len(train.x) + len(joined(study.validation).x) == rows
    for plan in study.plans[:4]:
        assert (plan.schedule.lanes, plan.schedule.shuffle, plan.supply) == (1, False, None)
        assert plan.schedule.chunk == plan.window == plan.hop


def test_paper_sizes_are_those_of_figure_3(data):
    *_, combined, streaming = occupancy.load(data).plans
    combined = at_paper_size(combined)
    assert (combined.hidden, combined.window, combined.schedule.epochs) == (256, 40, 35)
    assert at_paper_size(streaming) == streaming


def test_the_wearers_frame_is_the_same_however_the_phone_lies():
    x = np.random.default_rng(0).normal((0, 9.8, 0), 3, (200, 3))
    turned = Rotation.from_rotvec((2.0, -1.0, 0.5)).apply(x)
    front = WearersFrame()
    z, *_ = front(torch.tensor(np.stack((x, turned))).float(), *front.zero_state(2))
    assert z.std(dim=1).min() > 0.1
    np.testing.assert_allclose(z[0], z[1], atol=1e-3)
