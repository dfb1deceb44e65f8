"""A device's events depend only on that device's samples."""

from functools import cache

import numpy as np
import pytest

from sensegate import Engine, RefusedError, Samples
from sensegate.core.playback import play
from sensegate.demo.devices import wrist_story
from tests import excerpts
from tests.toy import T0, Rig

MODELS = ["fall", "occupancy", "pace"]
NOW = T0 + 86400


@cache
def troubled_wrist():
    """A fall, two gaps, zeros, wrong units, a silence, and a fall that ends the stream."""
    t = np.arange(0, 130, 0.02)
    xyz = wrist_story(np.where(t < 110, t, t - 110), np.random.default_rng(0))
    xyz[(t > 40) & (t < 50)] /= 9.8
    xyz[((t > 20) & (t < 20.4)) | ((t > 56) & (t < 57.06))] = 0
    gone = ((t > 14) & (t < 14.5)) | ((t > 30) & (t < 35)) | ((t > 65) & (t < 110)) | (t > 119)
    return Samples(dict(zip("xyz", xyz[~gone].T, strict=True)), t=T0 + t[~gone])


@cache
def expected(model, samples):
    return play(excerpts.bundle(model), {"d": samples})["d"]


@cache
def recording(data, model):
    return excerpts.dated(excerpts.recording(data, model), T0)


def cut(samples, random):
    count = int(random.choice([1, 5, 40, 300]))
    cuts = np.unique(random.integers(1, len(samples), count)).tolist()
    return [samples[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


def shuffle_and_repeat(messages, random):
    repeats = [i for i in range(len(messages)) if random.random() < 0.2]
    places = [(i + random.uniform(0, 4), i) for i in range(len(messages))]
    places += [(i + random.uniform(0, 30), i) for i in repeats]
    return [messages[i] for _, i in sorted(places)]


def neighbour(samples, random):
    scale = random.choice([1, -1, 20, 1e6, 1e38, np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        values = random.permutation(samples.values) * scale
    channels = dict(zip(samples.channels, values.T, strict=True))
    return Samples(channels, t=samples.t)


def check_any_delivery(model, samples, seed):
    random = np.random.default_rng(seed)
    rig, now = Rig(excerpts.bundle(model)), NOW
    for message in shuffle_and_repeat(cut(samples, random), random):
        now += 0.03
        rig.engine.push("d", message, now)
        for other in range(random.integers(0, 3)):
            rig.engine.push(f"n{other}", neighbour(message, random), now)
        if random.random() < 0.5:
            rig.poll(now)
        if random.random() < 0.02:
            rig.poll(now)
            snapshot = rig.engine.snapshot("d")
            rig.restart(Engine(excerpts.bundle(model)))
            rig.engine.restore("d", snapshot)
    rig.finish()
    reference = expected(model, samples)
    assert reference.events
    found = [event.to_dict() for event in rig.events if event.device == "d"]
    excerpts.assert_same_events(found, [event.to_dict() for event in reference.events])
    np.testing.assert_array_equal(rig.t(), reference.t)
    np.testing.assert_allclose(rig.y(), reference.y, atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(8))
def test_real_recordings_under_any_cutting_repeats_disorder_company_and_restart(data, model, seed):
    check_any_delivery(model, recording(data, model), seed)


@pytest.mark.parametrize("seed", range(25))
def test_gaps_faults_and_an_abrupt_end_under_any_delivery(seed):
    check_any_delivery("fall", troubled_wrist(), seed)


def test_the_troubled_recording_has_each_trouble():
    kinds = [event.event_type for event in expected("fall", troubled_wrist()).events]
    told = [kind for kind in kinds if kind not in ("got_up", "unresponsive")]
    assert told == ["fall", "fault", "recovered", "fault", "fault", "silent", "fault", "fall"]


def test_live_timers_give_the_events_of_a_file():
    samples, rig = troubled_wrist(), Rig(excerpts.bundle("fall"))
    for second in range(130):
        rows = (samples.t >= T0 + second) & (samples.t < T0 + second + 1)
        if rows.any():
            rig.engine.push("d", samples[rows], T0 + second + 1)
        rig.poll(T0 + second + 1)
    excerpts.assert_same_events(
        [event.to_dict() for event in rig.events],
        [event.to_dict() for event in expected("fall", samples).events],
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_engine_carries_state_as_a_plain_loop_does(data, model):
    bundle, steps = excerpts.bundle(model), {}
    hop, lookahead = bundle.manifest.hop, bundle.manifest.lookahead

    def keep(_device, trace):
        steps.update(zip(trace.t.tolist(), trace.x, strict=True))

    played = play(bundle, {"d": recording(data, model)}, on_trace=keep)["d"]
    x = np.array(list(steps.values()))
    hops = x[: len(x) // hop * hop].reshape(-1, 1, hop, x.shape[1])
    state, carried = bundle.zero_state(1), []
    for each in hops:
        y, _, state = bundle.run(each, state)
        carried.append(y[0])
    forgetful = [bundle.run(each, bundle.zero_state(1)).y[0] for each in hops]
    carried, forgetful = (np.concatenate(each)[lookahead:] for each in (carried, forgetful))
    np.testing.assert_allclose(played.y[: len(carried)], carried, atol=1e-4)
    assert np.abs(carried - forgetful).max() > 0.1


def test_a_message_without_the_models_channels_starts_no_stream():
    engine = Engine(excerpts.bundle("fall"))
    with pytest.raises(RefusedError, match="x, y, z"):
        engine.push("lamp", Samples({"brightness": 3}), T0)
    assert not engine.devices()
