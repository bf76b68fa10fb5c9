"""What the commands that read a data set share."""

import sys
from collections.abc import Iterable
from pathlib import Path

from twoclicks_core.blobs import on_disk
from twoclicks_core.errors import InputError
from twoclicks_core.formats.datasets import Dataset
from twoclicks_core.formats.sinks import FolderSink
from twoclicks_core.formats.tree import OUTPUT_MARK

_QUOTED = 20


def report_skipped(data: Dataset, skip_bad: bool) -> None:
    """Names each record that is left out. A wrong one stops the command, unless `skip_bad`."""
    if data.faults and not skip_bad:
        more = [f"... and {len(data.faults) - _QUOTED:,} more."] if len(data.faults) > _QUOTED else []
        advice = "Correct the data set, or give --skip-bad to go on without these records."
        raise InputError("\n".join([*data.faults[:_QUOTED], *more, advice]))
    for line in data.skipped:
        print(f"Left out {line}", file=sys.stderr)


def report_losses(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def check_apart(out: Path, source: Path) -> None:
    """Outputs are named as inputs are, so they must go elsewhere."""
    if out.resolve() == source.resolve():
        raise InputError(f"Writing into {source} would overwrite its files. Give --out another folder.")


def output_sink(out: Path, source: Path) -> FolderSink:
    """A new folder inside the data set is marked, so that later commands do not take it for a part of it."""
    sink = FolderSink(out)
    if out.resolve().is_relative_to(source.resolve()) and not (out.exists() and any(out.iterdir())):
        sink.put(OUTPUT_MARK, b"twoclicks leaves this folder out when it reads the data set around it.\n")
    return sink


def check_out(out: Path, data: Dataset) -> None:
    """A wrapping folder or a link may hide that `out` holds the data set."""
    folders = {on_disk(example.path).parent for example in data.examples}
    if any(folder.resolve().is_relative_to(out.resolve()) for folder in folders):
        raise InputError(
            f"{out} holds the data set, whose files could be overwritten. Give --out another folder."
        )
