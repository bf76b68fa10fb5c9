"""What a name may be, when two are the same, and the colours and number of a project's classes."""

import colorsys
import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

MAX_NAME_LENGTH = 100
MAX_CLASSES = 1000
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_FIRST_COLORS = (
    *("#ef4444", "#3b82f6", "#22c55e", "#f59e0b", "#a855f7"),
    *("#06b6d4", "#ec4899", "#a3e635", "#b45309", "#0f766e"),
)


def _one_line(text: str) -> str:
    if len(text.splitlines()) > 1 or any(character < " " for character in text):
        raise ValueError("Leave out line breaks and control characters")
    return text


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH),
    AfterValidator(_one_line),
]
Color = Annotated[str, StringConstraints(pattern="^#[0-9a-fA-F]{6}$", to_lower=True)]


def storable(text: str) -> str:
    """With U+FFFD for each NUL, which PostgreSQL refuses, and each lone surrogate, which UTF-8 lacks."""
    return _NOT_TEXT.sub("\ufffd", text)


def as_name(text: str) -> str:
    """The nearest `Name` to text from a file."""
    words = storable("".join(max(character, " ") for character in text)).split()
    return " ".join(words)[:MAX_NAME_LENGTH].strip() or "unnamed"


def fold(name: str) -> str:
    """The same for names that differ only in letter case, or in how their characters are encoded."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def default_color(index: int) -> str:
    if index < len(_FIRST_COLORS):
        return _FIRST_COLORS[index]
    # Steps of the golden angle keep any run of hues far apart.
    channels = colorsys.hls_to_rgb(index * 0.381966 % 1, (0.45, 0.58, 0.7)[index % 3], 0.8)
    return "#" + "".join(f"{round(channel * 255):02x}" for channel in channels)
