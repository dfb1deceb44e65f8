"""The split of the people into training, validation and test, and the model's timing."""

from sensegate.model.manifest import Timing

# 20 Hz, so that fast and slow devices give the model nearly the same frequencies.
TIMING = Timing(rate_hz=20.0, min_rate_hz=15.0, gravity=True)

TEST = ("4", "8", "12", "16", "20", "24")
VALIDATION = ("2", "6", "10", "14", "18")
TRAIN = tuple(str(code) for code in range(1, 25) if str(code) not in TEST + VALIDATION)
