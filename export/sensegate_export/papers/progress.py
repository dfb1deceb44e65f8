"""A bar on stderr for each network that is trained."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn


@contextmanager
def epoch_bar(title: str, epochs: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number of epochs that are done."""
    columns = (f"{title:<44}", BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as progress:
        task = progress.add_task(title, total=epochs)
        yield lambda done: progress.update(task, completed=done)
