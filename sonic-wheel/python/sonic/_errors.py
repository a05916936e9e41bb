"""The exceptions of every module, and those of calls on arrays."""

from ._sonic.errors import Error, EventError, SettingsError

__all__ = ["CallError", "Error", "EventError", "InputError", "SequenceLostError", "SettingsError"]


class InputError(Error, ValueError):
    """An input's name, type, shape or value does not fit the model."""


class CallError(Error):
    """No server gave an answer that could be used. `cause` is the kind, such as `"TimedOut"`."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message, cause)
        self.cause = cause

    def __str__(self) -> str:
        return str(self.args[0])


class SequenceLostError(CallError):
    """A sequence cannot go on, since its state on the server is gone or unknown."""
