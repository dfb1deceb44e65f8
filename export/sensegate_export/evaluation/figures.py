"""The report's pictures."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensegate.core.samples import Array
from sensegate.model.bundle import Tensor
from sensegate_export.evaluation.metrics import confusion
from sensegate_export.evaluation.mistakes import Mistake
from sensegate_export.evaluation.run import Evaluation
from sensegate_export.evaluation.scoring import threshold

STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "text.parse_math": False,  # a `$` in a user's label is text
}

_WIDTH = 8.0  # inches
_MAX_SHOWN = 6  # features in one plot
_MAX_NUMBERED = 15  # classes whose cells have room for a number


def threshold_curve(rows: Mapping[float, Mapping[str, float]], chosen: float) -> Figure:
    """`rows` holds the sample scores, and the event scores if any, at each threshold."""
    panels = {
        "Samples": {"precision": "precision", "recall": "recall", "f1": "F1"},
        "Episodes found": {"event_recall": "found"},
        "False alarms an hour": {"false_alarms_per_hour": "false alarms"},
    }
    panels = {title: lines for title, lines in panels.items() if set(lines) <= set(rows[chosen])}
    figure = Figure((_WIDTH, 2.7))
    for index, (title, lines) in enumerate(panels.items()):
        axes = figure.add_subplot(1, len(panels), index + 1, title=title, xlabel="threshold")
        for key, name in lines.items():
            axes.plot(
                list(rows), [row[key] for row in rows.values()], ".-", label=name, clip_on=False
            )
        axes.axvline(chosen, color="0.5", linestyle=":")
        axes.set(xlim=(0, 1), ylim=(0, max(axes.get_ylim()[1], 0.1) if index == 2 else 1.02))
    figure.axes[0].legend()
    return figure


def confusion_matrix(run: Evaluation) -> Figure:
    labels, y = run.known()
    names = [name[:24] for name in run.manifest.outputs]
    counts = confusion(labels, y.argmax(axis=1), len(names))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure((_WIDTH, min(2 + 0.4 * len(names), 9)))
    axes = figure.add_subplot(xlabel="answer", ylabel="label")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)
    if len(names) <= _MAX_NUMBERED:
        for row, column in np.argwhere(counts):
            share = shares[row, column]
            colour = "white" if share > 0.5 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", color=colour)
    return figure


def agreement(run: Evaluation) -> Figure:
    labels, y = run.known()
    shown = slice(None, None, len(labels) // 5000 + 1)
    figure = Figure((_WIDTH, 3.2))
    left = figure.add_subplot(1, 2, 1, xlabel="label", ylabel="answer")
    left.plot(labels[shown], y[shown, 0], ".", markersize=3, alpha=0.4)
    left.axline((labels[0], labels[0]), slope=1, color="0.5", linestyle=":")
    right = figure.add_subplot(1, 2, 2, xlabel="answer − label", ylabel="steps")
    right.hist(y[:, 0] - labels, bins=50)
    return figure


def mistake_plot(run: Evaluation, mistake: Mistake, attended: tuple[Array, Tensor]) -> Figure:
    """The input, the answer beside the label, and the attention, around one wrong step."""
    manifest, each = run.manifest, mistake.answered
    reach_s = (1.5 * manifest.window + manifest.lookahead) / manifest.rate_hz
    unit, unit_s = ("minutes", 60) if reach_s > 300 else ("seconds", 1)
    near = np.abs(each.played.t - mistake.t) <= reach_s
    t = (each.played.t[near] - mistake.t) / unit_s
    heights = [3, 3, 2] if len(attended[0]) else [3, 3]
    figure = Figure((_WIDTH, 0.45 * sum(heights)))
    rows = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    _inputs(rows[0], t, each.x[near], run)
    _answers(rows[1], t, each.played.y[near], each.labels[near], run, mistake)
    if len(attended[0]):
        rows[2].fill_between(
            (attended[0] - mistake.t) / unit_s, attended[1], color="C4", step="mid"
        )
        rows[2].set(ylabel="attention", ylim=(0, None))
    for axes in rows:
        axes.axvline(0, color="0.5", linestyle=":")
    rows[-1].set_xlabel(f"{unit} from the mistake")
    figure.align_ylabels()
    return figure


def _inputs(axes: Axes, t: Array, x: Tensor, run: Evaluation) -> None:
    features = run.manifest.features[:_MAX_SHOWN]
    x = np.ma.masked_invalid(x[:, : len(features)])
    units = {feature.unit for feature in features}
    if len(units) > 1:
        x = (x - x.min(axis=0)) / np.ma.maximum(x.max(axis=0) - x.min(axis=0), 1e-9)
    axes.plot(t, x, linewidth=1)
    axes.set_ylabel("input, scaled" if len(units) > 1 else units.pop()[:16] or "input")
    _legend(axes, [feature.name for feature in features])


def _answers(
    axes: Axes, t: Array, y: Tensor, labels: Array, run: Evaluation, mistake: Mistake
) -> None:
    manifest, each = run.manifest, mistake.answered
    if manifest.task == "multiclass":
        true, chosen = int(each.labels[mistake.step]), int(each.played.y[mistake.step].argmax())
        axes.plot(t, y[:, [true, chosen]])
        labels = np.where(np.isnan(labels), np.nan, labels == true)
        names = [
            manifest.outputs[true],
            manifest.outputs[chosen],
            f"label: {manifest.outputs[true]}",
        ]
    else:
        axes.plot(t, y[:, -1 if manifest.task == "binary" else 0])
        names = ["answer", "label"]
    axes.plot(t, labels, color="black", linewidth=1, drawstyle="steps-mid")
    if manifest.task == "binary":
        axes.axhline(threshold(manifest), color="0.5", linestyle="--", linewidth=1)
        names.append("threshold")
    if manifest.task != "regression":
        axes.set(ylabel="probability", ylim=(-0.05, 1.05))
    _legend(axes, names)


def _legend(axes: Axes, names: Sequence[str]) -> None:
    short = [name[:24] for name in names]
    axes.legend(list(axes.lines), short, loc="center left", bbox_to_anchor=(1, 0.5))
