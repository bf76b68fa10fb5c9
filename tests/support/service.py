"""A real `twoclicks serve` on a free port, and a real `twoclicks worker`."""

import os
import re
import subprocess
import sys
from contextlib import closing, suppress
from functools import cached_property

import psutil

from tests.support import wait_for
from tests.support.installations import settings_from
from twoclicks_core.database import Database

COMMAND = [sys.executable, "-m", "twoclicks"]


class _Command:
    """`options` go on its command line. `data` is by default a new folder in `folder`."""

    def __init__(self, folder, *options, data=None, **environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.data = data or folder / "data"
        self._options = options
        self._log = folder / f"{self.command}.log"
        self._environment = os.environ | environment
        self.settings = settings_from(environment, data=self.data)

    def launch(self, *options):
        """Start it, and wait for nothing."""
        command = [*COMMAND, self.command, "--data", self.data, *options, *self._options]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)
        return self

    def wait_until_ready(self):
        wait_for(lambda: "Ctrl+C" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        """Kill it, its workers and their jobs at once, as a power cut would."""
        processes = [psutil.Process(self.process.pid), *self.descendants()]
        # Frozen first, or one would see another die, and act on it.
        for end in psutil.Process.suspend, psutil.Process.kill:
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    end(process)
        self.process.wait()

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    @property
    def output(self):
        """What it has printed since it last started."""
        return self._log.read_text()


class WorkerProcess(_Command):
    command = "worker"

    def start(self):
        return self.launch().wait_until_ready()


class Service(_Command):
    """`url` is known after `start`, and so is `link`, which makes the admin (None if there is one)."""

    command = "serve"
    port = 0

    def start(self):
        """A restart keeps the port and the data."""
        return self.launch("--port", str(self.port)).wait_until_ready()

    def wait_until_ready(self):
        super().wait_until_ready()
        self.url, self.port = re.search(r"running at (http://\S+:(\d+))", self.output).groups()
        self.link = next(iter(re.findall(r"\S+/#/join/\S+", self.output)), None)
        return self

    @cached_property
    def token(self):
        """An admin's API token. The first use makes the admin, if there is none."""
        from twoclicks_server.accounts import admin_token

        with closing(Database(self.settings.database_url)) as database:
            return admin_token(database)


def has_exited(process):
    """For a psutil.Process, whether or not anyone has collected its exit code."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
