"""A process's log: short lines for a terminal, or one JSON object a line."""

import logging
import re
from contextlib import AbstractContextManager

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

from twoclicks_core.settings import Settings

_OUR_PACKAGES = ("twoclicks", "twoclicks_core", "twoclicks_server", "twoclicks_worker")
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]{0,256}:)[^\s/]{1,1024}@")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def set_up_logging(name: str, settings: Settings, **fields: str | int) -> None:
    """`name` says which process this is. In JSON, every line also has `fields`, such as a job's id."""
    as_json = settings.log_format == "json"

    def name_process(_logger: WrappedLogger, _level: str, line: EventDict) -> EventDict:
        return {**line, "process": name, **fields}

    steps: list[Processor] = [
        structlog.processors.TimeStamper("iso" if as_json else "%X", utc=as_json, key="time"),
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        name_process,
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.ExtraAdder(),
        structlog.processors.format_exc_info,
        structlog.processors.EventRenamer("message"),
        _hide_passwords,
    ]
    render = structlog.processors.JSONRenderer() if as_json else _render_text
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[*steps, structlog.stdlib.ProcessorFormatter.remove_processors_meta, render]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(as_json)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO if as_json else logging.WARNING)


def current_request_id() -> str | None:
    """The id of the HTTP request that this code is working for."""
    return structlog.contextvars.get_contextvars().get("request_id")


def logged_with(**fields: str | int | None) -> AbstractContextManager[None]:
    """Adds the fields, such as `request_id`, to each line that this thread logs inside the block."""
    return structlog.contextvars.bound_contextvars(
        **{name: value for name, value in fields.items() if value is not None}
    )


def _hide_passwords(_logger: WrappedLogger, _level: str, line: EventDict) -> EventDict:
    """Libraries quote the URL of a server that they cannot reach."""
    for key in line.keys() & {"message", "exception"}:
        line[key] = _PASSWORD_IN_URL.sub(r"\1***@", line[key])
    return line


def _render_text(_logger: WrappedLogger, _level: str, line: EventDict) -> str:
    """Only an entry's first line starts at the margin, so a file's name cannot pass for an entry."""
    request = f" [request {line['request_id']}]" if "request_id" in line else ""
    text = f"{line['time']} {line['process']}{request}: {line['message']}\n{line.get('exception', '')}"
    rows = text.rstrip().split("\n")
    return "\n  ".join(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], row) for row in rows)
