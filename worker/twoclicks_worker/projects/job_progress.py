"""One bar for a whole job, though which phases will run, and how often, is not known at its start."""

import time
from dataclasses import dataclass

from twoclicks_core.recipes import OBJECT_TASKS
from twoclicks_worker.context import RunningJob
from twoclicks_worker.pipeline import phases
from twoclicks_worker.vision.progress import Progress

SCORING = "Scoring"
_PHASES = {
    phases.PREPARING: (0.4, 15),
    phases.LOCATING: (0.25, 15),
    phases.LABELLING: (0.4, 10),
    phases.CLASSIFYING: (0.25, 10),
    phases.TUNING: (0.85, 10),
    phases.REFINING: (0.7, 1),
    phases.MARKING: (0.3, 45),
    phases.DETECTING: (0.7, 3),
    phases.RELEARNING: (0.8, 3),
    phases.OUTLINING: (0.35, 90),
    phases.MASKING: (0.25, 60),
    phases.FINDING: (0.9, 3),
    SCORING: (0.9, 0),
}
"""The share that each phase takes of what is left of the bar, and roughly how many seconds follow it."""
_LAST_PHASES = phases.MARKING, phases.DETECTING, SCORING
"""The task boundary runs these after all those of a semantic model."""


@dataclass
class _Turn:
    """One run of a phase."""

    start: float
    """Where the bar stood."""
    started_at: float
    first: float
    """The steps that were done already, as after a resume."""
    done: float


class JobProgress(Progress):
    def __init__(self, job: RunningJob, task: str = "semantic") -> None:
        self._job, self._task = job, task
        self._turns: dict[str, _Turn] = {}
        self._reached = 0.0

    def report(self, phase: str, done: float, total: float) -> None:
        turn = self._turns.get(phase)
        if turn is None or done < turn.done:
            turn = self._turns[phase] = _Turn(self._reached, time.monotonic(), done, done)
            self.log(phase)
        turn.done = done
        seconds_left = None
        # Other phases, such as a download, leave the bar where it is.
        if phase in _PHASES and done:
            share, later = _PHASES[phase]
            if self._task == "boundary" and phase not in _LAST_PHASES:
                share, later = share / 3, later + 90
            elif self._task in OBJECT_TASKS and phase == phases.PREPARING:
                share, later = share / 2, later + 45
            self._reached = max(self._reached, turn.start + (1 - turn.start) * share * min(done / total, 1))
            if done > turn.first:
                pace = (time.monotonic() - turn.started_at) / (done - turn.first)
                seconds_left = pace * max(total - done, 0) + later
        self._job.report(phase, self._reached, seconds_left)

    def log(self, text: str) -> None:
        self._job.log(text)
