"""The supervisor, with real processes. Each child listens on a port while it lives."""

import subprocess
import sys
from contextlib import closing

import pytest

from sensegate.gateway import children as module
from sensegate.gateway.children import Children, Program
from tests.broker import free_port, listening, until

SERVER = """
import os, signal, socket, sys
if sys.argv[3:]:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
print(os.getpid(), file=open(sys.argv[2], "a"), flush=True)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    server.accept()[0].close()
"""


class Server:
    def __init__(self, starts, *options):
        self.port, self._starts = free_port(), starts
        self.argv = [sys.executable, "-Sc", SERVER, str(self.port), str(starts), *options]

    def pids(self):
        return self._starts.read_text().split() if self._starts.exists() else []


@pytest.fixture
def children():
    with closing(Children()) as children:
        yield children


def supervise_until(children, condition):
    return until(lambda: children.supervise() or condition())


def test_a_failing_child_is_reported_and_restarted_ever_more_slowly_until_it_is_steady(
    children, tmp_path, caplog, monkeypatch
):
    mended = tmp_path / "mended"
    children.run({"bridge": Program(["sh", "-c", 'test -e "$0" && exec sleep 600', mended])})
    supervise_until(children, lambda: len(caplog.messages) == 3)
    assert children.problems == ["bridge ended with exit code 1"]
    assert [line.split()[-2] for line in caplog.messages] == ["0.25", "0.5", "1"]
    mended.touch()
    monkeypatch.setattr(module, "STEADY_S", 0.1)
    supervise_until(children, lambda: not children.problems)


def test_a_missing_program_is_a_problem_and_not_a_crash(children, tmp_path):
    children.run({"bridge": Program([tmp_path / "absent"])})
    assert "bridge can't be started" in children.problems[0]


def test_a_reload_restarts_only_what_changed_and_ends_what_was_removed(children, tmp_path):
    same, changed, removed = (Server(tmp_path / name) for name in "abc")
    before = {"same": same, "changed": changed, "removed": removed}
    children.run({name: Program(server.argv, 1) for name, server in before.items()})
    until(lambda: all(listening(server.port) for server in before.values()))
    children.run({"same": Program(same.argv, 1), "changed": Program(changed.argv, 2)})
    supervise_until(children, lambda: len(changed.pids()) == 2 and not listening(removed.port))
    assert len(same.pids()) == 1
    assert children.problems == []


def test_a_child_that_ignores_sigterm_is_killed(children, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "GRACE_S", 0.1)
    server = Server(tmp_path / "starts", "stubborn")
    children.run({"server": Program(server.argv)})
    until(lambda: listening(server.port))
    children.close()
    assert not listening(server.port)


def test_no_child_outlives_a_killed_daemon(tmp_path):
    server = Server(tmp_path / "starts")
    script = (
        "import sys; from sensegate.gateway.children import *\n"
        "children = Children(); children.run({'server': Program(sys.argv[1:])}); input()"
    )
    command = [sys.executable, "-c", script, *server.argv]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as daemon:
        until(lambda: listening(server.port))
        daemon.kill()
    until(lambda: not listening(server.port))
