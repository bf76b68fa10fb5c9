"""What images are sorted and found by. They share an index, whose entries PostgreSQL limits to 2,700 B."""

import re
import unicodedata
from collections.abc import Iterable

_SORT_BYTES = 600
_SEARCH_BYTES = 1500
_BITS = 63


def sort_key(name: str) -> str:
    """Orders names as people do: "b2" before "B10"."""
    return _cut(re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name.casefold()), _SORT_BYTES)


def search_key(text: str) -> str:
    """The same whatever the letters' case, in any script, and however accents are encoded."""
    return _cut(unicodedata.normalize("NFKC", text).casefold(), _SEARCH_BYTES)


def folder_of(name: str) -> str:
    """With a slash at its end, or empty."""
    return name[: name.rfind("/") + 1]


def class_bits(class_ids: Iterable[int]) -> int:
    """A set of classes as one number. Ids that are a multiple of 63 apart share a bit."""
    return sum({1 << class_id % _BITS for class_id in class_ids})


def _cut(text: str, size: int) -> str:
    return text.encode(errors="replace")[:size].decode(errors="ignore")
