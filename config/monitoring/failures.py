"""Describes an exception without its message, which may quote a prompt, a row or a key."""

import os
from traceback import walk_tb
from typing import Any

_MOST_FRAMES = 25
_MOST_CAUSES = 4
# Of PostgreSQL's errors, these tell of connections, resources and the operator's own doings.
_OPERATIONAL_CLASSES = ("08", "28", "53", "57", "58")


def describe(error: BaseException, causes: int = _MOST_CAUSES) -> dict[str, Any]:
    frames = [
        f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
        for frame, line in walk_tb(error.__traceback__)
    ]
    description: dict[str, Any] = {"type": _name(error), "frames": frames[-_MOST_FRAMES:]}
    if detail := _detail(error):
        description["detail"] = detail
    if causes and (cause := _cause(error)):
        description["cause"] = describe(cause, causes - 1)
    return description


def summarize(error: BaseException) -> str:
    return ": ".join(filter(None, [_name(error), _detail(error)]))


def _name(error: BaseException) -> str:
    return f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")


def _cause(error: BaseException) -> BaseException | None:
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions[0]
    return error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _detail(error: BaseException) -> str | None:
    if isinstance(error, OSError):
        return (
            os.strerror(error.errno) if isinstance(error.errno, int) and error.errno > 0 else None
        )
    if not type(error).__module__.startswith("psycopg"):
        return None
    import psycopg

    if not isinstance(error, psycopg.Error):
        return None
    if isinstance(error, psycopg.OperationalError) and (
        error.sqlstate is None or error.sqlstate.startswith(_OPERATIONAL_CLASSES)
    ):
        return str(error).partition("\n")[0]
    return " ".join(filter(None, [error.sqlstate, error.diag.constraint_name]))
