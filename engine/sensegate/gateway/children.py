"""The programs that run beside the daemon. It starts them, restarts them and ends them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

FIRST_RESTART_S, LAST_RESTART_S = 0.25, 30.0
STEADY_S = 10.0  # a program that has run this long has recovered
GRACE_S = 10  # from SIGTERM to SIGKILL

# Leads the child's process group, and ends that group once the daemon's end of its pipe closes.
# The kernel closes it even after `kill -9`, so no child is orphaned by accident.
_TETHER = f"""
trap '' HUP INT TERM
read child
read _
[ "$0" = leave ] && exit
kill -TERM 0
tenths=0
while kill -0 "$child" && [ $((tenths += 1)) -le {10 * GRACE_S} ]; do sleep 0.1; done
kill -KILL 0
"""

log = logging.getLogger(__name__)


class Program(NamedTuple):
    argv: Sequence[str | Path]
    settings: object = None  # the part of the config that it uses: a change restarts it
    environment: Mapping[str, str] = {}  # for secrets, which anyone could read in `argv`
    log_output: bool = False  # for a program that doesn't write in the daemon's log format
    essential: bool = True  # its failure is the gateway's problem, and not only a line in the log
    outlives_crash: bool = False  # it is left running if the daemon crashes, and must end itself


def subcommand(name: str, config_file: Path, settings: object) -> Program:
    """`sensegate NAME CONFIG`, from the daemon's own installation."""
    return Program([sys.executable, "-P", "-m", "sensegate", name, config_file], settings)


class _Process:
    """One run of a program, in its own process group so that Ctrl-C reaches only the daemon."""

    def __init__(self, name: str, program: Program) -> None:
        self.started, self.kill_at = time.monotonic(), float("inf")
        self._tether = subprocess.Popen(
            ["/bin/sh", "-c", _TETHER, "leave" if program.outlives_crash else "end"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        environment = {**os.environ, **program.environment}
        environment.pop("NOTIFY_SOCKET", None)  # only the daemon speaks to systemd
        try:
            self.popen = subprocess.Popen(
                program.argv,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if program.log_output else None,
                stderr=subprocess.STDOUT if program.log_output else None,
                env=environment,
                process_group=self._tether.pid,
            )
        except OSError:
            self._kill_group()
            raise
        assert self._tether.stdin
        os.write(self._tether.stdin.fileno(), b"%d\n" % self.popen.pid)
        if self.popen.stdout:
            threading.Thread(target=_log_lines, args=(name, self.popen.stdout), daemon=True).start()

    @property
    def stopping(self) -> bool:
        return self.kill_at != float("inf")

    def ask_to_stop(self) -> None:
        if not self.stopping:
            self.kill_at = time.monotonic() + GRACE_S
            self.popen.terminate()

    def kill(self) -> None:
        self._kill_group()
        self.popen.wait()

    def _kill_group(self) -> None:
        with self._tether, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._tether.pid, signal.SIGKILL)


def _log_lines(name: str, output: IO[bytes]) -> None:
    with output:
        for line in output:
            log.warning("%s says: %s", name, line.decode(errors="replace").strip())


class _Child:
    def __init__(self, name: str) -> None:
        self.name = name
        self.program: Program | None = None
        self.process: _Process | None = None
        self.problem: str | None = None
        self._start_at, self._delay_s = 0.0, FIRST_RESTART_S

    def become(self, program: Program | None) -> None:
        if program != self.program:
            self.program, self.problem = program, None
            self._start_at, self._delay_s = 0.0, FIRST_RESTART_S
            if self.process:
                self.process.ask_to_stop()

    def supervise(self, now: float) -> None:
        if process := self.process:
            code = process.popen.poll()
            if code is not None or now >= process.kill_at:
                process.kill()
                self.process = None
                if code is not None and not process.stopping:
                    how = f"with exit code {code}" if code >= 0 else f"on signal {-code}"
                    self._failed(now, f"ended {how}")
            elif now - process.started >= STEADY_S:
                self.problem, self._delay_s = None, FIRST_RESTART_S
        if self.program and not self.process and now >= self._start_at:
            try:
                self.process = _Process(self.name, self.program)
            except OSError as error:
                self._failed(now, f"can't be started: {error}")

    def _failed(self, now: float, why: str) -> None:
        if self.program and self.program.essential:
            self.problem = f"{self.name} {why}"
        log.error("%s %s; starting it again in %g s", self.name, why, self._delay_s)
        self._start_at, self._delay_s = now + self._delay_s, min(2 * self._delay_s, LAST_RESTART_S)


class Children:
    """Only `close` blocks, so a slow child never delays an alarm."""

    def __init__(self) -> None:
        self._children: dict[str, _Child] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            self._children = {
                name: child
                for name, child in self._children.items()
                if not (child.program and child.program.outlives_crash)
            }
        self.close()

    @property
    def problems(self) -> list[str]:
        """One for each program that has failed and has not run steadily since."""
        return [child.problem for child in self._children.values() if child.problem]

    def run(self, programs: Mapping[str, Program]) -> None:
        """From now on run these, by name. One that is unchanged carries on undisturbed."""
        for name in programs:
            self._children.setdefault(name, _Child(name))
        for name, child in self._children.items():
            child.become(programs.get(name))
        self.supervise()

    def supervise(self) -> None:
        """Call this about once a second, or more often."""
        now = time.monotonic()
        for child in self._children.values():
            child.supervise(now)

    def close(self) -> None:
        """End them in reverse order of starting."""
        while self._children:
            if process := self._children.popitem()[1].process:
                process.ask_to_stop()
                with suppress(subprocess.TimeoutExpired):
                    process.popen.wait(GRACE_S)
                process.kill()
