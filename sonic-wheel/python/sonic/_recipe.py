"""`sonic.Recipe`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._sonic.producer import Producer
from ._types import Events

if TYPE_CHECKING:
    from ._sonic import arrays


class Recipe(Producer):
    """A recipe's TOML file, as a producer.

    The keyword arguments are the recipe's parameters, and the settings. With no server, the network
    runs in this process.
    """

    _noun = "recipe"

    def __init__(self, path: str | os.PathLike[str], /, **settings: Any) -> None:
        # A worker that unpickles this may have another current folder.
        self._open((Path(path).absolute(),), settings)

    def _key_of(self, argument: str) -> str:
        return "producer." * (argument in _native.recipe_parameters(*self._arguments)) + argument

    def _prepare(self, config: Path | None, assignments: list[str]) -> Any:
        [path] = self._arguments
        producer = _native.recipe_producer(path, _native.__file__, config, assignments)
        return producer.prepare(config, assignments)

    @property
    def columns(self) -> list[str]:
        """The columns that a call needs, as a flat file such as NanoAOD names them."""
        return super().columns

    def __call__(self, events: Events | Mapping[str, Any]) -> Any:
        """Gives the results, in the same kind of array. Only the columns that are used are read."""
        return super().__call__(events)

    def _wrap(self, events: Any) -> arrays.Events:
        from ._sonic import arrays

        prepared = self._prepared
        return arrays.wrap_by_types(events, prepared.candidates, self.columns, prepared.reads)

    def __repr__(self) -> str:
        name, _, settings = super().__repr__().partition("(")
        return f"{name}({str(self._arguments[0])!r}{', ' * bool(self._settings)}{settings}"
