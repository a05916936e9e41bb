"""`python -m MODULE`: the job, with ROOT files and Dask."""

import importlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from . import tuning
from .producer import Producer

if TYPE_CHECKING:
    from .trees import Tree

# A ROOT file has its UUID within this much of its start.
HEADER_BYTES = 80


class Host:
    """What the job calls. Each library is imported only when it is needed."""

    def __init__(self, producer: type[Producer], args: list[str]) -> None:
        self.producer, self.args = producer, args

    def find(self, url: str) -> tuple[int, bytes]:
        import uproot

        try:
            file = uproot.ReadOnlyFile(url)
        except FileNotFoundError as error:
            # Its text is only the URL, even where the server has refused a token.
            raise OSError(error.__cause__ or "there is no such file") from None
        with file:
            return int(file.fEND), file.chunk(0, HEADER_BYTES).raw_data[:HEADER_BYTES].tobytes()

    def open_tree(self, file: str, name: str) -> "Tree":
        from .trees import Tree

        return Tree(file, name)

    def check_branches(self, results: Any) -> None:
        from .friend_tree import check_branches

        check_branches(results)

    def write_tree(self, file: Path, name: str, results: Any, kept: int) -> None:
        from .friend_tree import write_tree

        write_tree(file, name, results, kept)


class _OwnProcess(Host):
    """The host of the command itself, where those of Dask's tasks are guests in a worker."""

    def find(self, url: str) -> tuple[int, bytes]:
        # The libraries that read URLs quote them whole, with any token. The job tells their errors.
        logging.getLogger().addHandler(logging.NullHandler())
        warnings.simplefilter("ignore")
        return super().find(url)

    def open_tree(self, file: str, name: str) -> "Tree":
        tuning.import_uproot()
        return super().open_tree(file, name)

    def distribute(
        self, address: str, inputs: list[tuple[str, str]], out: str, quiet: bool
    ) -> None:
        from .cluster import distribute

        distribute(Host(self.producer, self.args), address, inputs, out, quiet)


def main(package: str) -> NoReturn:
    values = vars(importlib.import_module(package)).values()
    producers = [
        value for value in values if isinstance(value, type) and issubclass(value, Producer)
    ]
    # The job takes Ctrl-C itself, and saves its progress.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # It does no linear algebra, and the threads that numpy starts for that spin as they wait.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = _run(
        package, {value._description["command"]: value for value in producers}, sys.argv[1:]
    )
    sys.stdout.flush()
    # A thread of the job may still be inside uproot, where Python's own exit would crash.
    os._exit(status)


def _run(package: str, commands: Mapping[str | None, type[Producer]], args: list[str]) -> int:
    if args[:1] == ["--stubs"]:
        from .stubs import stubs

        print(stubs(commands.values(), args[1:]), end="")
        return 0
    command = args[0] if args and args[0] in commands else None
    if command in commands:
        args = args[1:] if command else args
        return int(commands[command]._native.main(_OwnProcess(commands[command], args), args))

    lines = [f"  {name:<16}{producer.__doc__}" for name, producer in commands.items()]
    usage = [f"Usage: python -m {package} COMMAND [--help]", "", "Commands:", *lines]
    wants_help = args[:1] in (["-h"], ["--help"])
    print("\n".join(usage), file=sys.stdout if wants_help else sys.stderr)
    return 0 if wants_help else 2
