"""`sonic.Model`."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _native
from ._calls import finish, joined
from ._errors import SettingsError
from ._kinds import Responses, Sequence
from ._sonic.clients import Client
from ._sonic.lazy import is_dask, on_partitions
from ._sonic.producer import Handle, Producer
from ._types import Events, Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Unpack

    from ._sonic.base import Settings

    Arrays = dict[str, NDArray[Any]]

_Self = TypeVar("_Self", bound="Model")


class _OnEvents(Producer):
    """A model as a producer, each of whose inputs comes from the column of its name."""

    def __init__(self, located: _native.Located, settings: dict[str, Any]) -> None:
        self._native = located.producer(_native.__file__)
        self._open((), settings)

    def _key_of(self, argument: str) -> str:
        return argument


# A model's producer is made with its first events, and lasts as long as the model's client.
_producers: weakref.WeakKeyDictionary[Client, _OnEvents] = weakref.WeakKeyDictionary()


class Model(Handle):
    """A model's folder, an ONNX file, or the name of a model on the servers.

    With no server, the network runs in this process. The keyword arguments that are named here are
    like the flags of `sonic run`, and the others are the settings.
    """

    _noun = "model"
    _prepared: _native.Located
    # The arguments of each `with_options` that this handle came from, and what they amount to.
    _layers: tuple[dict[str, Any], ...] = ()
    _options: _native.Options | None = None

    def __init__(
        self,
        model: str | os.PathLike[str],
        /,
        *,
        max_batch_size: int | None = None,
        preprocess: str | os.PathLike[str] | None = None,
        no_preprocess: bool = False,
        no_labels: bool = False,
        **settings: Unpack[Settings],
    ) -> None:
        # A worker that unpickles this may have another current folder.
        place = str(Path(model).absolute()) if Path(model).exists() else os.fspath(model)
        keywords = {
            "max_batch_size": max_batch_size,
            "preprocess": preprocess and Path(preprocess).absolute(),
            "no_preprocess": no_preprocess,
            "no_labels": no_labels,
        }
        self._open((place, keywords), settings)

    def _prepare(self, config: Path | None, assignments: list[str]) -> _native.Located:
        place, keywords = self._arguments
        return _native.Located(place, keywords, config, assignments)

    @property
    def name(self) -> str:
        return self._prepared.name

    @property
    def inputs(self) -> dict[str, Tensor]:
        return _tensors(self._prepared.inputs)

    @property
    def outputs(self) -> dict[str, Tensor]:
        return _tensors(self._prepared.outputs)

    @property
    def max_batch_size(self) -> int:
        """The most entries in a request; a larger call is split. With 0 there is no batch axis."""
        return self._prepared.max_batch_size

    @property
    def version(self) -> str | None:
        """The version that answers. To learn it, the model connects."""
        return self._connection()[1].version()

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a call on events needs."""
        return self._producer().columns

    @overload
    def __call__(self, events: Events, /) -> Any: ...
    @overload
    def __call__(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Arrays: ...
    def __call__(self, inputs: Any = None, /, **named: Any) -> Any:
        """Gives arrays for arrays, and for events the same kind of array as they came in."""
        if inputs is not None and not named and not isinstance(inputs, Mapping):
            if self._layers:
                raise SettingsError("the options of `with_options` are for arrays, not for events")
            return on_partitions(self, inputs) if is_dask(inputs) else self._producer()(inputs)
        client = self._open_client()
        try:
            return client.runner().call(joined(inputs, named), self._options)
        finally:
            # An exception holds this frame, and would keep the client open after `close`.
            del client

    async def call_async(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Arrays:
        """The call, for asyncio. Cancelling it cancels the request."""
        _client, connection = await self._connection_async()
        try:
            call = connection.call_async(joined(inputs, named), self._options)
            outputs: Arrays = await finish(call)
            return outputs
        finally:
            del _client

    def stream(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> Responses[Arrays]:
        """Calls a decoupled model, and returns once the first response has come."""
        client, connection = self._connection()
        return Responses(connection.stream(joined(inputs, named), self._options).wait(), client)

    async def stream_async(
        self, inputs: Mapping[str, Any] | None = None, /, **named: Any
    ) -> Responses[Arrays]:
        client, connection = await self._connection_async()
        opening = connection.stream(joined(inputs, named), self._options)
        return Responses(await finish(opening), client)

    def sequence(self) -> Sequence:
        """Begins a sequence of a stateful model."""
        client, connection = self._connection()
        return Sequence(connection.sequence(self._options), client)

    def with_options(
        self: _Self,
        *,
        deadline: float | timedelta | None = None,
        priority: int | None = None,
        request_id: str | None = None,
        queue_timeout: float | timedelta | None = None,
        parameters: Mapping[str, bool | int | float | str] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> _Self:
        """A handle on the same client, all of whose calls have these options over its own."""
        layer = {
            "deadline": _seconds(deadline),
            "priority": priority,
            "request_id": request_id,
            "queue_timeout": _seconds(queue_timeout),
            "parameters": dict(parameters or {}),
            "headers": dict(headers or {}),
        }
        handle = object.__new__(type(self))
        vars(handle).update(vars(self))
        handle.__setstate__((*self._layers, layer))
        return handle

    def _producer(self) -> Producer:
        client = self._open_client()
        if client not in _producers:
            _producers.setdefault(client, _OnEvents(self._prepared, self._settings))
        return _producers[client]

    def _connection(self) -> tuple[Client, _native.Connection]:
        """The connection stays open for as long as its client is held."""
        return self._open_client(), self._open_client().runner()

    async def _connection_async(self) -> tuple[Client, _native.Connection]:
        if self._open_client().is_connected:
            return self._connection()
        from ._awaiting import on_a_thread

        return await on_a_thread(self._connection)

    def __reduce__(self) -> tuple[Any, ...]:
        return (*super().__reduce__(), self._layers or None)

    def __setstate__(self, layers: tuple[dict[str, Any], ...]) -> None:
        self._layers, self._options = layers, _native.Options(layers)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self._prepared}>"


def _tensors(described: list[tuple[str, str, list[int], bool]]) -> dict[str, Tensor]:
    return {
        name: Tensor(name, datatype, tuple(shape), optional)
        for name, datatype, shape, optional in described
    }


def _seconds(time: float | timedelta | None) -> float | None:
    return time.total_seconds() if isinstance(time, timedelta) else time
