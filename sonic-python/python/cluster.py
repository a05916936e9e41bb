"""`--dask`: one task for each of a job's files."""

import sys
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from . import errors

if TYPE_CHECKING:
    from .command import Host


def distribute(host: "Host", address: str, inputs: list[str], out: str, quiet: bool) -> None:
    """Runs every file, also if some fail. Dask gives a lost worker's tasks to another."""
    try:
        import distributed
    except ImportError:
        raise errors.Error("--dask needs the package `distributed`") from None

    files = _outputs(inputs, out)
    failed = 0
    with distributed.Client(address) as client:
        # A worker asks, since this machine may not be able to reach the servers.
        folder = Path.cwd()
        settled = client.submit(_settle, host, folder, pure=False).result()
        tasks = {
            client.submit(_run_file, host, folder, [source, target], settled, pure=False): source
            for target, source in files.items()
        }
        for done, task in enumerate(distributed.as_completed(tasks), 1):
            try:
                task.result()
                if not quiet:
                    print(f"note: {tasks[task]} is done ({done} of {len(files)})", file=sys.stderr)
            except Exception as error:
                failed += 1
                print(f"error: {tasks[task]}: {error}", file=sys.stderr)
            # Otherwise Dask would run it again if its worker were lost.
            task.release()
    if failed:
        raise errors.Error(f"{failed} of {len(files)} files failed; the same command does the rest")


def _outputs(inputs: list[str], out: str) -> dict[Path, str]:
    """The input of each output."""
    if not inputs or "-" in inputs:
        raise errors.Error("--dask needs the names of files")
    if "{}" not in out:
        if Path(out).suffix and not Path(out).is_dir():
            raise errors.Error("with --dask, --out is a folder, or a name with {} for each input's")
        is_root = all(urlsplit(source).path.endswith(".root") for source in inputs)
        out = str(Path(out, "{}.root" if is_root else "{}.parquet"))

    sources = [source if "://" in source else str(Path(source).absolute()) for source in inputs]
    read = {Path(source).resolve() for source in sources}
    files: dict[Path, str] = {}
    for source in sources:
        name = PurePosixPath(urlsplit(source).path) if "://" in source else Path(source)
        target = Path(out.replace("{}", name.stem)).resolve()
        if target in read:
            raise errors.Error(f"cannot write {target}: it is also an input")
        if target in files:
            raise errors.Error(f"{files[target]} and {source} would both be written to {target}")
        files[target] = source
    for target in files:
        target.parent.mkdir(parents=True, exist_ok=True)
    return files


def _settle(host: "Host", folder: Path) -> str:
    """The version, weights and arithmetic of the first server, which hold for every file."""
    return str(host.producer._native.settle(errors, host.args, folder))


def _run_file(host: "Host", folder: Path, files: list[str | Path], settled: str) -> None:
    host.producer._native.run_file(errors, host, host.args, folder, files, settled)
