"""How long a producer's client lasts, and which producers share one."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any

# Dask unpickles a copy of a producer for each task, and drops it when the task ends. The clients of
# this many producers wait for their next copies.
_MAX_WAITING = 8


class Client:
    """A client that a producer's copies share. It connects at the first call."""

    def __init__(self, prepared: Any) -> None:
        self.prepared = prepared
        self._connecting = threading.Lock()
        # The native runner, and what closes it.
        self._open: tuple[Any, weakref.finalize[[], Client]] | None = None

    def call(self, names: list[str], table: Any, types: Any = None) -> Any:
        try:
            return self.runner().call(names, table, types)
        finally:
            # An exception holds this frame, and would keep the client open after `close`.
            del self

    @property
    def is_connected(self) -> bool:
        return self._open is not None

    def runner(self) -> Any:
        if self._open is not None:
            return self._open[0]
        with self._connecting:
            if self._open is None:
                runner = self.prepared.connect()
                self._open = runner, weakref.finalize(self, runner.close)
            return self._open[0]

    def disown(self) -> None:
        """A child of a fork has none of its threads, and shares its sockets with the parent."""
        if self._open:
            self._open[1].detach()
        self._open, self._connecting = None, threading.Lock()


# Clients, by the key that a producer's copies have in common. `_waiting` ends with the latest used.
_clients: weakref.WeakValueDictionary[str, Client] = weakref.WeakValueDictionary()
_waiting: dict[str, Client] = {}
_lock = threading.RLock()


def new(key: str, prepared: Any) -> Client:
    """A client that lasts as long as its producer, or a copy that is made meanwhile."""
    with _lock:
        client = _clients[key] = Client(prepared)
    return client


def of_copy(key: str, prepare: Callable[[], Any]) -> Client:
    """The client of the original or of an earlier copy, or else one that outlasts this copy."""
    # Preparing may read a network or ask a server, so it is done only once, and without the lock.
    known = _clients.get(key)
    prepared = known.prepared if known else prepare()
    with _lock:
        client = _clients.get(key)
        if client is None:
            client = _waiting[key] = new(key, prepared)
        elif key in _waiting:
            _waiting[key] = _waiting.pop(key)
        evicted = [_waiting.pop(oldest) for oldest in list(_waiting)[:-_MAX_WAITING]]
    # Closing may wait for a server, so it is done without the lock.
    evicted.clear()
    return client


def forget(key: str) -> None:
    """Stops waiting for another copy."""
    with _lock:
        client = _waiting.pop(key, None)
    del client


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for client in list(_clients.values()):
        client.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
