"""Runs a command, and prints its seconds of CPU, its seconds in all, and its peak memory in MB.

A peer prints the CPU of its work alone, so that it does not pay for its imports.
"""

import resource
import subprocess
import sys
import time

started = time.monotonic()
own = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE).stdout
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu = float(own or usage.ru_utime + usage.ru_stime)
print(cpu, time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6)
