"""Puts `sensegate ble` on a virtual radio, where three wearers fall as a recording says.

The gateway starts the bridge itself, so a test has `sitecustomize` call `install`.
"""

import asyncio
import logging

import numpy as np

from tests.ble.radio import Radio
from tests.ble.scenes import eventually
from tests.ble.watch import Watch
from tests.ble.wearables import Bangle, Movesense, Polar


def install(recording):
    logging.getLogger("bumble").setLevel(logging.ERROR)
    run = asyncio.run
    asyncio.run = lambda work: run(_beside_wearers(work, np.load(recording)))


async def _beside_wearers(work, recording):
    radio = Radio(setattr)
    await radio.switch_on()
    wearables = [
        await radio.add(Polar(radio.device("Polar Sense 1"), "Sense")),
        await radio.add(Movesense(radio.device("Movesense 2"))),
        await radio.add(Bangle(radio.device("Bangle.js 3"), Watch())),
    ]
    tasks = [asyncio.create_task(_fall(each, recording)) for each in wearables]
    tasks.append(asyncio.create_task(_answer(wearables[-1])))
    return await work


async def _fall(wearable, recording):
    if not isinstance(wearable, Bangle):  # which speaks first, once its time passes
        await eventually(lambda: wearable.streaming)
    await wearable.wear(recording[:, 0], recording[:, 1:])


async def _answer(bangle):
    await eventually(lambda: bangle.watch.now["screen"][0] == "Are you OK?")
    bangle.do(["button", True], ["button", False])
