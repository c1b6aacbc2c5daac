"""Runs a command with its output in a file, and prints its exit status, seconds and peak megabytes.

It is a process of its own because a child's peak memory starts at that of its parent, and the harness grows large.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    with Path(sys.argv[1]).open("wb") as output:
        began = time.perf_counter()
        status = subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL, stdout=output)
        seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(status, seconds, peak / 1e6)
