"""tags.csv: a row for each image, with the names of the classes that it shows."""

import csv
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import Stems, fold, read_text

_SEPARATORS = ",;\t|"
_IMAGE_TITLES = {"image", "images", "imagename", "imageid", "file", "filename", "name", "path"}
_TAG_TITLE = re.compile(r"(tags?|labels?|class(es)?)\d*")
_NO_TAG = {"background", "__background__"}

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Row:
    line: int
    image: str
    parts: list[str]
    """The text between separators. Each holds one name or several."""


def read_tags(path: Path, stems: Stems, known: Iterable[str], *, closed: bool) -> dict[str, list[str]]:
    """The class names on each listed image, by its key in `stems`. An empty list means "nothing here".

    Spaces separate tags, but the longest `known` name wins. If the list is `closed`, no other is allowed.
    """
    rows = _read_rows(path, stems)
    names = {_fold(name): name for name in known}
    if not closed:
        _add_new_names(names, rows)
    names = {key.replace(" ", "_"): name for key, name in names.items()} | names

    tags: dict[str, list[str]] = {}
    strays = []
    for row in rows:
        key = stems.find_image(row.image)
        if key is None:
            strays.append(row)
            continue
        found = tags.setdefault(key, [])
        for part in row.parts:
            matched, unknown = _match(part, names)
            if unknown:
                raise InputError(
                    f"{path}, line {row.line}: The class {unknown[0]!r} is unknown. Add it to classes.txt."
                )
            found += [name for name in dict.fromkeys(matched) if name not in found]
    if strays:
        cause = f"{path}, line {strays[0].line}: There is no image {strays[0].image!r}."
        if not tags:
            raise InputError(f"{cause} Name each image as its file is named, with any leading zeros.")
        _log.warning("%s Rows left out for this reason: %d.", cause, len(strays))
    return tags


def _read_rows(path: Path, stems: Stems) -> list[_Row]:
    lines = read_text(path).splitlines(keepends=True)

    def fit(separator: str) -> tuple[bool, int]:
        table = _read_table(path, lines, separator, strict=False)
        images = sum(stems.find_image(cells[0]) is not None for _, cells in table)
        return any(_columns(cells) for _, cells in table), images

    table = _read_table(path, lines, max(_SEPARATORS, key=fit), strict=True)
    for number, (_, cells) in enumerate(table):
        if columns := _columns(cells):
            return _to_rows(table[number + 1 :], *columns)
    if table and stems.find_image(table[0][1][0]) is None:
        raise InputError(f"{path} has no header that names its columns. Start it with the line: image,tags")
    return _to_rows(table, 0, {0})


def _columns(cells: Sequence[str]) -> tuple[int, set[int]] | None:
    """If the row is a header: the images' column, and all those that hold no tags."""
    titles = {column: re.sub(r"[\W_]", "", cell.casefold()) for column, cell in enumerate(cells) if cell}
    images = [column for column, title in titles.items() if title in _IMAGE_TITLES]
    tags = {column for column, title in titles.items() if _TAG_TITLE.fullmatch(title)}
    # Tags that commas separate spill over into the columns after the last title.
    return (images[0], set(range(max(titles) + 1)) - tags) if images and tags else None


def _read_table(
    path: Path, lines: Sequence[str], separator: str, *, strict: bool
) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each after the number of its line."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Look for a stray quotation mark."
        ) from None
    return [(line, cells) for line, cells in rows if any(cells)]


def _to_rows(table: Iterable[tuple[int, list[str]]], image_column: int, not_tags: set[int]) -> list[_Row]:
    rows = []
    for line, cells in table:
        text = ",".join(cell for column, cell in enumerate(cells) if column not in not_tags)
        parts = [part.strip() for part in re.split(f"[{_SEPARATORS}\n]", text) if part.strip()]
        rows.append(_Row(line, cells[image_column] if image_column < len(cells) else "", parts))
    return rows


def _add_new_names(names: dict[str, str], rows: Sequence[_Row]) -> None:
    """Each word is a name, unless the file separates its tags by something other than spaces."""
    separated = any(len(row.parts) > 1 for row in rows)
    parts = dict.fromkeys(part for row in rows for part in row.parts)
    for part in sorted(parts, key=lambda part: len(part.split())):
        unknown = _match(part, names)[1]
        for name in [" ".join(part.split())] if separated and unknown else unknown:
            names.setdefault(_fold(name), name)


def _match(text: str, names: dict[str, str]) -> tuple[list[str], list[str]]:
    """The names in `text`, and the words that belong to none. `names` is keyed by `_fold`."""
    words, matched, unknown = text.split(), [], []
    while words:
        length = next((n for n in range(len(words), 0, -1) if _fold(" ".join(words[:n])) in names), 1)
        key = _fold(" ".join(words[:length]))
        if key in names and key not in _NO_TAG:
            matched.append(names[key])
        elif key not in _NO_TAG:
            unknown.append(words[0])
        del words[:length]
    return matched, unknown


def _fold(name: str) -> str:
    return " ".join(fold(name).split())
