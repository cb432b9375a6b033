"""Where a server process's log goes: a rotating file that they all share, and stderr."""

import io
import logging
import os
import sys
from enum import StrEnum
from pathlib import Path

from concurrent_log_handler import ConcurrentRotatingFileHandler

from config.launcher.errors import LaunchError
from config.monitoring.formatting import OWN_LOGGERS, JsonLines, Readable
from recollect_client._log_text import LEVELS, SERVER_LOG

_FILE_BYTES = 10 * 1024 * 1024
_OLDER_FILES = 4

logger = logging.getLogger(__name__)


class Console(StrEnum):
    JSON = "json"  # Every line, for a container engine or a service manager to collect.
    CALM = "calm"  # Only problems, for a person.


def start_logging(home: Path, process: str, console: Console) -> None:
    level, as_json = _level(), JsonLines(process)
    path = home.joinpath(*SERVER_LOG)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    file = ConcurrentRotatingFileHandler(
        str(path), maxBytes=_FILE_BYTES, backupCount=_OLDER_FILES, encoding="utf-8", chmod=0o600
    )
    file.setFormatter(as_json)
    stderr = logging.StreamHandler()
    stderr.setFormatter(as_json if console is Console.JSON else Readable())
    stderr.addFilter(lambda record: not hasattr(record, "file_only"))
    if console is Console.CALM:
        stderr.setLevel(logging.WARNING)
    # At INFO, libraries name the addresses that they call.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[file, stderr], force=True)
    for name in OWN_LOGGERS:
        logging.getLogger(name).setLevel(level)
    # A refused request is the caller's news, not the operator's.
    for name in ("django.request", "huggingface_hub"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # On a full disk it would print each record's arguments.


def log_to_file_only(source: logging.Logger, problem: str) -> None:
    source.error("%s", problem, extra={"file_only": True})


def log_stray_output() -> None:
    """Python, threads and forks print an uncaught exception's message straight to stderr."""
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


def _level() -> int:
    name = os.environ.get("RECOLLECT_LOG_LEVEL", "").strip().lower() or "info"
    if name not in LEVELS:
        raise LaunchError(f"RECOLLECT_LOG_LEVEL is {name!r}. Set it to one of {', '.join(LEVELS)}.")
    return logging.getLevelNamesMapping()[name.upper()]
