"""What the state that is carried from hop to hop does to the model's answers."""

from collections.abc import Sequence

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.playback import Played, play
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Array, Samples
from sensegate.model.bundle import Bundle
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall.curve import share
from sensegate_export.shipped.fall.timing import LATEST, LOOKAHEAD
from sensegate_export.shipped.fall.trials import Trial

_RECURRENT = ("h", "c", "cache")  # the rest of the state is only the front end's recent signal
_CLEARED_EVERY_S = (2, 4, 10)
_ALLOWED = 10  # trials with a false alarm, at which the designs are compared


def cleared_state(bundle: Bundle, trials: Sequence[Trial]) -> list[Figure]:
    """Falls found at equal false alarms by the same weights, with their state kept or cleared."""
    fell = np.array([trial.impact_t is not None for trial in trials])
    figures = []
    for every_s in (None, *_CLEARED_EVERY_S):
        top = _top_scores(bundle, trials, every_s)
        found = top[fell] > np.sort(top[~fell])[-_ALLOWED - 1]
        how = f"cleared every {every_s} s" if every_s else "kept"
        name = f"State {how}: wrist falls found at {_ALLOWED} false alarms"
        figures.append(share(name, int(found.sum()), len(found)))
    return figures


def _top_scores(bundle: Bundle, trials: Sequence[Trial], every_s: float | None) -> Array:
    """Each trial is cleared at its own phase, since staged falls come at much the same time."""
    manifest, hop = bundle.manifest, bundle.manifest.hop
    xs = [onto_grid(t.samples.stamps(), t.samples.select(AXES), manifest)[0][1] for t in trials]
    ends = np.array([len(x) + LOOKAHEAD for x in xs])
    batch = np.full((len(xs), ends.max() + hop, 3), np.nan, np.float32)
    for row, x in zip(batch, xs, strict=True):
        row[: len(x)] = x
    state, top = bundle.zero_state(len(xs)), np.zeros(len(xs))
    for index, start in enumerate(range(0, ends.max(), hop)):
        if every_s:
            due = (index + np.arange(len(xs))) % round(every_s * manifest.rate_hz / hop) == 0
            for pair, rows in zip(manifest.state, state, strict=True):
                rows[due & (pair.input in _RECURRENT)] = 0
        y, _, state = bundle.run(batch[:, start : start + hop].copy(), state)
        top = np.where(start < ends, np.maximum(top, y.max(axis=(1, 2))), top)
    return top


def carried_state(bundle: Bundle, hours: Trial, falls: Sequence[Trial]) -> list[Figure]:
    """The falls, each from a fresh state, and all in one stream that began hours earlier."""
    manifest = bundle.manifest
    parts, impacts = [], []
    for trial in (hours, *falls):
        t, x = onto_grid(trial.samples.stamps(), trial.samples.select(AXES), manifest)[0]
        parts.append(x[: len(x) // manifest.hop * manifest.hop])
        impacts.append(int(t.searchsorted(trial.impact_t or 0.0)))
    streams = {str(index): x for index, x in enumerate(parts[1:])} | {"all": np.concatenate(parts)}
    played = play(
        bundle,
        {
            name: Samples(dict(zip(AXES, x.T, strict=True)), t=0.0, rate_hz=manifest.rate_hz)
            for name, x in streams.items()
        },
    )
    starts = np.cumsum([len(x) for x in parts])[:-1]
    carried = np.array([_peak(played["all"], step) for step in starts + impacts[1:]])
    fresh = np.array([_peak(played[str(index)], step) for index, step in enumerate(impacts[1:])])
    threshold = manifest.detector["thresholds"]["normal"]
    found, found_fresh = (float((scores > threshold).mean()) for scores in (carried, fresh))
    change = float(np.abs(carried - fresh).mean())
    return [
        Figure("After 3 h of state: FallAllD falls found", found, "fresh state", found_fresh),
        Figure("After 3 h of state: mean change of a fall's score", change, lower_is_better=True),
    ]


def _peak(played: Played, step: int) -> float:
    return float(played.y[step - 25 : step + LATEST - LOOKAHEAD].max())
