"""Slows the guessing of passwords and links, and floods of requests."""

import ipaddress
import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from fastapi import HTTPException, Request
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.tables import SignInTry, now
from twoclicks_server.accounts import digest

WINDOW = timedelta(minutes=1)
TRIES_A_NAME = 5
TRIES_AN_ADDRESS = 30
SIGN_ONS_AN_ADDRESS = 60


def address_of(request: Request) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    host = request.client.host if request.client else ""
    try:
        address = ipaddress.IPv6Address(host)
    except ValueError:
        return host[:64]
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


@contextmanager
def attempt(database: Database, request: Request, name: str) -> Iterator[None]:
    """Counts as a wrong guess at `name` unless the block ends without an error. Raises 429 after too many.

    They are counted by address, so that a stranger's guesses cannot lock the real user out.
    """
    address, target = address_of(request), digest(name)
    # First without the write lock, which a flood of guesses would keep from people who are saving.
    with database.read() as session:
        _check_tries(session, address, target)
    # Counted before the guess is checked, or guesses sent all at once would all get through.
    with database.write() as session:
        session.execute(delete(SignInTry).where(SignInTry.at <= now() - WINDOW))
        _check_tries(session, address, target)
        session.add(SignInTry(address=address, target=target))
    yield
    with database.write() as session:
        session.execute(delete(SignInTry).where(SignInTry.address == address, SignInTry.target == target))


def _check_tries(session: Session, address: str, target: str) -> None:
    recent = select(SignInTry).where(SignInTry.address == address, SignInTry.at > now() - WINDOW)
    tries = session.scalars(recent.order_by(SignInTry.at)).all()
    at_target = [one for one in tries if one.target == target]
    for earlier, limit in (at_target, TRIES_A_NAME), (tries, TRIES_AN_ADDRESS):
        if len(earlier) >= limit:
            raise _too_many("Too many wrong tries.", (earlier[0].at + WINDOW - now()).total_seconds())


class RateLimit:
    """Counts each user's requests, a minute at a time. Only for the event loop's thread."""

    def __init__(self) -> None:
        self._counts: Counter[int | str] = Counter()
        self._ends = 0.0

    def count(self, who: int | str, limit: int) -> None:
        moment = time.monotonic()
        if moment >= self._ends:
            self._counts.clear()
            self._ends = moment + WINDOW.total_seconds()
        self._counts[who] += 1
        if self._counts[who] > limit:
            raise _too_many(f"That is over {limit:,} requests in a minute.", self._ends - moment)


def _too_many(cause: str, seconds: float) -> HTTPException:
    wait = max(1, math.ceil(seconds))
    return HTTPException(429, f"{cause} Try again in {wait} seconds.", {"Retry-After": str(wait)})
