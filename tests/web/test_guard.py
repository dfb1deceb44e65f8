import base64
import os
import socket
import subprocess
import sys

import pytest

from sensegate.errors import SensegateError
from sensegate.pipelines.config import load_config
from sensegate.web.server import Dashboard
from sensegate.web.token import load_token
from tests.broker import PATIENCE_S, free_port, until
from tests.command import SENSEGATE, sensegate
from tests.deploy.test_broker_security import locked  # noqa: F401
from tests.web.visitor import visit

PASSWORD = "correct: hörse battery"
ANSWER = {"pipeline": "fall", "device": "w1", "command": "acknowledge", "id": "0123abcd"}


@pytest.fixture
def config(gateway):
    """Nothing listens on its broker's port."""
    return gateway.configure(free_port()).config


def basic(password):
    return f"Basic {base64.b64encode(f'anyone:{password}'.encode()).decode()}"


def test_only_its_own_names_are_answered(config, serve):
    url = serve(config, names=["Gateway.local"], password=PASSWORD)

    def status(host):
        return visit(url, "/static/style.css", host=host, authorization=basic(PASSWORD)).status

    for host in ("localhost:8470", "127.0.0.1", "[::1]:80", "GATEWAY.local:8470"):
        assert status(host) == 200, host
    for host in ("other.example", "localhost.example", "a.example@localhost", "192.0.2.1", "[", ""):
        assert status(host) == 421, host


def test_another_site_can_link_to_it_and_no_more(config, serve):
    url = serve(config)
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert visit(url, "/answer", ANSWER, origin=origin).status == 403
        assert visit(url, "/history.csv", origin=origin).status == 403
    for site in ("cross-site", "same-site"):
        assert visit(url, "/answer", ANSWER, sec_fetch_site=site).status == 403
        assert visit(url, sec_fetch_site=site, sec_fetch_dest="iframe").status == 403
    assert visit(url, "/answer", ANSWER, content_type="text/plain").status == 415
    assert visit(url, "/answer").status == 405

    linked = visit(url, sec_fetch_site="cross-site", sec_fetch_dest="document")
    assert linked.status == 200
    assert "frame-ancestors 'none'" in linked.headers["content-security-policy"]
    assert linked.headers["cache-control"] == "no-store"


def test_a_password_guards_every_path(config, serve):
    url = serve(config, password=PASSWORD)
    for path in ("/", "/banner", "/history.csv", "/plotly.js", "/static/live.js", "/nowhere"):
        assert visit(url, path).status == 401
    assert visit(url, "/answer", ANSWER).status == 401
    for wrong in (basic(""), basic(PASSWORD[:-1]), "Basic ???", "Basic é", "Bearer x"):
        assert visit(url, authorization=wrong).status == 401
    assert visit(url, authorization=basic(PASSWORD)).status == 200


def test_by_default_every_path_needs_the_token(config, serve):
    url = serve(config)
    origin, _, token = url.partition("/?token=")
    for path in ("/", "/banner", "/history.csv", "/plotly.js", "/static/live.js", "/nowhere"):
        assert visit(origin, path).status == 401
    for path in ("/answer", "/control"):
        assert visit(origin, path, ANSWER).status == 401
    for wrong in ("", token[:-1], "%C3%A9"):
        refused = visit(origin, f"/?token={wrong}")
        assert (refused.status, refused.headers["set-cookie"]) == (401, None)
    assert "?token=" in refused.text

    let_in = visit(url)
    assert token not in let_in.text
    cookie, *flags = let_in.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} < set(flags)
    assert visit(origin, "/gateway", cookie=cookie).status == 200
    assert visit(origin, "/gateway", cookie=cookie[:-1]).status == 401


def printed_token(config, *options, **environment):
    command = [*SENSEGATE, "web", config, "--port", "0", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=os.environ | environment, **pipes) as process:
        url = process.stdout.readline().split()[-1]
        status = visit(url, "/static/style.css").status
        process.terminate()
        assert status == 200
        return url.partition("?token=")[2], process.stderr.read()


def test_the_token_is_private_and_outlasts_a_restart(config, tmp_path):
    token, _ = printed_token(config, XDG_STATE_HOME=str(tmp_path))
    file = tmp_path / "sensegate/web-token"
    assert (file.read_text(), file.stat().st_mode & 0o777) == (f"{token}\n", 0o600)
    assert load_token(file) == token

    another, warning = printed_token(config, XDG_STATE_HOME=str(file))  # it can't be a folder
    assert len(another) == len(token)
    assert "give --token-file" in warning


@pytest.mark.parametrize("content", [b"", b"short\n", b"long enough, but; not for a URL", b"\xff"])
def test_a_weak_or_damaged_token_is_refused(tmp_path, content):
    (tmp_path / "token").write_bytes(content)
    with pytest.raises(SensegateError, match="16 or more"):
        load_token(tmp_path / "token")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"host": "0.0.0.0"}, "needs a password"),
        ({"host": ""}, "needs a password"),
        ({"names": ["proxy.example"]}, "needs a password"),
        ({"password": "short"}, "12 characters"),
        ({"password": ""}, "12 characters"),
        ({"names": ["https://proxy.example"], "password": PASSWORD}, "bare name"),
    ],
)
def test_it_will_not_start_unguarded(config, options, words):
    with pytest.raises(SensegateError, match=words):
        Dashboard(load_config(config), config, **options)


def test_a_bad_answer_is_named(config, serve):
    url = serve(config)
    changes = [{"command": "reset"}, {"id": None}, {"device": "+"}, {"pipeline": "../in"}]
    for change in [*changes, {"device": "w" * 5000}]:
        response = visit(url, "/answer", ANSWER | change)
        assert (response.status, response.text[:26]) == (400, "This command can't be read")
    assert visit(url, "/answer", ANSWER).text == "Not sent: this alarm is too old to answer."
    pause = {"pipeline": "fall", "device": "w1", "command": "pause"}
    for change in ({"command": "sos"}, {"seconds": 0}, {"seconds": 1e6}, {"by": "a\nb"}):
        assert visit(url, "/control", pause | change).status == 400
    assert visit(url, "/control", pause).text == "Not sent: the gateway lists no such device."


def test_the_command_works_as_an_operator_under_the_shipped_acl(locked, gateway, tmp_path):  # noqa: F811
    login = {"username": "sensegate", "password": "sensegate-secret"}
    gateway.configure(locked.port, mqtt=login).start()
    secret = tmp_path / "password"
    secret.write_text(f"{PASSWORD}\r\n", encoding="utf-8-sig")
    options = ["--port", "0", "--password-file", secret, "--mqtt-user", "operator"]
    with subprocess.Popen(
        [*SENSEGATE, "web", gateway.config, *options],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"SENSEGATE_MQTT_PASSWORD": "operator-secret"},
    ) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            until(lambda: "Gateway online" in visit(url, authorization=basic(PASSWORD)).text)
        finally:
            process.terminate()
        assert process.wait(PATIENCE_S) == 0


def test_a_port_in_use_is_said_plainly(config):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ["--port", taken.getsockname()[1], "--token-file", config.with_name("token")]
        done = sensegate("web", config, *options, code=2)
    assert "can't listen on 127.0.0.1" in done.stderr


def test_neither_side_loads_what_it_does_not_need():
    script = (
        "import sys, sensegate.gateway.daemon; assert 'starlette' not in sys.modules;"
        "import sensegate.cli.web; assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
