"""The shadow's process. The daemon starts it as `python -m sensegate.shadow CONFIG`."""

import os
import signal
import sqlite3
import sys
from pathlib import Path

from sensegate.errors import SensegateError
from sensegate.logs import start_logging
from sensegate.pipelines.config import load_config
from sensegate.shadow.runner import serve

if __name__ == "__main__":
    os.nice(10)  # the gateway comes first when they share a core
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        config = load_config(Path(sys.argv[1]))
        start_logging(config.log_format)
        serve(config)
    except (SensegateError, OSError, sqlite3.Error) as error:
        sys.exit(f"shadow: {error}")
    except KeyboardInterrupt:
        pass
