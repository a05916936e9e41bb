"""`python -m MODULE`: the job, with ROOT files and Dask."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import closing
from typing import NoReturn

from . import remove_temporary_files
from .cluster import Cluster
from .producer import Producer


def main(package: str) -> NoReturn:
    values = vars(importlib.import_module(package)).values()
    classes = [value for value in values if isinstance(value, type) and issubclass(value, Producer)]
    commands = {producer._description["command"]: producer for producer in classes}
    become_a_job()
    status = _run(package, commands, sys.argv[1:])
    sys.stdout.flush()
    remove_temporary_files()
    # A thread of the job may still be inside uproot, where Python's own exit would crash.
    os._exit(status)


def become_a_job() -> None:
    # The job takes Ctrl-C itself, and saves its progress.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The job does no linear algebra, and the threads that numpy starts for that spin as they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def run_job(producer: type[Producer], args: list[str]) -> int:
    with closing(Cluster(producer, args)) as cluster:
        return int(producer._native.main(args, cluster))


def _run(package: str, commands: Mapping[str | None, type[Producer]], args: list[str]) -> int:
    if args[:1] == ["--stubs"]:
        from .stubs import stubs

        print(stubs(commands.values(), args[1:]), end="")
        return 0
    command = args[0] if args and args[0] in commands else None
    if command in commands:
        return run_job(commands[command], args[1:] if command else args)

    lines = [f"  {name:<16}{producer.__doc__}" for name, producer in commands.items()]
    usage = [f"Usage: python -m {package} COMMAND [--help]", "", "Commands:", *lines]
    wants_help = args[:1] in (["-h"], ["--help"])
    print("\n".join(usage), file=sys.stdout if wants_help else sys.stderr)
    return 0 if wants_help else 2
