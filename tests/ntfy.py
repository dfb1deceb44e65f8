"""A real ntfy server on loopback, and a phone that reads it and taps its buttons."""

import json
import os
import subprocess

import requests

from tests.broker import PATIENCE_S, free_port, listening, until


class Ntfy:
    def __init__(self, program, folder):
        folder.mkdir()
        self.program, self.folder, self.port = program, folder, free_port()
        self.address, self.login = f"http://127.0.0.1:{self.port}", None
        self.settings = {
            "listen-http": f"127.0.0.1:{self.port}",
            "cache-file": str(folder / "cache.db"),
            # The tests' phones ask far more often than real ones.
            "visitor-request-limit-exempt-hosts": "127.0.0.1",
        }

    def start(self):
        config = self.folder / "server.yml"
        config.write_text(json.dumps(self.settings))
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([self.program, "serve", "-c", config], stderr=log)
        until(lambda: listening(self.port) or self.process.poll() is not None, "ntfy")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()

    def manage(self, *arguments, **variables):
        """Such as `user add`."""
        command = [self.program, arguments[0], "-c", self.folder / "server.yml", *arguments[1:]]
        subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)

    def url(self, topic, login=""):
        """For Apprise."""
        return f"ntfy://{login}127.0.0.1:{self.port}/{topic}"

    def messages(self, topic, title=""):
        url = f"{self.address}/{topic}/json?poll=1"
        answer = requests.get(url, auth=self.login, timeout=PATIENCE_S)
        answer.raise_for_status()
        messages = map(json.loads, answer.text.splitlines())
        return [each for each in messages if title in each.get("title", "")]

    def awaits(self, topic, title):
        """The first message with these words in its title."""
        return until(lambda: self.messages(topic, title), f"{title!r} on {topic}")[0]

    def tap(self, message, label):
        """As the app does: the button's own request, with no login."""
        (button,) = [each for each in message["actions"] if each["label"] == label]
        assert button["action"] == "http" and button["url"].startswith(f"{self.address}/")
        method, headers = button.get("method", "POST"), button.get("headers")
        return requests.request(
            method, button["url"], data=button["body"], headers=headers, timeout=PATIENCE_S
        )
