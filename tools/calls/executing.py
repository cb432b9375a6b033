"""Running a call on the service: in a thread of the web process, so that it takes no worker."""

import json
import logging
import threading
from contextlib import suppress

from django.db import DatabaseError
from django.db import connection as database

from brains.wakeups import release_connection
from recollect_client._upstream.model import NotSent, Outcome, fingerprint
from tools.calls import lifecycle
from tools.connections import catalogue
from tools.connections.upstreams import link_to
from tools.models import Call, State

logger = logging.getLogger(__name__)


def run_on_service(call: Call) -> None:
    """Safe to ask for twice of a queued call, since only one thread gets the claim."""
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
    connection = call.connection
    if connection is None:
        return Outcome("failed", message="Its connection has been removed.")
    try:
        with link_to(connection, call.user_id) as link:
            catalogue.record_tools(connection, link.tools)
            if not lifecycle.start(call.pk, call.fence, fingerprint(link.tools.get(call.tool))):
                return None
            release_connection()
            arguments, seconds = json.loads(call.arguments), connection.timeout_seconds
            return link.call(call.tool, arguments, seconds, lambda: _is_cancelled(call))
    except NotSent as error:
        catalogue.record_health(connection, str(error))
        return Outcome("failed", message=f"It was not sent. {error}")


def _is_cancelled(call: Call) -> bool:
    """Asking also renews the lease."""
    own = Call.objects.filter(pk=call.pk, fence=call.fence)
    try:
        with suppress(DatabaseError):
            lifecycle.renew(own)
            return own.filter(cancel_requested=True).exists()
        return False
    finally:
        release_connection()
