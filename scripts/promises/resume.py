"""Stops a release's jobs half way, and has newer programs finish them.

Usage: resume.py RELEASE_FOLDER RELEASE_PROGRAM NEWER_PROGRAM...
"""

import gzip
import json
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

JOBS = ["deepmet --ignore-leptons", "facile", "particlenet"]
EVENTS_IN_A_FILE = 60
INPUTS = ["first.jsonl", "second.jsonl.gz", "-"]
# Each file that a job writes, and what its lines count as in `out.jsonl.resume`.
OUTPUTS = {"out.jsonl": "written", "out.jsonl.rejects.jsonl": "rejected"}
PATIENCE = 300


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(problem)


def events(sample: Path) -> list[bytes]:
    """Numbered copies of the sample's events, for three inputs. Every seventh is cut short."""
    kinds = [json.loads(line) for line in sample.read_text().splitlines()]
    lines = []
    for number in range(len(INPUTS) * EVENTS_IN_A_FILE):
        text = json.dumps(kinds[number % len(kinds)] | {"event": number})
        lines.append(f"{text if number % 7 else text[:9]}\n".encode())
    return lines


def progress(folder: Path) -> dict[str, int]:
    """What the last checkpoint counts."""
    state = folder / "out.jsonl.resume"
    return dict(json.loads(state.read_text())["done"]["events"]) if state.exists() else {}


def outputs(folder: Path) -> dict[str, list[bytes]]:
    return {name: (folder / name).read_bytes().splitlines(keepends=True) for name in OUTPUTS}


@dataclass
class Job:
    """One producer over a plain file, a compressed one and a pipe."""

    arguments: list[str]
    events: list[bytes]
    scratch: Path
    # The release's own program, which lets a stand-in answer unasked.
    old: str

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        first, second = (self.events[n * EVENTS_IN_A_FILE :][:EVENTS_IN_A_FILE] for n in (0, 1))
        (folder / INPUTS[0]).write_bytes(b"".join(first))
        (folder / INPUTS[1]).write_bytes(gzip.compress(b"".join(second)))
        return folder

    def command(self, program: str) -> list[str]:
        # With few events in flight, the output grows in small steps.
        flags = (
            "--out out.jsonl --on-error skip --set max_in_flight=2 --set use_shared_memory=false"
        )
        if program != self.old:
            flags += " --set allow_stand_in=true"
        return [program, *self.arguments, *INPUTS, *flags.split()]

    def piped(self, end: int | None = None) -> bytes:
        return b"".join(self.events[2 * EVENTS_IN_A_FILE : end])

    def finish(self, program: str, folder: Path, *flags: str) -> str:
        command = [*self.command(program), *flags]
        ran = subprocess.run(
            command, cwd=folder, input=self.piped(), capture_output=True, timeout=PATIENCE
        )
        require(ran.returncode == 0, f"{' '.join(command)} failed:\n{ran.stderr.decode()}")
        return ran.stderr.decode()

    def uninterrupted(self, program: str) -> dict[str, list[bytes]]:
        folder = self.new_folder()
        self.finish(program, folder)
        return outputs(folder)

    def stopped_by_signal(self, program: str, sent: signal.Signals) -> Path:
        """The signal comes while the job waits for the second half of the pipe."""
        folder, given = self.new_folder(), len(self.events) - EVENTS_IN_A_FILE // 2
        command = [*self.command(program), "--quiet"]
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as running:
            assert running.stdin
            running.stdin.write(self.piped(given))
            running.stdin.flush()
            deadline = time.monotonic() + PATIENCE
            while sum(progress(folder).values()) < given:
                is_alive = running.poll() is None and time.monotonic() < deadline
                require(is_alive, f"{' '.join(command)} did not get to event {given}")
                time.sleep(0.01)
            running.send_signal(sent)
            running.wait(PATIENCE)
        return folder

    def stopped_by_full_disk(self, program: str, room: int) -> Path:
        """A limit on the size of files fails a write part of the way through."""
        folder = self.new_folder()
        subprocess.run(
            self.command(program),
            cwd=folder,
            input=self.piped(),
            capture_output=True,
            timeout=PATIENCE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            # The job then ignores SIGXFSZ, as Python does, and sees the error.
            restore_signals=False,
        )
        return folder


def check(job: Job, old: str, newer: list[str]) -> None:
    whole = {program: job.uninterrupted(program) for program in [old, *newer]}
    half = len(b"".join(whole[old]["out.jsonl"])) // 2
    for cause, left in {
        "SIGKILL": job.stopped_by_signal(old, signal.SIGKILL),
        "SIGTERM": job.stopped_by_signal(old, signal.SIGTERM),
        "a full disk": job.stopped_by_full_disk(old, half),
    }.items():
        case, done = f"{job.arguments[0]} after {cause}", progress(left)
        for name, count in OUTPUTS.items():
            is_partial = 0 < done.get(count, 0) < len(whole[old][name])
            require(is_partial, f"{case}: {name} was not left half done, but at {done}")
        for program in newer:
            folder = shutil.copytree(left, job.new_folder(), dirs_exist_ok=True)
            summary = job.finish(program, folder, "--resume")
            require("resumed" in summary, f"{case}: {program} started again:\n{summary}")
            for name, found in outputs(folder).items():
                # A release may reword a reject's reason or correct a result, but only in new lines.
                kept = done[OUTPUTS[name]]
                expected = whole[old][name][:kept] + whole[program][name][kept:]
                is_right = found == expected and len(found) == len(whole[old][name])
                require(is_right, f"{case}: {program} wrote another {name} than whole runs do")
        print(f"{case}: resumed at event {sum(done.values())} of {len(job.events)}")


def main(release: Path, old: str, newer: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for arguments in map(str.split, JOBS):
            sample = release / f"producers/samples/{arguments[0]}.jsonl"
            arguments += ["--models", str(release / "models")]
            check(Job(arguments, events(sample), Path(scratch), old), old, newer)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
