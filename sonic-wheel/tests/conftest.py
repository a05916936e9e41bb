"""`scripts/test-python` installs the package and runs these tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import sonic

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
# The commands need no cargo, nor anything else.
BARE = {"PATH": str(PROGRAMS)}

# The folder of each model's config in `tests`, and its script.
MODELS = {
    "configs/datatypes": "echo",
    "configs/describe": "describe",
    "configs/optional": "describe",
    "configs/unbatched": "echo",
    "models/counter": "counter",
    "models/echoing_counter": "counter",
    "models/repeat": "repeat",
    "models/reporter": "reporter",
    "models/wide": "echo",
}


def run(program, *args, status=0, **options):
    command = [PROGRAMS / program, *map(str, args)]
    options = {"env": BARE, "capture_output": True, "text": True, "timeout": 300, **options}
    ran = subprocess.run(command, **options)
    assert ran.returncode == status, f"{ran.stdout}\n{ran.stderr}"
    return ran


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def cms():
    folder = ROOT.parent / "shared" / "cms"
    if not folder.is_dir():
        assert "CI" not in os.environ, "CI has the reference data"
        pytest.skip("CMS's models and events are absent")
    return folder


@pytest.fixture(scope="session")
def triton(tmp_path_factory):
    """Real Triton's `address` and `repository`, and a function that makes a `model` on it."""
    folder = tmp_path_factory.mktemp("triton")
    repository, log, prefix = folder / "models", folder / "log", f"sonic_wheel_{os.getpid()}_"
    for config, script in MODELS.items():
        model = shutil.copytree(ROOT / "tests" / config, repository / Path(config).name)
        (model / "1").mkdir()
        shutil.copy(ROOT / f"tests/python/{script}_model.py", model / "1/model.py")

    # Triton can share a port that is bound but not listening, and nothing else can take it.
    with socket.socket() as reservation, log.open("w") as output:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        host, port = reservation.getsockname()
        command = [ROOT / ".cache/tritonserver", "--model-repository", repository]
        command += ["--allow-http=false", "--allow-metrics=false", f"--grpc-address={host}"]
        command += [f"--grpc-port={port}", "--grpc-header-forward-pattern=x-.*"]
        command += [f"--backend-config=python,shm-region-prefix-name={prefix}"]
        environment = {**os.environ, "TMPDIR": str(folder)}
        server = subprocess.Popen(
            command, stdout=output, stderr=output, env=environment, start_new_session=True
        )
        try:
            until(lambda: "Started GRPCInferenceService" in log.read_text() or server.poll())
            assert server.poll() is None, log.read_text()
            address = f"{host}:{port}"

            def model(name, **settings):
                return sonic.Model(name, servers=[address], **settings)

            yield SimpleNamespace(address=address, repository=repository, model=model)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()
            for region in Path("/dev/shm").glob(f"{prefix}*"):
                region.unlink()
