#!/usr/bin/env python3
"""Measures what one derive adds to `cargo build` of a crate whose dependencies are compiled.

Example: scripts/time_derive.py models/deepmet
"""

import argparse
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKSPACE = ROOT / "target/time-derive"

# The first `impl Debug` or `Clone` in a crate makes rustc load those of all its dependencies.
CRATES = {"usual": "#[derive(Clone, Copy, Debug)] pub struct Event(pub f32);", "empty": ""}


def write_workspace(model: Path) -> None:
    """Each of CRATES twice, as libraries that differ only in the derive."""
    derive = f'#[derive(SonicModel)] #[sonic(config = r"{model}")]'
    runtime = f"{{ path = '{ROOT / 'sonic-runtime'}', default-features = false }}"
    shutil.rmtree(WORKSPACE, ignore_errors=True)
    for kind, code in CRATES.items():
        for name, attributes in [(kind, ""), (f"{kind}-derived", derive)]:
            folder = WORKSPACE / name
            (folder / "src").mkdir(parents=True)
            (folder / "Cargo.toml").write_text(
                f"[package]\nname = '{name}'\nedition = '2024'\n"
                f"[dependencies]\nsonic-runtime = {runtime}\n"
            )
            (folder / "src/lib.rs").write_text(
                f"pub use sonic_runtime::SonicModel;\n{code}\n{attributes} pub struct Timed;\n"
            )
    (WORKSPACE / "Cargo.toml").write_text("[workspace]\nresolver = '3'\nmembers = ['*']\n")
    shutil.copy(ROOT / "Cargo.lock", WORKSPACE)


def compiler_command(name: str) -> str:
    """What cargo runs for the crate. Cargo's own time is the same for all, and only adds noise."""
    environment = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/generated")}
    cargo = ["cargo", "build", "--verbose", "--color=never", "-p", name]
    built = subprocess.run(cargo, cwd=WORKSPACE, env=environment, check=True, capture_output=True)
    return str(re.findall(r"Running `(.*)`", built.stderr.decode())[-1])


def milliseconds(command: str) -> float:
    """CPU time, which other work on the machine disturbs less than it does the clock."""
    environment = os.environ | {"CARGO_MANIFEST_DIR": str(WORKSPACE)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        shlex.split(command), cwd=WORKSPACE, env=environment, check=True, capture_output=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a model's folder or config")
    parser.add_argument("--rounds", type=int, default=60, help="how many pairs of builds to time")
    arguments = parser.parse_args()

    write_workspace(arguments.model.resolve())
    for kind in CRATES:
        without, derived = compiler_command(kind), compiler_command(f"{kind}-derived")
        pairs = [(milliseconds(without), milliseconds(derived)) for _ in range(arguments.rounds)]
        base = statistics.median(plain for plain, _ in pairs)
        low, added, high = statistics.quantiles(more - plain for plain, more in pairs)
        print(f"{kind} crate: {base:.0f} ms + {added:.1f} ms (quartiles {low:.1f}, {high:.1f})")


if __name__ == "__main__":
    main()
