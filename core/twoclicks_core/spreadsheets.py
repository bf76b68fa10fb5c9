"""CSV files in which a name stays text when a spreadsheet opens them."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from io import TextIOWrapper
from typing import IO

Row = Iterable[str | int | float | datetime | None]

# These start a formula or an error code. An apostrophe gets another, so that readers can always drop one.
_ACTIVE = r"\s*[=+\-@#']|[\t\r\n]"
_IN_VALUES = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?"
    r"|(nov|dec)(ember)?|(?<=\d) ?([etz]|[ap]m?)(?![a-z])"
)
"""The letters that a number, a date or a time can have: 1e5, SEPT2, 3 pm."""


def as_text(name: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it, or read it as a number, date or truth."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    is_value = re.search(r"\d", plain) and not re.search(r"[^\W\d]", _IN_VALUES.sub("", plain))
    guard = "'" if is_value or re.match(_ACTIVE, plain) or plain.strip() in ("true", "false") else ""
    # Where lists are separated by semicolons, a cell starts after each, whatever the quotes say.
    return guard + re.sub(r';(?=[\s"]*[=+\-@])', ";'", name)


def write_table(file: IO[bytes], rows: Iterable[Row]) -> None:
    """One row at a time. Without the byte-order mark, Excel would not read the file as UTF-8."""
    text = TextIOWrapper(file, "utf-8-sig", "replace", newline="")
    try:
        csv.writer(text).writerows(
            [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        )
    finally:
        text.detach()
