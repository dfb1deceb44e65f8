import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.broker import Mosquitto, find_mosquitto
from tests.gateway_process import Gateway
from tests.needs import need
from tests.ntfy import Ntfy

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

OUTSIDE = {"data", "mosquitto", "gateway", "ntfy"}


def pytest_itemcollected(item):
    if OUTSIDE.intersection(item.fixturenames):
        item.add_marker(pytest.mark.outside)


@pytest.fixture(scope="session")
def data():
    """The folder of unpacked public recordings."""
    folder = Path(os.environ.get("SENSEGATE_DATA", Path(__file__).parents[1] / "data"))
    need(folder.is_dir(), "the public recordings: set SENSEGATE_DATA (see docs/datasets.md)")
    return folder.resolve()


@pytest.fixture
def mosquitto(tmp_path):
    """A real broker on a free loopback port."""
    program = find_mosquitto()
    need(program, "Mosquitto")
    broker = Mosquitto(program, tmp_path / "mosquitto")
    broker.start()
    yield broker
    broker.close()


@pytest.fixture
def ntfy(tmp_path):
    """A real ntfy server on a free loopback port."""
    program = shutil.which("ntfy")
    need(program, "the ntfy server, from conda-forge")
    server = Ntfy(program, tmp_path / "ntfy")
    server.start()
    yield server
    server.stop()


@pytest.fixture
def gateway(tmp_path):
    """The daemon, to configure and start."""
    gateway = Gateway(tmp_path / "gateway")
    yield gateway
    gateway.close()
