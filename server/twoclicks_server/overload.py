"""Lets in only the predictions that the workers can answer soon, and refuses the rest at once.

The limit follows from how long predictions take with so many under way (Little's law). That time includes
waiting behind other servers' predictions, so the servers share the workers without knowing of one another.
"""

import math
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import Depends, HTTPException

from twoclicks_core.broker import PREDICTIONS_AT_ONCE

AIM_SECONDS = 5
"""The longest that a prediction should take, its wait included."""
FIRST_PLACES = 16
MOST_PLACES = 64
"""Each holds a thread, and people who are labelling need the rest."""
UPLOAD_SECONDS = 2
"""A photo that takes longer than this to arrive keeps no worker waiting for it."""
_NEWEST_WEIGHT = 0.2


class Place:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self.counts_until = time.monotonic() + UPLOAD_SECONDS

    @contextmanager
    def calling(self, workers: int) -> Iterator[None]:
        """Around the call to one of so many workers."""
        self.counts_until, answered = math.inf, False
        started, waited_before = self._admission.count_calls(+1)
        try:
            yield
            answered = True
        finally:
            self.counts_until = 0
            ended, waited = self._admission.count_calls(-1)
            seconds = ended - started
            # A quick error says nothing of the workers' speed.
            if seconds > (0 if answered else AIM_SECONDS):
                crowd = (waited - waited_before) / seconds
                self._admission.learn(seconds / max(crowd, 1), workers)


class Admission:
    def __init__(self) -> None:
        self._places: set[Place] = set()
        self._seconds_a_place = AIM_SECONDS / FIRST_PLACES
        self._workers = 1
        self._calls, self._counted_at, self._waited = 0, time.monotonic(), 0.0
        self._counting = threading.Lock()

    @property
    def limit(self) -> int:
        """However slow they are, every worker is kept busy."""
        fewest = PREDICTIONS_AT_ONCE * self._workers + 1
        return min(max(round(AIM_SECONDS / self._seconds_a_place), fewest), MOST_PLACES)

    @contextmanager
    def admit(self) -> Iterator[Place]:
        """Call it from the event loop."""
        moment = time.monotonic()
        taken = sum(place.counts_until > moment for place in self._places)
        if taken >= self.limit or len(self._places) >= MOST_PLACES:
            raise HTTPException(
                429,
                "The workers have all the predictions that they can answer soon. "
                "Send fewer at a time, or add workers.",
                {"Retry-After": str(min(math.ceil(self._seconds_a_place), 30))},
            )
        self._places.add(place := Place(self))
        try:
            yield place
        finally:
            self._places.remove(place)

    def count_calls(self, change: int) -> tuple[float, float]:
        """The time, and the seconds that all calls together have waited until then."""
        with self._counting:
            moment = time.monotonic()
            self._waited += self._calls * (moment - self._counted_at)
            self._calls, self._counted_at = self._calls + change, moment
            return moment, self._waited

    def learn(self, seconds_a_place: float, workers: int) -> None:
        self._seconds_a_place += _NEWEST_WEIGHT * (max(seconds_a_place, 1e-3) - self._seconds_a_place)
        self._workers = max(workers, 1)


admission = Admission()


def place_after(guard: Any) -> Any:
    """A dependency that gives a `Place`, once `guard` has checked the caller's role."""

    async def take(_allowed: guard) -> AsyncIterator[Place]:
        with admission.admit() as place:
            yield place

    return Depends(take)
