"""How a module reports: its exceptions and its logger."""

import logging

logger = logging.getLogger(__name__.removesuffix("._sonic.errors"))


class Error(RuntimeError):
    """A call failed, for instance because the servers stayed down."""


class SettingsError(Error, ValueError):
    """A setting is wrong, or does not fit the model or the array's columns."""


class EventError(Error, ValueError):
    """The event at `index` of the array cannot be used."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(index, reason)
        self.index, self.reason = index, reason

    def __str__(self) -> str:
        return f"event {self.index}: {self.reason}"
