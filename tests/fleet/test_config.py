import pytest
import yaml

from sensegate.errors import SensegateError
from sensegate.fleet.config import load_fleet
from sensegate.pipelines.config import build_engines
from tests.fleet.cluster import DEPLOY

MAPPING = {"channels": {"co2": "ppm"}}


def load(folder, source=None, **settings):
    pipelines = {"room": {"model": "occupancy", **(source or {})}}
    document = {"fleet": {"nodes": [{}], "partitions": 8}, "pipelines": pipelines, **settings}
    (folder / "fleet.yaml").write_text(yaml.safe_dump(document))
    return load_fleet(folder / "fleet.yaml")


def test_the_deployed_config_fits_the_deployed_mappings():
    config = load_fleet(DEPLOY / "fleet.yaml")
    assert set(build_engines(config)) == {"fall", "occupancy"}
    assert (DEPLOY / "nats.conf").read_text().count(f"partition({config.fleet.partitions},") == 2


@pytest.mark.parametrize(
    ("source", "topic_filter"),
    [
        ({}, "sensegate/in/room/+"),
        ({"format": "tasmota"}, "tele/+/SENSOR"),
        ({"format": "airgradient"}, "airgradient/readings/+"),
        ({"format": MAPPING, "topic": "site/+/air"}, "site/+/air"),
    ],
)
def test_sources_whose_id_is_a_topic_level_are_taken(tmp_path, source, topic_filter):
    assert set(load(tmp_path, source).filters()) == {topic_filter, "sensegate/command/room/+"}


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"format": "sensor-logger"}, "use native, tasmota, airgradient or a mapping"),
        ({"sources": [{}, {"format": "senml"}]}, "senml has no one topic level"),
        ({"format": MAPPING | {"device": {"path": "id"}}}, "its mapping has a `device`"),
        ({"device": "hall"}, "a fixed `device`"),
        ({"topic": "rooms/#"}, "must have one \\+"),
        ({"topic": "rooms/+/+"}, "must have one \\+"),
        ({"topic": "v1.0/+"}, "only letters"),
    ],
)
def test_other_sources_are_refused_with_the_reason(tmp_path, source, words):
    with pytest.raises(SensegateError, match=f"pipeline room can't be partitioned.*{words}"):
        load(tmp_path, source)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"state_dir": "here"}, "`state_dir` is for a single gateway"),
        ({"workers": 2}, "`workers` is for a single gateway"),
        ({"mqtt": {"host": "n1"}}, "`mqtt.host`.*`fleet.nodes`"),
        ({"mqtt": {"protocol": 5}}, "3.1.1 only"),
        ({"fleet": {"nodes": [{}], "partitons": 8}}, "did you mean `partitions`"),
    ],
)
def test_keys_that_would_do_nothing_are_refused(tmp_path, settings, words):
    with pytest.raises(SensegateError, match=words):
        load(tmp_path, **settings)
