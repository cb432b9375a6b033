"""`recollect learn`: say what it would cost, ask, and keep to the budget."""

import os
from argparse import Namespace
from collections import Counter
from datetime import datetime, time
from typing import Any

from recollect_client._agent_calls import list_as_agent
from recollect_client._callers import connection_to
from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._files import TryLock
from recollect_client._learning.hosts import HOSTS
from recollect_client._learning.reading import OUTCOMES, Bookmarks, OverBudget, Reading, Session
from recollect_client._learning.windows import estimate_tokens
from recollect_client._terminal import can_ask, confirm, counted, show, show_json, tell

_EXIT_CODES = {"failed": 1, "interrupted": 130}
_RESUME = "Run `recollect learn` again to go on from here."


def run(options: Namespace) -> int:
    connection = connection_to(options.brain, os.getcwd())
    bookmarks = Bookmarks(connection)
    with TryLock(bookmarks.name) as is_free:
        if not (is_free or options.preview):
            raise RecollectError("busy", f"`recollect learn` is already running for {connection}.")
        # Again, since another run may have ended just now.
        bookmarks.load()
        result = _learn(options, connection, bookmarks)
    if options.json:
        show_json(result)
    return _EXIT_CODES.get(result["stopped"], 0)


def _learn(options: Namespace, connection: Connection, bookmarks: Bookmarks) -> dict[str, Any]:
    report = tell if options.json else show
    sessions = _unread_sessions(options, connection, bookmarks)
    estimate = sum(_estimate(session, bookmarks) for session in sessions)
    result = {
        "brain": str(connection),
        "host": None,
        "model": options.model,
        "preview": options.preview,
        "budget": options.budget,
        "sessions": len(sessions),
        "estimated_tokens": estimate,
        "sessions_read": 0,
        "tokens": 0,
        "claims": dict.fromkeys(OUTCOMES, 0),
        "unusable_answers": 0,
        "stopped": None,
        "message": None,
    }
    if not (sessions or bookmarks.unsent):
        report(f"There is nothing new to read in {connection}. `recollect backfill` adds sessions.")
        return result
    result["host"] = name = _choose_host(options.host, sessions)
    host = HOSTS[name](options.model)
    report(
        f"{counted(len(sessions), 'backfilled session')} to read in {connection}: "
        f"about {estimate:,} tokens.\n"
        f"{host.title} would send them to {options.model or 'its default model'}, latest first. "
        "That spends your own plan or API key.\n"
        f"This run keeps to {options.budget:,} tokens (--budget)."
    )
    if options.preview:
        return result
    if not (options.yes or (can_ask() and confirm(f"Run {host.title} now?"))):
        raise RecollectError("unconfirmed", "Nothing was run. Pass --yes to run it.")
    reading = Reading(connection, bookmarks, host, options.budget)
    stopped, message = _read_all(reading, sessions, options.budget)
    claims = {outcome: reading.claims[outcome] for outcome in OUTCOMES}
    report(
        f"Read {reading.sessions} of {counted(len(sessions), 'session')} for {reading.tokens:,} "
        f"tokens. Claims: {', '.join(f'{count} {outcome}' for outcome, count in claims.items())}."
    )
    if message:
        tell(f"{message}\n{_RESUME}")
    return result | {
        "sessions_read": reading.sessions,
        "tokens": reading.tokens,
        "claims": claims,
        "unusable_answers": reading.bad_answers,
        "stopped": stopped,
        "message": message,
    }


def _unread_sessions(
    options: Namespace, connection: Connection, bookmarks: Bookmarks
) -> list[Session]:
    since = options.since and datetime.combine(options.since, time()).astimezone().isoformat()
    listed = list_as_agent(connection, "plugin.backfilled", since=since)
    unread = [each for each in listed if each["size"] and bookmarks.unread_passages(each)]
    # A session on which the host fails must not hold up the others.
    return sorted(unread, key=lambda session: session["id"] in bookmarks.failures)


def _estimate(session: Session, bookmarks: Bookmarks) -> int:
    unread = bookmarks.unread_passages(session)
    return estimate_tokens(session["size"] * unread // session["passages"], unread)


def _choose_host(wanted: str | None, sessions: list[Session]) -> str:
    candidates = [wanted] if wanted else list(HOSTS)
    if not (installed := [name for name in candidates if HOSTS[name].is_installed()]):
        programs = " or ".join(f"`{HOSTS[name].program}`" for name in candidates)
        raise RecollectError("host", f"There is no {programs} on PATH to read the sessions.")
    sessions_by_host = Counter(session["host"] for session in sessions)
    return max(installed, key=sessions_by_host.__getitem__)


def _read_all(
    reading: Reading, sessions: list[Session], budget: int
) -> tuple[str | None, str | None]:
    """Return what stopped it early, if anything did, and a message about that."""
    try:
        reading.send_claims()
        for number, session in enumerate(sessions, 1):
            tell(
                f"Reading session {number} of {len(sessions)}; "
                f"{reading.tokens:,} of {budget:,} tokens spent"
            )
            reading.read(session)
    except OverBudget as over:
        return "budget", f"Stopped at the budget: the next part needs about {over.tokens:,} tokens."
    except (RecollectError, OSError) as error:
        return "failed", str(error)
    except KeyboardInterrupt:
        return "interrupted", "Interrupted. What was read is kept."
    return None, None
