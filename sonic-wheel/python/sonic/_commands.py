"""The console scripts, which behave as the programs that cargo builds."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from . import _native
from ._sonic.command import become_a_job, run_job
from ._sonic.producer import Producer


class Run(Producer):
    """`sonic run`, as the class that Dask's workers import."""

    _native = _native.run_command(_native.__file__)


class Check(Producer):
    """`sonic check`."""

    _native = _native.check_command(_native.__file__)


def sonic() -> NoReturn:
    # These commands have ROOT files only within Python.
    if job := {"run": Run, "check": Check}.get("".join(sys.argv[1:2])):
        _run("sonic", lambda args: run_job(job, args[2:]))
    _run("sonic", _native.sonic_main)


def codegen() -> NoReturn:
    _run("sonic-codegen", lambda args: _native.codegen_main(args, _git_source()))


def server() -> NoReturn:
    _run("sonic-server", _native.server_main)


def _run(name: str, main: Callable[[list[str]], int]) -> NoReturn:
    # A file that is opened later must not take the place of a standard stream that is closed.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    become_a_job()
    status = main([name, *sys.argv[1:]])
    # A thread of a job may still be inside uproot, where Python's own exit would crash.
    os._exit(status)


def _git_source() -> tuple[str, str] | None:
    """The URL and the commit, after `pip install git+URL`, whose checkout is gone."""
    from importlib import metadata

    try:
        record = json.loads(metadata.distribution("sonic").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    source = record.get("vcs_info", {})
    return (record["url"], source["commit_id"]) if source.get("vcs") == "git" else None
