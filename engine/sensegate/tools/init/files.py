"""The config, the broker's files and the service units of a plan."""

import getpass
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from sensegate.errors import SensegateError
from sensegate.mqtt.embedded import HOUSEHOLD_SETTINGS, hash_password
from sensegate.mqtt.topics import Topics
from sensegate.tools.init.instructions import instructions
from sensegate.tools.init.plan import PIPELINE, SENSOR_LOGGER, HomePlan

_TOPICS = Topics()

_ACL = f"""\
# A device logs in under its own id, and may write its own samples.
pattern write {_TOPICS.samples(device="%u")}
pattern write {SENSOR_LOGGER}/%u

# The gateway, with its notifier and its Bluetooth bridge, and the dashboard.
user sensegate
topic readwrite {_TOPICS.prefix}/#
topic read {SENSOR_LOGGER}/#
topic read homeassistant/status
topic write homeassistant/device/#

# A person's own client, or Home Assistant.
user operator
topic read {_TOPICS.prefix}/#
topic write {_TOPICS.prefix}/command/#
topic write {_TOPICS.trace_requests}
topic read homeassistant/#
topic write homeassistant/status
"""

# A wearable's screen and button: without its state, it would also stop streaming after a fall.
_WEARABLE_ACL = """
# The wearable {login} shows its own alarms, and answers them.
user {login}
topic read {status}
topic read {state}
topic write {command}
"""

_UNIT = """\
[Unit]
Description={description}
# It doesn't wait for the internet, which may be long in coming after a power cut.
After=network.target
# Someone may rely on it, so never stop trying.
StartLimitIntervalSec=0

[Service]
User={user}
{running}
Restart=always
RestartSec=2
UMask=0077
NoNewPrivileges=yes
PrivateTmp=yes
ProtectSystem=strict
ReadWritePaths={folder}

[Install]
WantedBy=multi-user.target
"""

_GATEWAY = """\
Type=notify
ExecStart={sensegate} run {config}
ExecReload={sensegate} check {config}
ExecReload=/bin/kill -HUP $MAINPID
TimeoutStartSec=300
WatchdogSec=60
# After a crash, notify goes on ringing. The gateway's other processes end with it.
KillMode=process"""


def check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SensegateError(
            f"{folder} is in use, and new topics and passwords would cut off its phones. "
            "Edit its gateway.yaml, or name another folder"
        )
    if not str(folder).isprintable() or set(str(folder)) & set("\"'\\$"):
        raise SensegateError(f"a service unit can't name {str(folder)!r}: choose a plainer path")


def write_home(plan: HomePlan, check: Callable[[Path], object]) -> None:
    """Write every file, readable by this user alone. None is left if `check` refuses the config."""
    check_folder(plan.folder)
    plan.folder.mkdir(parents=True, exist_ok=True)
    plan.folder.chmod(0o700)
    try:
        (plan.folder / "broker").mkdir(mode=0o700)
        for name, text in _files(plan).items():
            (plan.folder / name).touch(mode=0o600)
            (plan.folder / name).write_text(text, encoding="utf-8")
        check(plan.config)
    except BaseException:
        for path in plan.folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise


def _files(plan: HomePlan) -> dict[str, str]:
    logins = plan.passwords | {w.login: w.password for w in plan.wearers if w.kind != "bluetooth"}
    return {
        ".gitignore": "*\n",  # the folder is often made inside a clone
        plan.config.name: _config(plan),
        "mqtt-password": f"{plan.passwords['sensegate']}\n",
        "web-token": f"{plan.dashboard_token}\n",
        "broker/mosquitto.conf": _mosquitto(plan),
        "broker/acl": _acl(plan),
        "broker/passwords": "".join(f"{u}:{hash_password(p)}\n" for u, p in logins.items()),
        **_units(plan),
        "SETUP.txt": instructions(plan),
    }


def _acl(plan: HomePlan) -> str:
    return _ACL + "".join(
        _WEARABLE_ACL.format(
            login=each.login,
            status=_TOPICS.status,
            state=_TOPICS.state(PIPELINE, each.login),
            command=_TOPICS.command(PIPELINE, each.login),
        )
        for each in plan.wearers
        if each.kind == "mqtt"
    )


def _config(plan: HomePlan) -> str:
    pipeline: dict[str, object] = {"model": PIPELINE}
    if apps := [each for each in plan.wearers if each.uses_sensor_logger]:
        pipeline["sources"] = [
            {"format": "native"},
            *({"topic": w.topic, "format": SENSOR_LOGGER, "device": w.login} for w in apps),
        ]
    config = {
        "mqtt": {
            "embedded": True,
            "embedded_config": "broker/mosquitto.conf",
            "port": plan.ports["mqtt"],
            "username": "sensegate",
            "password_file": "mqtt-password",
        },
        "state_dir": "state",
        "pipelines": {PIPELINE: pipeline},
        "bluetooth": [{"device": w.device, "sensor": w.address} for w in plan.wearers if w.address],
        "wearers": {
            each.person.name: {
                "device": each.device,
                "ask": each.person.url,
                # Two wearers who live together can be each other's first contact.
                "contacts": [
                    {"name": c.name, "url": c.url}
                    for c in plan.contacts
                    if c.name != each.person.name
                ],
                "next_contact_s": 120,
            }
            for each in plan.wearers
        },
        "notify": {"ping": plan.ping} if plan.ping else {},
    }
    chosen = {key: value for key, value in config.items() if value}
    heading = "# Keep this private: its URLs are secrets. docs/config.md explains each key.\n"
    return heading + yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True, width=1000)


def _mosquitto(plan: HomePlan) -> str:
    address, folder = "0.0.0.0" if plan.lan else "127.0.0.1", plan.folder / "broker"
    lines = [
        "# The gateway starts Mosquitto with this file.",
        f"listener {plan.ports['mqtt']} {address}",
    ]
    if any(each.uses_sensor_logger for each in plan.wearers):
        lines += [f"listener {plan.ports['websockets']} {address}", "protocol websockets"]
        lines += ["socket_domain ipv4"]  # or the address is ignored
    lines += [
        "allow_anonymous false",
        f"password_file {folder / 'passwords'}",
        f"acl_file {folder / 'acl'}",
        "persistence true",
        "autosave_interval 60",
        f"persistence_location {folder}/",
    ]
    if os.geteuid() == 0:
        lines += ["user root"]  # or it becomes a user who can't read these files
    return "".join(f"{line}\n" for line in lines) + HOUSEHOLD_SETTINGS


def _units(plan: HomePlan) -> dict[str, str]:
    sensegate, config = f"{_quoted(sys.executable)} -P -m sensegate", _quoted(plan.config)
    shared = {"user": getpass.getuser(), "folder": _quoted(plan.folder)}
    token, port = _quoted(plan.folder / "web-token"), plan.ports["dashboard"]
    return {
        "sensegate.service": _UNIT.format(
            description="sensegate gateway",
            running=_GATEWAY.format(sensegate=sensegate, config=config),
            **shared,
        ),
        "sensegate-web.service": _UNIT.format(
            description="sensegate dashboard",
            running=f"ExecStart={sensegate} web {config} --port {port} --token-file {token}",
            **shared,
        ),
    }


def _quoted(path: Path | str) -> str:
    """As one word of a systemd unit, where `%` starts a specifier."""
    return f'"{str(path).replace("%", "%%")}"'
