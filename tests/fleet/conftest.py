"""Tests run on the newer NATS. Those marked `both_servers` run on the installed one too."""

import pytest

from tests.fleet.cluster import SERVERS, Cluster
from tests.needs import need

PIPELINES = {
    "fall": {"model": "fall", "silent_after_s": 3600},
    "occupancy": {"model": "occupancy"},
    "brief": {"model": "fall", "silent_after_s": 2},
}


def pytest_configure(config):
    config.addinivalue_line("markers", "both_servers: also run on the installed nats-server")


def pytest_generate_tests(metafunc):
    if "server" in metafunc.fixturenames:
        both = metafunc.definition.get_closest_marker("both_servers")
        names = [*SERVERS] if both else ["newer"]
        metafunc.parametrize("server", names, indirect=True, scope="package")


@pytest.fixture(scope="package")
def server(request):
    need(SERVERS[request.param], f"the {request.param} nats-server: see docs/fleet.md")
    return SERVERS[request.param]


@pytest.fixture(scope="package")
def cluster(tmp_path_factory, server):
    cluster = Cluster(
        tmp_path_factory.mktemp("fleet"), PIPELINES, server, lease_s=2, save_every_s=2
    )
    yield cluster
    cluster.close()


@pytest.fixture
def fleet(cluster):
    """Three nodes and two workers, whatever the test before has done to them."""
    cluster.run(workers=2)
    yield cluster
    cluster.close_clients()
    for worker in cluster.started:
        assert "Traceback" not in worker.log, worker.log
