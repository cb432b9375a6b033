"""Log records as lines. What a library wrote is left out unless it is known to be harmless."""

from datetime import UTC, datetime
from logging import WARNING, Formatter, LogRecord
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from config.monitoring.failures import describe, summarize
from config.monitoring.tracing import current_request_id
from recollect_client._log_text import entry_text
from recollect_client._redaction import scrub_and_clip

OWN_LOGGERS = ("brains", "config", "coordination", "memory", "runners", "skills", "tools")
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


class JsonLines(JsonFormatter):
    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: LogRecord) -> str:
        # Once, though it goes to the file and to stderr.
        if "json_line" not in record.__dict__:
            entry = _entry(record) | {"process": self._process, "pid": record.process}
            record.__dict__["json_line"] = self.serialize_log_record(entry)
        return str(record.__dict__["json_line"])


class Readable(Formatter):
    def format(self, record: LogRecord) -> str:
        return entry_text(_entry(record))


def _entry(record: LogRecord) -> dict[str, Any]:
    is_own = record.name.partition(".")[0] in OWN_LOGGERS
    entry = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": _own_message(record) if is_own else _foreign_message(record),
    }
    if request_id := current_request_id():
        entry["request_id"] = request_id
    details = dict(getattr(record, "fields", {})) if is_own else {}
    if record.exc_info and record.exc_info[1]:
        details["error"] = describe(record.exc_info[1])
    return entry | details


def _own_message(record: LogRecord) -> str:
    message = record.getMessage()
    return scrub_and_clip(message, _MESSAGE_CHARACTERS) if record.levelno >= WARNING else message


def _foreign_message(record: LogRecord) -> str:
    if record.name in _REWORDED:
        return _REWORDED[record.name]
    if record.name not in _HARMLESS_LOGGERS or not isinstance(record.msg, str):
        return f"A library reported a problem, in {record.filename} at line {record.lineno}."
    message = record.msg
    if isinstance(record.args, tuple) and record.args:
        message %= tuple(summarize(a) if isinstance(a, BaseException) else a for a in record.args)
    return scrub_and_clip(message.strip().partition("\n")[0], _MESSAGE_CHARACTERS)
