from pathlib import Path
from typing import Any

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct

from sensegate.errors import SensegateError
from sensegate.formats.yaml_file import MAX_BYTES, read_yaml


class Connection(Struct, forbid_unknown_fields=True):
    port: int = 1883
    password: str | None = None
    tls: bool = False


class Config(Struct, forbid_unknown_fields=True):
    mqtt: Connection | None = None
    links: dict[str, Connection] = {}
    state_dir: Path | None = None
    free: Any = None


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "config.yaml"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_yaml(path, Config)

    read.folder = path.parent
    return read


@pytest.mark.parametrize(
    "text",
    [
        "mqtt: {port: 8883, tls: true}",
        "\ufeff---\r\nmqtt:\r\n    port: '8883'  # secure\r\n    tls: Yes\r\n",
        "mqtt: {port: 8883, tls: on}".encode("utf-16"),
        "free: &base {port: 8883}\nmqtt: {<<: *base, tls: TRUE}",
    ],
)
def test_the_same_settings_however_they_are_typed(read, text):
    assert read(text).mqtt == Connection(port=8883, tls=True)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("1e-3", 0.001),
        ("10_000", 10000),
        ("010", "010"),
        ("4:30", "4:30"),
        ("2026-12-25", "2026-12-25"),
        ("=", "="),
        ("{on: 1, 101: 2}", {"on": 1, "101": 2}),
    ],
)
def test_values_mean_what_they_look_like(read, typed, value):
    assert read(f"free: {typed}").free == value


def test_paths_are_relative_to_the_file(read):
    assert read("state_dir: state").state_dir == read.folder / "state"


BOMB = "free:\n  a0: &a0 {k: v}\n" + "".join(
    f"  a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(25)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "is empty"),
        ("mqtt:\n  prot: 1\n", r"line 2: .*`prot`.*did you mean `port`"),
        ("MQTT: {}", "did you mean `mqtt`"),
        ("mqtt:\nport: 1\n", "line 2: .*check the indentation"),
        ("mqtt:\n  port: 1\n  port: 2\n", "line 3: the key 'port' appears twice"),
        ("mqtt:\n  port:\xa01\n  tls: true\n", "no-break spaces"),
        ("mqtt:\n\tport: 1\n", "line 2: .*not a tab"),
        ("mqtt:\n  password: 1234\n", "line 2: .*put quotes around it"),
        ("mqtt:\n  port: many\n", r"line 2: Expected `int`.*mqtt\.port"),
        ("mqtt: {}\n---\nmqtt: {}\n", "line 2: .*another document"),
        ("free: 1\n# 20 °C".encode("cp1252"), "line 2: .*UTF-8"),
        ("free: !!python/object/apply:os.getpid []", "tags are not supported"),
        ("state_dir: ~nobody-of-this-name/x", "home directory"),
        ("free: &loop [*loop]", "no complete anchor"),
        pytest.param(BOMB, "aliases written out", id="alias bomb"),
        pytest.param("free: " + "[" * 100_000, "32 levels", id="deep"),
        pytest.param("free: " + "9" * 5000, "too large", id="huge number"),
        pytest.param("#" * (MAX_BYTES + 1), "over the limit", id="huge file"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(SensegateError, match=message):
        read(text)


@pytest.mark.parametrize("typed", ["*hunter2", "!hunter2", "@hunter2", "'hunter2", "a: hunter2"])
def test_an_error_never_shows_a_password(read, typed):
    with pytest.raises(SensegateError, match="line 2") as refusal:
        read(f"mqtt:\n  password: {typed}")
    assert "hunter2" not in str(refusal.value)


WORDS = st.text("abc xyz-/é:#", max_size=8)


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
        max_leaves=8,
    )
)
def test_what_yaml_writes_is_read_back(read, value):
    assert read(yaml.safe_dump({"free": value})).free == value
