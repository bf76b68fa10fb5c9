"""A `twoclicks serve` or `twoclicks worker` that is killed and started again, and the processes under it."""

import subprocess
from contextlib import suppress

import psutil

from tests.support import wait_for
from tests.support.service import COMMAND, has_exited


class Program:
    """Its log spans its restarts, and is kept away from the disks that are filled."""

    def __init__(self, arguments, environment, log):
        self.log = log
        self.process = None
        self._command = [*COMMAND, *map(str, arguments)]
        self._environment = environment
        self._orphans = []
        self._log_start = 0

    def launch(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._environment)

    def wait_until_started(self):
        wait_for(lambda: b"Ctrl+C" in self._output() or self.process.poll() is not None)
        assert self.process.poll() is None, self._output().decode()

    def kill(self):
        """It alone. Those under it must exit by themselves."""
        self._orphans += self._descendants()
        self.process.kill()
        self.process.wait()

    def orphans(self):
        self._orphans = [process for process in self._orphans if not has_exited(process)]
        return self._orphans

    def running(self, module):
        """The processes under it that run this module."""
        found = []
        for process in self._descendants():
            with suppress(psutil.NoSuchProcess):
                if module in process.cmdline():
                    found.append(process)
        return found

    def close(self):
        if self.process:
            self.kill()
        for process in self.orphans():
            kill(process)
        wait_for(lambda: not self.orphans())

    def _descendants(self):
        # Once it is reaped, its pid may be a stranger's.
        if self.process.poll() is not None:
            return []
        return psutil.Process(self.process.pid).children(recursive=True)

    def _output(self):
        return self.log.read_bytes()[self._log_start :]


def kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()
