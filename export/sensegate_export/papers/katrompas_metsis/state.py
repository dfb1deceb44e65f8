"""Does carrying an LSTM's state from one window to the next help?

The same weights are scored with the state kept and cleared. That favours keeping, for which they
were trained, so each seed also trains a twin whose state is cleared in training too. The two start
from the same weights and see the same batches.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import t as student_t
from sklearn.metrics import average_precision_score
from torch import Tensor

from sensegate_export.networks import Network
from sensegate_export.papers.katrompas_metsis.study import Plan, Study, joined, steps_of
from sensegate_export.papers.katrompas_metsis.training import new_network, train
from sensegate_export.papers.tables import Row, Scores, Table
from sensegate_export.training.lanes import Series
from sensegate_export.training.loop import Schedule, predict

WINDOWS = (10, 40, 200)
EPOCHS = 10
_WIDTH = 32
_UPDATES_AN_EPOCH = 120
_STEPS_AN_UPDATE = 400
_RIVALS = ("cleared", "twin")


class Forgetful(Network):
    """`network`, with its state cleared at the start of each window."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.window = network, network.window

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        windows = x.reshape(-1, self.window, x.shape[2])
        y, *_ = self.network(windows, *self.network.zero_state(len(windows)))
        return y.reshape(len(x), x.shape[1], -1), None


def reproduce(studies: Sequence[Study], seeds: int, out: Path) -> list[Table]:
    """The scores, and the gains from keeping the state. Checkpoints and the plot go to `out`."""
    scores = []
    for study in studies:
        for window in WINDOWS:
            runs = [_compare(study, window, seed, out) for seed in range(seeds)]
            scores.append(Row(f"{study.name}, {window} steps", runs))
    gains = {row.model: gains_of(row.runs) for row in scores}
    _plot(gains).savefig(out / "state.png")
    return [
        _table("state", "PR AUC of `stateful` on the test parts", scores),
        _table(
            "state-gain",
            "PR AUC gained by keeping the state, with its 95% interval",
            [Row(name, [gain]) for name, gain in gains.items()],
        ),
    ]


def gains_of(runs: Sequence[Scores]) -> Scores:
    """The mean lead of `kept` over each rival of the same seed, with Student's 95% interval."""
    gains = {}
    for rival in _RIVALS:
        leads = np.array([run["kept"] - run[rival] for run in runs])
        error = leads.std(ddof=1) / math.sqrt(len(runs)) if len(runs) > 1 else math.nan
        mean, margin = leads.mean(), student_t.ppf(0.975, len(runs) - 1) * error
        gains[f"over_{rival}"] = mean
        gains[f"{rival}_low"], gains[f"{rival}_high"] = mean - margin, mean + margin
    return gains


def _compare(study: Study, window: int, seed: int, out: Path) -> Scores:
    plan = _plan(joined(study.train), window)
    kept, twin = new_network(study, plan, seed), Forgetful(new_network(study, plan, seed))
    for name, network in {"kept": kept, "twin": twin}.items():
        train(network, study, plan, seed, out / f"state-{study.name}-{window}-{name}-seed{seed}")
    networks = {"kept": kept, "cleared": Forgetful(kept), "twin": twin}
    return {name: _pr_auc(network, study) for name, network in networks.items()}


def _pr_auc(network: Network, study: Study) -> float:
    """The mean over the test parts."""
    areas = []
    for recordings in study.tests.values():
        test = [steps_of(recording, study.timing)[1] for recording in recordings]
        scores = np.concatenate(predict(network, [one.x for one in test]))
        areas.append(average_precision_score(joined(test).labels, scores))
    return float(np.mean(areas))


def _plan(whole: Series, window: int) -> Plan:
    """Every window gets the same number of updates, and of steps in each."""
    lanes = _STEPS_AN_UPDATE // window

    def supply(epoch: int, rng: np.random.Generator) -> list[Series]:
        starts = rng.integers(len(whole.x), size=(lanes, 1))
        stretches = (starts + np.arange(_UPDATES_AN_EPOCH * window)) % len(whole.x)
        return [Series(whole.x[steps], whole.labels[steps]) for steps in stretches]

    schedule = Schedule(epochs=EPOCHS, patience=None, lanes=lanes, chunk=window, learning_rate=0.01)
    return Plan("stateful", _WIDTH, window, window, schedule, supply=supply)


def _table(dataset: str, title: str, rows: Sequence[Row]) -> Table:
    return Table(dataset, title, dict.fromkeys(rows[0].runs[0], ".3f"), rows)


def _plot(gains: Mapping[str, Scores]) -> Figure:
    figure = Figure(figsize=(9, 2.8), dpi=90, layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    titles = ("over the same weights, cleared", "over a twin that was trained cleared")
    for panel, rival, title in zip(panels, _RIVALS, titles, strict=True):
        means = [gain[f"over_{rival}"] for gain in gains.values()]
        margins = np.subtract([gain[f"{rival}_high"] for gain in gains.values()], means)
        panel.errorbar(means, list(gains), xerr=margins, fmt="o", capsize=3)
        panel.axvline(0, color="grey", linewidth=0.8)
        panel.set_title(title)
    panels[0].invert_yaxis()
    figure.supxlabel("PR AUC gained by keeping the state, with its 95% interval", size="medium")
    return figure
