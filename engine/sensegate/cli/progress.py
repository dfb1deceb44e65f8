"""The progress bar of long commands: on stderr, and only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from sensegate.logs import printable


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives the function that is told of each amount done."""
    with _bar() as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.advance(task, done)


@contextmanager
def reading_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives the function that is told which file or column is being read, and how far."""
    with _bar() as bar:
        task = bar.add_task("Reading", total=1.0)

        def show(what: str, fraction: float) -> None:
            label = f"Reading {printable(what if len(what) < 32 else '…' + what[-31:])}"
            if label != bar.tasks[0].description:
                bar.reset(task)  # or the time left would be judged by the last stage's speed
            bar.update(task, description=label, completed=fraction)

        yield show


def _bar() -> Progress:
    console, label = Console(stderr=True), TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
