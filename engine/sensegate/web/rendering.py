"""The templates, with every value escaped, and the filters that they use."""

from urllib.parse import quote, urlencode

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request

from sensegate.core.events import iso_time
from sensegate.core.outcome import ALARMS
from sensegate.picture.panels import Panel
from sensegate.web import words


def _device_path(pipeline: str, device: str) -> str:
    return f"/device/{quote(pipeline, safe='')}/{quote(device, safe='')}"


def _link(request: Request, path: str | None = None, **changes: object) -> str:
    """This page's address, with some of its query changed. None takes a key out."""
    merged = {**request.query_params, **changes, "token": None}  # a copied link must not leak it
    query = {key: value for key, value in merged.items() if value}
    return f"{path or request.url.path}?{urlencode(query)}".removesuffix("?")


def _panel_json(panel: Panel) -> str:
    return msgspec.json.encode(panel, enc_hook=lambda array: np.round(array, 5).tolist()).decode()


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"words": words, "device_path": _device_path, "link": _link, "ALARMS": ALARMS}
templates.filters |= {"iso": iso_time, "panel_json": _panel_json, "count": "{:,}".format}
