"""The daemon's dealings with its machine: the lock on its folder, signals and systemd."""

import fcntl
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sensegate.errors import SensegateError


@contextmanager
def sole_owner(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which works on a read-only disk and ends with the process."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        yield  # there is nothing to share; the store reports why
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SensegateError(f"another sensegate is already using {folder}") from None
        yield
    finally:
        os.close(descriptor)


class Signals:
    """Requests to stop or reload, noted for the loop to act on between two messages."""

    def __init__(self) -> None:
        self.stop = self.reload = False
        self.wake_fd, writer = os.pipe()
        os.set_blocking(self.wake_fd, False)
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._note)

    def _note(self, number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            self.reload = True
        else:
            self.stop = True
        with suppress(BlockingIOError):
            os.read(self.wake_fd, 64)


def notify_systemd(state: str) -> None:
    """See sd_notify(3). Outside systemd, this does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            target = f"\0{address[1:]}" if address.startswith("@") else address
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, target)
