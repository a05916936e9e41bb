"""Has a release run jobs to their end, and stops them half way, for `resume.py` to finish.

Usage: interrupt.py JOBS_FOLDER RELEASE_FOLDER RELEASE_PROGRAM

If the release has a Python module, that must be the one that Python finds.
"""

import gzip
import json
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import uproot
from jobs import ALLOW_STAND_IN, MODULE, PATIENCE, Job, require

TEXT = "first.jsonl second.jsonl.gz"
JSON_JOBS = [f"deepmet --ignore-leptons {TEXT}", f"facile {TEXT}", f"particlenet {TEXT}"]
# Each with its output.
COLUMNAR_JOBS = [
    (f"particlenet {TEXT}", "out.parquet"),
    ("facile first.parquet second.jsonl.gz --keep number=event --aligned", "out.parquet"),
    (f"particlenet {TEXT}", "out.root"),
    ("facile first.parquet second.root --keep event", "out.root"),
]
EVENTS_IN_A_FILE = 60
# A signal comes while the job waits for the second half of the pipe.
PIPED_BEFORE_A_SIGNAL = EVENTS_IN_A_FILE // 2


def write_text(path: Path, numbers: range, sample: Path) -> None:
    """Numbered copies of the sample's events. Every seventh is cut short."""
    kinds = [json.loads(line) for line in sample.read_text().splitlines()]
    lines = {n: json.dumps(kinds[n % len(kinds)] | {"event": n}) for n in numbers}
    text = "".join(f"{line if n % 7 else line[:9]}\n" for n, line in lines.items()).encode()
    path.write_bytes(gzip.compress(text, mtime=0) if path.suffix == ".gz" else text)


def write_columns(path: Path, numbers: range) -> None:
    """Events for FACILE. Every seventh has a negative number, which it refuses."""
    event = np.array([n if n % 7 else -1 for n in numbers])
    rows = np.outer(numbers, np.ones(47)).astype("f4")
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"event": event, "input": list(rows)}), path, row_group_size=25)
    else:
        with uproot.recreate(path) as file:
            file.mktree("Events", {"event": event, "input": rows})


def write_inputs(job: Job, release: Path) -> None:
    (job.folder / "inputs").mkdir(parents=True)
    files = [word for word in job.arguments if word.startswith(("first.", "second."))]
    for index, name in enumerate([*files, "piped.jsonl"]):
        path, start = job.folder / "inputs" / name, index * EVENTS_IN_A_FILE
        numbers = range(start, start + EVENTS_IN_A_FILE)
        if ".jsonl" in path.suffixes:
            write_text(path, numbers, release / f"producers/samples/{job.arguments[0]}.jsonl")
        else:
            write_columns(path, numbers)


def stop_by_signal(job: Job, program: list[str], folder: Path, sent: signal.Signals) -> None:
    command, given = (
        [*job.command(program), "--quiet"],
        2 * EVENTS_IN_A_FILE + PIPED_BEFORE_A_SIGNAL,
    )
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as running:
        assert running.stdin
        running.stdin.writelines(job.piped.splitlines(keepends=True)[:PIPED_BEFORE_A_SIGNAL])
        running.stdin.flush()
        deadline = time.monotonic() + PATIENCE
        while sum(job.progress(folder).values()) < given:
            is_alive = running.poll() is None and time.monotonic() < deadline
            require(is_alive, f"{' '.join(command)} did not get to event {given}")
            time.sleep(0.01)
        running.send_signal(sent)
        running.wait(PATIENCE)


def stop_by_full_disk(job: Job, program: list[str], folder: Path) -> None:
    """A limit on the size of files fails a write part of the way through."""
    room = (job.folder / "whole" / job.out).stat().st_size // 2
    subprocess.run(
        job.command(program),
        cwd=folder,
        input=job.piped,
        capture_output=True,
        timeout=PATIENCE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        # The job then ignores SIGXFSZ, as Python does, and sees the error.
        restore_signals=False,
    )


def record(job: Job, program: list[str]) -> None:
    def keep(name: str, run: Callable[[Path], object]) -> None:
        with job.scratch() as folder:
            run(folder)
            (job.folder / name).mkdir(parents=True)
            for path in folder.glob(f"{job.out}*"):
                shutil.copy(path, job.folder / name)

    (job.folder / "job.json").write_text(json.dumps({"arguments": job.arguments, "out": job.out}))
    keep("whole", lambda folder: job.finish(program, folder))
    keep("stopped/SIGKILL", lambda folder: stop_by_signal(job, program, folder, signal.SIGKILL))
    keep("stopped/SIGTERM", lambda folder: stop_by_signal(job, program, folder, signal.SIGTERM))
    if job.out == "out.jsonl":
        keep("stopped/a full disk", lambda folder: stop_by_full_disk(job, program, folder))


def main(jobs: Path, release: Path, program: str) -> None:
    planned = [(line, "out.jsonl") for line in JSON_JOBS]
    if (release / "sonic-python").is_dir():
        planned += COLUMNAR_JOBS
    has_setting = any("allow_stand_in" in page.read_text() for page in release.glob("docs/*.md"))
    for line, out in planned:
        arguments = line.split() + (ALLOW_STAND_IN if has_setting else [])
        job = Job(jobs / f"{arguments[0]} to {out}", release / "models", arguments, out)
        write_inputs(job, release)
        record(job, MODULE if out == "out.root" else [program])


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
