"""docs/how-to/speech.md, followed word for word, and Silero VAD beside plain ONNX Runtime."""

import json
import shlex
import shutil
import subprocess
import sys
import wave

import numpy as np
import onnxruntime as ort
import pytest
import yaml

from sensegate import Engine, Samples
from sensegate.formats.model_file import load_model
from tests.broker import until
from tests.command import sensegate
from tests.docs import blocks
from tests.needs import need
from tests.toy import T0

PAGE = "how-to/speech.md"
RATE_HZ, HOP, CONTEXT = 16_000, 512, 64
DOWNLOAD, EXTRACT, INSPECT, REPLAY, RUN, PUBLISH = "".join(blocks(PAGE, "sh")).splitlines()
MANIFEST, GATEWAY = blocks(PAGE, "yaml")
TYPES = ["speech_ended", "speech", "speech_ended", "speech", "speech_ended"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speech")
    pip = subprocess.run([sys.executable, "-m", *shlex.split(DOWNLOAD)], cwd=folder)
    need(not pip.returncode, "the silero-vad wheel")
    subprocess.run([sys.executable, *shlex.split(EXTRACT)[1:]], cwd=folder, check=True)
    (folder / "speech.yaml").write_text(MANIFEST)
    return folder


@pytest.fixture(scope="module")
def audio(folder):
    """Two sentences with quiet around them, also as `talk.wav`."""
    need(shutil.which("flite"), "the speech synthesiser flite")
    text, path = "Please send someone to the kitchen", folder / "talk.wav"
    subprocess.run(["flite", "-voice", "slt", "-t", text, "-o", path], check=True)
    with wave.open(str(path)) as file:
        parameters, speech = file.getparams(), np.frombuffer(file.readframes(10**6), "<i2")
    assert parameters.framerate == RATE_HZ
    quiet = np.random.default_rng(0).normal(0, 20, 24_000).astype("<i2")
    counts = np.concatenate([quiet, speech, quiet, speech, quiet])
    counts = counts[: len(counts) // HOP * HOP]
    with wave.open(str(path), "wb") as file:
        file.setparams(parameters)
        file.writeframes(counts.tobytes())
    return counts / 32768


@pytest.fixture(scope="module")
def expected(folder, audio):
    session = ort.InferenceSession(folder / yaml.safe_load(MANIFEST)["onnx"])
    padded, state = np.pad(audio, (CONTEXT, 0)).astype("f"), np.zeros((2, 1, 128), "f")
    scores = []
    for start in range(0, len(audio), HOP):
        window = padded[None, start : start + CONTEXT + HOP]
        y, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE_HZ)})
        scores.append(y.item())
    return scores


def test_from_the_wheel_to_speech_events_on_mqtt(folder, expected, mosquitto, gateway):
    def run(line):
        words = shlex.split(line.replace("1883", str(mosquitto.port)))
        return sensegate(*words[1:], cwd=folder).stdout

    draft, filled = yaml.safe_load(run(INSPECT)), yaml.safe_load(MANIFEST)
    assert all(draft[key] == filled[key] for key in ("input", "output", "state"))
    assert draft["constants"] == {"sr": "FILL_IN"}

    replayed = [json.loads(line) for line in run(REPLAY).splitlines()]
    assert [event["event_type"] for event in replayed] == TYPES
    assert replayed[1]["t"] == pytest.approx(1.6, abs=0.3)
    t, scores = np.loadtxt(folder / "scores.csv", delimiter=",", skiprows=1, usecols=(1, 2)).T
    np.testing.assert_allclose(t, np.arange(len(expected)) * HOP / RATE_HZ, atol=1e-5)
    np.testing.assert_allclose(scores, expected, atol=1e-5)

    gateway.config = folder / shlex.split(RUN)[-1]
    gateway.config.write_text(GATEWAY.replace("1883", str(mosquitto.port)))
    subscriber = mosquitto.client("sensegate/event/speech/talk")
    gateway.start()
    run(PUBLISH)
    until(lambda: len(subscriber.events()) >= len(TYPES), "the events")
    gateway.stop()
    heard = subscriber.events()
    assert [event["event_type"] for event in heard] == TYPES
    assert [e["score"] for e in heard] == pytest.approx([e["score"] for e in replayed], abs=2e-5)


@pytest.mark.parametrize("size", [320, 1000, RATE_HZ])
@pytest.mark.parametrize("stamps", ["exact", "jittery", "none"])
def test_any_messages_give_the_scores_of_plain_onnx_runtime(folder, audio, expected, size, stamps):
    engine, rng = (
        Engine(load_model(folder / "speech.yaml"), keep_scores=True),
        np.random.default_rng(0),
    )
    for start in range(0, len(audio), size):
        t = T0 + 0.123 + start / RATE_HZ
        now = t + size / RATE_HZ + rng.uniform(0, 0.02)
        t = {"exact": t, "jittery": round(t + rng.uniform(0, 0.003), 3), "none": None}[stamps]
        for device, sign in (("mic", 1), ("other", -0.5)):
            part = sign * audio[start : start + size]
            engine.push(device, Samples({"audio": part}, t=t, rate_hz=RATE_HZ), now)
        engine.poll(now)
    engine.finish()
    scores = [each.y[:, 0] for each in engine.take_scores() if each.device == "mic"]
    np.testing.assert_allclose(np.concatenate(scores), expected, atol=1e-4)
