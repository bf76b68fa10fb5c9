"""Both set-ups on loopback, and what can befall them. Only processes that were started here are killed."""

import os
import time
from contextlib import ExitStack, closing
from pathlib import Path

from tests.faults.disks import Disk
from tests.faults.programs import Program, kill
from tests.support.installations import Team
from tests.support.servers import S3, PostgreSQL, Redis, free_port
from tests.support.service import Service, WorkerProcess

HURRIED = Path(__file__).with_name("hurried")
WORKER_PROCESS, JOB_PROCESS = "twoclicks_worker", "twoclicks_worker.job_process"
SECONDS_TO_FIND_A_PROCESS = 5


class Deployment(ExitStack):
    """A context manager. A fault takes a `Random`, and returns False if it found nothing to hit."""

    def __init__(self, logs):
        super().__init__()
        self.kills, self.disks = {}, {}
        self._logs = logs
        self._servers, self._programs, self._killed = [], [], set()
        self._environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(HURRIED), os.environ.get("PYTHONPATH")])),
            "TWOCLICKS_DEVICE": "cpu",
            "TWOCLICKS_THREADS": "1",
            "OMP_NUM_THREADS": "1",
        }

    def __enter__(self):
        try:
            self._set_up()
            for program in self._programs:
                program.command.wait_until_ready()
            self.service = self._programs[0].command
        except BaseException:
            self.close()
            raise
        return self

    @property
    def can_fill_disks(self):
        return all(disk.is_small for disk in self.disks.values())

    def inflict(self, fault, random):
        if fault in self.disks:
            self.disks[fault].fill()
            return True
        return self.kills[fault](random) is not False

    def mend(self):
        """Frees the disks and starts what was killed. Gives the logs of programs that exited unasked."""
        for disk in self.disks.values():
            disk.free()
        # PostgreSQL stops itself when its log has no room.
        for server in self._servers:
            if server.process.poll() is not None:
                server.start()
        stopped = [program for program in self._programs if program.has_stopped]
        unasked = [program.log for program in stopped if program not in self._killed]
        self._killed.clear()
        for program in stopped:
            program.launch_again()
        for program in stopped:
            program.command.wait_until_ready()
        return unasked

    def running(self, module):
        return [process for program in self._programs for process in program.running(module)]

    def orphans(self):
        return [process for program in self._programs for process in program.orphans()]

    def _set_up(self):
        """Adds the disks, servers, programs and kills."""
        raise NotImplementedError

    def _add_disk(self, fault):
        self.disks[fault] = self.enter_context(closing(Disk()))
        return self.disks[fault].folder

    def _add_program(self, kind, name, disk, *options):
        """Its data and temporary files are on the disk, and its output is not."""
        (temporary := disk / f"{name}-temporary").mkdir()
        command = kind(self._logs / name, data=disk / name, TMPDIR=str(temporary), **self._environment)
        program = Program(command, options, self._logs / f"{name}.log")
        self._programs.append(self.enter_context(closing(program)))
        return program

    def _add_service(self, disk, *options):
        server = self._add_program(Service, "server", disk, "--port", str(free_port()), *options)
        self.kills |= {
            "server": lambda _: self._kill(server),
            "worker process": lambda random: self._kill_process(WORKER_PROCESS, random),
            "job process": lambda random: self._kill_process(JOB_PROCESS, random),
        }

    def _kill(self, program):
        self._killed.add(program)
        program.kill()

    def _kill_process(self, module, random):
        deadline = time.monotonic() + SECONDS_TO_FIND_A_PROCESS
        while time.monotonic() < deadline:
            if found := self.running(module):
                kill(random.choice(found))
                return True
            time.sleep(0.1)
        return False


class LaptopDeployment(Deployment):
    """Plain `serve`, with its database, broker and images on one disk."""

    def _set_up(self):
        self._add_service(self._add_disk("full disk"))


class TeamDeployment(Deployment):
    """A server and a worker for each of `queues`, which share only PostgreSQL, Redis and S3."""

    def __init__(self, logs, queues=("interactive,long", "background,long")):
        super().__init__(logs)
        self._queues = queues

    def _set_up(self):
        team = Team(
            self._add_server(PostgreSQL(self._add_disk("full database disk"))),
            self._add_server(Redis()),
            self._add_server(S3(self._add_disk("full store disk"))),
        )
        self._environment |= team.environment() | team.s3.environment
        local = self._add_disk("full data disk")
        self._add_service(local, "--no-workers")
        workers = [
            self._add_program(WorkerProcess, f"worker-{number}", local, "--queues", queues)
            for number, queues in enumerate(self._queues, 1)
        ]
        self.kills["worker supervisor"] = lambda random: self._kill(random.choice(workers))

    def _add_server(self, server):
        self._servers.append(self.enter_context(closing(server)))
        self.kills[type(server).__name__] = lambda _: server.kill()
        return server.start()
