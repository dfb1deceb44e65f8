import pytest

from sensegate import SensegateError
from sensegate.logs import printable
from sensegate.mqtt.broker import Broker
from sensegate.pipelines.config import Config, Pipeline, build_engines, load_config
from tests.command import sensegate
from tests.docs import ROOT
from tests.toy import toy_onnx

FALL = "pipelines: {fall: {model: fall}}\n"


def load(folder, text):
    (folder / "gateway.yaml").write_text(text)
    config = load_config(folder / "gateway.yaml")
    config.mqtt.check()
    return config, build_engines(config)


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.name)
def test_each_example_passes_check(path):
    assert sensegate("check", path).stdout.endswith("ok\n")


def test_paths_are_relative_to_the_file(tmp_path):
    (tmp_path / "own.onnx").write_bytes(toy_onnx())
    (tmp_path / "secret").write_text("hunter2\r\n")
    text = "mqtt: {username: u, password_file: secret}\npipelines: {p: {model: own.onnx}}"
    config, engines = load(tmp_path, text)
    assert config.state_dir == tmp_path / "state"
    assert config.mqtt.secret() == "hunter2"
    assert engines["p"].bundle.manifest.name == "toy"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FALL + "mqtt: {hots: x}", "hots"),
        (FALL + "stat_dir: x", "stat_dir"),
        ("pipelines: {fall: {model: fall, topik: x}}", "topik"),
        ("pipelines: {fall: {model: fall, detector: {sensitivty: low}}}", "sensitivty"),
        ("pipelines: {fall: {model: fal}}", "one of activity, fall, occupancy, pace"),
        ("pipelines: {a/b: {model: fall}}", "pipelines"),
        ("pipelines: {fall: {model: fall, topic: $share/g/x}}", "state needs them all"),
        ("pipelines: {fall: {model: fall, topic: a, sources: [{topic: b}]}}", "inside each source"),
        ("pipelines: {f: {model: fall, sources: [{topic: a/x}, {topic: b/x}]}}", "both be the"),
        ("pipelines: {}", "pipelines"),
        (FALL + "prefix: a/#", "prefix"),
        (FALL + "mqtt: {embedded: true, host: 0.0.0.0}", "needs a username and a password"),
        (FALL + "mqtt: {embedded: true, tls: true}", "plain MQTT"),
        (FALL + "mqtt: {password: hunter2}", "needs a username"),
        (FALL + "mqtt: {username: u, password_env: hunter2}", "is not set"),
        (FALL + "mqtt: {tls: {ca_file: missing.pem}}", "missing.pem"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_shown(tmp_path, text, words):
    with pytest.raises(SensegateError) as error:
        load(tmp_path, text)
    assert words in str(error.value)
    assert "hunter2" not in str(error.value)


def test_the_docs_list_every_key():
    page = (ROOT / "docs/config.md").read_text()
    for struct in (Config, Pipeline, Broker):
        assert [key for key in struct.__struct_fields__ if f"`{key}`" not in page] == []


def test_a_url_gives_its_transport_and_hides_its_password():
    broker = Broker.from_url("wss://me:hunter%32@127.0.0.1/ws")
    assert (broker.tls, broker.websocket_path, broker.secret()) == (True, "/ws", "hunter2")
    assert repr(broker) == "127.0.0.1:443"


def test_a_log_line_cannot_be_forged():
    assert printable("küche\nERROR \x1b[2J\u2028") == "küche\\nERROR \\x1b[2J\\u2028"
