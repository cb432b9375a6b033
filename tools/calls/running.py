"""Run the service's own calls, in threads of the web process."""

import json
import logging
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from uuid import UUID
from weakref import WeakValueDictionary

from django.db import DatabaseError
from django.db import connection as database

from brains.core.database import release_connection
from recollect_client._shared.upstream.model import Json, NotSent, Outcome, fingerprint
from tools.calls import lifecycle
from tools.connections import catalogue
from tools.connections.sessions import open_link
from tools.models import Call, State

logger = logging.getLogger(__name__)

# The calls that threads of this process are running. Each thread hands over its call as it ended.
running_here: WeakValueDictionary[UUID, Future[Call | None]] = WeakValueDictionary()


def run_on_service(call: Call) -> None:
    """Start the call in a thread of the web process, so that it occupies no worker.

    If two threads start on a queued call, only one claims it.
    """
    running = running_here[call.pk] = Future()
    threading.Thread(target=_run, args=[call, running], name="call", daemon=True).start()


def _run(given: Call, running: Future[Call | None]) -> None:
    finished = None
    try:
        call = given if given.state == State.CLAIMED else lifecycle.claim(given.pk)
        if call and (outcome := _send(call)):
            finished = lifecycle.finish(call.pk, call.fence, outcome)
    except Exception as error:
        # Not the traceback, which may quote a result. The lease ends the call.
        logger.error("Call %s broke off with %s.", given.pk, type(error).__name__)
    finally:
        running.set_result(finished)
        database.close()


def _send(call: Call) -> Outcome | None:
    """Send the call and return its outcome, or None if the last check stopped it."""
    connection = call.connection
    if connection is None:
        return Outcome("failed", message="Its connection has been removed.")
    try:
        with open_link(connection, call.user_id) as link:
            if link.has_news or catalogue.is_check_due(connection):
                catalogue.record_tools_seen_by(call.user, connection, link.tools)
            if not lifecycle.start(call.pk, call.fence, fingerprint(link.tools.get(call.tool))):
                return None
            release_connection()
            arguments, seconds = json.loads(call.arguments), connection.timeout_seconds
            is_cancelled, on_progress = partial(_renew_lease, call), partial(_note_progress, call)
            return link.call(call.tool, arguments, seconds, is_cancelled, on_progress)
    except NotSent as error:
        catalogue.record_failure(connection, error)
        return Outcome("failed", message=f"It was not sent. {error}")


def _renew_lease(call: Call) -> bool:
    """Renew the lease, and return whether the call has been cancelled."""
    own = Call.objects.filter(pk=call.pk, fence=call.fence)
    try:
        lifecycle.renew(own)
        return own.filter(cancel_requested=True).exists()
    except DatabaseError:
        return False
    finally:
        release_connection()


def _note_progress(call: Call, progress: Json) -> None:
    with suppress(DatabaseError):
        lifecycle.record_progress(Call.objects.filter(pk=call.pk), progress)
