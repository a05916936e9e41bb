"""The base of every producer's class."""

import json
import os
import uuid
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from . import clients, errors

_Self = TypeVar("_Self", bound="Producer")

# A server's or a model's table takes the other settings as its defaults, so it is set last.
_GROUPS = ("servers", "model")


def _given(value: Any) -> Any:
    """A copy, which the caller cannot go on to change, without the keys that are None."""
    if isinstance(value, Mapping):
        return {key: _given(item) for key, item in value.items() if item is not None}
    return [_given(item) for item in value] if isinstance(value, list | tuple) else value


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
    if isinstance(value, int | str):
        return json.dumps(value, ensure_ascii=False)
    raise TypeError(f"it cannot have a value of type {type(value).__name__}")


def _assignment(key: str, value: object) -> str:
    if key == "rejects":
        raise errors.SettingsError("the argument rejects: only a job has a rejects file")
    try:
        return f"{key}={_toml(value)}"
    except TypeError as error:
        raise errors.SettingsError(f"the argument {key}: {error}") from None


class Producer:
    """Runs a model on each event of an array. The keyword arguments are the settings."""

    _native: ClassVar[Any]
    _description: ClassVar[dict[str, Any]]

    @classmethod
    def subclass(cls, name: str, native: Any) -> type["Producer"]:
        description = json.loads(native.describe())
        doc = description["about"] or cls.__doc__
        return type(name, (cls,), {"_native": native, "_description": description, "__doc__": doc})

    def __init__(self, **settings: Any) -> None:
        self._settings = _given(settings)
        # A worker that unpickles this may have another current folder.
        for key in {"config", "models"} & self._settings.keys():
            self._settings[key] = Path(self._settings[key]).absolute()

        parameters = {field["name"] for field in self._description["parameters"]["members"]}
        keys = sorted(self._settings.keys() - {"config"}, key=lambda key: (key in _GROUPS, key))
        assignments = [
            _assignment("producer." * (key in parameters) + key, self._settings[key])
            for key in keys
        ]
        self._prepared = self._native.prepare(self._settings.get("config"), assignments)
        self._key = uuid.uuid4().hex
        self._client: clients.Client | None = clients.new(self._key, self._prepared)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a call needs."""
        return list(self._prepared.columns())

    def __call__(self, events: Any) -> Any:
        """Gives the same kind of array, with None for each event that is dropped or skipped."""
        from . import arrays

        given = arrays.wrap(events, self._prepared.candidates, self.columns)
        try:
            results, has_result, skipped = self._call(given.names, given.table)
        except errors.EventError as error:
            raise errors.EventError(given.index(error.index), error.reason) from None
        for row, reason in skipped:
            errors.logger.warning("skipped event %d: %s", given.index(row), reason)
        return given.same_kind(results, has_result)

    def _call(self, names: list[str], table: Any) -> Any:
        if self._client is None:
            raise errors.Error("the producer is closed")
        return self._client.call(names, table)

    def close(self) -> None:
        """Frees the client, once no call is running and no copy of this producer is open."""
        self._client = None
        clients.forget(self._key)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._settings, self._key)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in _shown(self._settings).items())
        return f"{type(self).__name__}({arguments})"


def _restore(cls: type[Producer], settings: dict[str, Any], key: str | None = None) -> Producer:
    copy = cls(**settings)
    # A pickle of 0.1.1 has no key.
    if key:
        copy._key, copy._client = key, clients.of_copy(key, copy._prepared)
        copy._prepared = copy._client.prepared
    return copy
