#!/usr/bin/env python3
"""Measures what one derive adds to `cargo build` of a crate whose dependencies are compiled.

Example: scripts/time_derive.py models/deepmet
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKSPACE = ROOT / "target/time-derive"


def write_workspace(model: Path) -> None:
    """Two libraries that differ only in the derive."""
    derive = f'#[derive(SonicModel)] #[sonic(config = r"{model}")]'
    runtime = f"{{ path = '{ROOT / 'sonic-runtime'}', default-features = false }}"
    for name, attributes in [("with", derive), ("without", "")]:
        (WORKSPACE / name / "src").mkdir(parents=True, exist_ok=True)
        (WORKSPACE / name / "Cargo.toml").write_text(
            f"[package]\nname = '{name}'\nedition = '2024'\n"
            f"[dependencies]\nsonic-runtime = {runtime}\n"
        )
        (WORKSPACE / name / "src/lib.rs").write_text(
            "pub use sonic_runtime::SonicModel;\n"
            f"{attributes} pub struct Timed;\n"
            "pub fn work(values: &[f32]) -> f32 { values.iter().sum() }\n"
        )
    (WORKSPACE / "Cargo.toml").write_text(
        "[workspace]\nresolver = '3'\nmembers = ['with', 'without']\n"
    )
    shutil.copy(ROOT / "Cargo.lock", WORKSPACE)


def rebuild_milliseconds(name: str) -> float:
    """CPU time, which other work on the machine disturbs less than it does the clock."""
    (WORKSPACE / name / "src/lib.rs").touch()
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/generated")}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["cargo", "build", "-q", "-p", name], cwd=WORKSPACE, env=environment, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model's folder or config")
    parser.add_argument("--rounds", type=int, default=60, help="how many pairs of builds to time")
    arguments = parser.parse_args()

    write_workspace(arguments.model.resolve())
    pairs = [
        (rebuild_milliseconds("without"), rebuild_milliseconds("with"))
        for _ in range(arguments.rounds + 1)
    ][1:]
    base = statistics.median(without for without, _ in pairs)
    low, added, high = statistics.quantiles(derived - without for without, derived in pairs)
    print(f"the derive adds {added:.1f} ms (quartiles {low:.1f}, {high:.1f}) to {base:.0f} ms")


if __name__ == "__main__":
    main()
