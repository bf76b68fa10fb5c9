"""An object's flags, as tools with free attributes hold them: by the names "crowd" and "difficult"."""

from collections.abc import Callable

from twoclicks_core.labels import Flags


def is_set(value: object) -> bool:
    """Tools write 1, true and "True"."""
    return bool(value) and str(value).strip().lower() in ("1", "1.0", "true", "yes")


def read_flags(value_of: Callable[[str], object]) -> Flags:
    return Flags(crowd=is_set(value_of("crowd")), difficult=is_set(value_of("difficult")))


def set_names(flags: Flags) -> list[str]:
    return [name for name, value in flags.items() if value]
