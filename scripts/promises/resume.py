"""Has newer programs finish the jobs that a release has left half done.

Usage: resume.py JOBS_FOLDER MODELS NEWER_PROGRAM...

Today's Python module must be the one that Python finds.
"""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import uproot
from jobs import ALLOW_STAND_IN, MODULE, Job, require


def table(path: Path) -> list[dict[str, Any]]:
    if path.suffix == ".parquet":
        return list(pq.read_table(path).to_pylist())
    with uproot.open(path) as file:
        return list(file["Events"].arrays().to_list())


def rows(path: Path, release: Path) -> list[str]:
    """The lines of a file, or its rows in the columns that the release's file has."""
    if path.suffix == ".jsonl":
        return path.read_text().splitlines(keepends=True)
    columns = list(table(release)[0])
    return [json.dumps([row[column] for column in columns]) for row in table(path)]


def check(job: Job, program: list[str]) -> None:
    def outputs(folder: Path, prefix: str = "") -> dict[str, list[str]]:
        paths = {job.out: folder / job.out, job.rejects: folder / f"{prefix}{job.rejects}"}
        return {name: rows(path, job.folder / "whole" / name) for name, path in paths.items()}

    with job.scratch() as folder:
        job.finish(program, folder, *ALLOW_STAND_IN)
        # Beside a new Parquet output, names start with `_`. One of a release keeps its own.
        prefix = "_" if job.out.endswith(".parquet") else ""
        old, new = outputs(job.folder / "whole"), outputs(folder, prefix)
    is_aligned = "--aligned" in job.arguments or job.out == "out.root"
    for left in sorted((job.folder / "stopped").iterdir()):
        case, done = f"{job.folder.name} after {left.name}", job.progress(left)
        events = sum(done.values())
        counted = {
            job.out: events if is_aligned else done["written"],
            job.rejects: done["rejected"],
        }
        with job.scratch() as folder:
            shutil.copytree(left, folder, dirs_exist_ok=True)
            summary = job.finish(program, folder, "--resume", *ALLOW_STAND_IN)
            require("resumed" in summary, f"{case}: {program} started again:\n{summary}")
            for name, found in outputs(folder).items():
                kept = counted[name]
                require(
                    0 < kept < len(old[name]), f"{case}: {name} is not half done, but at {done}"
                )
                # A release may reword a reject's reason or change last bits, but only in new rows.
                is_right = found == old[name][:kept] + new[name][kept:]
                is_right &= len(found) == len(old[name])
                require(is_right, f"{case}: {program} wrote another {name} than whole runs do")
        print(f"{case}: resumed at event {events}")


def main(jobs: Path, models: Path, newer: list[str]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        checks = []
        for folder in sorted(jobs.iterdir()):
            job = Job(folder, models, **json.loads((folder / "job.json").read_text()))
            programs = [MODULE] if job.out == "out.root" else [[program] for program in newer]
            checks += [threads.submit(check, job, program) for program in programs]
        require(bool(checks), f"{jobs} has no jobs")
        for running in checks:
            running.result()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
