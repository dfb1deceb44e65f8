"""The secret in the dashboard's address. It is kept in a file, so a bookmark outlasts a restart."""

import os
import re
import secrets
from pathlib import Path

from sensegate.errors import SensegateError

MIN_LENGTH = 16


def new_token() -> str:
    return secrets.token_urlsafe(24)


def default_token_file() -> Path:
    """In the user's own folder, since the dashboard may have no access to the gateway's."""
    folder = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(folder, "sensegate", "web-token").expanduser()


def load_token(path: Path) -> str:
    """The token in a file. A missing file is created, readable only by its owner."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(f"{new_token()}\n")
    token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch(rf"[\w-]{{{MIN_LENGTH},}}", token, re.ASCII):
        raise SensegateError(
            f"{path} must hold a token of {MIN_LENGTH} or more letters, digits, - or _. "
            "Delete the file, and a new token is made"
        )
    return token
