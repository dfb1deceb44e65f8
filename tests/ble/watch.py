"""The Bangle.js app, running in Node."""

import json
import shutil
import subprocess
from pathlib import Path

from sensegate.ble import bangle
from sensegate.core.channels import GRAVITY

APP = Path(bangle.__file__).with_name("sensegate.app.js")
NODE = shutil.which("node")


class Watch:
    """`espruino.js` lists the actions. After each call, `now` is what the watch shows and holds."""

    def __init__(self, files=None):
        program = [NODE, Path(__file__).with_name("espruino.js"), APP, json.dumps(files or {})]
        self.process = subprocess.Popen(
            program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.do()

    def do(self, *actions):
        """Gives what the watch wrote to Bluetooth."""
        print(json.dumps(actions), file=self.process.stdin, flush=True)
        self.now = json.loads(self.process.stdout.readline())
        return self.now["wrote"]

    def feel(self, t, xyz):
        rows = zip(t.tolist(), (xyz / GRAVITY).tolist(), strict=True)
        return self.do(*(["accel", at, *in_g] for at, in_g in rows))

    def close(self):
        self.process.communicate()
