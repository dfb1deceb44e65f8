"""Check many seeded histories of bad links, pauses and crashes, for the gateway and a partition.

Run from the top of the checkout: python -m benchmarks.links
"""

import argparse
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

from tests import link_histories


def check(seed):
    """What a history breaks, if anything. Even seeds are the gateway's."""
    try:
        if seed % 2:
            link_histories.check_partition(seed)
        else:
            with tempfile.TemporaryDirectory() as folder:
                link_histories.check_gateway(seed, Path(folder))
    except AssertionError as error:
        return f"seed {seed}, with {link_histories.history(seed).troubles}: {str(error)[:200]}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--processes", type=int, help="default: one for each core")
    options, began = parser.parse_args(), time.monotonic()
    seeds = range(options.first, options.first + options.histories)
    with Pool(options.processes) as pool:
        failures = [failure for failure in pool.imap(check, seeds, 20) if failure]
    print(*failures, sep="\n")
    print(f"{len(failures)} of {len(seeds)} histories failed, in {time.monotonic() - began:.0f} s")
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
