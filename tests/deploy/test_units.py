import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sensegate.pipelines.config import build_engines, load_config
from tests.needs import need

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("unit", sorted(DEPLOY.rglob("*.service")), ids=lambda path: path.name)
def test_systemd_accepts_the_unit(tmp_path, unit):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    installed = tmp_path / unit.name
    installed.write_text(unit.read_text().replace("/opt/sensegate", sys.prefix))
    done = subprocess.run(["systemd-analyze", "verify", installed], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr


def test_the_gateway_waits_for_neither_the_internet_nor_the_time():
    texts = (DEPLOY / "systemd/sensegate.service", DEPLOY.parent / "docs/deploy.md")
    for name in ("time-sync", "time-wait-sync", "network-online"):
        assert not any(name in path.read_text() for path in texts)


@pytest.mark.parametrize("name", ["gateway.yaml", "container/gateway.yaml"])
def test_the_deployed_configs_load(name):
    config = load_config(DEPLOY / name)
    assert config.state_dir == Path("/var/lib/sensegate")
    assert set(build_engines(config)) == {"fall", "occupancy"}
