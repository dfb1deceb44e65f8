"""The fall model's grid, and when it must answer. Sizes are in steps."""

from sensegate.model.manifest import Timing

TIMING = Timing(rate_hz=25, max_gap_s=4, silent_after_s=30, min_rate_hz=15, gravity=True)

MOMENT = 5  # steps that the LSTM takes as one, so that an impact lies 12 back and not 60
HOP = 10
WINDOW = 240
LOOKAHEAD = 60

# How long after an impact the score should be high.
EARLIEST, LATEST = 55, 210
LOOK_BACK_S = 6.6  # the same for the detector, whose times lie LOOKAHEAD behind, with a margin
