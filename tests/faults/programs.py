"""A `twoclicks serve` or `twoclicks worker` that is killed and started again, and the processes under it."""

from contextlib import suppress

import psutil

from tests.support import wait_for
from tests.support.service import has_exited


class Program:
    """`command` is a Service or a WorkerProcess. `log` gathers what it has printed in each of its lives."""

    def __init__(self, command, options, log):
        self.command, self.log = command, log
        self._options = options
        self._orphans = []
        command.launch(*options)

    @property
    def has_stopped(self):
        return self.command.process.poll() is not None

    def launch_again(self):
        self._keep_output()
        self.command.launch(*self._options)

    def kill(self):
        """It alone. Those under it must exit by themselves."""
        self._orphans += self._descendants()
        self.command.process.kill()
        self.command.process.wait()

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
        self.kill()
        for process in self.orphans():
            kill(process)
        wait_for(lambda: not self.orphans())
        self._keep_output()

    def _descendants(self):
        # Once it has stopped, its pid may be a stranger's.
        return [] if self.has_stopped else self.command.descendants()

    def _keep_output(self):
        with self.log.open("a") as log:
            log.write(self.command.output)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        process.kill()
