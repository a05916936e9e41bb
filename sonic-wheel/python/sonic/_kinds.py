"""Sequences, and the responses of decoupled models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from . import _native
from ._calls import finish, joined

_Outputs = TypeVar("_Outputs")
_Self = TypeVar("_Self")


class Responses(Generic[_Outputs]):
    """The responses to one request, for `for` or `async for`. Closing them cancels the request."""

    def __init__(self, native: _native.Responses, client: object) -> None:
        # The client stays open for as long as it is held.
        self._native, self._client = native, client

    def __iter__(self: _Self) -> _Self:
        return self

    def __next__(self) -> _Outputs:
        outputs: _Outputs | None = self._native.next().wait()
        if outputs is None:
            raise StopIteration
        return outputs

    def __aiter__(self: _Self) -> _Self:
        return self

    async def __anext__(self) -> _Outputs:
        outputs: _Outputs | None = await finish(self._native.next())
        if outputs is None:
            raise StopAsyncIteration
        return outputs

    def close(self) -> None:
        self._native.close()
        self._client = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sequence:
    """One sequence of a stateful model. A step gives a dict, or `Responses` if it is decoupled."""

    def __init__(self, native: _native.Sequence, client: object) -> None:
        # The client stays open for as long as it is held.
        self._native, self._client = native, client

    @property
    def id(self) -> int:
        """The correlation id."""
        return self._native.id

    def step(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
        """Runs the next step."""
        return self._answer(self._native.step(joined(inputs, named), False).wait())

    def end(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
        """Runs the last step."""
        return self._answer(self._native.step(joined(inputs, named), True).wait())

    async def step_async(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
        return self._answer(await finish(self._native.step(joined(inputs, named), False)))

    async def end_async(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Any:
        return self._answer(await finish(self._native.step(joined(inputs, named), True)))

    def _answer(self, native: Any) -> Any:
        return Responses(native, self._client) if self._native.is_decoupled else native

    def close(self) -> None:
        """Frees the place on the server. Unless the sequence has ended, it gets a step of zeros."""
        self._native.close()
        self._client = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
