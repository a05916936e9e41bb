"""The bases of every producer's class, and of `sonic.Model`."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import clients, errors, lazy

if TYPE_CHECKING:
    from . import arrays

_Self = TypeVar("_Self", bound="Handle")

# A server's or a model's table takes the other settings as its defaults, so it is set last.
_GROUPS = ("servers", "model")


def _given(value: Any) -> Any:
    """A copy, which the caller cannot go on to change, without the keys that are None."""
    if isinstance(value, Mapping):
        return {key: _given(item) for key, item in value.items() if item is not None}
    return [_given(item) for item in value] if isinstance(value, (list, tuple)) else value


def _shown(value: Any) -> Any:
    """A copy of the settings without what could hold a token, even by mistake."""
    if isinstance(value, Mapping):
        hidden = ("bearer_token", "headers")
        return {key: ... if key in hidden else _shown(item) for key, item in value.items()}
    return [_shown(item) for item in value] if isinstance(value, list) else value


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, os.PathLike):
        return _toml(str(Path(value).absolute()))
    if isinstance(value, timedelta):
        return _toml(f"{value.total_seconds()}s")
    if hasattr(value, "tolist"):
        return _toml(value.tolist())
    if isinstance(value, float):
        return repr(value)
    if isinstance(value, (int, str)):
        return json.dumps(value, ensure_ascii=False)
    raise TypeError(f"it cannot have a value of type {type(value).__name__}")


def _assignment(key: str, value: object) -> str:
    if key == "rejects":
        raise errors.SettingsError("the argument rejects: only a job has a rejects file")
    try:
        return f"{key}={_toml(value)}"
    except TypeError as error:
        raise errors.SettingsError(f"the argument {key}: {error}") from None


class Handle:
    """Settings that have been checked, and a client that is shared with pickled copies."""

    # What messages call it.
    _noun = "producer"

    def _open(
        self, arguments: tuple[Any, ...], settings: Mapping[str, Any], key: str | None = None
    ) -> None:
        """`arguments` are what `_prepare` needs beside the settings. Only a copy has a `key`."""
        self._arguments, self._settings = arguments, _given(settings)
        # A worker that unpickles this may have another current folder.
        for name in {"config", "models"} & self._settings.keys():
            self._settings[name] = Path(self._settings[name]).absolute()

        def prepare() -> Any:
            names = sorted(self._settings.keys() - {"config"}, key=lambda n: (n in _GROUPS, n))
            assignments = [_assignment(self._key_of(name), self._settings[name]) for name in names]
            return self._prepare(self._settings.get("config"), assignments)

        self._key = key or os.urandom(16).hex()
        client = clients.of_copy(key, prepare) if key else clients.new(self._key, prepare())
        self._prepared = client.prepared
        self._client: clients.Client | None = client

    def _key_of(self, argument: str) -> str:
        return argument

    def _prepare(self, config: Path | None, assignments: list[str]) -> Any:
        """The native object whose `connect` gives the client's runner."""
        raise NotImplementedError

    def _open_client(self) -> clients.Client:
        if self._client is None:
            raise errors.Error(f"the {self._noun} is closed")
        return self._client

    def close(self) -> None:
        """Frees the client, once no call is running and no copy of this is open."""
        self._client = None
        clients.forget(self._key)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._settings, self._key, self._arguments)


class Producer(Handle):
    """Runs a model on each event of an array. The keyword arguments are the settings."""

    # A compiled producer's class has these. One that is made at run time has its own.
    _native: Any
    _description: dict[str, Any]

    @classmethod
    def subclass(cls, name: str, native: Any) -> type[Producer]:
        description = json.loads(native.describe())
        doc = description["about"] or cls.__doc__
        return type(name, (cls,), {"_native": native, "_description": description, "__doc__": doc})

    def __init__(self, **settings: Any) -> None:
        self._open((), settings)

    def _key_of(self, argument: str) -> str:
        parameters = {field["name"] for field in self._description["parameters"]["members"]}
        return "producer." * (argument in parameters) + argument

    def _prepare(self, config: Path | None, assignments: list[str]) -> Any:
        return self._native.prepare(config, assignments)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a call needs."""
        return list(self._prepared.columns())

    def __call__(self, events: Any) -> Any:
        """Gives the same kind of array, with None for each event that is dropped or skipped."""
        return lazy.on_partitions(self, events) if lazy.is_dask(events) else self._run(events)

    def _producer(self) -> Producer:
        return self

    def _run(self, events: Any, is_partition: bool = False) -> Any:
        from . import arrays

        if arrays.is_typetracer(events):
            given = self._wrap(events)
            described = given.names, given.table, given.types
            known = self._open_client().prepared.result_types(*described)
            return arrays.typetracer(known or self._call(*described)[0])
        given = self._wrap(events)
        if is_partition:
            given.convert = arrays.to_optional
        try:
            results, has_result, skipped = self._call(given.names, given.table, given.types)
        except errors.EventError as error:
            raise errors.EventError(given.index(error.index), error.reason) from None
        for row, reason in skipped:
            errors.logger.warning("skipped event %d: %s", given.index(row), reason)
        return given.same_kind(results, has_result)

    def _wrap(self, events: Any) -> arrays.Events:
        from . import arrays

        return arrays.wrap(events, self._prepared.candidates, self.columns, self._prepared.members)

    def _call(self, names: list[str], table: Any, types: Any = None) -> Any:
        return self._open_client().call(names, table, types)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in _shown(self._settings).items())
        return f"{type(self).__name__}({arguments})"


def _restore(
    cls: type[Handle],
    settings: dict[str, Any],
    key: str | None = None,
    arguments: tuple[Any, ...] = (),
) -> Handle:
    """A pickle of 0.1.1 has no key and no arguments."""
    copy = object.__new__(cls)
    copy._open(arguments, settings, key)
    return copy
