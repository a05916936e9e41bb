"""As much of `FWCore.ParameterSet.Config` as a generated package uses."""

import builtins
import importlib
from types import SimpleNamespace

PSet = SimpleNamespace
untracked = SimpleNamespace(string=str, uint32=int)


def Source(kind, **parameters):
    return SimpleNamespace(kind=kind, **parameters)


def Path(module):
    return module


class Module:
    """A module's parameters. A nested one has a name such as `Client.mode`."""

    def __init__(self, kind, types, values):
        self.kind, self.types, self.values = kind, types, values

    @classmethod
    def described(cls, kind, parameters):
        """What the build writes to a `_cfi` file, from each parameter's name, type and default."""
        module = cls(kind, {}, {})
        for name, type_name, default in parameters:
            module.types[name] = getattr(builtins, type_name.removeprefix("required "))
            if not type_name.startswith("required "):
                defaults = {"bool": default == "True", "list": default.split(), "str": default}
                module.values[name] = defaults[type_name]
        return module

    def clone(self, Client=(), **changes):
        changes |= {f"Client.{key}": value for key, value in dict(Client).items()}
        for name, value in changes.items():
            if type(value) is not self.types[name]:
                raise TypeError(f"{name} cannot be {value!r}")
        return Module(self.kind, self.types, self.values | changes)


class Process:
    def __init__(self, name):
        self.maxEvents = SimpleNamespace(input=-1)

    def load(self, name):
        if name == "HeterogeneousCore.SonicTriton.TritonService_cff":
            self.TritonService = SimpleNamespace(servers=[])
            return
        for label, value in vars(importlib.import_module(name)).items():
            if isinstance(value, Module) and not label.startswith("_"):
                setattr(self, label, value)
