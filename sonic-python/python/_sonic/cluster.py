"""`--dask`: one task for each of a job's files."""

import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from . import errors
from .producer import Producer


class _Input:
    """A file's path or URL. As text, which Dask logs too, it is without any token."""

    def __init__(self, name: str, shown: str) -> None:
        self.is_url = "://" in name
        self.name = name if self.is_url else str(Path(name).absolute())
        self.shown = shown if self.is_url else self.name
        self.path = Path(urlsplit(shown).path if self.is_url else name)

    def __repr__(self) -> str:
        return self.shown


class _Job:
    """The command line, and the folder where it was given. The methods run on workers."""

    def __init__(self, producer: type[Producer], args: list[str]) -> None:
        self.producer, self.args, self.folder = producer, args, Path.cwd()

    def settle(self) -> str:
        """The version, weights and arithmetic of the first server, which hold for every file."""
        return str(self.producer._native.settle(self.args, self.folder))

    def run_file(self, source: _Input, target: Path, settled: str, only_checks: bool) -> None:
        files = [source.name, target]
        self.producer._native.run_file(self.args, self.folder, files, settled, only_checks)


def distribute(
    producer: type[Producer],
    args: list[str],
    address: str,
    inputs: list[tuple[str, str]],
    out: str,
    quiet: bool,
) -> None:
    """Runs every file, also if some fail. Dask gives a lost worker's tasks to another."""
    try:
        import distributed
    except ImportError:
        raise errors.Error("--dask needs the package `distributed`") from None

    if not inputs or any(name == "-" for name, _ in inputs):
        raise errors.Error("--dask needs the names of files")
    files = _outputs([_Input(*names) for names in inputs], out)
    with distributed.Client(address) as client:
        # A worker asks, since this machine may not be able to reach the servers.
        job = _Job(producer, args)
        settled = client.submit(job.settle, pure=False).result()

        def failures(files: dict[Path, _Input], only_checks: bool) -> int:
            tasks = {
                client.submit(job.run_file, source, path, settled, only_checks, pure=False): source
                for path, source in files.items()
            }
            failed = 0
            for done, task in enumerate(distributed.as_completed(tasks), 1):
                source = tasks[task]
                try:
                    task.result()
                    if not quiet and not only_checks:
                        print(f"note: {source} is done ({done} of {len(files)})", file=sys.stderr)
                except Exception as error:
                    failed += 1
                    print(f"error: {source}: {error}", file=sys.stderr)
                # Otherwise Dask would run it again if its worker were lost.
                task.release()
            return failed

        # A new file has nothing of its own to show that the model or the code has changed.
        if refused := failures(_begun(files), only_checks=True):
            raise errors.Error(
                f"{refused} of {len(files)} outputs cannot be resumed, so nothing was written; "
                "deleting an output starts that file again"
            )
        failed = failures(files, only_checks=False)
    if failed:
        raise errors.Error(f"{failed} of {len(files)} files failed; the same command does the rest")


def _begun(files: dict[Path, _Input]) -> dict[Path, _Input]:
    """The files that an earlier run has begun, but for pipes, which are read only once."""
    return {
        target: source
        for target, source in files.items()
        if target.exists() or Path(f"{target}.resume.rows").exists()
        if source.is_url or not source.path.is_fifo()
    }


def _outputs(inputs: list[_Input], out: str) -> dict[Path, _Input]:
    """The input of each output."""
    if "{}" not in out:
        if Path(out).suffix and not Path(out).is_dir():
            raise errors.Error("with --dask, --out is a folder, or a name with {} for each input's")
        is_root = all(source.path.suffix == ".root" for source in inputs)
        out = str(Path(out, "{}.root" if is_root else "{}.parquet"))

    files: dict[Path, _Input] = {}
    for source in inputs:
        target = Path(out.replace("{}", source.path.stem)).resolve()
        if target in files:
            raise errors.Error(f"{files[target]} and {source} would both be written to {target}")
        files[target] = source
    _refuse_inputs(files)
    for target in files:
        target.parent.mkdir(parents=True, exist_ok=True)
    return files


def _refuse_inputs(files: dict[Path, _Input]) -> None:
    """A task guards only its own input, and one file's output could be another's input."""
    paths = {source.path.resolve() for source in files.values() if not source.is_url}
    headers = set()
    if any(target.exists() for target in files):
        for url in (source.name for source in files.values() if source.is_url):
            from .trees import find

            # A file's own task tells why it cannot be read.
            with suppress(Exception):
                headers.add(find(url)[1])
    for target in files:
        if target in paths or (headers and _header(target) in headers):
            raise errors.Error(f"cannot write {target}: it is also an input")


def _header(path: Path) -> bytes:
    from .trees import HEADER_BYTES

    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)
