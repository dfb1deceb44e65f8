"""Parts that other installed packages add, through entry points. See docs/how-to/plugin.md."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from sensegate.errors import SensegateError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """The built-in parts of one kind, then the installed ones, which can't replace those.

    Other packages are looked for only when a name is not built in, and imported only when named,
    so a broken one stops nothing that doesn't use it.
    """

    def __init__(self, group: str, built_in: Mapping[str, T]) -> None:
        self.built_in = built_in
        self._group, self._loaded = group, dict(built_in)

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            entry = self._installed[name]
            try:
                self._loaded[name] = entry.load()
            except Exception as error:
                cause = f"{name!r} is installed as {entry.value}, which can't be loaded: {error!r}"
                raise SensegateError(cause) from error
        return self._loaded[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self.built_in, **self._installed})

    def __len__(self) -> int:
        return len({**self.built_in, **self._installed})

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group=self._group)}
