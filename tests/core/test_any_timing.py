"""Whatever a device claims about time, the engine goes on, and polling and restarts don't show."""

import numpy as np
import pytest

from sensegate import Engine, RefusedError, Samples
from tests.link_histories import model
from tests.toy import T0, toy

ROOM = toy(channels=("x", "y"), hop=1, rate_hz=1.0, resampling="hold", optional=True)


def chaos(seed):
    """Calls to make: mostly a sound stream, whose habits now and then change for the worse."""
    random = np.random.default_rng(seed)
    now, error_s, count, declared_hz, form, sent = T0, 0.0, 25, 25, "rate", []
    for _ in range(120):
        now += count / 25 if random.random() < 0.8 else random.choice([0, 0.01, 3, 8, 40])
        if random.random() < 0.1:
            error_s = random.choice([0, 0, -0.3, -2, 2, -40, 600, -3600, -T0, 1e9])
        if random.random() < 0.08:
            count, declared_hz = (
                random.choice([1, 2, 25, 25, 50, 400]),
                random.choice([25, 25, 5, 50]),
            )
            form = random.choice(["rate", "each", "none", "shuffled", "heartbeat"])
        xyz = random.normal(0, 0.1, (count, 3)) + np.array([0, 9.8, 0.9 * (random.random() < 0.05)])
        xyz[random.random(count) < 0.02] = random.choice([np.nan, np.inf, 0])
        each = now + error_s - np.arange(count, 0, -1) / 25
        t = {"rate": each.item(0), "each": each, "shuffled": random.permutation(each)}.get(form)
        samples = Samples(dict(zip("xyz", xyz.T, strict=True)), t=t, rate_hz=float(declared_hz))
        if form == "heartbeat" and random.random() < 0.6:
            samples = Samples({"watched_s": random.choice([1, 30, 1e9])}, t=float(now + error_s))
        sent.append(samples)
        if random.random() < 0.9:
            yield float(now), samples
        if random.random() < 0.1:
            yield float(now), sent[random.integers(len(sent))]


def outcome(bundle, seed, *, restless, **options):
    engine, events = Engine(bundle, max_devices=1, **options), []
    for index, (now, samples) in enumerate(chaos(seed)):
        if restless:
            events += engine.poll(now)
        if restless and index % 7 == 1:
            snapshot, engine = engine.snapshot("d"), Engine(bundle, max_devices=1, **options)
            engine.restore("d", snapshot)
        try:
            engine.push("d", samples, now)
        except RefusedError as error:
            assert error.reason == "work"
    events += engine.poll(now + 20)
    status = engine.status("d")
    assert 0 <= status["coverage"] <= 1
    engine.poll(now + 86400)
    assert (engine.status("d")["health"], engine.status("d")["coverage"]) == ("silent", 0)
    return sorted((event.t, event.event_type) for event in events), status["coverage"]


@pytest.mark.parametrize("seed", [*range(10), 88, 157, 164, 181, 191])
def test_any_timing_gives_the_same_events_however_it_is_polled(seed):
    bundle, trusted = ROOM if seed % 3 == 0 else model(), seed % 8 == 7
    calm = outcome(bundle, seed, restless=False, trust_clock=trusted)
    assert outcome(bundle, seed, restless=True, trust_clock=trusted) == calm
