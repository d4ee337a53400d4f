"""Runs a command and prints its seconds and peak bytes: python meter.py OUTPUT COMMAND...

A child's peak memory starts from its parent's, so this small process stands between it and the benchmark.
"""

import os
import sys
import time

if __name__ == "__main__":
    output, *command = sys.argv[1:]
    redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ, file_actions=[redirect]), 0)
    print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    sys.exit(os.waitstatus_to_exitcode(status))
