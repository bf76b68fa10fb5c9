"""`twoclicks predict`"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from twoclicks.commands.sources import check_apart
from twoclicks.commands.terminal import Bars, open_encoders
from twoclicks_core.errors import InputError
from twoclicks_core.formats.datasets import open_dataset
from twoclicks_core.formats.folders import find_files
from twoclicks_core.formats.sinks import FolderSink
from twoclicks_core.images import SUFFIXES
from twoclicks_core.model_files import check_model_file
from twoclicks_core.reply_forms import BatchFormat, batch_format
from twoclicks_worker.pipeline import tasks
from twoclicks_worker.pipeline.outputs import Wanted
from twoclicks_worker.pipeline.predicting import Source, predict_source
from twoclicks_worker.pipeline.prediction_files import PREDICTING, with_pages, write_predictions


def predict(
    model: Path,
    images: Path,
    out: Path,
    format: BatchFormat | None,
    threshold: float | None,
    csv: bool = False,
) -> None:
    with _open_images(images, out) as files:
        if not files:
            raise InputError(f"There is no image at {images}. Give an image, or a folder or zip of them.")
        sources = _sources(files)
        progress = Bars()
        encoders = open_encoders(progress)
        loaded = tasks.load_model(model, encoders.networks.device)
        format = batch_format(loaded.info.task, format, threshold)
        if threshold is not None and format == "png" and not csv and not tasks.finds_objects(loaded):
            raise InputError("A PNG keeps every strength. Leave --threshold out, or choose another --format.")
        one = partial(predict_source, loaded, encoders, Wanted(format, threshold), table=csv)
        made, header = progress.map(PREDICTING, one, sources), check_model_file(model)
        tally = write_predictions(made, header, format, threshold, FolderSink(out), progress, table=csv)
    print(f"Wrote {tally.images} predictions to {out}.")
    if tally.skipped:
        raise InputError(f"{len(tally.skipped)} of the images could not be read; each is named above.")


@contextmanager
def _open_images(images: Path, out: Path) -> Iterator[list[tuple[str, Path]]]:
    """The name and path of each file."""
    if images.is_file() and images.suffix.lower() == ".zip":
        with open_dataset(images) as root:
            yield _in_folder(root, out)
    elif images.is_file():
        check_apart(out, images.parent)
        yield [(images.name, images)]
    else:
        check_apart(out, images)
        yield _in_folder(images, out)


def _in_folder(root: Path, out: Path) -> list[tuple[str, Path]]:
    paths = find_files(root, SUFFIXES, leave_out=out).values()
    return [(path.relative_to(root).as_posix(), path) for path in paths]


def _sources(files: list[tuple[str, Path]]) -> list[Source]:
    """Results have exactly the stems of their images, so that other programs find them."""
    sources: dict[str, Source] = {}
    for name, path in with_pages(files):
        stem = str(PurePosixPath(name).with_suffix(""))
        if stem in sources:
            raise InputError(f"{stem} is both a file and a page of a TIFF. Rename the file.")
        sources[stem] = Source(name, stem, path)
    return list(sources.values())
