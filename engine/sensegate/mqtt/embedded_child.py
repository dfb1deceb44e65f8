"""The embedded broker's process."""

import asyncio
import hmac
import json
import logging
import os
import sys
from dataclasses import dataclass

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session


class Login(BaseAuthPlugin):  # type: ignore[misc]
    """One user name and password, or none."""

    @dataclass
    class Config:
        login: str = ""

    async def authenticate(self, *, session: Session) -> bool:
        wanted: str = self._get_config_option("login")
        given = json.dumps([session.username, session.password])
        return not wanted or hmac.compare_digest(given, wanted)


async def serve() -> None:
    host, port, username, password = json.loads(sys.stdin.readline())
    bind = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    login = json.dumps([username, password]) if username else ""
    broker = Broker(
        {
            "listeners": {"default": {"type": "tcp", "bind": bind}},
            "plugins": {f"{__name__}.Login": {"login": login}},
        }
    )
    try:
        await broker.start()
    except BrokerError as error:
        print(error.__cause__ or error, flush=True)
    else:
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)
    os._exit(0)  # it keeps nothing, and an orderly end would wait for its clients


if __name__ == "__main__":
    logging.disable()  # amqtt logs a traceback for each client that drops
    asyncio.run(serve())
