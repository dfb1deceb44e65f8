from itertools import islice

import pytest

from sensegate import SensegateError
from sensegate.cli.simulate import command as simulate
from sensegate.demo.ordinary import ordinary_messages
from tests.broker import free_port
from tests.excerpts import bundle
from tests.toy import T0, Rig, toy


@pytest.mark.parametrize("model", ["fall", "activity", "occupancy", "pace", "own"])
def test_the_signal_is_healthy_reaches_the_model_and_raises_no_alarm(model):
    rig = Rig(toy(channels=("pressure", "flow")) if model == "own" else bundle(model))
    for due, samples in islice(ordinary_messages(rig.engine.bundle.manifest, T0), 90):
        rig.push(samples, due)
        assert due < T0 + 10 or rig.answers  # soon, even where a step takes a minute
    assert rig.t()[-1] > T0
    assert not rig.health()
    assert rig.engine.status("d")["alarm"] is None


@pytest.mark.parametrize(
    ("pipeline", "words"),
    [
        ("falls", "it has closed, fixed, phone"),
        ("closed", "`allow`"),
        ("fixed", "can't join"),
        ("phone", "can't join"),
    ],
)
def test_a_pipeline_that_it_cannot_join_is_named(gateway, pipeline, words):
    pipelines = {
        "closed": {"model": "fall", "allow": ["w1"]},
        "fixed": {"model": "fall", "topic": "ann/+", "device": "ann"},
        "phone": {"model": "fall", "format": "sensor-logger"},
    }
    with pytest.raises(SensegateError, match=words):
        simulate(gateway.configure(free_port(), pipelines).config, pipeline)
