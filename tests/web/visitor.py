"""Plain HTTP requests to a dashboard, with nothing added or followed."""

import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.broker import PATIENCE_S


def visit(url, path="/", body=None, **headers):
    """With a `body` it is a POST. Any token in `url` is sent. The response gets its `text`."""
    if token := urlsplit(url).query:
        path += f"{'&' if '?' in path else '?'}{token}"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if isinstance(body, dict):
        body, headers = json.dumps(body), {"content-type": "application/json"} | headers
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE_S)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
    return response
