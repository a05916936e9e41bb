"""A job that a release has left half done, as `interrupt.py` stores it and `resume.py` reads it.

Its folder has `job.json`, the `inputs`, the output of a `whole` run, and in `stopped` what each
way of stopping it has left.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# Only the Python module reads and writes ROOT.
MODULE = [sys.executable, "-m", "sonic_producers"]
PATIENCE = 300
# The releases' models are stand-ins. After 0.1.1, a job has to be told to use them.
ALLOW_STAND_IN = ["--set", "allow_stand_in=true"]


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


@dataclass
class Job:
    folder: Path
    models: Path
    # The producer, its flags, and the files that come before the pipe.
    arguments: list[str]
    out: str

    @property
    def rejects(self) -> str:
        return f"{self.out}.rejects.jsonl"

    @property
    def piped(self) -> bytes:
        return (self.folder / "inputs/piped.jsonl").read_bytes()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder to run in, which has the inputs."""
        with tempfile.TemporaryDirectory() as folder:
            yield shutil.copytree(self.folder / "inputs", Path(folder), dirs_exist_ok=True)

    def command(self, program: list[str]) -> list[str]:
        # With few events in flight, the output grows in small steps.
        flags = "--on-error skip --set max_in_flight=2 --set use_shared_memory=false"
        paths = ["--out", self.out, "--models", str(self.models)]
        return [*program, *self.arguments, "-", *paths, *flags.split()]

    def finish(self, program: list[str], folder: Path, *flags: str) -> str:
        command = [*self.command(program), *flags]
        ran = subprocess.run(
            command, cwd=folder, input=self.piped, capture_output=True, timeout=PATIENCE
        )
        require(ran.returncode == 0, f"{' '.join(command)} failed:\n{ran.stderr.decode()}")
        return ran.stderr.decode()

    def progress(self, folder: Path) -> dict[str, int]:
        """What the last checkpoint counts."""
        state = folder / f"{self.out}.resume"
        counts = json.loads(state.read_text())["done"]["events"] if state.exists() else {}
        return {name: counts.get(name, 0) for name in ["written", "dropped", "rejected"]}
