"""When a producer's client is freed, and which producers share one."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import channels, on_stand_in
from sonic_producers import Error, Facile

# A process of its own has no threads or sockets from other tests.
START = """
import os, pickle, sys, time, numpy
from sonic_producers import EventError, Facile

def held():
    return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

def wait_for(limits):
    deadline = time.monotonic() + 120
    while any(count > limit for count, limit in zip(held(), limits)):
        assert time.monotonic() < deadline, (held(), limits)
        time.sleep(0.01)

settings = {"servers": sys.argv[1:] or None, "allow_stand_in": True}
events = {"input": numpy.ones((2, 200, 47), "f4")}
Facile(**settings)(events)
"""

FREED = """
# The first client's threads may still be ending.
idle = held()
for _ in range(10):
    Facile(**settings)(events)
wait_for(idle)

kept = []
for _ in range(10):
    try:
        with Facile(**settings) as facile:
            facile(events)
            facile({"event": [-1], "input": numpy.ones((1, 47))})
    except EventError as error:
        kept.append((facile, error))
assert len(kept) == 10
wait_for(idle)
"""

BOUNDED = """
def run_copies(count):
    for _ in range(count):
        task = pickle.dumps(Facile(**settings))
        pickle.loads(task)(events)

run_copies(10)
full = held()
run_copies(20)
# Clients differ a little in what they hold, but twenty more would hold at least twenty threads.
wait_for([count + 10 for count in full])
"""


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="there is no /proc")
@pytest.mark.parametrize("is_remote", [False, True])
def test_dropped_closed_and_copied_producers_leave_no_threads_or_descriptors(serve, is_remote):
    servers = [serve("facile_all_v2")[1]] if is_remote else []
    subprocess.run([sys.executable, "-c", START + FREED + BOUNDED, *servers], check=True)


def runner(facile):
    facile({"input": channels(1)})
    return facile._client.runner()


def test_copies_share_a_client_also_one_after_another_and_a_new_producer_has_its_own():
    task = pickle.dumps(on_stand_in(Facile))
    first = runner(pickle.loads(task))
    assert runner(pickle.loads(task)) is first
    assert runner(on_stand_in(Facile)) is not first

    with pickle.loads(task):
        pass
    assert runner(pickle.loads(task)) is not first


def test_closing_ends_only_that_copy():
    with on_stand_in(Facile) as original:
        shared, copy = runner(original), pickle.loads(pickle.dumps(original))
    original.close()
    with pytest.raises(Error, match="closed"):
        runner(original)
    assert runner(copy) is shared
