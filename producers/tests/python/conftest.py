"""`scripts/test-python` installs the modules and runs these tests."""

import http.server
import itertools
import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
ON_STAND_IN = ["--set", "allow_stand_in=true"]


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def job(*args, module="sonic_producers", status=0, flags=ON_STAND_IN):
    command = [sys.executable, "-m", module, *map(str, args), *flags]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert ran.returncode == status, ran.stderr
    return ran


def on_stand_in(producer, **settings):
    return producer(allow_stand_in=True, **settings)


def channels(*numbers):
    """FACILE's stand-in is a weighted mean, so each event's output is its number."""
    return np.outer(numbers, np.ones(47)).astype("f4")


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
def assert_met(cms):
    """Compares with ONNX Runtime's values for the ten PFNano events, or for repeats of them."""
    expected = json_lines(cms / "events/pfnano.expected.jsonl")

    def check(found, repeats=1):
        for key in ["px", "py"]:
            values = [met["v1"][key] for met in expected] * repeats
            np.testing.assert_allclose(np.asarray(found[key]), values, atol=0.01, rtol=0)

    return check


@pytest.fixture
def serve():
    """Starts `sonic-server`, and gives its process and its address."""
    started = []

    def start(model, models=ROOT / "models", flags=()):
        command = [os.environ["SONIC_SERVER"], "--models", models, "--model", model, *flags]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1], started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.kill()
        server.wait()


@pytest.fixture
def web(tmp_path):
    """The address of a server of the scratch folder's files, whole or by ranges of bytes.

    If there is a file `outage`, it fails the requests whose numbers are in that, and writes the
    latest number to `requests`.
    """
    numbers = itertools.count()

    class Files(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            outage, number = tmp_path / "outage", str(next(numbers))
            if outage.exists():
                (tmp_path / "requests").write_text(number)
                if number in outage.read_text().split():
                    self.send_error(503)
                    return b""
            file = tmp_path / self.path.partition("?")[0].lstrip("/")
            data = file.read_bytes() if file.exists() else b""
            if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
                data = data[int(wanted[1]) : int(wanted[2]) + 1]
            self.send_response(404 if not file.exists() else 206 if wanted else 200)
            self.send_header("Content-Length", len(data))
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
