"""The templates, with every value escaped, and the functions that they call."""

from urllib.parse import quote, urlencode

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request

from sensegate.core.events import iso_time
from sensegate.picture.panels import Panel, thinned
from sensegate.pipelines.live_traces import Key
from sensegate.web import device_words, incident_words, words


def _device_path(key: Key) -> str:
    return f"/device/{quote(key[0], safe='')}/{quote(key[1], safe='')}"


def _history_path(key: Key) -> str:
    return f"/history?{urlencode({'pipeline': key[0], 'device': key[1], 'exact': 1})}"


def _with_query(request: Request, **changes: object) -> str:
    """This page's address, with some of its query changed. None takes a key out."""
    merged = {**request.query_params, **changes, "token": None}  # a copied link must not leak it
    query = {key: value for key, value in merged.items() if value}
    return f"{request.url.path}?{urlencode(query)}".removesuffix("?")


def _panel_json(panel: Panel) -> str:
    data = msgspec.json.encode(thinned(panel), enc_hook=lambda array: np.round(array, 5).tolist())
    return data.decode()


templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {
    "words": words,
    "device_words": device_words,
    "incident_words": incident_words,
    "device_path": _device_path,
    "history_path": _history_path,
    "with_query": _with_query,
}
templates.filters |= {"iso": iso_time, "panel_json": _panel_json, "count": "{:,}".format}
