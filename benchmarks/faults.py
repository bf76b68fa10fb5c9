"""Kills programs and fills disks while clients work: `python -m benchmarks.faults --faults 200 --seed 1`.

It starts all that it kills, on loopback. Filling disks needs root on Linux, to mount small ones.
"""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.faults.clients import ALL_JOBS
from tests.faults.deployments import LaptopDeployment, TeamDeployment
from tests.faults.trial import Trial
from tests.support.own_settings import forget_own_settings

DEPLOYMENTS = {"team": TeamDeployment, "laptop": LaptopDeployment}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--set-up", choices=DEPLOYMENTS, default="team", help="default: %(default)s")
    parser.add_argument("--keep-logs", action="store_true", help="even if there is no violation")
    options = parser.parse_args()
    forget_own_settings()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the disks are unmounted.
    logs, started = Path(tempfile.mkdtemp(prefix="twoclicks-faults-")), time.monotonic()
    print(f"The logs are in {logs}.", flush=True)
    with (
        DEPLOYMENTS[options.set_up](logs) as deployment,
        closing(Trial(deployment, ALL_JOBS, options.seed)) as trial,
    ):

        def progress(faults: int) -> None:
            seconds, violations = time.monotonic() - started, len(trial.ledger.violations)
            print(f"{faults} faults, {seconds:.0f} s, {violations} violations", flush=True)

        kinds = list(deployment.kills)
        if deployment.can_fill_disks:
            kinds += deployment.disks
        else:
            print("No disk is filled, as this user cannot mount a tmpfs.")
        try:
            violations = trial.run(kinds, options.faults, progress)
        finally:
            print(trial.report())
    if not (violations or options.keep_logs):
        shutil.rmtree(logs)
    sys.exit(bool(violations))


if __name__ == "__main__":
    main()
