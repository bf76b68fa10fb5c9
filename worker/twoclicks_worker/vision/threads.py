"""How many threads one computation may use.

It is read from the environment and not from `Settings`, as libraries size their pools as they are imported.
"""

import os

_LIBRARY_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM", "NUMBA_NUM_THREADS"


def thread_limit() -> int | None:
    """None if there is none. `Settings` reports a bad value."""
    text = os.environ.get("TWOCLICKS_THREADS", "")
    return (int(text) or None) if text.isdecimal() else None


def limit_libraries() -> None:
    """For torch, OpenCV and Numba, in this process and those that it starts."""
    if limit := thread_limit():
        os.environ.update(dict.fromkeys(_LIBRARY_VARIABLES, str(limit)))
