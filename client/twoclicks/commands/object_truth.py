"""The true objects that `twoclicks evaluate` scores against. Their images need not be there."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twoclicks.commands.sources import report_skipped
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats import voc
from twoclicks_core.formats.coco_reading import is_coco
from twoclicks_core.formats.datasets import Dataset, open_dataset, read_dataset
from twoclicks_core.formats.documents import load_json, load_xml
from twoclicks_core.formats.folder_names import MAP_FOLDERS
from twoclicks_core.formats.reading import MALFORMED
from twoclicks_core.formats.tree import Tree
from twoclicks_core.images import SUFFIXES, upright_size
from twoclicks_core.labels import Labels, naming


@dataclass(frozen=True)
class TrueSet:
    path: Path
    data: Dataset
    tree: Tree

    def coco_document(self) -> dict[str, Any]:
        """The file whose ids a bare list of results uses."""
        files = _coco_files(self.tree)
        if len(files) != 1:
            raise InputError(
                f"A bare list of results uses the ids of one COCO file, but {self.path} has {len(files)}. "
                "Give that file as TRUTH."
            )
        return dict(load_json(self.tree, files[0]))


@contextmanager
def open_truth(path: Path, split: str | None, results: Path) -> Iterator[TrueSet]:
    """`path` is a data set's folder or zip, or one COCO file."""
    with _as_folder(path) as root:
        tree = Tree(root, results.parent)
        if any(tree.path(file).samefile(results) for file in tree.named(results.name.lower())):
            raise InputError(
                f"{results} would be read as a part of {path}. Move it to a folder of its own, "
                "or give the true COCO file alone."
            )
        with naming(str(path)):
            known = [] if _has_photos(tree) else _described_images(tree)
            data = read_dataset(
                root, ("boxes", "masks"), split, hold_back=False, known=known, leave_out=results.parent
            )
            if data.faults:
                raise InputError(f"{data.faults[0]} Wrong records in all: {len(data.faults):,}.")
        report_skipped(data, skip_bad=True)
        yield TrueSet(path, data, tree)


@contextmanager
def _as_folder(path: Path) -> Iterator[Path]:
    if path.suffix.lower() == ".json" and path.is_file():
        # The files beside it may be other splits, or the results.
        with tempfile.TemporaryDirectory(prefix="twoclicks-") as folder:
            shutil.copyfile(path, Path(folder, path.name))
            yield Path(folder)
    else:
        with open_dataset(path) as root:
            yield root


def _coco_files(tree: Tree) -> list[str]:
    return [file for file in tree.files(".json") if is_coco(tree, file)]


def _has_photos(tree: Tree) -> bool:
    return any(MAP_FOLDERS.isdisjoint(file.lower().split("/")[:-1]) for file in tree.files(*SUFFIXES))


def _described_images(tree: Tree) -> list[Example]:
    """Those whose sizes COCO's or VOC's files give. The format's reader names any file that is wrong."""
    sizes: dict[str, tuple[int, int]] = {}
    for file in _coco_files(tree):
        for image in load_json(tree, file).get("images") or ():
            with suppress(*MALFORMED):
                sizes[str(image["file_name"])] = int(image["width"]), int(image["height"])
    for folder in tree.folders_named("annotations")[:1]:
        for file in tree.files(".xml", under=folder):
            root = load_xml(tree, file)
            with suppress(*MALFORMED):
                width, height = (int(root.findtext(f"size/{side}", "")) for side in ("width", "height"))
                sizes[file[len(folder) + 1 : -4]] = width, height
    for folder in tree.folders_named(voc.CLASS_MAPS.lower())[:1]:
        for file in tree.files(".png", under=folder):
            sizes[file[len(folder) + 1 : -4]] = upright_size(tree.path(file))
    return [Example(name, Path(name), size, Labels()) for name, size in sizes.items() if min(size) > 0]
