"""Real fedrobust processes, with every wait bounded."""

import os
import subprocess
import sys
import time
from itertools import count

FEDROBUST = (sys.executable, "-m", "fedrobust")
PATIENCE_SECONDS = 120  # met only when a test fails
ENVIRONMENT = os.environ | {"no_proxy": "*"}


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


class Process:
    """Its standard input is a pipe, so a service given --until-eof does not outlive the tests."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as output:
            options = {"env": ENVIRONMENT, "stdin": subprocess.PIPE, "stdout": output, "stderr": output} | options
            self.popen = subprocess.Popen([str(part) for part in command], **options)

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def await_output(self, text):
        wait_until(lambda: text in self.output or not self.running)
        assert text in self.output, self.output

    def finish(self, status=0):
        assert self.popen.wait(PATIENCE_SECONDS) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def kill(self):
        self.popen.kill()
        self.popen.communicate()


class Processes:
    def __init__(self, logs):
        self.started = []
        self._logs = logs
        self._numbers = count()
        logs.mkdir(parents=True)

    def start(self, *command, **options):
        self.started.append(Process(command, self._logs / f"{next(self._numbers)}.log", **options))
        return self.started[-1]

    def fedrobust(self, *arguments):
        return self.start(*FEDROBUST, *arguments)

    def close(self):
        for process in self.started:
            if not process.popen.stdin.closed:
                process.kill()
