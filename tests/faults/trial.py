"""Inflicts faults at random moments while the clients work, and then looks at what is left."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import batched
from random import Random

from tests.faults.api import Api, OutageError
from tests.faults.audit import audit
from tests.faults.clients import Clients
from tests.faults.ledger import Ledger

FAULTS_A_ROUND = 20
MOST_SECONDS_A_ROUND = 600
SECONDS_TO_RECOVER = 240
MEAN_GAP_SECONDS = 1
OUTAGE_SECONDS = (0.2, 1)
FULL_DISK_SECONDS = (1, 2)
DOUBLE_FAULTS = 0.2
"""The share of faults that are still there when the next strikes."""


class Trial:
    """The seed sets the faults, their moments and what is sent. What each one hits varies with timing."""

    def __init__(self, deployment, job_kinds, seed):
        self.ledger = Ledger()
        self._deployment = deployment
        self._random = Random(seed)
        self._api = Api(deployment.service.url, deployment.service.token, self.ledger)
        self.clients = Clients(self._api, self.ledger, job_kinds)

    def close(self):
        self._api.close()

    def run(self, kinds, count, progress=lambda inflicted: None):
        """Takes each kind once before any comes again. Gives the violations."""
        faults = []
        while len(faults) < count:
            faults += self._random.sample(kinds, len(kinds))
        try:
            for number, some in enumerate(batched(faults[:count], FAULTS_A_ROUND, strict=False)):
                with self._clients_working():
                    for fault in some:
                        self._inflict(fault)
                    self._mend()
                self._recover()
                progress(number * FAULTS_A_ROUND + len(some))
            audit(self.clients)
        except OutageError as error:
            self.ledger.violations.append(f"With every fault mended: {error}")
        return self.ledger.violations

    def report(self):
        ledger, jobs = self.ledger, self.ledger.jobs.values()
        tables = {
            **ledger.counts,
            "Jobs": Counter(f"{job['kind']} {job['state']}" for job in jobs),
            "Jobs that were running at a fault": Counter(
                job["state"] for job in jobs if job["id"] in ledger.hit_jobs
            ),
            "Reasons": Counter(job["error"].partition(". ")[0] for job in jobs if job["error"]),
        }
        lines = []
        for title, table in tables.items():
            lines += [title, *(f"{number:>8,}  {row}" for row, number in sorted(table.items()))]
        return "\n".join([*lines, f"Violations: {len(ledger.violations)}", *dict.fromkeys(ledger.violations)])

    def _inflict(self, fault):
        random, deployment = self._random, self._deployment
        gap, double = random.expovariate(1 / MEAN_GAP_SECONDS), random.random() < DOUBLE_FAULTS
        outage = random.uniform(*(FULL_DISK_SECONDS if fault in deployment.disks else OUTAGE_SECONDS))
        aim = Random(random.random())
        time.sleep(min(gap, 3 * MEAN_GAP_SECONDS))
        if not deployment.inflict(fault, aim):
            # The fault before this one has taken all its targets away, or stops any from starting.
            self._mend()
            deadline = time.monotonic() + SECONDS_TO_RECOVER
            while not deployment.inflict(fault, aim):
                if time.monotonic() > deadline:
                    raise OutageError(f"there is no {fault}.")
        self.ledger.count("Faults", fault)
        self.ledger.hit_jobs |= {
            job["id"] for job in self.ledger.unfinished_jobs() if job["state"] == "running"
        }
        time.sleep(outage)
        if not double:
            self._mend()

    def _mend(self):
        for log in self._deployment.mend():
            self.ledger.violations.append(f"A program that was not killed has exited: see {log}.")

    @contextmanager
    def _clients_working(self):
        clients, stopping = self.clients, threading.Event()
        # The mean seconds between steps, which leave the processor to the jobs.
        steps = {
            clients.save: 0.15,
            clients.upload: 0.7,
            clients.look: 0.3,
            clients.keep_jobs_going: 0.4,
            clients.download: 1,
            clients.predict: 3,
        }

        def work(step, pause, random):
            for _ in range(int(MOST_SECONDS_A_ROUND / pause)):
                with suppress(OutageError):
                    step(random)
                if stopping.wait(random.uniform(0, 2 * pause)) or time.monotonic() > deadline:
                    return

        deadline = time.monotonic() + MOST_SECONDS_A_ROUND
        with ThreadPoolExecutor(len(steps)) as pool:
            workers = [pool.submit(work, *step, Random(self._random.random())) for step in steps.items()]
            try:
                yield
            finally:
                stopping.set()
        for worker in workers:
            worker.result()

    def _recover(self):
        """With no more help, every job ends and each kind of work succeeds again."""
        clients, ledger, random = self.clients, self.ledger, Random(self._random.random())

        def jobs_end():
            clients.watch_jobs()
            if unfinished := ledger.unfinished_jobs():
                raise OutageError(f"these jobs do not end: {unfinished}")

        def orphans_exit():
            if orphans := self._deployment.orphans():
                raise OutageError(f"these outlive their parents: {orphans}")

        self._insist(jobs_end)
        job_id = self._insist(lambda: clients.start_job("export"))
        for step in clients.upload, lambda: clients.save(random), clients.predict, orphans_exit, jobs_end:
            self._insist(step)
        ledger.expect(ledger.jobs[job_id]["state"] == "done", f"A new job fails: {ledger.jobs[job_id]}")

    def _insist(self, step):
        deadline = time.monotonic() + SECONDS_TO_RECOVER
        while time.monotonic() < deadline:
            with suppress(OutageError):
                return step()
            # The end of a full disk may take PostgreSQL down only now.
            self._mend()
            time.sleep(0.3)
        return step()
