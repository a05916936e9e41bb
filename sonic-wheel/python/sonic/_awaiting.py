"""Awaits the library's tasks. Each event loop has one pipe, by which they wake it."""

from __future__ import annotations

import asyncio
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from . import _native

_T = TypeVar("_T")


class _Listener:
    def __init__(self) -> None:
        self.bell = _native.Bell()
        self.waiting: dict[int, asyncio.Future[None]] = {}

    def wake(self) -> None:
        for key in self.bell.woken():
            if (woken := self.waiting.get(key)) and not woken.done():
                woken.set_result(None)


_listeners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Listener]
_listeners = weakref.WeakKeyDictionary()


async def finish(task: _native.Task) -> Any:
    loop, key = asyncio.get_running_loop(), id(task)
    if (listener := _listeners.get(loop)) is None:
        listener = _listeners[loop] = _Listener()
        loop.add_reader(listener.bell.fileno(), listener.wake)
    try:
        while (answer := task.poll(listener.bell, key)) is None:
            woken = listener.waiting[key] = loop.create_future()
            await woken
        return answer[0]
    finally:
        listener.waiting.pop(key, None)
        task.cancel()


async def on_a_thread(wait: Callable[[], _T]) -> _T:
    """Unlike `asyncio.to_thread`, this does not hold up the program's end once it is cancelled."""
    result: Future[_T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(wait())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
