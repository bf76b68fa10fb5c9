"""Recognises a data set's format, reads it, and writes it in another."""

import gc
import tempfile
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.catalog import FORMATS, WRITABLE, Format
from twoclicks_core.formats.documents import load_lines
from twoclicks_core.formats.folder_names import split_name
from twoclicks_core.formats.leftovers import set_aside
from twoclicks_core.formats.reading import Dataset as Dataset
from twoclicks_core.formats.reading import Reading
from twoclicks_core.formats.sinks import Sink
from twoclicks_core.formats.tree import Tree
from twoclicks_core.formats.unpacking import unpack
from twoclicks_core.formats.writing import Writing
from twoclicks_core.labels import Kind, naming


@contextmanager
def open_dataset(path: Path) -> Iterator[Path]:
    """A folder as it is, or a zip unpacked into a temporary one."""
    if path.is_dir():
        yield path
    elif not path.exists():
        raise InputError(f"There is nothing at {path}. Give a data set's folder or zip.")
    elif path.suffix.lower() in (".json", ".xml", ".yaml", ".yml", ".txt", ".csv"):
        raise InputError(f"{path} is one file. Give the folder or zip that holds it and the images.")
    else:
        with tempfile.TemporaryDirectory(prefix="twoclicks-") as folder:
            with naming(str(path)):
                unpack(path, Path(folder))
            yield Path(folder)


def read_dataset(
    root: Path,
    kinds: Collection[Kind],
    split: str | None,
    *,
    hold_back: bool,
    unlabelled: bool = False,
    format: str | None = None,
    known: Iterable[Example] = (),
    leave_out: Path | None = None,
) -> Dataset:
    """The images of `split` that have labels of these `kinds`. Labels of other kinds are not decoded.

    With no split named, that is every image or, with `hold_back`, those outside the val and test splits.
    With `unlabelled`, images that have no labels are given too. Labels may belong to `known` images, which
    need no file here. `leave_out` is a folder inside that is no part of it, such as an earlier output.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose one of: {', '.join(FORMATS)}.")
    tree = Tree(root, leave_out)
    chosen = FORMATS[format] if format else recognise(tree)
    reading = Reading(tree, kinds, split, hold_back, known)
    try:
        for file in tree.named("classes.txt")[:1]:
            reading.order_classes(file, load_lines(tree, file))
        set_aside(reading, chosen.name)
        reader = import_module(f"{__package__}.{chosen.reader}")
        if format and not chosen.rank and not reader.recognise(tree):
            raise InputError(f"The data set has no labels in the format {format}. Name another, or none.")
        with _no_collection():
            reader.read(reading)
            return reading.finish(chosen.name, unlabelled)
    except InputError as error:
        # Where a zip or an upload was unpacked means nothing to its owner.
        raise InputError(str(error).replace(tree.prefix, "")) from None


@contextmanager
def _no_collection() -> Iterator[None]:
    """Reading makes millions of objects that stay, which the garbage collector would go over often."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def recognise(tree: Tree) -> Format:
    for rank in sorted({format.rank for format in FORMATS.values()}):
        fitting = [
            format.name
            for format in FORMATS.values()
            if format.rank == rank and import_module(f"{__package__}.{format.reader}").recognise(tree)
        ]
        if len(fitting) > 1:
            raise InputError(
                f"The data set has labels in several formats: {', '.join(fitting[:-1])} and {fitting[-1]}. "
                "Name the one to read (on the command line, with --from)."
            )
        if fitting:
            return FORMATS[fitting[0]]
    raise InputError(
        f"The data set has no images, and no labels in any of these formats: {', '.join(FORMATS)}."
    )


def write_dataset(
    format: str,
    classes: dict[int, str],
    examples: Iterable[Example],
    sink: Sink,
    *,
    images: bool,
    unfinished: Container[str] = (),
    parents: Mapping[int, int] | None = None,
) -> list[str]:
    """Takes one example at a time. Gives what the format could not hold, in words with counts.

    Index k of an example's maps is the k-th of `classes`. `unfinished` names those that are not done, though
    their maps have no void. `parents` has the id of each part's object.
    """
    if format not in WRITABLE:
        raise InputError(f"The format {format!r} cannot be written. Choose one of: {', '.join(WRITABLE)}.")
    with ExitStack() as stack:
        writing = Writing(classes, examples, sink, images, stack, unfinished, parents or {})
        import_module(f"{__package__}.{FORMATS[format].writer}").write(writing)
    return writing.notes


def split_folders(keys: Iterable[str]) -> dict[str, set[str]]:
    """The keys of files by the split that the first folder in them stands for."""
    splits = defaultdict(set)
    for key in keys:
        if "/" in key:
            splits[split_name(key.partition("/")[0])].add(key)
    return dict(splits)


def choose_by_folder(root: Path, keys: Collection[str], split: str) -> set[str]:
    """The keys of a split's files, in a set whose splits are folders."""
    splits = split_folders(keys)
    if split not in splits:
        raise InputError(f"{root} has no split {split!r}. Its splits are: {', '.join(splits) or 'none'}.")
    return splits[split]
