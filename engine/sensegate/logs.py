"""One line a record on stderr, whatever text a device has put into it."""

import logging

import msgspec

from sensegate.core.events import iso_time


def printable(text: str) -> str:
    """With line breaks and terminal controls spelled out."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, message = iso_time(record.created), printable(super().format(record))
        if self._as_json:
            fields = {"time": time, "level": record.levelname.lower(), "message": message}
            return msgspec.json.encode(fields).decode()
        return f"{time} {record.levelname:<7} {message}"


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(log_format == "json"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
