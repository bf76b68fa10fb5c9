"""What every format's reader works with: the files, the images, the classes and the records left out."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import TracebackType

from twoclicks_core.blobs import on_disk
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.finding import Finder, closeness
from twoclicks_core.formats.folder_names import (
    HELD_BACK_SPLITS,
    IMAGE_FOLDERS,
    MAP_FOLDERS,
    file_split,
    folder_split,
    path_split,
    split_name,
)
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.tree import Tree
from twoclicks_core.images import SUFFIXES, pages, upright_size
from twoclicks_core.labels import CLASS_KINDS, Kind, Labels
from twoclicks_core.names import fold, storable

MAX_CLASSES = 30_000
_NAMED_STRAYS = 3
FIRST_IS_BACKGROUND = "The first line names index 0, the background."
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What comes of reading a record that lacks a field, or has one of another type."""


@dataclass(frozen=True)
class Dataset:
    classes: dict[int, str]
    """Names by id, in the source's order. The ids are the indices of the PNG files: 1 to n."""
    examples: list[Example]
    skipped: Sequence[str] = ()
    """A line for each record that was left out, with its file and the cause."""
    faults: Sequence[str] = ()
    """Those of `skipped` that are wrong, and not merely of no use here."""
    format: str = "voc"
    parents: Mapping[int, int] = field(default_factory=dict)
    """From each part's id to its object's. No object is a part itself."""


def is_background(name: str) -> bool:
    return name.strip().strip("_").lower() == "background"


class Record:
    """A `with` block that reads one record. If that fails, the record is named and the reader goes on."""

    def __init__(self, reading: Reading, file: str, record: str, sheet: Sheet | None) -> None:
        self._reading, self._file, self._record, self._sheet = reading, file, record, sheet

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if not isinstance(error, (InputError, *MALFORMED)):
            return False
        self._reading.refuse(self._file, self._record, error, self._sheet)
        return True


class Reading:
    def __init__(
        self,
        tree: Tree,
        kinds: Collection[Kind],
        split: str | None,
        hold_back: bool,
        known: Iterable[Example],
    ) -> None:
        self.tree = tree
        self.kinds = frozenset(kinds)
        """Labels of other kinds must not be opened or decoded."""
        self.split = split_name(split) if split else None
        self.skipped: list[str] = []
        self.faults: list[str] = []
        self.images = {
            file: Sheet(file, tree.prefix, self.kinds)
            for folder, files in tree.folders.items()
            if MAP_FOLDERS.isdisjoint(folder.lower().split("/"))
            for file in files
            if file[file.rfind(".") :].lower() in SUFFIXES
        }
        """By file. Before it looks for any, a reader deletes those that are not photos, such as masks."""
        self._known = [Sheet(example.name, "", self.kinds, example) for example in known]
        self._hold_back = hold_back
        self._names: list[str] = []
        self._ids: dict[str, int] = {}
        self._parents: dict[int, int] = {}
        self._fixed_by: str | None = None
        self._unreadable: set[Sheet] = set()
        self._unused_first: tuple[str, str] | None = None
        """A list of classes and its folded first line, for as long as no other file names that."""
        self._strays: list[tuple[str, str, str]] = []
        """The file, record and cause for labels that have no image."""
        self._matched = False

    def class_id(self, name: str) -> int:
        """A new name becomes the next class. Call it first for each class that the files list, in order."""
        if (known := self._ids.get(name)) is not None:
            return known
        tidy = " ".join(storable(_CONTROLS.sub(" ", name)).split())
        key = fold(tidy)
        if self._unused_first and key == self._unused_first[1]:
            self._ids[key], self._unused_first = 1, None
        if key not in self._ids:
            if not tidy:
                raise InputError("The class has no name. Give it one.")
            if self._fixed_by:
                raise InputError(f"The class {tidy!r} is unknown. Add it to {self._fixed_by}.")
            if len(self._names) == MAX_CLASSES:
                raise InputError(f"There are over {MAX_CLASSES:,} classes. Merge some.")
            self._names.append(tidy)
            self._ids[key] = len(self._names)
        return self._ids.setdefault(name, self._ids[key])

    def order_classes(self, file: str, lines: Sequence[str]) -> None:
        """Starts with these. The first is the background, whatever its name, unless the labels name it."""
        named = bool(lines) and is_background(lines[0])
        for name in lines[named:]:
            self.class_id(name)
        if not named and len(self._names) > 1:
            self._ids = {name: index for name, index in self._ids.items() if index != 1}
            self._unused_first = file, fold(self._names[0])

    def set_classes(self, names: Sequence[str], fixed_by: str | None = None) -> None:
        """Ids 1 to n, in place of those so far. If a file lists them, `fixed_by`, there are no more."""
        self._names, self._ids, self._fixed_by, self._unused_first = [], {}, None, None
        for index, name in enumerate(names, 1):
            if self.class_id(name) != index:
                raise InputError(
                    f"{fixed_by or 'The list of classes'} repeats {name!r}. List each class once."
                )
        self._fixed_by = fixed_by

    def add_part(self, file: str, part: int, whole: int) -> None:
        """Makes one class a part of another, unless that goes against what is known so far."""
        parents = self._parents
        if parents.get(part, whole) != whole or part == whole or whole in parents or part in parents.values():
            cause = (
                f"It is not made a part of {self._names[whole - 1]!r}, "
                "as a class is a part of one other class, and a part has no parts."
            )
            self.skip(file, f"class {self._names[part - 1]!r}", cause)
        else:
            parents[part] = whole

    @property
    def classes(self) -> dict[int, str]:
        return dict(enumerate(self._names, 1))

    def record(self, file: str, record: str = "", sheet: Sheet | None = None) -> Record:
        """`record` is such as "object 3". If it is left out, its `sheet` is not done."""
        return Record(self, file, record, sheet)

    def refuse(self, file: str, record: str, error: BaseException | str, sheet: Sheet | None = None) -> None:
        """Leaves out a record that is wrong."""
        if isinstance(error, KeyError):
            error = f"It lacks {error}. Export it again."
        elif isinstance(error, MALFORMED):
            error = f"It is not as its format has it ({str(error)[:200]}). Export it again."
        self.skip(file, record, str(error), sheet)
        self.faults.append(self.skipped[-1])

    def skip(self, file: str, record: str, cause: str, sheet: Sheet | None = None) -> None:
        """Leaves out a record that is valid but of no use here, such as a key point."""
        cause = cause.replace(self.tree.prefix, "")
        named = not record and cause.startswith(file)
        self.skipped.append(cause if named else f"{file}{record and ', '}{record}: {cause}")
        if sheet:
            sheet.partial = True

    @cached_property
    def _finders(self) -> tuple[Finder, Finder]:
        return Finder(self.images.values()), Finder(self._known)

    def locate(self, name: str, file: str = "", split: str | None = None) -> Sheet | None:
        """The image that `file` calls `name`, not yet opened. Raises InputError if two fit."""
        name, folder = name.strip().replace("\\", "/"), file.rpartition("/")[0]
        own, known = self._finders
        return own.find(folder, name, split) or known.find(f"{self.tree.wrapper}/{folder}", name, split)

    def find(
        self, file: str, names: Sequence[str], splits: Sequence[str | None] = (), *, required: bool = True
    ) -> list[Sheet | None]:
        """The open images that one file of labels names, in order. `splits` default to the file's own.

        None stands for one that is not chosen, or is missing or unreadable: those two are recorded here.
        Unless they are `required`, missing images are only counted, as long as any labels find theirs.
        """
        own = file_split(file, self.tree)
        given = [split_name(split) if split else own for split in splits] or [own] * len(names)
        mentions = [(file, name, split) for name, split in zip(names, given, strict=True)]
        return self._claim(mentions, listed=True, required=required)

    def pair(self, files: Sequence[str], names: Sequence[str] = ()) -> list[tuple[str, Sheet]]:
        """Files that each label one image, with that open image. The images are not required: see `find`.

        `names` are what to look for from each file's folder, if not the file's own stem.
        """
        names = names or [file.rpartition("/")[2].rpartition(".")[0] for file in files]
        splits = (path_split(file.rpartition("/")[0]) for file in files)
        sheets = self._claim(list(zip(files, names, splits, strict=True)), listed=False, required=False)
        return [(file, sheet) for file, sheet in zip(files, sheets, strict=True) if sheet]

    def _claim(
        self, mentions: list[tuple[str, str, str | None]], *, listed: bool, required: bool
    ) -> list[Sheet | None]:
        def fit(sheet: Sheet, index: int) -> tuple[int, ...]:
            file, name, split = mentions[index]
            close = closeness(sheet, file.rpartition("/")[0], name.replace("\\", "/"))
            return bool(split) and split == sheet.home_split, *close

        def leave_out(index: int, cause: str, *, stray: bool = False) -> None:
            file, name, split = mentions[index]
            if self._wants([split] if split else []):
                record = f"image {name!r}" if listed else ""
                if stray and not required:
                    self._strays.append((file, record, cause))
                else:
                    self.refuse(file, record, cause)

        wanted: defaultdict[Sheet, list[int]] = defaultdict(list)
        # Where each split has a folder of labels, those of another are not this image's.
        folders = () if listed else {split for _, _, split in mentions if split}
        for index, (file, name, split) in enumerate(mentions):
            try:
                sheet = self.locate(name, file, split)
            except InputError as error:
                leave_out(index, str(error))
                continue
            if sheet is None or (split and split != sheet.home_split and sheet.home_split in folders):
                where = f" in {split}" if split else ""
                leave_out(
                    index, f"There is no image {name!r}{where}. Add it, or remove its labels.", stray=True
                )
            else:
                wanted[sheet].append(index)
        claims: dict[Sheet, int] = {}
        for sheet, rivals in wanted.items():
            best = rivals
            if len(rivals) > 1:
                most = max(fit(sheet, index) for index in rivals)
                best = [index for index in rivals if fit(sheet, index) == most]
                for index in sorted({*rivals} - {*best}):
                    cause = f"The only image that fits, {sheet.file}, has other labels. Add its own image."
                    leave_out(index, cause, stray=True)
            if len(best) == 1:
                claims[sheet] = best[0]
                continue
            for index in best:
                other = mentions[best[index == best[0]]][listed]
                leave_out(index, f"It and {other} fit {sheet.file} equally well. Remove one of the two.")
        self._matched |= bool(claims)
        found: list[Sheet | None] = [None] * len(mentions)
        for sheet, index in claims.items():
            split = mentions[index][2]
            if split and (listed or not sheet.splits):
                self.put_in_split(sheet, split)
            if self._wants(sheet.splits) and self.open(sheet):
                found[index] = sheet
        return found

    def put_in_split(self, sheet: Sheet, split: str) -> None:
        """Do so before `find` or `pair`, which then pass over the images that are not chosen."""
        if (name := split_name(split)) not in sheet.named_splits:
            sheet.named_splits.append(name)

    def _wants(self, splits: Collection[str]) -> bool:
        if self.split:
            return self.split in splits
        return not (self._hold_back and any(name in splits for name in HELD_BACK_SPLITS))

    def open(self, sheet: Sheet, *, labelled: bool = True) -> bool:
        """Whether its size could be read. If not, that is recorded, once."""
        if sheet in self._unreadable:
            return False
        try:
            sheet.open()
        except (InputError, OSError) as error:
            cause = f"{error.strerror}. Copy it again." if isinstance(error, OSError) else str(error)
            (self.refuse if labelled else self.skip)(sheet.file, "", cause)
            self._unreadable.add(sheet)
            return False
        return True

    def _report_strays(self) -> None:
        """A copy with only some of the images is no mistake. One in which nothing matches is."""
        if not self._matched:
            for stray in self._strays:
                self.refuse(*stray)
        elif count := len(self._strays):
            first = (f"{file}{record and ', '}{record}" for file, record, _ in self._strays[:_NAMED_STRAYS])
            more = " and others" if count > _NAMED_STRAYS else ""
            self.skip("; ".join(first) + more, "", f"There is no image for these labels: {count:,} in all.")

    def finish(self, format: str, unlabelled: bool) -> Dataset:
        self._report_strays()
        if self._unused_first:
            self.skip(self._unused_first[0], f"line {self._names.pop(0)!r}", FIRST_IS_BACKGROUND)
            for sheet in *self.images.values(), *self._known:
                sheet.drop_first_class()
            self._parents = {part - 1: whole - 1 for part, whole in self._parents.items()}
        sheets = [*self.images.values(), *(sheet for sheet in self._known if sheet.is_labelled)]
        chosen = [sheet for sheet in sheets if self._wants(sheet.splits)]
        if self.split:
            chosen = [sheet for sheet in chosen if sheet.named_splits] or chosen
        if unread := [sheet for sheet in chosen if sheet.unread and self.kinds & {"boxes", "masks"}]:
            count, kind = sum(sheet.unread for sheet in unread), "masks" if "boxes" in self.kinds else "boxes"
            fix = f"To use them, add {kind} to the kinds of label."
            self.skip(unread[0].file, "", f"Objects with only {kind} are not read: {count} in all. {fix}")
        kept = [
            sheet
            for sheet in chosen
            if (unlabelled or sheet.is_labelled) and self.open(sheet, labelled=sheet.is_labelled)
        ]
        if not kept:
            raise InputError(self._why_empty(sheets, chosen))
        names = _names(sheets)
        examples = [sheet.to_example(names[sheet], self.split or sheet.split) for sheet in kept]
        if unlabelled:
            examples += [page for example in examples for page in self._later_pages(example)]
        return Dataset(self.classes, examples, self.skipped, self.faults, format, self._parents)

    def _later_pages(self, first: Example) -> list[Example]:
        """Those of a TIFF. Labels speak of its first page."""
        with self.record(first.name):
            later = [] if first.digest else pages(first.name, on_disk(first.path))[1:]
            return [
                Example(name, path, upright_size(path), Labels(), split=first.split) for name, path in later
            ]
        return []

    def _why_empty(self, sheets: list[Sheet], chosen: list[Sheet]) -> str:
        splits = sorted({split for sheet in sheets for split in sheet.splits})
        if sheets and self.split and self.split not in splits:
            return f"The data set has no split {self.split!r}. Its splits are: {', '.join(splits) or 'none'}."
        if sheets and not chosen:
            return "Every image of the data set is in a val or test split. Name one with --split to use it."
        if causes := self.faults or self.skipped:
            more = f" Records left out: {len(causes)}." if causes[1:] else ""
            return f"None of the chosen images has labels that can be used. {causes[0]}{more}"
        if not sheets:
            return "The data set has no images. Put them beside its labels."
        kinds = " or ".join(sorted(self.kinds)) if 0 < len(self.kinds) < len(CLASS_KINDS) else "labels"
        return f"None of the chosen images has {kinds}. Add some, or choose other kinds of label."


def _names(sheets: list[Sheet]) -> dict[Sheet, str]:
    """The folders of the layout and the split are left out, as far as that keeps the images apart."""
    own = [sheet for sheet in sheets if sheet.name is None]
    names = {sheet: sheet.name or sheet.file for sheet in sheets}
    paths = [sheet.file.rpartition("/") for sheet in own]
    for keep_split in False, True:
        starts = {folder: _own_folders(folder, keep_split) for folder in {path[0] for path in paths}}
        short = [starts[folder] + name for folder, _, name in paths]
        if len(set(short)) == len(short):
            return names | dict(zip(own, short, strict=True))
    return names


def _own_folders(folder: str, keep_split: bool) -> str:
    parts = folder.split("/") if folder else []
    if layout := next((part for part in parts if part.lower() in IMAGE_FOLDERS), None):
        parts.remove(layout)
    if not keep_split and (split := next(filter(folder_split, parts), None)):
        parts.remove(split)
    return "".join(f"{part}/" for part in parts)
