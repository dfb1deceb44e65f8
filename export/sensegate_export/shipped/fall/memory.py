"""What the state that is carried from hop to hop does to the model's answers."""

from collections.abc import Sequence

import numpy as np

from sensegate.core.channels import AXES
from sensegate.core.playback import Played, play
from sensegate.core.resampling import onto_grid
from sensegate.core.samples import Samples
from sensegate.model.bundle import Bundle
from sensegate_export.shipped import Figure
from sensegate_export.shipped.fall.timing import LATEST, LOOKAHEAD
from sensegate_export.shipped.fall.trials import Trial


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
