"""What users stored with any release must open whole."""

import shutil
from pathlib import Path

import pytest

from sensegate.core.examples import Example
from sensegate.core.packing import unpack
from sensegate.model.manifest import FORMAT as BUNDLE_FORMAT
from sensegate.model.manifest import parse_manifest
from sensegate.storage.history import reading
from sensegate.storage.store import FILE_NAME
from tests.released.make import open_pipelines
from tests.toy import T0
from tests.wrist import falling

HERE = Path(__file__).parent


@pytest.mark.parametrize("version", [1])
def test_a_store_opens_whole_and_its_streams_go_on(tmp_path, version):
    shutil.copy(HERE / f"store-{version}.db", tmp_path / FILE_NAME)
    pipelines = open_pipelines(tmp_path)
    assert (pipelines.trouble, pipelines.set_aside) == (None, None)
    fall, room, pace, activity = pipelines.engines.values()
    assert fall.status("latched")["alarm"]["t"] == pytest.approx(T0 + 2, abs=0.1)
    assert fall.status("taught")["alarm"] is None
    assert fall.status("taught")["learned"] != fall.status("latched")["learned"]
    assert room.status("room")["occupied"] is True
    assert pace.status("runner")["speed"] == 3
    assert activity.status("phone")["activity"]
    assert [each.event_type for each in pipelines.outbox].count("fall") == 2
    with reading(tmp_path) as store:
        assert len(list(store.history(event_type="fall"))) == 2
        assert {unpack(each, Example).confirmed for each in store.examples()} == {None, False}

    for message in falling(T0)[9:]:
        pipelines.push("fall", "falling", message, T0 + 10)
    assert [(each.device, each.event_type) for each in pipelines.poll(T0 + 10)] == [
        ("falling", "fall")
    ]


@pytest.mark.parametrize("version", range(1, BUNDLE_FORMAT + 1))
def test_a_manifest_is_still_read(version):
    manifest = parse_manifest((HERE / f"manifest-{version}.json").read_text())
    assert (manifest.channels, manifest.hop, manifest.gap_s) == (("co2",), 2, 900)
