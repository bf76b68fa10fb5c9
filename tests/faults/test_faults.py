"""Each kind of fault once. `benchmarks/faults.py` is the long run, with every kind of job."""

from contextlib import closing

import psutil
import pytest

from tests.faults.clients import QUICK_JOBS
from tests.faults.deployments import JOB_PROCESS, LaptopDeployment, TeamDeployment
from tests.faults.trial import Trial
from tests.support import require, wait_for

SEED = 1
TOO_FEW_BYTES = 600 * 2**20


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    # Workers of the other queues would take seconds to load their networks, at each start.
    with TeamDeployment(tmp_path_factory.mktemp("faults"), queues=("long", "long")) as deployment:
        yield deployment


def survives(deployment, faults):
    with closing(Trial(deployment, QUICK_JOBS, SEED)) as trial:
        assert not trial.run(list(faults), len(faults)), trial.report()


def require_disks(deployment):
    require(deployment.can_fill_disks, "Only root on Linux can mount a small disk to fill.")


def test_a_team_loses_nothing_when_programs_are_killed(team):
    survives(team, team.kills)


def test_a_team_loses_nothing_when_disks_are_full(team):
    require_disks(team)
    survives(team, team.disks)


def test_a_laptop_loses_nothing_when_its_disk_is_full_or_its_server_is_killed(tmp_path):
    with LaptopDeployment(tmp_path) as laptop:
        require_disks(laptop)
        survives(laptop, ["server", *laptop.disks])


def test_a_training_that_runs_out_of_memory_says_so_and_is_not_tried_again(team):
    require(hasattr(psutil, "RLIMIT_AS"), "Only Linux can cap another process's memory.")
    with closing(Trial(team, QUICK_JOBS, SEED)) as trial:
        api, path = trial.clients.api, f"/jobs/{trial.clients.start_job('training')}"
        [process] = wait_for(lambda: team.running(JOB_PROCESS))
        process.rlimit(psutil.RLIMIT_AS, (TOO_FEW_BYTES, TOO_FEW_BYTES))
        job = wait_for(lambda: (job := api.get(path))["finished_at"] and job)
        assert job["state"] == "failed"
        assert job["error"].startswith("The job ran out of memory.")
        assert [line["text"] for line in api.get(f"{path}/log")] == [job["error"]]
