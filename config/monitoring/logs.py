"""A server process's log, which goes to stderr and to a rotating file that all processes share.

It must hold no user's text, because erasure cannot reach it. So exceptions are described without
their messages, and what a library wrote is left out unless it is known to be harmless.
"""

import io
import logging
import os
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from logging import WARNING, Formatter, LogRecord
from pathlib import Path
from traceback import walk_tb
from typing import Any

from concurrent_log_handler import ConcurrentRotatingFileHandler
from pythonjsonlogger.json import JsonFormatter

from config import env
from recollect_client._shared.redaction.scrubbing import scrub_and_clip
from recollect_client._shared.terminal import SERVER_LOG, format_log_entry

_FILE_BYTES = 10 * 1024 * 1024
_OLDER_FILES = 4
_OWN_LOGGERS = ("brains", "config", "coordination", "memory", "runners", "skills", "tools")
# These speak of processes and connections only.
_HARMLESS_LOGGERS = ("django-q", "psycopg.pool", "uvicorn.error")
_REWORDED = {
    "django.request": "The request failed.",
    "django.security.DisallowedHost": (
        "Refused a request for another name. RECOLLECT_PUBLIC_URL must be the address in use."
    ),
    "django.security.csrf": "Refused a form whose CSRF check failed.",
}
_MESSAGE_CHARACTERS = 1000

_MOST_FRAMES = 25
_MOST_CAUSES = 4
# Of PostgreSQL's errors, these tell of connections, resources and the operator's own doings.
_OPERATIONAL_CLASSES = ("08", "28", "53", "57", "58")

logger = logging.getLogger(__name__)


@dataclass
class Trace:
    """The request or job that the current code works for."""

    request_id: str | None
    # Both are names from the code, never text from the request.
    route: str | None = None
    operation: str | None = None


current_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_request_id() -> str | None:
    trace = current_trace.get()
    return trace.request_id if trace else None


class Console(StrEnum):
    """What goes to stderr."""

    JSON = "json"  # Every line, for a container engine or a service manager to collect.
    PLAIN = "plain"  # Only problems, for a person.


def start_logging(home: Path, process: str, console: Console) -> None:
    level, as_json = env.log_level(), _JsonFormatter(process)
    path = home.joinpath(*SERVER_LOG)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    file = ConcurrentRotatingFileHandler(
        str(path), maxBytes=_FILE_BYTES, backupCount=_OLDER_FILES, encoding="utf-8", chmod=0o600
    )
    file.setFormatter(as_json)
    stderr = logging.StreamHandler()
    stderr.setFormatter(as_json if console is Console.JSON else PlainFormatter())
    stderr.addFilter(lambda record: not hasattr(record, "file_only"))
    if console is Console.PLAIN:
        stderr.setLevel(logging.WARNING)
    # At INFO, libraries name the addresses that they call.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[file, stderr], force=True)
    for name in _OWN_LOGGERS:
        logging.getLogger(name).setLevel(level)
    # A refused request is the caller's problem, not the operator's.
    for name in ("django.request", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # On a full disk it would print each record's arguments.


def log_stray_output() -> None:
    """Log uncaught exceptions, whose messages Python, threads and forks would print to stderr."""
    sys.stderr = _StrayOutput()
    sys.excepthook = lambda kind, error, traceback: _log_crash(error)


class _StrayOutput(io.TextIOBase):
    """Drops the text, and logs the exception that was being handled as it was written."""

    _last_logged: BaseException | None = None

    def write(self, text: str) -> int:
        if (error := sys.exception()) and error is not self._last_logged:
            self._last_logged = error
            _log_crash(error)
        return len(text)

    def fileno(self) -> int:
        return 2


def _log_crash(error: BaseException) -> None:
    logger.error("A process or thread ended with an error.", exc_info=error)


class _JsonFormatter(JsonFormatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: LogRecord) -> str:
        # Once, though it goes to the file and to stderr.
        if "json_line" not in record.__dict__:
            entry = _entry(record) | {"process": self._process, "pid": record.process}
            record.__dict__["json_line"] = self.serialize_log_record(entry)
        return str(record.__dict__["json_line"])


class PlainFormatter(Formatter):
    def format(self, record: LogRecord) -> str:
        return format_log_entry(_entry(record))


def _entry(record: LogRecord) -> dict[str, Any]:
    is_own = record.name.partition(".")[0] in _OWN_LOGGERS
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": _message(record, is_own),
    }
    if request_id := current_request_id():
        entry["request_id"] = request_id
    details = dict(getattr(record, "fields", {})) if is_own else {}
    if record.exc_info and record.exc_info[1]:
        details["error"] = describe_error(record.exc_info[1])
    return entry | details


def _message(record: LogRecord, is_own: bool) -> str:
    if is_own:
        text = record.getMessage()
        return scrub_and_clip(text, _MESSAGE_CHARACTERS) if record.levelno >= WARNING else text
    if record.name in _REWORDED:
        return _REWORDED[record.name]
    if record.name not in _HARMLESS_LOGGERS or not isinstance(record.msg, str):
        return f"A library reported a problem, in {record.filename} at line {record.lineno}."
    message = record.msg
    if isinstance(record.args, tuple) and record.args:
        message %= tuple(_summarise(a) if isinstance(a, BaseException) else a for a in record.args)
    return scrub_and_clip(message.strip().partition("\n")[0], _MESSAGE_CHARACTERS)


def describe_error(error: BaseException, causes: int = _MOST_CAUSES) -> dict[str, Any]:
    """Return an exception's type, frames and causes, but not its message."""
    frames = [
        f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
        for frame, line in walk_tb(error.__traceback__)
    ]
    description: dict[str, Any] = {"type": _name(error), "frames": frames[-_MOST_FRAMES:]}
    if detail := _detail(error):
        description["detail"] = detail
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if isinstance(error, BaseExceptionGroup):
        cause = error.exceptions[0]
    if causes and cause:
        description["cause"] = describe_error(cause, causes - 1)
    return description


def _summarise(error: BaseException) -> str:
    return ": ".join(filter(None, [_name(error), _detail(error)]))


def _name(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")


def _detail(error: BaseException) -> str | None:
    """Return the part of an error that cannot quote a user's text, if it has one."""
    if isinstance(error, OSError):
        number = error.errno
        return os.strerror(number) if isinstance(number, int) and number > 0 else None
    if not type(error).__module__.startswith("psycopg"):
        return None
    import psycopg  # Only now, to keep it out of the launcher.

    if not isinstance(error, psycopg.Error):
        return None
    if isinstance(error, psycopg.OperationalError) and (
        error.sqlstate is None or error.sqlstate.startswith(_OPERATIONAL_CLASSES)
    ):
        return str(error).partition("\n")[0]
    return " ".join(filter(None, [error.sqlstate, error.diag.constraint_name]))
