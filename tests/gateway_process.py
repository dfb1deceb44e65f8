"""`sensegate run` as a real process, for tests."""

import os
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import yaml

from tests.broker import PATIENCE_S, until
from tests.command import SENSEGATE


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def notifiers(config):
    """The ids of the notify processes that gateways with this config have started."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if b"\0notify\0%s\0--gateway-pid\0" % bytes(config) in command.read_bytes():
                found.append(int(command.parent.name))
    return found


class Gateway:
    def __init__(self, folder, command=None):
        folder.mkdir()
        self._command = [*(command or SENSEGATE), "run"]
        self.config, self.state = folder / "gateway.yaml", folder / "state"
        self._log, self.process = folder / "log", None
        self._log.touch()

    def configure(self, port, pipelines=None, **settings):
        mqtt = {"host": "127.0.0.1", "port": port} | settings.pop("mqtt", {})
        pipelines = pipelines or {"fall": {"model": "fall"}}
        document = {"mqtt": mqtt, "state_dir": "state", "pipelines": pipelines, **settings}
        self.config.write_text(yaml.safe_dump(document))
        return self

    @property
    def log(self):
        return self._log.read_text()

    def start(self, wait=True, **options):
        before = self.log.count("online at")
        with self._log.open("a") as log:
            self.process = subprocess.Popen([*self._command, self.config], stderr=log, **options)
        if wait:
            self.logs("online at", before + 1)
        return self

    def logs(self, words, times=1):
        until(lambda: self.log.count(words) >= times or self.process.poll() is not None, words)
        assert self.log.count(words) >= times, self.log

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE_S) == 0, self.log
        assert "Traceback" not in self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        """Also ends notify, which would outlive a killed gateway."""
        self.kill()
        for pid in notifiers(self.config):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
