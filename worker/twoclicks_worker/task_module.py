"""The module that holds the tasks' bodies. It is imported late, as it may bring in torch."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, Protocol, cast

from twoclicks_worker.context import Context, RunningJob


class Tasks(Protocol):
    INTERACTIVE: Mapping[str, Callable[..., dict[str, Any]]]
    """Each is called as `task(context, **kwargs)`."""
    JOBS: Mapping[str, Callable[[Context, RunningJob], None]]
    SHARED: Mapping[str, Callable[..., Any]]
    """The tasks that jobs give to `sharing.spread`, by their own names."""

    def warm_up(self, context: Context) -> None:
        """Load the models that interactive calls need."""

    def background_step(self, context: Context) -> bool:
        """Do one short piece of work, and say whether there is more."""


def load_tasks(module: str) -> Tasks:
    return cast(Tasks, import_module(module))
