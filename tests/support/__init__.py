"""Helpers that the tests share."""

import os
import time

import pytest


def require(present, reason):
    """Skip a test whose `reason` names something that this machine lacks. CI has everything, so it fails."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def wait_for(condition, seconds=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s: {condition}"
        time.sleep(0.05)
    return value
