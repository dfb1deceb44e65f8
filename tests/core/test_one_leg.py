"""A live cadence that can only be one leg's is a fault, and a slow walk is none."""

import numpy as np
import pytest

from sensegate import Engine, Samples, load_bundle

T0 = 1_798_200_000.0
PACE = load_bundle("pace")


def health_events(samples, each=1):
    engine, events = Engine(PACE), []
    for start in range(0, len(samples), each):
        message = samples[start : start + each]
        engine.push("r", message, message.t[-1])
        events += engine.poll(message.t[-1])
    return [event for event in events if event.event_type in ("fault", "recovered")]


def run(*stretches):
    """Each stretch is seconds, cadence and speed, at 1 Hz."""
    seconds, cadence, speed = zip(*stretches, strict=True)
    channels = {"cadence": np.repeat(cadence, seconds), "speed": np.repeat(speed, seconds)}
    return Samples(channels, t=T0, rate_hz=1.0)


@pytest.mark.parametrize("each", [1, 7])
@pytest.mark.parametrize(
    ("cadence", "speed"),
    [(91, np.nan), (91, 2.7), (91, 0.0), (104, 4.2), (56, 1.4)],
    ids=["alone", "with speed", "on a treadmill", "a fast runner", "a walker"],
)
def test_one_legs_cadence_is_doubted_until_it_is_mended(cadence, speed, each):
    fault, recovered = health_events(run((40, cadence, speed), (30, 2 * cadence, speed)), each)
    assert (fault.t, fault.details["reason"]) == (T0 + 15, "units")
    assert f"cadence reads {cadence}, so it probably counts one leg" in fault.details["cause"]
    assert (recovered.event_type, recovered.t) == ("recovered", T0 + 55)


@pytest.mark.parametrize(
    "stretches",
    [
        [(60, 92, 1.0)],
        [(60, 112, np.nan)],
        [(20, 170, np.nan), (60, 92, np.nan)],
        [(20, 170, 3.0), (8, 90, 3.0), (30, 0, 0.0)],
        [(10, 80, np.nan), (20, 0, np.nan)] * 3,
    ],
    ids=["a stroll", "a walk", "a stroll after a run", "speed that lags a stop", "shuffling"],
)
def test_walking_is_not_doubted(stretches):
    assert health_events(run(*stretches)) == []


def test_steps_that_we_count_ourselves_are_not_doubted():
    t = np.arange(60 * 25) / 25
    z = 9.8 + 3 * np.sin(2 * np.pi * 90 / 60 * t)
    samples = Samples({"x": t * 0, "y": t * 0, "z": z}, t=T0 + t)
    engine = Engine(PACE)
    engine.push("r", samples, T0 + 60)
    assert {event.event_type for event in engine.poll(T0 + 60) + engine.finish()} == {"pace"}
