"""What users stored with any release must open whole. Each folder here is a release's commit."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from sensegate import Command, Engine, load_bundle
from sensegate.core.examples import Example
from sensegate.core.packing import unpack
from sensegate.fleet.leases import LeaseRecord
from sensegate.fleet.partition import Partition
from sensegate.formats import binary
from sensegate.model.manifest import parse_manifest
from sensegate.pipelines.config import build_engines
from sensegate.pipelines.counters import Counters
from sensegate.storage.durable import DurablePipelines
from sensegate.storage.history import reading
from sensegate.storage.store import FILE_NAME
from tests import excerpts
from tests.released import make
from tests.toy import T0
from tests.wrist import falling

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
NOW = T0 + 9
OF_THE_MODEL = ("model", "threshold", "highest_threshold")  # a shipped model may be replaced


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


@pytest.fixture
def state_dir(release, tmp_path):
    shutil.copy(release / "store.db", tmp_path / FILE_NAME)
    return tmp_path


def engines(release):
    return build_engines(make.config(release), excerpts.bundle)


def assert_holds(found, stored):
    """Today's state may have more fields than the release's had."""
    for key, value in stored.items():
        if isinstance(value, dict) and key != "alarm":
            assert_holds(found[key], value)
        elif key not in OF_THE_MODEL:
            assert found[key] == (pytest.approx(value, abs=1e-4) if type(value) is float else value)


def assert_goes_on(pipelines):
    """The fall that was under way is found, and each stored alarm is an incident to answer."""
    fall = pipelines.engines["fall"]
    stages = {d: [each["stage"] for each in fall.status(d)["incidents"]] for d in fall.devices()}
    assert (stages["latched"], stages["down"]) == (["asking"], ["needs_help"])
    for message in falling(T0, 22)[9:]:
        pipelines.push("fall", "falling", message, message.t[-1])
    found = [(each.device, each.event_type) for each in pipelines.poll(T0 + 22) if each.alarm]
    assert found == [("falling", "fall")]
    for device in ("latched", "down"):
        alarm = fall.status(device)["alarm"]
        pipelines.command("fall", device, Command("false_alarm", alarm["id"]), T0 + 22)
        assert fall.status(device)["alarm"] is None
        assert fall.status(device)["learned"]["false_alarms"] == 1


def test_a_store_opens_whole_and_its_streams_go_on(release, expected, state_dir):
    pipelines = DurablePipelines(state_dir, engines(release), 1e9)
    assert (pipelines.trouble, pipelines.set_aside) == (None, None)
    assert_holds(make.states(pipelines.engines), expected["states"])
    assert [event.to_dict() for event in pipelines.outbox] == expected["history"]
    alarms = {event.event_type for event in pipelines.outbox if event.alarm}
    assert alarms == {"fall", "unresponsive"}
    pipelines.close()
    pipelines = DurablePipelines(state_dir, engines(release), 1e9)
    assert_holds(make.states(pipelines.engines), expected["states"])
    assert_goes_on(pipelines)


@pytest.mark.parametrize("upgraded", [False, True])
def test_its_history_and_examples_can_be_read(release, expected, state_dir, upgraded):
    if upgraded:
        DurablePipelines(state_dir, engines(release), 1e9).close()
    with reading(state_dir) as store:
        history = [json.loads(each) for each in store.history()]
        labels = {
            (e := unpack(each, Example)).event.device: e.confirmed for each in store.examples()
        }
    assert history == sorted(expected["history"], key=lambda event: event["t"])
    assert labels == {"down": None, "latched": None, "taught": False, "confirmed": True}


@pytest.mark.parametrize("pipeline", ["fall", "occupancy", "pace", "activity", "value"])
def test_a_snapshot_of_each_detector_is_restored(release, expected, pipeline):
    engine = engines(release)[pipeline]
    device = "down" if pipeline == "fall" else next(iter(expected["states"][pipeline]))
    engine.restore(device, (release / f"{pipeline}.snapshot").read_bytes())
    assert_holds(engine.status(device), expected["states"][pipeline][device])


def test_a_bundle_answers_as_it_did_also_from_its_stored_state(release, expected):
    def values(engine, seconds):
        for second in seconds:
            engine.push("tank", make.level(second), T0 + second + 1)
        return [
            [event.t, pytest.approx(event.details["value"], abs=1e-5)]
            for event in engine.poll(T0 + 20)
        ]

    bundle = load_bundle(release / "bundle.onnx")
    assert expected["values"] == values(Engine(bundle), range(-50, 20))
    resumed = Engine(bundle)
    resumed.restore("tank", (release / "value.snapshot").read_bytes())
    assert expected["values"][-2:] == values(resumed, range(9, 20))


def test_a_fleets_checkpoint_is_taken_over(release, expected):
    record = msgspec.json.decode((release / "lease.json").read_bytes(), type=LeaseRecord)
    assert record.checkpoint.position.time == NOW
    partition = Partition(make.config(release), engines(release), Counters(), record.published)
    partition.restore(record.checkpoint.position, (release / "checkpoint.bin").read_bytes())
    assert_holds(make.states(partition.engines), expected["fleet_states"])
    assert_goes_on(partition)


def test_a_manifest_with_every_key_is_read(release):
    manifest = parse_manifest((release / "manifest.json").read_text())
    assert (manifest.channels, manifest.hop, manifest.gap_s) == (("co2",), 2, 900)


def test_a_binary_payload_is_read(release):
    samples = binary.decode((release / "payload.bin").read_bytes())
    assert samples.channels == ("x", "y", "z")
    assert samples.values.tolist() == [[-1, -0.5, 0], [0.5, 1, 1.5]]
    assert samples.t.tolist() == [T0, T0 + 0.02]
