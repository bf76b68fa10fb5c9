"""Reads an upload, and works out what importing it would do. Nothing here changes the project."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from itertools import batched
from pathlib import Path
from typing import Any

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats import tag_folders
from twoclicks_core.formats.catalog import FORMATS
from twoclicks_core.formats.conversion import as_labels
from twoclicks_core.formats.datasets import read_dataset, recognise
from twoclicks_core.formats.tags_csv import is_tag_table
from twoclicks_core.formats.tree import Tree
from twoclicks_core.intake import Stored, clean_name
from twoclicks_core.label_merging import differences, merge
from twoclicks_core.label_store import merges, project_classes
from twoclicks_core.labels import KINDS, Labels
from twoclicks_core.names import as_name
from twoclicks_core.staged_uploads import StagedUpload
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.projects.import_classes import ClassMap
from twoclicks_worker.projects.import_writing import ROWS_A_WRITE, Entry, labels_of, stored_rows
from twoclicks_worker.projects.known_images import KnownImages
from twoclicks_worker.projects.leftovers import work_folder

_ONLY_FOLDERS = (
    "The folders' names were not taken as tags. If each folder is a class, import again with the format "
    '"tags" (on the command line, --from tags).'
)
_VOID = "Images with void pixels, which are in no mask and so count as background once the image is done"


class Survey:
    """Its counts are whole once `entries` has been run through."""

    def __init__(self, context: Context, job: RunningJob) -> None:
        self._context, self._project_id = context, job.project_id
        self._replace = job.options.get("existing") == "replace"
        upload = StagedUpload(context.blobs, job.project_id, job.options["import_id"])
        job.report("Reading the files", 0)
        self._root = upload.unpacked(work_folder(context, job.id))
        self._known = KnownImages(context, job.project_id)
        self._notes: list[str] = []
        format = job.options.get("format")
        with self._without_root(), _temporary_files_in(work_folder(context, job.id)):
            # Photos lie in folders for many reasons, so a person must say that these are classes.
            unconfirmed = job.kind == "import" and not (format or job.options.get("classes"))
            if unconfirmed and _only_folders_suggest_tags(Tree(self._root)):
                format = "images"
                self._notes.append(_ONLY_FOLDERS)
            dataset = read_dataset(
                self._root,
                KINDS,
                None,
                hold_back=False,
                unlabelled=True,
                format=format,
                known=self._known.examples,
            )
        with context.database.read() as session:
            rows = project_classes(session, job.project_id)
        self.classes = ClassMap(dataset.classes, rows, job.options.get("classes", {}), dataset.parents)
        # Of two files with the same bytes, the one with labels is taken.
        self.examples = sorted(dataset.examples, key=lambda example: not example.is_labelled)
        self.format = dataset.format
        self.skipped = [self._relative(line) for line in dataset.skipped]
        self._counts = Counter(images=0, new_images=0, labelled=0, conflicts=0, kept=0, void_images=0)
        self._kinds: Counter[str] = Counter()
        self._splits: Counter[str] = Counter()
        self._uses: Counter[int] = Counter()

    def entries(self, examples: Iterable[Example], store: Callable[[Example], Stored]) -> Iterator[Entry]:
        """One for each image that would be added or changed. `store` takes in a file that may be new."""
        for batch in batched(self._distinct(examples, store), ROWS_A_WRITE, strict=False):
            with self._context.database.read() as session:
                rows = stored_rows(session, self._project_id, batch)
                current = labels_of(session, rows.values(), merges(session, self._project_id))
            for entry in batch:
                if self._changes(entry, rows.get(entry.digest), current):
                    yield entry

    def summary(self) -> dict[str, Any]:
        void = self._counts["void_images"]
        return {
            "format": self.format,
            **self._counts,
            "classes": [
                {"name": name, "count": self._uses[key], "class_id": self.classes.existing_id(key)}
                for key, name in self.classes.names.items()
            ],
            "kinds": dict(self._kinds),
            "splits": dict(self._splits),
            "notes": self._notes + [f"{_VOID}: {void}."] * bool(void),
        }

    def _distinct(self, examples: Iterable[Example], store: Callable[[Example], Stored]) -> Iterator[Entry]:
        names: dict[str, str] = {}
        says_flags = FORMATS[self.format].says_flags
        for example in examples:
            try:
                digest = self._known.digest_of(example)
                image = Stored(name_of(example), digest, None, *example.size) if digest else store(example)
            except (InputError, FileNotFoundError, PermissionError) as error:
                self._skip(example.name, str(error))
                continue
            if image.digest in names:
                self._skip(example.name, f"It is the same image as {names[image.digest]}, which is taken.")
                continue
            names[image.digest] = example.name
            split = example.split and as_name(example.split).lower()
            yield Entry(**asdict(image), split=split, labels=self._labels(example), says_flags=says_flags)

    def _labels(self, example: Example) -> Labels:
        if not example.is_labelled:
            return Labels()
        try:
            labels = as_labels(example, list(self.classes.names), lambda: self._counts.update(void_images=1))
            labels.fit(*example.size, self.classes.names.keys())
            _check_limits(labels)
        except InputError as error:
            self._skip(example.name, f"Its labels are left out. {error}")
            return Labels()
        for shapes in labels.boxes, labels.masks, labels.scribbles:
            self._uses.update(shape.class_id for shape in shapes if shape.class_id is not None)
        self._uses.update(labels.tags)
        self._kinds.update(labels.kinds)
        return self.classes.apply(labels)

    def _changes(self, entry: Entry, row: Any, current: Mapping[int, Labels]) -> bool:
        if row and row.deleted_at:
            self._skip(entry.name, "Someone deleted it from the project. Restore it, then import again.")
            return False
        self._counts["images"] += 1
        if entry.split:
            self._splits[entry.split] += 1
        if row is None:
            self._counts.update(new_images=1, labelled=int(not entry.labels.is_empty))
            return True
        labels = current.get(row.id) or Labels()
        moves = entry.split not in (None, row.split)
        lost = differences(labels, entry.labels, says_flags=entry.says_flags)
        if clashes := lost + [f"the split {row.split}"] * bool(moves and row.split):
            self._counts["conflicts"] += 1
            if not self._replace:
                self._counts["kept"] += 1
                self._skip(entry.name, f"The project keeps its own, which differ: {', '.join(clashes)}.")
        relabels = (self._replace or not lost) and merge(
            labels, entry.labels, says_flags=entry.says_flags
        ) != labels
        self._counts["labelled"] += relabels
        return relabels or (moves and (self._replace or not row.split))

    def _skip(self, name: str, cause: str) -> None:
        self.skipped.append(self._relative(f"{name}: {cause}"))

    def _relative(self, text: str) -> str:
        """Files are named as their sender knows them, and not by where the server keeps them."""
        text = text.replace(f"{self._root}{os.sep}", "").replace(str(self._root), "The data set")
        return text.encode(errors="replace").decode()

    @contextmanager
    def _without_root(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(self._relative(str(error))) from None


def name_of(example: Example) -> str:
    """A file's name need not be valid Unicode, but an image's must."""
    return clean_name(example.name.encode(errors="replace").decode())


def _only_folders_suggest_tags(tree: Tree) -> bool:
    if any(is_tag_table(tree, file) for file in tree.files(".csv", ".tsv")):
        return False
    return tag_folders.recognise(tree) and recognise(tree).name == "tags"


def _check_limits(labels: Labels) -> None:
    """Readers fill the lists in place, and a row that is over a limit could not be read again."""
    try:
        Labels.model_validate(dict(labels))
    except ValueError:
        counts = ", ".join(f"{len(getattr(labels, kind))} {kind}" for kind in labels.kinds)
        raise InputError(
            f"It has more than one image may have: {counts}. Cut the image into parts."
        ) from None


@contextmanager
def _temporary_files_in(folder: Path) -> Iterator[None]:
    """A reader may write out embedded images, and a job's process ends with no chance to remove them."""
    folder.mkdir(parents=True, exist_ok=True)
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = usual
