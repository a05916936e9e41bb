"""What every way to call a model has in common."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from functools import cache
from typing import Any

from . import _native
from ._errors import InputError


def joined(inputs: Mapping[str, Any] | None, named: dict[str, Any]) -> dict[str, Any]:
    """The inputs that were given in a mapping, and those that were given by keyword."""
    if inputs is None:
        return named
    if not isinstance(inputs, Mapping):
        raise TypeError(f"give the inputs by name or in a mapping, not as {type(inputs).__name__}")
    if named and (both := named.keys() & inputs.keys()):
        raise InputError(f"{min(both)!r} is given both in the mapping and by keyword")
    return {**inputs, **named}


def finish(task: _native.Task) -> Awaitable[Any]:
    return _finisher()(task)


@cache
def _finisher() -> Callable[[_native.Task], Awaitable[Any]]:
    # The commands import this package too, and asyncio would slow their start.
    from . import _awaiting

    return _awaiting.finish
