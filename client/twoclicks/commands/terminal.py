"""What the commands share: progress bars, encoders, and reading their options."""

import sys
from typing import TYPE_CHECKING, Never

from tqdm import tqdm

from twoclicks_core.blobs import FolderStore
from twoclicks_core.errors import InputError
from twoclicks_core.labels import Kind
from twoclicks_core.recipes import Method
from twoclicks_core.settings import load_settings
from twoclicks_core.upkeep.machine import LOOK_EVERY, trim_local_cache
from twoclicks_worker.process import repeat
from twoclicks_worker.vision.progress import Progress

if TYPE_CHECKING:
    from twoclicks_worker.pipeline.encoders import Encoders


class Bars(Progress):
    """A bar for each phase, on standard error."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm[Never]] = {}

    def report(self, phase: str, done: float, total: float) -> None:
        if phase not in self._bars:
            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
            self._bars[phase] = tqdm(
                desc=phase, bar_format=layout, mininterval=0.2 if sys.stderr.isatty() else 10
            )
        bar = self._bars[phase]
        bar.total = total
        bar.update(done - bar.n)
        if done >= total:
            self._bars.pop(phase).close()

    def log(self, text: str) -> None:
        tqdm.write(text, sys.stderr)


def open_encoders(progress: Progress) -> Encoders:
    # These bring in torch, which a backup has no use for.
    from twoclicks_worker.pipeline.encoders import Encoders
    from twoclicks_worker.vision.networks import Networks

    settings = load_settings()
    repeat(lambda: trim_local_cache(settings, settings.cache), LOOK_EVERY.total_seconds())
    return Encoders(Networks(settings, progress), FolderStore(settings.cache))


def kinds_to_read(labels: str | None, method: Method) -> tuple[Kind, ...]:
    """The kinds that both `--labels` and the method allow."""
    if labels is None:
        return method.kinds
    names = [name for part in labels.split(",") if (name := part.strip().lower()) not in ("", "none")]
    if not names and not method.rounds:
        raise InputError(
            f"The method {method.name} needs labels. Give --labels some of: {', '.join(method.kinds)}."
        )
    if unusable := [name for name in names if name not in method.kinds]:
        raise InputError(
            f"The method {method.name} cannot read {unusable[0]!r}. "
            f"Give --labels some of: {', '.join(method.kinds) or 'none'}."
        )
    return tuple(kind for kind in method.kinds if kind in names)
