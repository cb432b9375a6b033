"""Run a call on the service, in a thread of the web process so that it occupies no worker."""

import json
import logging
import threading
from functools import partial

from django.db import DatabaseError
from django.db import connection as database

from brains.core.database import release_connection
from recollect_client._shared.upstream.model import NotSent, Outcome, fingerprint
from tools.calls import lifecycle
from tools.connections import catalogue
from tools.connections.credentials import open_link
from tools.models import Call, State

logger = logging.getLogger(__name__)


def run_on_service(call: Call) -> None:
    """Start the call in a thread. If two threads start on a queued call, only one claims it."""
    threading.Thread(target=_run, args=[call], name="call", daemon=True).start()


def _run(given: Call) -> None:
    try:
        call = given if given.state == State.CLAIMED else lifecycle.claim(given.pk)
        if call and (outcome := _send(call)):
            lifecycle.finish(call.pk, call.fence, outcome)
    except Exception as error:
        # Not the traceback, which may quote a result. The lease ends the call.
        logger.error("Call %s broke off with %s.", given.pk, type(error).__name__)
    finally:
        database.close()


def _send(call: Call) -> Outcome | None:
    """Send the call and return its outcome, or None if the last check stopped it."""
    connection = call.connection
    if connection is None:
        return Outcome("failed", message="Its connection has been removed.")
    try:
        with open_link(connection, call.user_id) as link:
            catalogue.record_tools(connection, link.tools)
            if not lifecycle.start(call.pk, call.fence, fingerprint(link.tools.get(call.tool))):
                return None
            release_connection()
            arguments, seconds = json.loads(call.arguments), connection.timeout_seconds
            return link.call(
                call.tool, arguments, seconds, partial(_renew_and_check_cancelled, call)
            )
    except NotSent as error:
        catalogue.record_health(connection, str(error))
        return Outcome("failed", message=f"It was not sent. {error}")


def _renew_and_check_cancelled(call: Call) -> bool:
    own = Call.objects.filter(pk=call.pk, fence=call.fence)
    try:
        lifecycle.renew(own)
        return own.filter(cancel_requested=True).exists()
    except DatabaseError:
        return False
    finally:
        release_connection()
