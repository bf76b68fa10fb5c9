"""Celery workers, and the pipeline that both they and the commands run."""

import os

from twoclicks_worker.vision.threads import limit_libraries

# Read as torch and numpy load. Threads that spin while they wait slow every process on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
limit_libraries()
