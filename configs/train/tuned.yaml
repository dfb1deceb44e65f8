# The shipped fall model, fine-tuned on the answered alarms that `sensegate examples` writes.
name: tuned
from: fall
data: {folder: examples}
