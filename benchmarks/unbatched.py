"""What a model call for each device costs, beside one call for all.

python benchmarks/unbatched.py fall
"""

import sys
import time

import numpy as np

from sensegate.core.table import MAX_BATCH
from sensegate.formats.model_file import load_model

SECONDS = 2.0


def microseconds_a_hop(bundle, batch):
    x = np.ones((batch, bundle.manifest.hop, len(bundle.manifest.features)), np.float32)
    state, hops, began = bundle.zero_state(batch), 0, time.process_time()
    while (spent := time.process_time() - began) < SECONDS:
        state, hops = bundle.run(x, state).state, hops + batch
    return spent / hops * 1e6


if __name__ == "__main__":
    bundle = load_model(sys.argv[1])
    alone, together = (microseconds_a_hop(bundle, batch) for batch in (1, MAX_BATCH))
    print(f"CPU a hop: {alone:.0f} µs alone, {together:.0f} µs in a batch of {MAX_BATCH}")
    print(f"A call for each device costs {alone / together:.1f} times as much")
