"""notify's memory on disk: a JSON file for each wearer and a shared one, each replaced whole.

A disk that fails never stops the ringing. At worst, a restart repeats a message.
"""

import hashlib
import logging
import os
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

T = TypeVar("T")

log = logging.getLogger(__name__)


class _File(msgspec.Struct, Generic[T]):
    version: Literal[1]
    saved_at: float
    memory: T


class MemoryFiles:
    def __init__(self, folder: Path) -> None:
        self.latest = 0.0  # when the newest file that was loaded had been saved
        self.problem: str | None = None
        self._folder = folder
        self._saved: dict[str, bytes] = {}

    def load(self, name: str, fresh: T) -> T:
        """What was saved under this name, or else `fresh`."""
        path = self._path(name)
        try:
            file = msgspec.json.decode(path.read_bytes(), type=_File[type(fresh)])  # type: ignore[misc]
        except FileNotFoundError:
            return fresh
        except (OSError, ValueError, RecursionError) as error:
            log.error("%s can't be read, so some messages may be repeated: %s", path, error)
            return fresh
        self.latest = max(self.latest, file.saved_at)
        memory: T = file.memory
        return memory

    def save(self, memories: dict[str, object], now: float) -> None:
        """Write those that have changed."""
        try:
            for name, memory in memories.items():
                if (encoded := msgspec.json.encode(memory)) != self._saved.get(name):
                    self._replace(self._path(name), msgspec.json.encode(_File(1, now, memory)))
                    self._saved[name] = encoded
        except OSError as error:
            problem = f"notify can't save whom it has told: {error.strerror}"
            if problem != self.problem:
                log.error("%s (%s)", problem, self._folder)
            self.problem = problem
        else:
            self.problem = None

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"

    def _replace(self, path: Path, content: bytes) -> None:
        draft = path.with_suffix(".new")
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
