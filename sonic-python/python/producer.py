"""The base of every producer's class."""

import atexit
import json
import os
import threading
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

from . import errors

# A process's connected producers. They outlive the objects, since Dask unpickles one for each task.
_sessions: dict[tuple[object, ...], Any] = {}
_connecting: dict[tuple[object, ...], threading.Lock] = {}

# Their own tables take what the other settings give as defaults, so they are set last.
_GROUPS = ("servers", "model")


@atexit.register
def _close_sessions() -> None:
    for session in _sessions.values():
        session.close()


def _forget_sessions() -> None:
    """A child of a fork has none of their threads, and shares their sockets with its parent."""
    _sessions.clear()
    _connecting.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_sessions)


def _given(value: Any) -> Any:
    """A copy, which the caller cannot go on to change, without the keys that are None."""
    if isinstance(value, Mapping):
        return {key: _given(item) for key, item in value.items() if item is not None}
    return [_given(item) for item in value] if isinstance(value, list | tuple) else value


def _shown(value: Any) -> Any:
    """Without what could hold a token, even by mistake."""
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


def _stamps(models: Path) -> tuple[object, ...]:
    """These change if a network in the repository is replaced."""
    files = (path for path in sorted(models.glob("*/*/*")) if path.is_file())
    return tuple((path, path.stat().st_mtime_ns) for path in files)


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
        config, models = self._settings.get("config"), self._settings.get("models")
        self._prepared = self._native.prepare(errors, config, assignments)
        files = (config and (config, config.read_bytes()), models and _stamps(models))
        self._key = (type(self), files, *assignments)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that a call needs."""
        return list(self._prepared.columns())

    def __call__(self, events: Any) -> Any:
        """Gives the same kind of array, with None for each event that is dropped or skipped."""
        from . import arrays

        given = arrays.wrap(events, self._prepared.candidates, self.columns)
        session = self._session()
        try:
            results, has_result, skipped = session.call(errors, given.names, given.table)
        except errors.EventError as error:
            raise errors.EventError(given.index(error.index), error.reason) from None
        for row, reason in skipped:
            errors.logger.warning("skipped event %d: %s", given.index(row), reason)
        return given.same_kind(results, has_result)

    def _session(self) -> Any:
        with _connecting.setdefault(self._key, threading.Lock()):
            if self._key not in _sessions:
                _sessions[self._key] = self._prepared.connect(errors)
            return _sessions[self._key]

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._settings)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in _shown(self._settings).items())
        return f"{type(self).__name__}({arguments})"


def _restore(cls: type[Producer], settings: dict[str, Any]) -> Producer:
    return cls(**settings)
