"""The product as it is installed: from a wheel, away from the checkout, without the extras."""

import os
import subprocess
import sys
from pathlib import Path

EXTRAS = ("torch", "onnx", "scipy", "sklearn", "matplotlib", "starlette", "bleak", "nats")


def test_a_wheel_runs_the_demo_without_any_extra(tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site]
    subprocess.run([*install, Path(__file__).parents[2]], check=True)
    hide = f"import sys; sys.modules.update(dict.fromkeys({EXTRAS}))"
    (site / "sitecustomize.py").write_text(hide)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, *arguments], **options)

    assert run("-c", "import sensegate; print(sensegate.__file__)").stdout.startswith(str(site))
    refusal = run("-m", "sensegate", "train", "config.yaml")
    assert (refusal.returncode, "[train]" in refusal.stderr) == (2, True)
    sensor = "bluetooth: [{device: fall/w1, sensor: Polar}]"
    (tmp_path / "home.yaml").write_text(f"pipelines: {{fall: {{model: fall}}}}\n{sensor}")
    assert "[ble]" in run("-m", "sensegate", "check", "home.yaml").stderr
    demo = run("-m", "sensegate", "demo", "--seconds", "25")
    assert demo.returncode == 0, demo.stderr
    for words in ("imulated", "mosquitto_sub", " fall ", " occupied ", " vacant ", "/km"):
        assert words in demo.stdout
